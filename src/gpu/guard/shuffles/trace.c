/* Finds the use of a value that a shuffle took from an absent lane.
 *
 * Each register that is followed (flow.h) has a tag beside it, which is 0 or names the shuffle, the
 * thread and the absent lane. Before a shuffle its lanes vote on whether all of the mask has come,
 * each reads one of those, and none has a tag. Only if not do they exchange their tags. */
#include "gpu/guard/instrument.h"
#include "gpu/guard/shuffles/flow.h"

#define LANE_FIELD (PTX_WARP_SIZE - 1)
#define SEGMENT_SHIFT 8 /* in a shuffle's control operand */

enum { RESULT, OFFERED, DISTANCE, CONTROL, MASK }; /* a shuffle's operands */

typedef struct GarbageTracer {
    KirBuilder builder;
    const Instrumented *f;
    GarbageFlow flow;
    PtxOperand *tags; /* by register */
    PtxOperand key;   /* of this block's stashes */
} GarbageTracer;

/* ---- Tags ---- */

static bool has_tag(const GarbageTracer *t, PtxRegister reg) {
    return reg < t->flow.register_count && t->flow.is_followed[reg];
}

static PtxOperand tag_of(const GarbageTracer *t, PtxRegister reg) {
    return has_tag(t, reg) ? t->tags[reg] : kir_number(0);
}

static void set_tag(GarbageTracer *t, PtxRegister reg, PtxOperand tag) {
    if (has_tag(t, reg)) KIR_EMIT(&t->builder, "mov.b32", t->tags[reg], tag);
}

static PtxOperand is_set(KirBuilder *b, PtxOperand tag) {
    return KIR_VALUE(b, "setp.ne.u32", tag, kir_number(0));
}

/* The number 0 if none of them has one. */
static PtxOperand first_tag(GarbageTracer *t, const PtxRegister *registers, uint32_t count) {
    KirBuilder *b = &t->builder;
    PtxOperand first = kir_number(0);
    for (uint32_t i = count; i-- > 0;) {
        if (!has_tag(t, registers[i])) continue;
        PtxOperand own = t->tags[registers[i]];
        first = first.reg == PTX_NO_REGISTER ? own
                                             : KIR_VALUE(b, "selp.b32", own, first, is_set(b, own));
    }
    return first;
}

static PtxOperand least_tag(GarbageTracer *t, const PtxRegisterList *list) {
    PtxOperand least = list->count ? tag_of(t, list->items[0]) : kir_number(0);
    for (uint32_t i = 1; i < list->count; i++)
        least = KIR_VALUE(&t->builder, "min.u32", least, tag_of(t, list->items[i]));
    return least;
}

static void tag_results(GarbageTracer *t, const PtxInstruction *instruction, GarbageRole role) {
    PtxRegisterList results, sources;
    ptx_registers_written(instruction, &results);
    if (!ptx_registers_any_of(t->flow.is_followed, &results)) return;
    garbage_sources(&t->flow, instruction, &sources);
    PtxOperand tag = role == GARBAGE_FROM_ALL ? least_tag(t, &sources)
                                              : first_tag(t, sources.items, sources.count);
    for (uint32_t i = 0; i < results.count; i++) set_tag(t, results.items[i], tag);
}

/* ---- Shuffles ---- */

/* A lane whose source is out of range reads itself. */
static PtxOperand source_lane(KirBuilder *b, const PtxInstruction *shuffle) {
    const PtxOperand *operands = shuffle->operands, field = kir_number(LANE_FIELD);
    PtxOperand self = KIR_VALUE(b, "mov.u32", kir_special(PTX_SPECIAL_LANEID));
    PtxOperand distance = KIR_VALUE(b, "and.b32", operands[DISTANCE], field);
    PtxOperand segment = KIR_VALUE(b, "shr.b32", operands[CONTROL], kir_number(SEGMENT_SHIFT));
    PtxOperand first = KIR_VALUE(b, "and.b32", self, segment);
    PtxOperand inside = KIR_VALUE(b, "and.b32", KIR_VALUE(b, "not.b32", segment), field);
    PtxOperand bound =
        KIR_VALUE(b, "or.b32", first, KIR_VALUE(b, "and.b32", operands[CONTROL], inside));
    bool goes_up = ptx_has(shuffle, PTX_FLAG_UP);
    const char *step = goes_up                           ? "sub.s32"
                       : ptx_has(shuffle, PTX_FLAG_DOWN) ? "add.s32"
                       : ptx_has(shuffle, PTX_FLAG_BFLY) ? "xor.b32"
                                                         : NULL;
    PtxOperand source =
        step ? KIR_VALUE(b, step, self, distance)
             : KIR_VALUE(b, "or.b32", first, KIR_VALUE(b, "and.b32", distance, inside));
    return KIR_VALUE(b, "selp.b32", source, self,
                     KIR_VALUE(b, goes_up ? "setp.ge.s32" : "setp.le.s32", source, bound));
}

