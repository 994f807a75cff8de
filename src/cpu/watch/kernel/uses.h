/* What a function does with the values that it loads, for the `init` check.
 *
 * Moving unwritten bytes about is harmless; computing with them is not. But compilers and libraries
 * also compute ahead and throw the result away, by a select or under a second condition. So only a
 * result that has some other way to a store, an address or a branch counts. */
#pragma once

#include "ptx/ir.h"

typedef enum Handling {
    HANDLING_COMPUTES,
    HANDLING_COPIES,   /* its result is bytes of its operands, in a known arrangement */
    HANDLING_MASKS,    /* it works on bits, and may keep only the written part of a value */
    HANDLING_SHUFFLES, /* we cannot tell which values it takes */
    HANDLING_ACCESSES, /* memory */
} Handling;

/* Each has one flag for each register. */
typedef struct ValueUses {
    bool *may_be_unwritten;
    bool *matters;
    bool *is_read;
    bool *is_tested; /* it leads to a condition, or to a stack, where we lose sight of it */
} ValueUses;

/* The result lives in `arena`. */
const ValueUses *uses_analyze(Arena *arena, const PtxFunction *function);

Handling uses_handling(const PtxInstruction *instruction);

/* Whether garbage in an operand can be followed into the result, which is no condition. */
bool uses_passes_garbage_on(const PtxInstruction *instruction);

/* Whether the instruction may take, give or replace unwritten bytes. */
bool uses_may_involve(const ValueUses *uses, const PtxInstruction *instruction);

/* Whether each lane makes one access, to or from its own registers. */
static inline bool uses_is_simple_access(const PtxInstruction *instruction) {
    PtxOpcode opcode = instruction->opcode;
    return opcode == PTX_OP_LD || opcode == PTX_OP_LDU || opcode == PTX_OP_ST ||
           opcode == PTX_OP_ATOM || opcode == PTX_OP_RED;
}
