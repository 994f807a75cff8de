/* What one instruction computes. Any that has no rule here gives an unknown. */
#include "kir/prover/internal.h"

#include <string.h>

#define LARGEST_SHIFT 62
#define MOST_SIGNS_JOINED 3 /* in depth */

typedef struct Evaluation {
    Prover *prover;
    Path *path;
    const KirInstruction *kir;
    const PtxInstruction *instruction;
    PtxType type;
} Evaluation;

static bool is_whole(PtxType type) {
    const PtxTypeInfo *info = &ptx_types[type];
    bool is_integer = info->class == PTX_CLASS_BITS || info->class == PTX_CLASS_UNSIGNED ||
                      info->class == PTX_CLASS_SIGNED;
    return is_integer && info->element == type && info->bits >= 8 && info->bits <= 64;
}

/* Up to wrapping. */
static Linear operand(const Evaluation *step, uint32_t index) {
    return operand_number(step->prover, step->path, step->kir, &step->instruction->operands[index]);
}

/* As the instruction reads it. */
static Linear exact(const Evaluation *step, uint32_t index) {
    PtxType type = step->instruction->operands[index].type;
    return exactly_as(step->prover, step->path->facts, operand(step, index), type);
}

static Linear rule_add(const Evaluation *step) {
    return linear_add(operand(step, 1), operand(step, 2));
}

static Linear rule_sub(const Evaluation *step) {
    return linear_subtract(operand(step, 1), operand(step, 2));
}

static Linear rule_neg(const Evaluation *step) {
    return linear_times(operand(step, 1), -1);
}

static Linear rule_not(const Evaluation *step) {
    return linear_plus(rule_neg(step), -1);
}

static Linear rule_mov(const Evaluation *step) {
    return operand(step, 1);
}

static Linear rule_mul(const Evaluation *step) {
    const Fact **facts = &step->path->facts;
    if (ptx_has(step->instruction, PTX_FLAG_LO))
        return product(step->prover, *facts, operand(step, 1), operand(step, 2));
    Linear wide = product(step->prover, *facts, exact(step, 1), exact(step, 2));
    if (ptx_has(step->instruction, PTX_FLAG_WIDE)) return wide;
    uint32_t bits = ptx_types[step->type].bits;
    if (bits > LARGEST_SHIFT) return LINEAR_LOST;
    return quotient(step->prover, facts, wide, (int64_t)1 << bits);
}

static Linear rule_mad(const Evaluation *step) {
    return linear_add(rule_mul(step), operand(step, 3));
}

/* Division rounds toward zero, which is down only for what is not negative. */
static Linear rule_div_or_rem(const Evaluation *step) {
    Prover *prover = step->prover;
    const Fact **facts = &step->path->facts;
    Linear dividend = exact(step, 1), divisor = exact(step, 2);
    bool is_div = step->instruction->opcode == PTX_OP_DIV;
    if (!solver_proves(&prover->solver, *facts, dividend) ||
        !solver_proves(&prover->solver, *facts, linear_plus(divisor, -1))) {
        return LINEAR_LOST;
    }
    if (!linear_is_constant(divisor))
        return up_to(prover, facts, is_div ? dividend : linear_plus(divisor, -1));
    return is_div ? quotient(prover, facts, dividend, divisor.constant)
                  : modulo(prover, facts, dividend, divisor.constant);
}

static Linear rule_min(const Evaluation *step) {
    if (step->instruction->operand_count != 3) return LINEAR_LOST;
    return minimum(step->prover, &step->path->facts, exact(step, 1), exact(step, 2));
}

static Linear rule_max(const Evaluation *step) {
    if (step->instruction->operand_count != 3) return LINEAR_LOST;
    Linear a = linear_times(exact(step, 1), -1), b = linear_times(exact(step, 2), -1);
    return linear_times(minimum(step->prover, &step->path->facts, a, b), -1);
}

/* 2 to the power of a constant operand, or 0. */
static int64_t power_of_two(const Evaluation *step, uint32_t index) {
    Linear amount = operand(step, index);
    bool is_small = amount.constant >= 0 && amount.constant <= LARGEST_SHIFT &&
                    amount.constant < ptx_types[step->type].bits;
    return linear_is_constant(amount) && is_small ? (int64_t)1 << amount.constant : 0;
}

static Linear rule_shl(const Evaluation *step) {
    int64_t factor = power_of_two(step, 2);
    return factor ? linear_times(operand(step, 1), factor) : LINEAR_LOST;
}

static Linear rule_shr(const Evaluation *step) {
    int64_t divisor = power_of_two(step, 2);
    Linear dividend = exact(step, 1);
    if (!divisor) return up_to(step->prover, &step->path->facts, dividend);
    return quotient(step->prover, &step->path->facts, dividend, divisor);
}

