/* Finds data races among the plain loads and stores of a kernel's own function.
 *
 * Each access leaves a stamp in the RaceCell of its address, and looks at the stamps that are
 * there. One of another block, or of another thread since the last barrier, is a race. The table
 * has no locks, and cells replace each other, so it can miss a race but does not invent one.
 *
 * A load through the read-only cache only looks. Any store that it finds makes it stale. */
#include "gpu/guard/instrument.h"
#include "gpu/guard/stamped.h"

/* Odd, with well-mixed bits. */
#define KEY_SCRAMBLE 0x61c8864680b583ebLL
#define SLOT_SCRAMBLE 0x2545f4914f6cdd1dLL

#define MOST_STORE_ROOTS 4

#define FIELD_MASK(name) ((((int64_t)1 << STAMP_##name##_BITS) - 1) << STAMP_##name##_SHIFT)

/* What tells the addresses of one launch, or of one of its blocks, from all others. */
typedef struct Salt {
    PtxOperand key, slot;
} Salt;

typedef struct Stamper {
    KirBuilder builder;
    const Instrumented *f;
    PtxOperand cells, is_off;
    PtxOperand thread, epoch; /* as parts of a stamp */
    Salt global, shared;

    /* One for each argument that the stamped stores to global memory go through, unless one goes
     * through anything else, or they are too many. */
    const KirSite *stores[MOST_STORE_ROOTS];
    uint32_t store_count;
    bool stores_anywhere;
    bool *stores_in_phase; /* stamped ones, to shared memory */
} Stamper;

static Salt salt_of(KirBuilder *b, PtxOperand scope) {
    PtxOperand slot = KIR_VALUE(b, "mul.lo.u64", scope, kir_number(SLOT_SCRAMBLE));
    slot = KIR_VALUE(b, "shr.u64", slot, kir_number(32));
    return (Salt){KIR_VALUE(b, "mul.lo.u64", scope, kir_number(KEY_SCRAMBLE)), slot};
}

static void begin(Stamper *s) {
    KirBuilder *b = &s->builder;
    s->cells = KIR_VALUE(b, "ld.param.b64",
                         kir_address(kir_variable(s->f->ticket), offsetof(Ticket, race_cells)));
    PtxOperand block = rank_of(b, PTX_SPECIAL_CTAID_X, PTX_SPECIAL_NCTAID_X);
    PtxOperand thread = rank_of(b, PTX_SPECIAL_TID_X, PTX_SPECIAL_NTID_X);
    s->is_off = KIR_VALUE(b, "setp.ge.u64", block, kir_number(1 << STAMP_BLOCK_BITS));
    s->is_off = KIR_VALUE(b, "setp.eq.or.u64", s->cells, kir_number(0), s->is_off);
    s->thread = KIR_VALUE(b, "mad.lo.u64", block, kir_number(1 << STAMP_BLOCK_SHIFT), thread);
    s->epoch = KIR_VALUE(b, "mov.u64", kir_number(0));

    PtxOperand scope =
        KIR_VALUE(b, "mul.wide.u32", s->f->launch, kir_number(2 << STAMP_BLOCK_BITS));
    s->global = salt_of(b, scope);
    scope = KIR_VALUE(b, "add.u64", scope, block);
    s->shared = salt_of(b, KIR_VALUE(b, "add.u64", scope, kir_number(1)));
}

/* The last epoch never ends, and no race within a block is judged in it. */
static void pass_barrier(Stamper *s) {
    KirBuilder *b = &s->builder;
    PtxOperand next = KIR_VALUE(b, "add.u64", s->epoch, kir_number(1 << STAMP_EPOCH_SHIFT));
    KIR_EMIT(b, "min.u64", s->epoch, next, kir_number(FIELD_MASK(EPOCH)));
}

/* ---- Stamps ---- */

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

/* Threads that store the same value do not race. */
static PtxOperand hash_stored(KirBuilder *b, const PtxInstruction *store) {
    const PtxOperand *stored = first_stored(store);
    unsigned width = width_of(b, stored), kept = ptx_types[store->types[0]].bits;
    PtxOperand value =
        KIR_VALUE(b, KIR_SPELL(b, "mov.b%u", width),
                  stored->kind == PTX_OPERAND_IMMEDIATE ? kir_number(stored->offset) : *stored);
    if (width < 64) value = KIR_VALUE(b, KIR_SPELL(b, "cvt.u64.u%u", width), value);
    if (kept < 64) value = KIR_VALUE(b, "and.b64", value, kir_number(((int64_t)1 << kept) - 1));
    value = KIR_VALUE(b, "mul.lo.u64", value, kir_number(KEY_SCRAMBLE));
    value = KIR_VALUE(b, "shr.u64", value, kir_number(64 - STAMP_VALUE_BITS));
    return KIR_VALUE(b, "shl.b64", value, kir_number(STAMP_VALUE_SHIFT));
}

