/* The memory that a launch or a copy is given, as far as its arguments show. */
#pragma once

#include "api/registry.h"

typedef struct PointerUse {
    uint64_t pointer;
    bool may_write;
    bool may_be_stray; /* a word in a struct, which may be left over from something else */
} PointerUse;

typedef ARRAY(PointerUse) PointerUses;

/* False past the kernel's last parameter. Asking does not disturb the program's call. */
bool parameter_size(const void *function, size_t index, size_t *size);

/* Each word of the arguments that points into an allocation. The caller frees the list. */
PointerUses launch_operands(const void *function, void *const *arguments);
