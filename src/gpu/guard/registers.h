/* How many registers a guarded kernel may take. Left alone, the compiler adds those of the cold
 * paths' calls to the kernel's own, and fewer threads fit on the GPU. Given too few, it spills. */
#pragma once

#include "base/common.h"

typedef struct RegisterBudget {
    uint32_t free; /* as many threads fit as of the original */
    uint32_t most; /* every launch of the original stays legal */
} RegisterBudget;

/* From the original's attributes. Blocks that may wait for each other must all still fit. */
RegisterBudget registers_budget(uint32_t own, uint32_t most_threads, bool blocks_may_wait);

/* `spans` is the most addresses that one quick test covers. Each stays in registers meanwhile. */
uint32_t registers_limit(RegisterBudget budget, uint32_t spans, bool has_other_checks);