static PtxOperand stamp_of(Stamper *s, const PtxInstruction *access) {
    KirBuilder *b = &s->builder;
    PtxOperand stamp = KIR_VALUE(b, "or.b64", s->thread, s->epoch);
    stamp = KIR_VALUE(b, "or.b64", stamp,
                      kir_number((int64_t)(access->original - 1) << STAMP_POSITION_SHIFT));
    return access->opcode == PTX_OP_ST ? KIR_VALUE(b, "or.b64", stamp, hash_stored(b, access))
                                       : stamp;
}

/* ---- One access ---- */

typedef struct CellVisit {
    PtxOperand cell, key, stamp;
    PtxOperand races, rival; /* so far */
    PtxOperand is_stale;
} CellVisit;

static PtxOperand differs_in(KirBuilder *b, PtxOperand difference, int64_t bits) {
    return KIR_VALUE(b, "setp.ne.u64", KIR_VALUE(b, "and.b64", difference, kir_number(bits)),
                     kir_number(0));
}

typedef struct RaceMarkRegisters {
    PtxOperand stamp, is_valid;
} RaceMarkRegisters;

static RaceMarkRegisters read_mark(KirBuilder *b, const CellVisit *visit, size_t place) {
    PtxOperand seal = kir_new_register(b, PTX_B64), stamp = kir_new_register(b, PTX_B64);
    KIR_EMIT(b, "ld.volatile.global.v2.b64", KIR_VECTOR(b, seal, stamp),
             kir_address(visit->cell, (int64_t)place));
    PtxOperand key = KIR_VALUE(b, "xor.b64", seal, stamp);
    return (RaceMarkRegisters){stamp, KIR_VALUE(b, "setp.eq.u64", key, visit->key)};
}

static RaceMarkRegisters look_at(Stamper *s, CellVisit *visit, size_t place,
                                 bool values_must_differ) {
    KirBuilder *b = &s->builder;
    RaceMarkRegisters mark = read_mark(b, visit, place);
    PtxOperand difference = KIR_VALUE(b, "xor.b64", mark.stamp, visit->stamp);
    int64_t lanes = s->f->traits->has_collectives ? PTX_WARP_SIZE - 1 : 0;
    PtxOperand races = differs_in(b, difference, FIELD_MASK(THREAD) & ~lanes);
    races = KIR_VALUE(b, "setp.ne.and.u64", s->epoch, kir_number(FIELD_MASK(EPOCH)), races);
    races = KIR_VALUE(b, "and.pred", races, kir_not(differs_in(b, difference, FIELD_MASK(EPOCH))));
    races = KIR_VALUE(b, "or.pred", races, differs_in(b, difference, FIELD_MASK(BLOCK)));
    if (values_must_differ)
        races = KIR_VALUE(b, "and.pred", races, differs_in(b, difference, FIELD_MASK(VALUE)));
    races = KIR_VALUE(b, "and.pred", races, mark.is_valid);
    visit->rival = KIR_VALUE(b, "selp.b64", mark.stamp, visit->rival, races);
    visit->races = KIR_VALUE(b, "or.pred", visit->races, races);
    return mark;
}

/* Many threads that load one address would otherwise queue to replace each other's stamps. */
static PtxOperand has_current_load(KirBuilder *b, const CellVisit *visit) {
    RaceMarkRegisters mark = read_mark(b, visit, offsetof(RaceCell, load));
    PtxOperand difference = KIR_VALUE(b, "xor.b64", mark.stamp, visit->stamp);
    PtxOperand is_old = differs_in(b, difference, FIELD_MASK(EPOCH));
    PtxOperand is_current =
        KIR_VALUE(b, "or.pred", differs_in(b, difference, FIELD_MASK(BLOCK)), kir_not(is_old));
    return KIR_VALUE(b, "and.pred", is_current, mark.is_valid);
}

