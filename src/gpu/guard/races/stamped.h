/* Which of a kernel's accesses can meet another's stamp, as far as the code alone tells. */
#pragma once

#include "kir/kir.h"

/* A plain load or store to memory that threads share. */
bool can_be_stamped(const PtxInstruction *instruction);

/* For each instruction: it is a load whose stamp would show no race. That holds for shared memory
 * in a phase without stores. `phases` are the kernel's, and the result lives in `arena`. */
const bool *find_calm_loads(Arena *arena, const PtxFunction *kernel, const uint32_t *phases);

/* Whether the values of the kernel's volatile loads and atomics are mere data. No thread then waits
 * for another through them, and `volatile` orders nothing. */
bool volatiles_are_data(const PtxFunction *kernel);

/* Whether two loads or stores name their addresses in the same words. */
bool have_one_address(const PtxInstruction *a, const PtxInstruction *b);
