/* Which of a kernel's accesses can meet another's stamp, as far as the code alone tells. */
#pragma once

#include "kir/kir.h"

/* A plain load or store to memory that threads share. */
bool can_be_stamped(const PtxInstruction *instruction);

/* For each instruction: it is a load whose stamp would show no race. That holds for shared memory
 * in a phase without stores. `phases` are the kernel's, and the result lives in `arena`. */
const bool *find_calm_loads(Arena *arena, const PtxFunction *kernel, const uint32_t *phases);

/* For each register: its value may decide a branch or an address. A volatile load into any other is
 * mere data, and no thread waits for another through it. The result lives in `arena`. */
const bool *find_tested_registers(Arena *arena, const PtxFunction *kernel);
bool has_tested_result(const PtxInstruction *instruction, const bool *is_tested);

/* Of a load, a store or an `atom`. */
static inline const PtxOperand *address_operand(const PtxInstruction *access) {
    return &access->operands[access->opcode != PTX_OP_ST];
}

/* Whether two of those may go through the same variable or pointer argument. */
bool may_have_one_root(const PtxInstruction *a, const PtxInstruction *b);

/* Whether two loads or stores name their addresses in the same words. */
bool have_one_address(const PtxInstruction *a, const PtxInstruction *b);
