#include "gpu/guard/floats/stretch.h"

#include "kir/analysis/float_operations.h"

#include <string.h>

#define F64_INFINITY 0x7ff0000000000000
#define F32_INFINITY 0x7f800000
#define BF16_INFINITY 0x7f80
#define F16_INFINITY 0x7c00

static bool stores(const FloatStep *step) {
    return step->role == ROLE_STASHES || step->role == ROLE_ESCAPES;
}

/* ---- The test ---- */

static PtxOperand is_not_finite(KirBuilder *b, PtxOperand value, PtxType format) {
    if (ptx_types[format].bits == 16) {
        PtxOperand infinity = kir_number(format == PTX_F16 ? F16_INFINITY : BF16_INFINITY);
        return KIR_VALUE(b, "setp.eq.b16", KIR_VALUE(b, "and.b16", value, infinity), infinity);
    }
    const char *type = ptx_types[format].spelling;
    PtxOperand magnitude = KIR_VALUE(b, KIR_SPELL(b, "abs.%s", type), value);
    return KIR_VALUE(b, KIR_SPELL(b, "setp.geu.%s", type), magnitude,
                     kir_number(format == PTX_F32 ? F32_INFINITY : F64_INFINITY));
}

/* Whether the result cannot be finite unless this source is. */
static bool spreads_from(const FloatStep *step, uint32_t source) {
    const PtxInstruction *instruction = step->instruction;
    if (strstr(instruction->spelling, ".sat") || strstr(instruction->spelling, ".relu"))
        return false;
    switch (instruction->opcode) {
    case PTX_OP_MOV:
    case PTX_OP_CVT:
    case PTX_OP_ABS:
    case PTX_OP_NEG:
    case PTX_OP_ADD:
    case PTX_OP_SUB:
    case PTX_OP_MUL:
    case PTX_OP_MAD:
    case PTX_OP_FMA:
    case PTX_OP_SQRT: return true;
    case PTX_OP_DIV: return source == 0;
    default: return false;
    }
}

static bool is_covered(const FloatTracer *t, const FloatStep *step) {
    for (const FloatStep *later = step + 1; later < t->steps.items + t->steps.count; later++) {
        if (!later->is_tested) continue;
        if (stores(later) && later->value == step->value) return true;
        for (uint32_t i = 0; i < later->source_count; i++)
            if (later->source_values[i] == step->value && spreads_from(later, i)) return true;
    }
    return false;
}

static bool leaves_stretch(const FloatStep *step, uint32_t end) {
    const KirValue *value = step->value;
    for (size_t i = 0; value && !stores(step) && i < value->uses.count; i++) {
        const KirInstruction *user = value->uses.items[i].instruction;
        if (!user || user->block != value->block || user->index >= end) return true;
    }
    return false;
}

/* Names no register if there is nothing to test. */
static PtxOperand test(FloatTracer *t, uint32_t end) {
    KirBuilder *b = &t->builder;
    PtxOperand fails = kir_register(PTX_NO_REGISTER);
    for (size_t i = t->steps.count; i-- > 0;) {
        FloatStep *step = &t->steps.items[i];
        if (step->role == ROLE_NONE) continue;
        step->is_tested = !stores(step) && is_covered(t, step);
        if (step->is_tested || !(stores(step) || leaves_stretch(step, end))) continue;
        step->is_tested = true;
        PtxOperand own = is_not_finite(b, step->kept, step->format);
        fails = fails.reg == PTX_NO_REGISTER ? own : KIR_VALUE(b, "or.pred", fails, own);
    }
    return fails;
}

/* ---- The cold code ---- */

static PtxOperand tag_of(FloatTracer *t, const PtxOperand *operand, PtxType format) {
    bool has_tag = float_format_in(&t->flow, operand) == format;
    return has_tag ? t->tags[operand->reg] : KIR_VALUE(&t->builder, "mov.b32", kir_number(0));
}

static PtxOperand as_double(KirBuilder *b, PtxOperand value, PtxType format) {
    if (format == PTX_F16) value = KIR_VALUE(b, "cvt.f32.f16", value);
    if (format == PTX_BF16) {
        PtxOperand bits = KIR_VALUE(b, "cvt.u32.u16", KIR_VALUE(b, "mov.b16", value));
        value = KIR_VALUE(b, "shl.b32", bits, kir_number(16));
    }
    return KIR_VALUE(b, "mov.b64", format == PTX_F64 ? value : KIR_VALUE(b, "cvt.f64.f32", value));
}

static bool varies(const FloatTracer *t, const PtxOperand *operand) {
    return operand->kind == PTX_OPERAND_REGISTER && t->flow.varies[operand->reg];
}

static uint32_t describe_step(const FloatTracer *t, const FloatStep *step) {
    const PtxInstruction *instruction = step->instruction;
    bool others_vary = false;
    for (uint32_t i = 2; i <= step->source_count; i++)
        others_vary |= varies(t, &instruction->operands[i]);
    bool may_originate = float_operation(instruction) != FLOAT_CHOOSE &&
                         (others_vary || varies(t, &instruction->operands[1]));
    return (instruction->original - 1) << STEP_POSITION_SHIFT |
           (may_originate ? STEP_MAY_ORIGINATE : 0) | (others_vary ? 0 : STEP_HAS_CONSTANTS);
}

