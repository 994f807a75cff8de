/* Has the threads of the blocks that a launch watches call stamps.ptx and copies.ptx, around each
 * instruction that has a role in the plan. Any other thread only passes a branch there. */
#include "gpu/guard/instrument.h"
#include "gpu/guard/races/protocol.h"
#include "kir/analysis/ordering.h"

#define MOST_STORE_ROOTS 4

#define WATCH(w, field) kir_address(kir_variable((w)->watch), offsetof(RaceWatch, field))
#define TICKET(w, field) kir_address(kir_variable((w)->f->ticket), offsetof(Ticket, field))

/* The first argument is the thread's RaceWatch. */
#define CALL(w, name, ...) call(w, name, KIR_OPERANDS({0}, ##__VA_ARGS__))

typedef struct RaceWatcher {
    KirBuilder builder;
    const Instrumented *f;
    const RacePlan *plan;
    PtxVariable *watch;
    PtxOperand is_on;

    /* One for each argument that the stamped stores to global memory go through, unless one goes
     * through anything else, or they are too many. */
    const KirSite *stores[MOST_STORE_ROOTS];
    uint32_t store_count;
    bool stores_anywhere;
    bool *stores_in_phase; /* stamped ones, to shared memory */
} RaceWatcher;

static void call(RaceWatcher *w, const char *name, const PtxOperand *given, uint32_t count) {
    KirBuilder *b = &w->builder;
    PtxOperand *arguments = arena_copy(b->arena, given, count * sizeof *given);
    arguments[0] = KIR_VALUE(b, "mov.u64", kir_variable(w->watch));
    support_call(b, name, arguments, count);
}

static PtxOperand word(RaceWatcher *w, uint32_t value) {
    return KIR_VALUE(&w->builder, "mov.b32", kir_number(value));
}

/* ---- Which threads are watched ---- */

static PtxOperand is_sampled(RaceWatcher *w, PtxOperand block) {
    KirBuilder *b = &w->builder;
    PtxOperand rank = KIR_VALUE(b, "cvt.u32.u64", block);
    PtxOperand last = KIR_VALUE(b, "ld.param.u32", TICKET(w, races.last_block));
    PtxOperand mask = KIR_VALUE(b, "ld.param.u32", TICKET(w, races.period_mask));
    PtxOperand offset = KIR_VALUE(b, "ld.param.u32", TICKET(w, races.offset));
    PtxOperand is_in = KIR_VALUE(b, "setp.eq.u32", KIR_VALUE(b, "and.b32", rank, mask), offset);
    is_in = KIR_VALUE(b, "setp.le.or.u32", rank, mask, is_in);
    is_in = KIR_VALUE(b, "setp.eq.or.u32", rank, last, is_in);
    return KIR_VALUE(b, "setp.le.and.u64", block, KIR_VALUE(b, "cvt.u64.u32", last), is_in);
}

static void begin(RaceWatcher *w) {
    KirBuilder *b = &w->builder;
    w->watch = kir_new_bytes(b, PTX_SPACE_LOCAL, "g_watch", sizeof(RaceWatch), _Alignof(RaceWatch));
    PtxOperand table = KIR_VALUE(b, "ld.param.b64", TICKET(w, races.table));
    PtxOperand block = rank_of(b, PTX_SPECIAL_CTAID_X, PTX_SPECIAL_NCTAID_X);
    w->is_on = KIR_VALUE(b, "setp.ne.and.u64", table, kir_number(0), is_sampled(w, block));

    PtxOperand resume = kir_new_label(b);
    kir_begin_cold(b, w->is_on);
    PtxOperand self = rank_of(b, PTX_SPECIAL_TID_X, PTX_SPECIAL_NTID_X);
    self = KIR_VALUE(b, "mad.lo.u64", block, kir_number(1 << STAMP_BLOCK_SHIFT), self);
    KIR_EMIT(b, "st.local.b64", WATCH(w, incident.control), w->f->control);
    KIR_EMIT(b, "st.local.b64", WATCH(w, incident.callers), w->f->callers);
    KIR_EMIT(b, "st.local.b32", WATCH(w, incident.launch), w->f->launch);
    KIR_EMIT(b, "st.local.b64", WATCH(w, table), table);
    KIR_EMIT(b, "st.local.b64", WATCH(w, clock), kir_number(0));
    KIR_EMIT(b, "st.local.b64", WATCH(w, self), self);
    KIR_EMIT(b, "st.local.b64", WATCH(w, groups), kir_number(0));
    KIR_EMIT(b, "st.local.b32", WATCH(w, steps_left),
             KIR_VALUE(b, "ld.param.u32", TICKET(w, races.steps)));
    if (w->plan->has_clocks) CALL(w, "culprit_race_use_clocks");
    kir_end_cold(b, resume);
    kir_place(b, resume);
}