static Linear rule_bfe(const Evaluation *step) {
    int64_t divisor = power_of_two(step, 2), values = power_of_two(step, 3);
    if (!divisor || !values || ptx_is_signed(step->type)) return LINEAR_LOST;
    Linear shifted = quotient(step->prover, &step->path->facts, exact(step, 1), divisor);
    return modulo(step->prover, &step->path->facts, shifted, values);
}

/* A run of ones from bit a up to bit b gives x % 2^b - x % 2^a. */
static Linear apply_mask(const Evaluation *step, Linear bits, int64_t mask) {
    const Fact **facts = &step->path->facts;
    if (mask == 0) return linear_constant(0);
    uint64_t lowest = (uint64_t)mask & -(uint64_t)mask, above = (uint64_t)mask + lowest;
    if ((above & (above - 1)) != 0 || above > INT64_MAX) {
        int64_t unit = mask > 0 ? (int64_t)lowest : 1;
        return linear_times(up_to(step->prover, facts, linear_constant(mask / unit)), unit);
    }
    Linear upper = above == 0 ? bits : modulo(step->prover, facts, bits, (int64_t)above);
    return linear_subtract(upper, modulo(step->prover, facts, bits, (int64_t)lowest));
}

static Linear rule_and(const Evaluation *step) {
    Linear a = operand(step, 1), b = operand(step, 2);
    if (linear_is_constant(a) && linear_is_constant(b))
        return linear_constant(a.constant & b.constant);
    if (linear_is_constant(b)) return apply_mask(step, a, b.constant);
    if (linear_is_constant(a)) return apply_mask(step, b, a.constant);
    Linear some = up_to(step->prover, &step->path->facts, b);
    return some.lost ? up_to(step->prover, &step->path->facts, a) : some;
}

/* The least power of two above a number that is not negative, or 0. */
static int64_t power_above(const Evaluation *step, Linear form) {
    Interval range = solver_range(&step->prover->solver, step->path->facts, form);
    if (range.low < 0 || range.high >> LARGEST_SHIFT != 0) return 0;
    return range.high <= 0 ? 1 : (int64_t)1 << (64 - __builtin_clzll(range.high));
}

/* With no bit in common these are a sum. They leave the bits above the smaller operand as they are,
 * and set none below the lowest that either may have. */
static Linear rule_or_xor(const Evaluation *step) {
    Linear a = operand(step, 1), b = operand(step, 2);
    if (linear_is_constant(a) && linear_is_constant(b)) {
        bool is_or = step->instruction->opcode == PTX_OP_OR;
        return linear_constant(is_or ? a.constant | b.constant : a.constant ^ b.constant);
    }
    int64_t above_a = power_above(step, a), above_b = power_above(step, b);
    if ((above_b && linear_is_multiple(a, above_b)) || (above_a && linear_is_multiple(b, above_a)))
        return linear_add(a, b);
    bool a_is_small = above_a && (!above_b || above_a < above_b);
    int64_t above = a_is_small ? above_a : above_b, unit = above;
    if (!above) return LINEAR_LOST;
    while (unit > 1 && !(linear_is_multiple(a, unit) && linear_is_multiple(b, unit))) unit /= 2;
    Linear upper = quotient(step->prover, &step->path->facts, a_is_small ? b : a, above);
    Linear lower = solver_unknown(&step->prover->solver, (Interval){0, above / unit - 1});
    return linear_combine(&upper, above, &lower, unit);
}

static Linear choose(const Evaluation *step, const Condition *condition, Linear if_true,
                     Linear if_false) {
    const Fact *holds = step->path->facts, *fails = step->path->facts;
    if (!assume(step->prover, &holds, condition, true)) return if_false;
    if (!assume(step->prover, &fails, condition, false)) return if_true;
    Solver *solver = &step->prover->solver;
    size_t known = solver->unknowns.count;
    Linear chosen = either(step->prover, holds, if_true, fails, if_false);
    if (!chosen.lost && solver->unknowns.count > known)
        step->path->facts =
            solver_fork(solver, step->path->facts, chosen, (const Fact *[]){holds, fails},
                        (Linear[]){if_true, if_false});
    return chosen;
}

static Linear rule_selp(const Evaluation *step) {
    const PtxOperand *predicate = &step->instruction->operands[3];
    return choose(step, operand_condition(step->prover, step->kir, predicate), operand(step, 1),
                  operand(step, 2));
}

static uint32_t register_bits(const Evaluation *step, PtxRegister reg) {
    return ptx_types[step->prover->function->ptx->registers.items[reg].type].bits;
}

