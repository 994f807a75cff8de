/* A kernel's parameters: their types from its mangled name, their names from its source. */
#pragma once

#include "api/registry.h"

/* As the demangler spells it: `float const*`. Null for an extern "C" kernel, or past the last. */
const char *parameter_type(Arena *arena, const Kernel *kernel, unsigned index);

/* Null without debug information. */
const char *parameter_name(Arena *arena, const Kernel *kernel, unsigned index);

/* What a pointer type points to, without `const`; null if it is no pointer. */
const char *pointee_type(Arena *arena, const char *type);

/* Of the language's and CUDA's own types; otherwise 0. */
size_t builtin_type_size(const char *type);
bool is_integer_type(const char *type);
bool is_lambda_type(const char *type);

/* Such as `std::array<char*, 2ul>`. */
bool is_pointer_array_type(const char *type);