/* The compiler drops all of this for a full mask. */
static PtxOperand lacks(KirBuilder *b, PtxOperand lanes, PtxOperand lane) {
    PtxOperand others = KIR_VALUE(b, "shr.b32", KIR_VALUE(b, "not.b32", lanes), lane);
    return is_set(b, KIR_VALUE(b, "and.b32", others, kir_number(1)));
}

static PtxOperand ballot(KirBuilder *b, PtxOperand answer, PtxOperand mask) {
    return KIR_VALUE(b, "vote.sync.ballot.b32", answer, mask);
}

static PtxOperand new_tag(KirBuilder *b, const PtxInstruction *shuffle, PtxOperand absent) {
    PtxOperand thread =
        KIR_VALUE(b, "cvt.u32.u64", rank_of(b, PTX_SPECIAL_TID_X, PTX_SPECIAL_NTID_X));
    PtxOperand tag = KIR_VALUE(b, "mad.lo.u32", thread, kir_number(PTX_WARP_SIZE), absent);
    return KIR_VALUE(b, "mad.lo.u32", tag, kir_number(1 << GARBAGE_POSITION_BITS),
                     kir_number(shuffle->original));
}

/* A lane outside its own mask is a mistake of another kind. */
static void exchange_tags(GarbageTracer *t, const PtxInstruction *shuffle, PtxOperand offered,
                          PtxOperand source) {
    KirBuilder *b = &t->builder;
    PtxOperand mask = shuffle->operands[MASK];
    PtxOperand present = ballot(b, KIR_VALUE(b, "mov.pred", kir_number(1)), mask);
    present = KIR_VALUE(b, "and.b32", present, mask);
    PtxOperand taken =
        KIR_VALUE(b, "shfl.sync.idx.b32", offered, source, kir_number(LANE_FIELD), mask);
    PtxOperand own = new_tag(b, shuffle, source);
    taken = KIR_VALUE(b, "selp.b32", own, taken, lacks(b, present, source));
    PtxOperand is_outside =
        lacks(b, mask, KIR_VALUE(b, "mov.u32", kir_special(PTX_SPECIAL_LANEID)));
    set_tag(t, shuffle->operands[RESULT].reg,
            KIR_VALUE(b, "selp.b32", kir_number(0), taken, is_outside));
}

static void trace_shuffle(GarbageTracer *t, const PtxInstruction *shuffle) {
    KirBuilder *b = &t->builder;
    PtxOperand mask = shuffle->operands[MASK], done = kir_new_label(b);
    if (shuffle->predicate != PTX_NO_REGISTER)
        kir_branch(b, kir_not(kir_predicate_of(shuffle)), done);
    PtxOperand offered = KIR_VALUE(b, "mov.b32", tag_of(t, shuffle->operands[OFFERED].reg));
    PtxOperand source = source_lane(b, shuffle);
    PtxOperand is_fine =
        KIR_VALUE(b, "setp.eq.and.u32", offered, kir_number(0), kir_not(lacks(b, mask, source)));
    set_tag(t, shuffle->operands[RESULT].reg, kir_number(0));
    kir_begin_cold(b, KIR_VALUE(b, "setp.ne.b32", ballot(b, is_fine, mask), mask));
    exchange_tags(t, shuffle, offered, source);
    kir_end_cold(b, done);
    kir_place(b, done);
}

/* ---- Shared arrays ---- */

static PtxOperand stash_of(GarbageTracer *t, const PtxInstruction *access, uint32_t element) {
    KirBuilder *b = &t->builder;
    PtxOperand word = KIR_VALUE(b, "cvt.u32.u64", element_address(b, access, element));
    word = KIR_VALUE(b, "shr.u32", word, kir_number(2));
    PtxOperand slot = KIR_VALUE(b, "mad.hi.u32", t->key, kir_number(GARBAGE_STASHES), word);
    slot = KIR_VALUE(b, "and.b32", slot, kir_number(GARBAGE_STASHES - 1));
    return kir_address(
        KIR_VALUE(b, "mad.wide.u32", slot, kir_number(sizeof(uint64_t)), t->f->control),
        sizeof(ControlBlock) + offsetof(ControlAnnex, garbage_stashes));
}

/* A store without a tag leaves one of 0, which replaces any earlier one. */
static void stash(GarbageTracer *t, const PtxInstruction *store) {
    KirBuilder *b = &t->builder;
    uint32_t count;
    const PtxOperand *elements = access_elements(store, &count);
    for (uint32_t i = 0; i < count; i++) {
        PtxOperand tag = KIR_VALUE(b, "mov.b32", tag_of(t, elements[i].reg));
        PtxOperand word = KIR_VALUE(b, "mov.b64", KIR_VECTOR(b, tag, t->key));
        PtxOperand place = stash_of(t, store, i);
        kir_when(kir_predicate_of(store), KIR_EMIT(b, "st.volatile.global.b64", place, word));
    }
}