static PtxInstruction *leave_stamp(KirBuilder *b, const CellVisit *visit, size_t mark) {
    PtxOperand seal = KIR_VALUE(b, "xor.b64", visit->key, visit->stamp);
    return KIR_EMIT(b, "st.volatile.global.v2.b64", kir_address(visit->cell, (int64_t)mark),
                    KIR_VECTOR(b, seal, visit->stamp));
}

static CellVisit begin_visit(Stamper *s, const KirSite *site, PtxOperand address,
                             PtxOperand is_shared) {
    KirBuilder *b = &s->builder;
    CellVisit visit = {.stamp = stamp_of(s, site->instruction)};
    visit.key = KIR_VALUE(b, "selp.b64", s->shared.key, s->global.key, is_shared);
    visit.key = KIR_VALUE(b, "add.u64", visit.key, address);
    PtxOperand slot =
        KIR_VALUE(b, "shr.u64", address, kir_number(__builtin_ctz(site->access.size)));
    slot = KIR_VALUE(b, "add.u64", slot,
                     KIR_VALUE(b, "selp.b64", s->shared.slot, s->global.slot, is_shared));
    slot = KIR_VALUE(b, "and.b64", slot, kir_number(RACE_CELLS - 1));
    visit.cell = KIR_VALUE(b, "mad.lo.u64", slot, kir_number(sizeof(RaceCell)), s->cells);
    visit.races = KIR_VALUE(b, "mov.pred", kir_number(0));
    visit.is_stale = KIR_VALUE(b, "mov.pred", kir_number(0));
    visit.rival = visit.stamp;
    return visit;
}

static void report(Stamper *s, const KirSite *site, const CellVisit *visit, PtxOperand address,
                   PtxOperand is_shared) {
    KirBuilder *b = &s->builder;
    const Instrumented *f = s->f;
    const PtxProvenance *provenance = site->access.address->provenance;
    PtxOperand root = address;
    if (provenance && provenance->kind == PTX_PROVENANCE_VARIABLE &&
        provenance->variable->space == PTX_SPACE_SHARED)
        root = KIR_VALUE(b, "cvta.shared.u64", kir_variable(provenance->variable));
    incident_begin(b, f);
    KIR_EMIT(b, "st.local.b64", INCIDENT(f, address), address);
    KIR_EMIT(b, "st.local.b64", INCIDENT(f, root), root);
    KIR_EMIT(b, "st.local.b64", INCIDENT(f, race.rival), visit->rival);
    KIR_EMIT(b, "st.local.b32", INCIDENT(f, race.is_shared),
             KIR_VALUE(b, "selp.b32", kir_number(1), kir_number(0), is_shared));
    KIR_EMIT(b, "st.local.b32", INCIDENT(f, race.is_stale),
             KIR_VALUE(b, "selp.b32", kir_number(1), kir_number(0), visit->is_stale));
    incident_report_instruction(b, f, VERDICT_RACE);
}

static const KirSite *site_of(const Stamper *s, const PtxInstruction *access) {
    KIR_FOR_EACH_SITE (site, s->f->sites, access) {
        if (site->kind == SITE_ACCESS) return site;
    }
    return NULL;
}

/* A load through a loaded pointer can only race where a store goes. An empty window is unknown. */
static void skip_unless_stored_to(Stamper *s, PtxOperand address, PtxOperand is_shared,
                                  PtxOperand done) {
    KirBuilder *b = &s->builder;
    PtxOperand may_meet = is_shared;
    for (uint32_t i = 0; i < s->store_count; i++) {
        WindowRegisters window = window_of_parameter(b, s->f, s->stores[i]);
        PtxOperand is_inside = KIR_VALUE(b, "setp.ge.u64", address, window.low);
        is_inside = KIR_VALUE(b, "setp.lt.and.u64", address, window.high, is_inside);
        is_inside = KIR_VALUE(b, "setp.eq.or.u64", window.high, kir_number(0), is_inside);
        may_meet = KIR_VALUE(b, "or.pred", may_meet, is_inside);
    }
    kir_branch(b, kir_not(may_meet), done);
}