/* Code for a watched thread that runs the instruction goes between these two. It may branch to the
 * label to skip the rest. */
static PtxOperand begin_hook(RaceWatcher *w, const PtxInstruction *instruction) {
    KirBuilder *b = &w->builder;
    PtxOperand done = kir_new_label(b);
    kir_begin_cold(b, w->is_on);
    if (instruction->predicate != PTX_NO_REGISTER)
        kir_branch(b, kir_not(kir_predicate_of(instruction)), done);
    return done;
}

static void end_hook(RaceWatcher *w, PtxOperand done) {
    KirBuilder *b = &w->builder;
    PtxOperand resume = kir_new_label(b);
    kir_place(b, done);
    PtxOperand left = KIR_VALUE(b, "ld.local.b32", WATCH(w, steps_left));
    KIR_EMIT(b, "setp.gt.s32", w->is_on, left, kir_number(0));
    kir_end_cold(b, resume);
    kir_place(b, resume);
}

/* ---- Which accesses get stamps in this launch ---- */

static const PtxOperand *first_stored(const PtxInstruction *store) {
    const PtxOperand *value = &store->operands[1];
    return value->kind == PTX_OPERAND_VECTOR ? &value->elements[0] : value;
}

/* 0 for an operand that cannot be hashed. */
static unsigned width_of(const KirBuilder *b, const PtxOperand *value) {
    if (value->kind == PTX_OPERAND_IMMEDIATE) return 64;
    if (value->kind != PTX_OPERAND_REGISTER) return 0;
    unsigned bits = ptx_types[b->function->registers.items[value->reg].type].bits;
    return bits >= 16 && bits <= 64 ? bits : 0;
}

static const KirSite *site_of(const RaceWatcher *w, const PtxInstruction *access) {
    KIR_FOR_EACH_SITE (site, w->f->sites, access) {
        if (site->kind == SITE_ACCESS) return site;
    }
    return NULL;
}

static uint8_t role_of(const RaceWatcher *w, const PtxInstruction *instruction) {
    if (!instruction->original) return 0;
    uint32_t position = instruction->original - 1;
    uint8_t role = w->plan->roles[position];
    if (!(role & RACE_STAMPED)) return role;
    const KirSite *site = site_of(w, instruction);
    bool is_stamped = instruction->opcode == PTX_OP_ST
                          ? width_of(&w->builder, first_stored(instruction)) > 0
                          : instruction->space != PTX_SPACE_SHARED ||
                                w->stores_in_phase[w->plan->phases[position]];
    if (site && !(need_of(w->f, site) & NEED_RACE_CHECK)) is_stamped = false;
    return is_stamped ? role : role & ~RACE_STAMPED;
}

static void note_store(RaceWatcher *w, const PtxInstruction *store) {
    const KirSite *site = site_of(w, store);
    if (store->space != PTX_SPACE_GLOBAL)
        w->stores_in_phase[w->plan->phases[store->original - 1]] = true;
    if (!site || !kir_may_be_global(&site->access)) return;
    bool is_rooted = site->provenance.kind == PTX_PROVENANCE_PARAMETER;
    for (uint32_t i = 0; is_rooted && i < w->store_count; i++)
        if (w->stores[i]->parameter_root == site->parameter_root) return;
    if (is_rooted && w->store_count < MOST_STORE_ROOTS)
        w->stores[w->store_count++] = site;
    else
        w->stores_anywhere = true;
}

/* Returns whether any store gets a stamp. Without one, no load needs to. */
static bool note_stores(RaceWatcher *w, const KirFunction *function) {
    bool has_any = false;
    for (uint32_t i = 0; i < function->ptx->instructions.count; i++) {
        const PtxInstruction *instruction = function->instructions[i].ptx;
        if (instruction->opcode != PTX_OP_ST || !(role_of(w, instruction) & RACE_STAMPED)) continue;
        note_store(w, instruction);
        has_any = true;
    }
    return has_any;
}

/* ---- Accesses ---- */