static Linear rule_cvt(const Evaluation *step) {
    PtxType from = step->instruction->types[1];
    if (!is_whole(from)) return LINEAR_LOST;
    uint32_t bits = ptx_types[step->type].bits;
    Linear value = bits > ptx_types[from].bits ? exact(step, 1) : operand(step, 1);
    if (bits == register_bits(step, step->instruction->operands[0].reg)) return value;
    return exactly_as(step->prover, step->path->facts, value, step->type);
}

static Linear rule_cvta(const Evaluation *step) {
    Linear address = operand(step, 1);
    Linear window = space_window(step->prover, step->instruction->space);
    return linear_combine(&address, 1, &window, ptx_has(step->instruction, PTX_FLAG_TO) ? -1 : 1);
}

static Linear (*const rules[PTX_OPCODE_COUNT])(const Evaluation *) = {
    [PTX_OP_ADD] = rule_add,        [PTX_OP_SUB] = rule_sub,        [PTX_OP_NEG] = rule_neg,
    [PTX_OP_NOT] = rule_not,        [PTX_OP_MUL] = rule_mul,        [PTX_OP_MAD] = rule_mad,
    [PTX_OP_DIV] = rule_div_or_rem, [PTX_OP_REM] = rule_div_or_rem, [PTX_OP_MIN] = rule_min,
    [PTX_OP_MAX] = rule_max,        [PTX_OP_SHL] = rule_shl,        [PTX_OP_SHR] = rule_shr,
    [PTX_OP_BFE] = rule_bfe,        [PTX_OP_AND] = rule_and,        [PTX_OP_OR] = rule_or_xor,
    [PTX_OP_XOR] = rule_or_xor,     [PTX_OP_SELP] = rule_selp,      [PTX_OP_MOV] = rule_mov,
    [PTX_OP_CVT] = rule_cvt,        [PTX_OP_CVTA] = rule_cvta,
};

static bool is_logic(const PtxInstruction *instruction) {
    return instruction->types[0] == PTX_PRED && rules[instruction->opcode];
}

bool follows_operands(const PtxInstruction *instruction) {
    if (is_logic(instruction)) return true;
    if (!is_whole(instruction->types[0])) return false;
    if (instruction->opcode == PTX_OP_SETP) return true;
    if (instruction->opcode == PTX_OP_CVT && !is_whole(instruction->types[1])) return false;
    return rules[instruction->opcode] && instruction->operands[0].kind == PTX_OPERAND_REGISTER &&
           !ptx_has(instruction, PTX_FLAG_SAT) && !ptx_has(instruction, PTX_FLAG_RELU);
}

static const Condition *predicate_operand(const Evaluation *step, uint32_t index) {
    return operand_condition(step->prover, step->kir, &step->instruction->operands[index]);
}

/* Compilers test `x < 0 || y < 0` as `(x | y) < 0`. `test` compares with 0, or with -1. */
static const Condition *is_negative(const Evaluation *test, const KirInstruction *user,
                                    uint32_t index, uint32_t depth) {
    Prover *prover = test->prover;
    const KirValue *value = kir_source(user, index);
    const KirInstruction *definer = value ? value->definer : NULL;
    if (depth < MOST_SIGNS_JOINED && definer && definer->ptx->opcode == PTX_OP_OR &&
        definer->ptx->predicate == PTX_NO_REGISTER) {
        const Condition *first = is_negative(test, definer, 1, depth + 1);
        return condition_join(prover, PTX_OPERATION_OR, first,
                              is_negative(test, definer, 2, depth + 1));
    }
    Linear number = operand_number(prover, test->path, user, &user->ptx->operands[index]);
    return condition_compare(prover, PTX_COMPARE_LT, test->type, number, linear_constant(0));
}

static const Condition *compare(const Evaluation *step) {
    PtxCompare how = step->instruction->compare;
    Linear right = operand(step, 2);
    bool is_strict = how == PTX_COMPARE_LT || how == PTX_COMPARE_GE;
    bool tests_sign = ptx_is_signed(step->type) && linear_is_constant(right) &&
                      how != PTX_COMPARE_EQ && how != PTX_COMPARE_NE &&
                      right.constant == (is_strict ? 0 : -1);
    if (!tests_sign)
        return condition_compare(step->prover, how, step->type, operand(step, 1), right);
    const Condition *negative = is_negative(step, step->kir, 1, 0);
    bool asks_for_it = how == PTX_COMPARE_LT || how == PTX_COMPARE_LE;
    return asks_for_it ? negative : condition_not(step->prover, negative);
}