/* A store looks again after its own stamp, for lanes that stored in the same step. */
static void watch(Stamper *s, const KirSite *site) {
    KirBuilder *b = &s->builder;
    PtxOperand done = kir_new_label(b);
    kir_branch(b, s->is_off, done);
    if (site->instruction->predicate != PTX_NO_REGISTER)
        kir_branch(b, kir_not(kir_predicate_of(site->instruction)), done);
    PtxOperand address = generic_address(b, site, site->access.address->offset);
    PtxOperand is_shared;
    if (site->access.space == PTX_SPACE_GENERIC) {
        kir_branch(b, is_in_space(b, "isspacep.local", address), done);
        is_shared = is_in_space(b, "isspacep.shared", address);
    } else {
        is_shared = KIR_VALUE(b, "mov.pred", kir_number(site->access.space == PTX_SPACE_SHARED));
    }
    if (!site->access.writes && site->access.space != PTX_SPACE_SHARED && !s->stores_anywhere)
        skip_unless_stored_to(s, address, is_shared, done);
    CellVisit visit = begin_visit(s, site, address, is_shared);
    bool is_read_only = ptx_has(site->instruction, PTX_FLAG_NC);
    if (site->access.writes) {
        look_at(s, &visit, offsetof(RaceCell, store), true);
        leave_stamp(b, &visit, offsetof(RaceCell, store));
        look_at(s, &visit, offsetof(RaceCell, load), false);
    } else if (!is_read_only) {
        PtxOperand is_needless = has_current_load(b, &visit);
        kir_when(kir_not(is_needless), leave_stamp(b, &visit, offsetof(RaceCell, load)));
    }
    RaceMarkRegisters store = look_at(s, &visit, offsetof(RaceCell, store), site->access.writes);
    if (is_read_only) {
        visit.is_stale = KIR_VALUE(b, "not.pred", visit.races);
        visit.races = store.is_valid;
        visit.rival = store.stamp;
    }
    kir_begin_cold(b, visit.races);
    report(s, site, &visit, address, is_shared);
    kir_end_cold(b, done);
    kir_place(b, done);
}

/* A widened load may race in bytes that it does not use. */
static bool is_watched(const Stamper *s, const PtxInstruction *access) {
    if (!can_be_stamped(access) || !access->original ||
        access->original > 1 << STAMP_POSITION_BITS || s->f->traits->is_calm[access->original - 1])
        return false;
    if (access->opcode == PTX_OP_LD && access->space == PTX_SPACE_SHARED &&
        !s->stores_in_phase[s->f->traits->phases[access->original - 1]])
        return false;
    const KirSite *site = site_of(s, access);
    if (site && !(need_of(s->f, site) & NEED_RACE_CHECK)) return false;
    return access->opcode == PTX_OP_LD ? !access->used_bytes
                                       : width_of(&s->builder, first_stored(access));
}

static void note_store(Stamper *s, const PtxInstruction *store) {
    const KirSite *site = site_of(s, store);
    if (store->space != PTX_SPACE_GLOBAL)
        s->stores_in_phase[s->f->traits->phases[store->original - 1]] = true;
    if (!site || !kir_may_be_global(&site->access)) return;
    bool is_rooted = site->provenance.kind == PTX_PROVENANCE_PARAMETER;
    for (uint32_t i = 0; is_rooted && i < s->store_count; i++)
        if (s->stores[i]->parameter_root == site->parameter_root) return;
    if (is_rooted && s->store_count < MOST_STORE_ROOTS)
        s->stores[s->store_count++] = site;
    else
        s->stores_anywhere = true;
}

bool watch_races(Arena *arena, const KirFunction *function, const Instrumented *f) {
    Stamper s = {.builder = kir_rewrite(arena, function->ptx),
                 .f = f,
                 .stores_in_phase = ARENA_ARRAY(arena, bool, function->ptx->instructions.count)};
    for (uint32_t i = 0; i < function->ptx->instructions.count; i++) {
        const PtxInstruction *instruction = function->instructions[i].ptx;
        if (instruction->opcode == PTX_OP_ST && is_watched(&s, instruction))
            note_store(&s, instruction);
    }
    begin(&s);
    for (uint32_t i = 0; i < function->ptx->instructions.count; i++) {
        const PtxInstruction *instruction = function->instructions[i].ptx;
        PtxAccess accesses[PTX_MAX_ACCESSES];
        kir_start(&s.builder, i);
        if (is_watched(&s, instruction) && ptx_accesses(instruction, accesses) == 1)
            watch(&s, &(KirSite){.instruction = instruction, .access = accesses[0]});
        if (ptx_effects(instruction) & PTX_BLOCK_WIDE) pass_barrier(&s);
        kir_append(&s.builder, *instruction);
    }
    kir_finish(&s.builder);
    return true;
}
