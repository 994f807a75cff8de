/* The kernel IR: a function in SSA form, which both engines analyse and transform.
 *
 * As in GCC's RTL-SSA, the form is laid over register code. Each write of a register makes a value,
 * phis stand where values of one register meet, and each read names the one value that it sees.
 * Two values of a register are never alive at once, so the instructions can be run or printed as
 * they stand, and nothing has to take them out of SSA. The IR needs to know only which registers
 * an instruction reads and writes, so one that we do not model passes through.
 *
 * A pass reads this form and writes new instructions (builder.h); the runner then builds the form
 * anew (pipeline.h). Memory and the carry flag are not values. */
#pragma once

#include "base/text.h"
#include "ptx/cfg.h"

typedef struct KirValue KirValue;

typedef struct KirValues {
    KirValue **items;
    size_t count, capacity;
} KirValues;

typedef struct KirInstruction {
    const PtxInstruction *ptx;
    uint32_t index, block;
    KirValues reads; /* with a predicate, also what its results replace */
    KirValues results;
} KirInstruction;

/* One of the two is null. Unreachable code has no uses. */
typedef struct KirUse {
    const KirInstruction *instruction;
    const KirValue *phi;
} KirUse;

typedef enum KirValueKind {
    KIR_INITIAL, /* what the register holds on entry: an argument, or nothing defined */
    KIR_PHI,
    KIR_RESULT,
} KirValueKind;

struct KirValue {
    KirValueKind kind;
    PtxRegister reg;
    uint32_t number; /* its place in the function's `values`, by which analyses keep their facts */
    uint32_t block;
    const KirInstruction *definer; /* of a result */
    KirValues inputs; /* of a phi: one for each predecessor, and in block 0 then the initial one */
    ARRAY(KirUse) uses;
};

typedef struct KirFunction {
    const PtxModule *module;
    PtxFunction *ptx;
    const PtxCfg *cfg;
    KirInstruction *instructions; /* one for each of the function's */
    KirValues *phis;              /* for each block; only those that something reads */
    KirValues values;             /* initial ones, those of the CFG's `order`, unreachable ones */
    uint32_t *write_counts;       /* for each register */
} KirFunction;

/* The function has a body. The result lives in `arena`. */
KirFunction *kir_build(Arena *arena, const PtxModule *module, PtxFunction *function);

/* What the instruction sees in a register, and what it leaves there. Null if it does neither. */
KirValue *kir_read(const KirInstruction *instruction, PtxRegister reg);
KirValue *kir_result(const KirInstruction *instruction, PtxRegister reg);

/* Null unless the operand is a register, or an address based on one. */
static inline KirValue *kir_source(const KirInstruction *instruction, uint32_t operand) {
    return kir_read(instruction, instruction->ptx->operands[operand].reg);
}

/* The values that pass into this one unchanged: a phi's inputs, or what a predicated write keeps.
 */
KirValues kir_merged(const KirValue *value);

/* The instruction that surely made an operand's value, past moves between registers; or null. */
const PtxInstruction *kir_origin(const KirInstruction *instruction, const PtxOperand *operand);

/* Whether an operand of 32 bits surely has them all set. */
bool kir_is_all_ones(const KirInstruction *instruction, const PtxOperand *operand);

static inline PtxType kir_type(const KirFunction *function, const KirValue *value) {
    return function->ptx->registers.items[value->reg].type;
}

static inline bool kir_is_reachable(const KirFunction *function, uint32_t block) {
    return function->cfg->blocks[block].position != PTX_NO_BLOCK;
}

/* Solves a forward data-flow problem. `update` is called for each value in order, and again when
 * one that it is made from has changed; it returns whether its own has. */
void kir_propagate(const KirFunction *function, bool (*update)(void *context, const KirValue *),
                   void *context);

/* Writes the first broken invariant to `problem`, and returns whether there is none. */
bool kir_validate(const KirFunction *function, Text *problem);

/* As PTX with phis, in which %vN is value N. */
void kir_dump(Text *out, const KirFunction *function);
