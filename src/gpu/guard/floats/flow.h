/* The ways by which computed floats can reach global memory within one function: through
 * arithmetic, moves, shuffles and shared arrays. A value that takes any other way is lost to the
 * check. */
#pragma once

#include "gpu/guard/arrays.h"

/* Each needs cold code, and with more than this many the driver would compile for minutes. */
#define MOST_FLOAT_STEPS 2048

typedef enum FloatRole {
    ROLE_NONE,
    ROLE_COMPUTES,
    ROLE_MOVES, /* mov and selp */
    ROLE_SHUFFLES,
    ROLE_FETCHES, /* from a shared array */
    ROLE_STASHES, /* into one */
    ROLE_ESCAPES, /* a store or a sum that may go to global memory */
} FloatRole;

typedef struct FloatArray {
    PtxType format;
    bool is_needed;
} FloatArray;

/* A format is f16, bf16, f32 or f64. What is not followed has PTX_NONE. */
typedef struct FloatFlow {
    const PtxFunction *function;
    PtxType *formats; /* by register */
    bool *varies;     /* by register: it is more than a name for constants */
    WrittenArrays shared;
    FloatArray *arrays;  /* one for each of those */
    uint32_t step_count; /* 0 if nothing computed can escape */
} FloatFlow;

/* The function is a kir_copy_function. The result lives in `arena`. */
FloatFlow float_flow(Arena *arena, const PtxFunction *function);

FloatRole float_role(const FloatFlow *flow, const PtxInstruction *instruction);

/* Of a fetch or a stash. */
PtxType float_array_format(const FloatFlow *flow, const PtxInstruction *access);

/* How many operands after the first are values, and the format in which arithmetic takes them. */
uint32_t float_source_count(const PtxInstruction *instruction);

static inline PtxType float_source_format(const PtxInstruction *instruction) {
    return instruction->types[instruction->opcode == PTX_OP_CVT];
}

static inline PtxType float_format_in(const FloatFlow *flow, const PtxOperand *operand) {
    return operand->kind == PTX_OPERAND_REGISTER ? flow->formats[operand->reg] : PTX_NONE;
}