/* Returns the generic address of the instruction's first access, and puts it into the incident. */
static PtxOperand describe_access(RaceWatcher *w, const PtxInstruction *instruction,
                                  PtxAccess *access) {
    KirBuilder *b = &w->builder;
    PtxAccess accesses[PTX_MAX_ACCESSES];
    ptx_accesses(instruction, accesses);
    *access = accesses[0];
    PtxOperand address = element_address(b, instruction, 0);
    const PtxProvenance *provenance = access->address->provenance;
    PtxOperand root = address;
    if (provenance && provenance->kind == PTX_PROVENANCE_VARIABLE &&
        provenance->variable->space == PTX_SPACE_SHARED)
        root = KIR_VALUE(b, "cvta.shared.u64", kir_variable(provenance->variable));
    KIR_EMIT(b, "st.local.b64", WATCH(w, incident.address), address);
    KIR_EMIT(b, "st.local.b64", WATCH(w, incident.root), root);
    return address;
}

static PtxOperand access_word(RaceWatcher *w, const PtxInstruction *instruction, uint32_t size,
                              uint32_t flags) {
    uint32_t position = instruction->original - 1;
    return word(w, position << STAMPED_POSITION_SHIFT | flags | __builtin_ctz(size));
}

static PtxOperand stored_value(KirBuilder *b, const PtxInstruction *store) {
    const PtxOperand *stored = first_stored(store);
    unsigned width = width_of(b, stored), kept = ptx_types[store->types[0]].bits;
    PtxOperand value =
        KIR_VALUE(b, KIR_SPELL(b, "mov.b%u", width),
                  stored->kind == PTX_OPERAND_IMMEDIATE ? kir_number(stored->offset) : *stored);
    if (width < 64) value = KIR_VALUE(b, KIR_SPELL(b, "cvt.u64.u%u", width), value);
    if (kept < 64) value = KIR_VALUE(b, "and.b64", value, kir_number(((int64_t)1 << kept) - 1));
    return value;
}

/* A load through a loaded pointer can only race where a store goes. An empty window is unknown. */
static void skip_unless_stored_to(RaceWatcher *w, PtxOperand address, PtxOperand done) {
    KirBuilder *b = &w->builder;
    PtxOperand may_meet = is_in_space(b, "isspacep.shared", address);
    for (uint32_t i = 0; i < w->store_count; i++) {
        WindowRegisters window = window_of_parameter(b, w->f, w->stores[i]);
        PtxOperand is_inside = KIR_VALUE(b, "setp.ge.u64", address, window.low);
        is_inside = KIR_VALUE(b, "setp.lt.and.u64", address, window.high, is_inside);
        is_inside = KIR_VALUE(b, "setp.eq.or.u64", window.high, kir_number(0), is_inside);
        may_meet = KIR_VALUE(b, "or.pred", may_meet, is_inside);
    }
    kir_branch(b, kir_not(may_meet), done);
}

static void stamp(RaceWatcher *w, const PtxInstruction *instruction) {
    KirBuilder *b = &w->builder;
    PtxAccess access;
    PtxOperand done = begin_hook(w, instruction);
    PtxOperand address = describe_access(w, instruction, &access);
    if (access.space == PTX_SPACE_GENERIC)
        kir_branch(b, is_in_space(b, "isspacep.local", address), done);
    if (!access.writes && access.space != PTX_SPACE_SHARED && !w->stores_anywhere)
        skip_unless_stored_to(w, address, done);
    uint32_t flags = w->plan->has_collectives ? STAMPED_BY_WARP : 0;
    if (access.writes)
        flags |= STAMPED_STORE;
    else if (ptx_has(instruction, PTX_FLAG_NC))
        flags |= STAMPED_READ_ONLY;
    else if (instruction->order != PTX_ORDER_VOLATILE)
        flags |= STAMPED_MAY_BE_CACHED;
    PtxOperand value = access.writes ? stored_value(b, instruction) : kir_number(0);
    CALL(w, "culprit_race_stamp", access_word(w, instruction, access.size, flags), value);
    end_hook(w, done);
}

/* ---- cp.async ---- */

static void look_for_copy(RaceWatcher *w, const PtxInstruction *instruction) {
    KirBuilder *b = &w->builder;
    PtxAccess access;
    PtxOperand done = begin_hook(w, instruction);
    PtxOperand address = describe_access(w, instruction, &access);
    if (access.space == PTX_SPACE_GENERIC)
        kir_branch(b, kir_not(is_in_space(b, "isspacep.shared", address)), done);
    CALL(w, "culprit_copies_look", access_word(w, instruction, w->plan->copy_piece, 0));
    end_hook(w, done);
}