static const Condition *compute_condition(const Evaluation *step) {
    Prover *prover = step->prover;
    const PtxInstruction *instruction = step->instruction;
    PtxOpcode opcode = instruction->opcode;
    if (opcode == PTX_OP_SETP) {
        const Condition *test = compare(step);
        if (instruction->operand_count < 4) return test;
        return condition_join(prover, instruction->operation, test, predicate_operand(step, 3));
    }
    if (opcode == PTX_OP_MOV) return predicate_operand(step, 1);
    if (opcode == PTX_OP_NOT) return condition_not(prover, predicate_operand(step, 1));
    PtxOperation operation = opcode == PTX_OP_AND   ? PTX_OPERATION_AND
                             : opcode == PTX_OP_OR  ? PTX_OPERATION_OR
                             : opcode == PTX_OP_XOR ? PTX_OPERATION_XOR
                                                    : PTX_OPERATION_NONE;
    if (operation == PTX_OPERATION_NONE) return NULL;
    return condition_join(prover, operation, predicate_operand(step, 1),
                          predicate_operand(step, 2));
}

/* Where a load starts in the launch's arguments, or -1 if it reads anything else. */
static int64_t argument_offset(const Evaluation *step) {
    const PtxInstruction *load = step->instruction;
    const PtxProvenance *provenance = load->operands[1].provenance;
    if (!step->prover->launch || load->space != PTX_SPACE_PARAM ||
        provenance->kind != PTX_PROVENANCE_VARIABLE ||
        provenance->variable->role != PTX_ROLE_KERNEL_PARAMETER)
        return -1;
    Linear place =
        linear_subtract(operand(step, 1), variable_address(step->prover, provenance->variable));
    uint64_t size = ptx_type_size(step->type) * load->vector;
    bool is_inside = place.constant >= 0 && place.constant + size <= provenance->variable->size;
    return linear_is_constant(place) && is_inside ? provenance->variable->offset + place.constant
                                                  : -1;
}

/* A compiler loads an int as .u32, so the type tells the sign only where it widens. */
static Linear loaded(const Evaluation *step, PtxRegister reg, int64_t offset) {
    uint32_t size = ptx_type_size(step->type);
    bool fills_word = size >= 4 && size * 8 == register_bits(step, reg);
    PtxType type = fills_word ? signed_type(step->type) : step->type;
    const bool *is_open = offset < 0 ? NULL : step->prover->launch->is_open;
    if (offset < 0 || (is_open && memchr(is_open + offset, true, size)))
        return any_of_type(step->prover, type);
    int64_t bits = 0;
    memcpy(&bits, step->prover->launch->arguments + offset, size);
    return read_as(step->prover, NULL, linear_constant(bits), type);
}

static void evaluate_load(const Evaluation *step) {
    const PtxInstruction *load = step->instruction;
    const PtxOperand *results = load->vector > 1 ? load->operands[0].elements : load->operands;
    int64_t offset = argument_offset(step);
    for (uint32_t i = 0; i < load->vector; i++) {
        if (results[i].reg == PTX_NO_REGISTER) continue;
        int64_t place = offset < 0 ? -1 : offset + i * ptx_type_size(step->type);
        set_number(step->prover, kir_result(step->kir, results[i].reg),
                   loaded(step, results[i].reg, place));
    }
}

static void compute(const Evaluation *step, const KirValue *result) {
    Prover *prover = step->prover;
    const PtxInstruction *instruction = step->instruction;
    bool is_conditional = instruction->predicate != PTX_NO_REGISTER;
    if (is_predicate(prover, result)) {
        bool is_known =
            !is_conditional && (is_logic(instruction) || instruction->opcode == PTX_OP_SETP);
        prover->values[result->number].condition = is_known ? compute_condition(step) : NULL;
        return;
    }
    Linear number = rules[instruction->opcode] ? rules[instruction->opcode](step) : LINEAR_LOST;
    if (is_conditional)
        number = choose(step, guard_condition(prover, step->kir), number, operand(step, 0));
    set_number(prover, result, number);
}

void evaluate(Prover *prover, Path *path, const KirInstruction *kir) {
    const PtxInstruction *instruction = kir->ptx;
    Evaluation step = {prover, path, kir, instruction, instruction->types[0]};
    bool is_load = instruction->opcode == PTX_OP_LD && is_whole(step.type) &&
                   instruction->predicate == PTX_NO_REGISTER;
    for (size_t i = 0; i < kir->results.count; i++) {
        const KirValue *result = kir->results.items[i];
        if (!prover->slice->has_value[result->number]) continue;
        prover->solver.effort--;
        if (is_load) return evaluate_load(&step);
        if (follows_operands(instruction) && result->reg == instruction->operands[0].reg) {
            compute(&step, result);
        } else {
            set_number(prover, result, LINEAR_LOST);
        }
    }
}