/* Calls a function of floats.ptx. The first argument is filled in here. */
static void call(FloatTracer *t, const char *name, PtxOperand *arguments, uint32_t count) {
    KirBuilder *b = &t->builder;
    arguments[0] = KIR_VALUE(b, "mov.u64", kir_variable(t->f->incident));
    support_call(b, name, arguments, count);
}

static void judge_result(FloatTracer *t, const FloatStep *step) {
    enum { INCIDENT, STEP, RESULT, VALUES, TAGS = VALUES + FLOAT_MAX_OPERANDS };
    KirBuilder *b = &t->builder;
    PtxType format = float_source_format(step->instruction);
    PtxOperand arguments[TAGS + FLOAT_MAX_OPERANDS];
    arguments[STEP] = KIR_VALUE(b, "mov.b32", kir_number(describe_step(t, step)));
    arguments[RESULT] = as_double(b, step->kept, step->format);
    for (uint32_t i = 0; i < FLOAT_MAX_OPERANDS; i++) {
        bool exists = i < step->source_count;
        arguments[VALUES + i] = exists ? as_double(b, step->sources[i], format) : kir_number(0);
        arguments[TAGS + i] =
            exists ? tag_of(t, &step->instruction->operands[1 + i], format) : arguments[TAGS];
    }
    call(t, "culprit_float_judge", arguments, COUNT_OF(arguments));
}

static void follow_store(FloatTracer *t, const FloatStep *step, PtxOperand done) {
    KirBuilder *b = &t->builder;
    if (step->condition.reg != PTX_NO_REGISTER) kir_branch(b, kir_not(step->condition), done);
    if (step->role == ROLE_ESCAPES && step->address.reg != PTX_NO_REGISTER)
        kir_branch(b, kir_not(is_in_space(b, "isspacep.global", step->address)), done);
    PtxOperand arguments[3] = {[1] = tag_of(t, &step->named, step->format)};
    arguments[2] =
        step->role == ROLE_STASHES ? step->address : kir_number(step->instruction->original - 1);
    call(t, step->role == ROLE_STASHES ? "culprit_float_stash" : "culprit_float_escape", arguments,
         COUNT_OF(arguments));
}

static void move_tag(FloatTracer *t, const FloatStep *step) {
    KirBuilder *b = &t->builder;
    const PtxOperand *operands = step->instruction->operands;
    PtxOperand tag = t->tags[step->named.reg], first = tag_of(t, &operands[1], step->format);
    if (step->source_count == 1)
        KIR_EMIT(b, "mov.b32", tag, first);
    else
        KIR_EMIT(b, "selp.b32", tag, first, tag_of(t, &operands[2], step->format), step->condition);
}

static void clear_tag(FloatTracer *t, const FloatStep *step) {
    KIR_EMIT(&t->builder, "mov.b32", t->tags[step->named.reg], kir_number(0));
}

/* A finite result gets whatever tag the incident has, which does not count. */
static void retrace(FloatTracer *t, const FloatStep *step) {
    KirBuilder *b = &t->builder;
    b->source = step->instruction;
    if (step->role == ROLE_NONE) return clear_tag(t, step);
    if (step->role == ROLE_MOVES) return move_tag(t, step);
    PtxOperand done = kir_new_label(b);
    kir_branch(b, kir_not(is_not_finite(b, step->kept, step->format)), done);
    if (step->role == ROLE_COMPUTES)
        judge_result(t, step);
    else if (step->role == ROLE_FETCHES)
        call(t, "culprit_float_fetch", (PtxOperand[2]){[1] = step->address}, 2);
    else
        follow_store(t, step, done);
    kir_place(b, done);
    if (!stores(step))
        KIR_EMIT(b, "ld.local.b32", t->tags[step->named.reg], INCIDENT(t->f, floats.tag));
}

/* Both paths set each tag that is wanted later, so that it lives no longer than its value. */
void stretch_close(FloatTracer *t, uint32_t end) {
    if (t->steps.count == 0) return;
    KirBuilder *b = &t->builder;
    const FloatStep *first = t->steps.items, *last = first + t->steps.count;
    PtxOperand fails = test(t, end), resume = kir_new_label(b);
    if (fails.reg != PTX_NO_REGISTER) {
        kir_begin_cold(b, fails);
        incident_begin(b, t->f);
        KIR_EMIT(b, "st.local.b32", INCIDENT(t->f, floats.tag), kir_number(0));
        for (const FloatStep *step = first; step < last; step++) retrace(t, step);
        kir_end_cold(b, resume);
    }
    for (const FloatStep *step = first; step < last; step++)
        if (leaves_stretch(step, end)) clear_tag(t, step);
    kir_place(b, resume);
    t->steps.count = 0;
}