static void start_copy(RaceWatcher *w, const PtxInstruction *copy) {
    KirBuilder *b = &w->builder;
    PtxAccess access;
    PtxOperand address = describe_access(w, copy, &access);
    for (uint32_t at = 0; at < access.size; at += w->plan->copy_piece) {
        KIR_EMIT(b, "st.local.b64", WATCH(w, incident.address),
                 KIR_VALUE(b, "add.u64", address, kir_number(at)));
        CALL(w, "culprit_copies_start", access_word(w, copy, w->plan->copy_piece, 0));
    }
}

static void follow_copies(RaceWatcher *w, const PtxInstruction *instruction) {
    PtxOpcode opcode = instruction->opcode;
    if (opcode < PTX_OP_CP_ASYNC || opcode > PTX_OP_CP_ASYNC_WAIT_ALL) return;
    PtxOperand done = begin_hook(w, instruction);
    if (opcode == PTX_OP_CP_ASYNC) start_copy(w, instruction);
    if (opcode == PTX_OP_CP_ASYNC_COMMIT_GROUP || opcode == PTX_OP_CP_ASYNC_WAIT_ALL)
        CALL(w, "culprit_copies_commit");
    if (opcode == PTX_OP_CP_ASYNC_WAIT_ALL) CALL(w, "culprit_copies_wait", word(w, 0));
    if (opcode == PTX_OP_CP_ASYNC_WAIT_GROUP)
        CALL(w, "culprit_copies_wait", word(w, instruction->operands[0].bits));
    end_hook(w, done);
}

/* ---- What orders threads ---- */

/* An mbarrier's scope is the block unless it says otherwise, and a proxy fence has none. */
static bool reaches_grid(const PtxInstruction *instruction) {
    return instruction->scope == PTX_SCOPE_NONE ? kir_is_fence(instruction)
                                                : instruction->scope != PTX_SCOPE_CTA;
}

/* A fence acquires first, so that its own tick is not among what it has seen. */
static void order_before(RaceWatcher *w, const PtxInstruction *instruction, uint8_t role) {
    PtxOperand done = begin_hook(w, instruction);
    if (role & RACE_ENDS_EPOCH) CALL(w, "culprit_race_end_epoch");
    if (role & RACE_ACQUIRES && !(role & RACE_POLLS))
        CALL(w, "culprit_race_acquire", word(w, reaches_grid(instruction)));
    if (role & RACE_RELEASES) CALL(w, "culprit_race_release", word(w, reaches_grid(instruction)));
    end_hook(w, done);
}

/* The instruction may have changed its own predicate, and to see too much is safe. */
static void order_after(RaceWatcher *w, const PtxInstruction *instruction, uint8_t role) {
    PtxOperand done = begin_hook(w, &(PtxInstruction){.predicate = PTX_NO_REGISTER});
    if (role & RACE_AWAITS) {
        if (instruction->operands[0].kind == PTX_OPERAND_REGISTER)
            kir_branch(&w->builder, kir_not(instruction->operands[0]), done);
        CALL(w, "culprit_race_await");
    } else {
        CALL(w, "culprit_race_poll");
        if (role & RACE_ACQUIRES) CALL(w, "culprit_race_acquire", word(w, true));
        if (role & RACE_TAKES_LOCK) CALL(w, "culprit_race_take_lock");
    }
    end_hook(w, done);
}

bool watch_races(Arena *arena, const KirFunction *function, const Instrumented *f) {
    RaceWatcher w = {.builder = kir_rewrite(arena, function->ptx),
                     .f = f,
                     .plan = f->traits->races,
                     .stores_in_phase =
                         ARENA_ARRAY(arena, bool, function->ptx->instructions.count)};
    bool is_needed = note_stores(&w, function) || w.plan->copy_piece;
    if (is_needed) begin(&w);
    for (uint32_t i = 0; is_needed && i < function->ptx->instructions.count; i++) {
        const PtxInstruction *instruction = function->instructions[i].ptx;
        uint8_t role = role_of(&w, instruction);
        kir_start(&w.builder, i);
        if (role & RACE_MAY_MEET_COPY) look_for_copy(&w, instruction);
        if (role & RACE_STAMPED) stamp(&w, instruction);
        if (w.plan->copy_piece) follow_copies(&w, instruction);
        if (role & (RACE_ENDS_EPOCH | RACE_RELEASES)) order_before(&w, instruction, role);
        kir_append(&w.builder, *instruction);
        if (role & (RACE_POLLS | RACE_AWAITS)) order_after(&w, instruction, role);
    }
    kir_finish(&w.builder);
    return is_needed;
}
