/* Finds the operation that made a NaN or an infinity which the kernel stores to global memory.
 *
 * This cuts the kernel's own function into stretches (stretch.h). The rules are those of the CPU
 * engine: a value from a load, a constant or any way that is not followed has no tag, and gives
 * no finding. */
#include "gpu/guard/floats/stretch.h"

/* A copy, unless nothing can replace the value before its stretch ends. */
static PtxOperand keep(FloatTracer *t, PtxOperand operand, const KirValue *value, PtxType type) {
    bool is_register = operand.kind == PTX_OPERAND_REGISTER;
    if (is_register && value && value->kind == KIR_RESULT &&
        t->function->write_counts[operand.reg] == 1)
        return operand;
    KirBuilder *b = &t->builder;
    const char *spelling =
        type == PTX_PRED ? "mov.pred" : KIR_SPELL(b, "mov.b%u", ptx_types[type].bits);
    PtxOperand copy = KIR_VALUE(
        b, spelling, is_register ? kir_register(operand.reg) : kir_number(operand.offset));
    copy.negated = operand.negated;
    return copy;
}

static PtxOperand keep_read(FloatTracer *t, const KirInstruction *instruction, PtxOperand operand,
                            PtxType type) {
    return keep(t, operand, kir_read(instruction, operand.reg), type);
}

static FloatStep new_step(const KirInstruction *instruction, FloatRole role, PtxOperand named,
                          PtxType format) {
    PtxOperand none = kir_register(PTX_NO_REGISTER);
    return (FloatStep){role,           instruction->ptx,  format,
                       .named = named, .condition = none, .address = none};
}

/* ---- Before the instruction ---- */

static void add_operation(FloatTracer *t, const KirInstruction *instruction, FloatRole role) {
    const PtxInstruction *ptx = instruction->ptx;
    FloatStep step =
        new_step(instruction, role, ptx->operands[0], float_format_in(&t->flow, ptx->operands));
    step.source_count = float_source_count(ptx);
    for (uint32_t i = 0; i < step.source_count; i++) {
        step.source_values[i] = kir_source(instruction, 1 + i);
        if (role == ROLE_COMPUTES)
            step.sources[i] =
                keep_read(t, instruction, ptx->operands[1 + i], float_source_format(ptx));
    }
    if (ptx->opcode == PTX_OP_SELP)
        step.condition = keep_read(t, instruction, ptx->operands[3], PTX_PRED);
    ARRAY_PUSH(&t->steps, step);
}

static void add_access(FloatTracer *t, const KirInstruction *instruction, FloatRole role) {
    const PtxInstruction *ptx = instruction->ptx;
    uint32_t count;
    const PtxOperand *elements = access_elements(ptx, &count);
    for (uint32_t i = 0; i < count; i++) {
        PtxType own = float_format_in(&t->flow, &elements[i]);
        PtxType format = role == ROLE_ESCAPES ? own : float_array_format(&t->flow, ptx);
        if (!format || (role == ROLE_FETCHES && own != format)) continue;
        FloatStep step = new_step(instruction, role, elements[i], format);
        if (ptx->space != PTX_SPACE_GLOBAL) step.address = element_address(&t->builder, ptx, i);
        if (ptx->predicate != PTX_NO_REGISTER)
            step.condition = keep_read(t, instruction, kir_predicate_of(ptx), PTX_PRED);
        if (role != ROLE_FETCHES) {
            step.value = kir_read(instruction, elements[i].reg);
            step.kept = keep(t, elements[i], step.value, format);
        }
        ARRAY_PUSH(&t->steps, step);
    }
}

/* The lanes exchange their tags as they do their values. */
static void shuffle_tag(FloatTracer *t, const PtxInstruction *shuffle) {
    KirBuilder *b = &t->builder;
    PtxInstruction copy = *shuffle;
    copy.original = 0;
    copy.paired = PTX_NO_REGISTER;
    copy.operands =
        arena_copy(b->arena, shuffle->operands, shuffle->operand_count * sizeof(PtxOperand));
    for (int i = 0; i < 2; i++) copy.operands[i].reg = t->tags[shuffle->operands[i].reg].reg;
    kir_append(b, copy);
}

/* ---- After it ---- */

/* The steps from `first` on are the instruction's. */
static void add_results(FloatTracer *t, const KirInstruction *instruction, size_t first) {
    for (size_t i = 0; i < instruction->results.count; i++) {
        const KirValue *value = instruction->results.items[i];
        PtxType format = t->flow.formats[value->reg];
        if (!format) continue;
        size_t place = first;
        while (place < t->steps.count && (t->steps.items[place].named.reg != value->reg ||
                                          t->steps.items[place].role >= ROLE_STASHES))
            place++;
        if (place == t->steps.count)
            ARRAY_PUSH(&t->steps,
                       new_step(instruction, ROLE_NONE, kir_register(value->reg), format));
        FloatStep *step = &t->steps.items[place];
        step->value = value;
        if (step->role != ROLE_NONE) step->kept = keep(t, step->named, value, format);
    }
}

/* Other threads must find the tags of what this one has stored once they have met it. */
static bool ends_stretch(const FloatTracer *t, const KirInstruction *instruction) {
    const PtxInstruction *ptx = instruction->ptx;
    return t->steps.count >= STRETCH_LENGTH || ptx->call || ptx->opcode == PTX_OP_OPAQUE ||
           ptx->order > PTX_ORDER_WEAK ||
           ptx_effects(ptx) & (PTX_JUMPS | PTX_ACTS | PTX_WARP_WIDE | PTX_BLOCK_WIDE) ||
           (instruction->index > 0 && instruction[-1].block != instruction->block);
}

static void trace(FloatTracer *t, const KirInstruction *instruction) {
    FloatRole role = float_role(&t->flow, instruction->ptx);
    size_t first = t->steps.count;
    if (role == ROLE_SHUFFLES)
        shuffle_tag(t, instruction->ptx);
    else if (role == ROLE_COMPUTES || role == ROLE_MOVES)
        add_operation(t, instruction, role);
    else if (role != ROLE_NONE)
        add_access(t, instruction, role);
    kir_append(&t->builder, *instruction->ptx);
    if (role != ROLE_SHUFFLES) add_results(t, instruction, first);
}

bool trace_floats(Arena *arena, const KirFunction *function, const Instrumented *f) {
    Arena scratch = {0};
    size_t registers = function->ptx->registers.count;
    FloatTracer t = {kir_rewrite(arena, function->ptx), f, function,
                     float_flow(&scratch, function->ptx),
                     .tags = ARENA_ARRAY(&scratch, PtxOperand, registers)};
    for (size_t i = 0; i < registers; i++)
        if (t.flow.formats[i]) t.tags[i] = kir_new_register(&t.builder, PTX_B32);
    for (uint32_t i = 0; i < function->ptx->instructions.count; i++) {
        const KirInstruction *instruction = &function->instructions[i];
        if (ends_stretch(&t, instruction)) stretch_close(&t, i);
        kir_start(&t.builder, i);
        if (kir_is_reachable(function, instruction->block))
            trace(&t, instruction);
        else
            kir_append(&t.builder, *instruction->ptx);
    }
    kir_finish(&t.builder);
    ARRAY_FREE(&t.steps);
    arena_release(&scratch);
    return true;
}