static void fetch(GarbageTracer *t, const PtxInstruction *load) {
    KirBuilder *b = &t->builder;
    uint32_t count;
    const PtxOperand *elements = access_elements(load, &count);
    for (uint32_t i = 0; i < count; i++) {
        if (!has_tag(t, elements[i].reg)) continue;
        PtxOperand found = KIR_VALUE(b, "ld.volatile.global.b64", stash_of(t, load, i));
        PtxOperand key =
            KIR_VALUE(b, "cvt.u32.u64", KIR_VALUE(b, "shr.u64", found, kir_number(32)));
        PtxOperand is_ours = KIR_VALUE(b, "setp.eq.u32", key, t->key);
        KIR_EMIT(b, "selp.b32", t->tags[elements[i].reg], KIR_VALUE(b, "cvt.u32.u64", found),
                 kir_number(0), is_ours);
    }
}

/* ---- Uses ---- */

static void judge_uses(GarbageTracer *t, const PtxInstruction *access) {
    KirBuilder *b = &t->builder;
    PtxRegisterList used;
    uint32_t sure = garbage_uses(access, &used);
    if (!ptx_registers_any_of(t->flow.is_followed, &used)) return;
    PtxOperand tag = first_tag(t, used.items, used.count);
    if (sure < used.count) {
        PtxOperand is_global = is_in_space(b, "isspacep.global", element_address(b, access, 0));
        tag = KIR_VALUE(b, "selp.b32", tag, first_tag(t, used.items, sure), is_global);
    }
    PtxOperand fails = is_set(b, tag);
    if (access->predicate != PTX_NO_REGISTER)
        fails = KIR_VALUE(b, "and.pred", fails, kir_predicate_of(access));
    incident_report_if(b, t->f, fails, VERDICT_GARBAGE, &tag);
}

/* ---- The pass ---- */

static void trace(GarbageTracer *t, const PtxInstruction *instruction) {
    GarbageRole role = garbage_role(&t->flow, instruction);
    bool has_stashes = (role == GARBAGE_FETCHED || role == GARBAGE_STASHED) &&
                       t->flow.is_followed[garbage_array_place(&t->flow, instruction)];
    judge_uses(t, instruction);
    if (role == GARBAGE_SHUFFLED)
        trace_shuffle(t, instruction);
    else if (has_stashes)
        (role == GARBAGE_FETCHED ? fetch : stash)(t, instruction);
    else
        tag_results(t, instruction, role);
}

/* A register may be read on a path that never wrote it. */
static void begin(GarbageTracer *t) {
    KirBuilder *b = &t->builder;
    for (PtxRegister reg = 0; reg < t->flow.register_count; reg++)
        if (has_tag(t, reg)) t->tags[reg] = KIR_VALUE(b, "mov.b32", kir_number(0));
    PtxOperand block = rank_of(b, PTX_SPECIAL_CTAID_X, PTX_SPECIAL_NCTAID_X);
    PtxOperand key = KIR_VALUE(b, "mad.lo.u32", t->f->launch, kir_number(SCRAMBLE),
                               KIR_VALUE(b, "cvt.u32.u64", block));
    if (t->f->child_windows) { /* children have the number of the host's launch */
        PtxOperand grid = KIR_VALUE(b, "mov.u64", kir_special(PTX_SPECIAL_GRIDID));
        key = KIR_VALUE(b, "mad.lo.u32", key, kir_number(SCRAMBLE),
                        KIR_VALUE(b, "cvt.u32.u64", grid));
    }
    t->key = KIR_VALUE(b, "mul.lo.u32", key, kir_number(SCRAMBLE));
}

bool trace_shuffles(Arena *arena, const KirFunction *function, const Instrumented *f) {
    Arena scratch = {0};
    GarbageTracer t = {kir_rewrite(arena, function->ptx), f, garbage_flow(&scratch, function->ptx),
                       .tags = ARENA_ARRAY(&scratch, PtxOperand, function->ptx->registers.count)};
    begin(&t);
    for (uint32_t i = 0; i < function->ptx->instructions.count; i++) {
        const KirInstruction *instruction = &function->instructions[i];
        kir_start(&t.builder, i);
        if (kir_is_reachable(function, instruction->block)) trace(&t, instruction->ptx);
        kir_append(&t.builder, *instruction->ptx);
    }
    kir_finish(&t.builder);
    arena_release(&scratch);
    return true;
}
