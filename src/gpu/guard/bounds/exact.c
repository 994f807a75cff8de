/* The cold path of a stage. support.ptx judges each access exactly, and then the stage runs with a
 * zero for the result of each that is refused.
 *
 * Calls are what takes the compiler time, so one judges a whole batch: accesses of one shape at
 * constant offsets from one address. */
#include "gpu/guard/bounds/guarder.h"

typedef ARRAY(SiteList) Batches;

static void describe_in_variable(Guarder *g, const KirSite *site) {
    KirBuilder *b = &g->builder;
    PtxOperand offset = offset_in_variable(b, site, site->access.address->offset);
    if (address_bits(site) == 32) offset = KIR_VALUE(b, "cvt.s64.s32", offset);
    WindowRegisters window = window_of_variable(b, site->provenance.variable);
    incident_describe(b, g->f, KIR_VALUE(b, "add.s64", offset, window.low), window.low, window);
}

static void describe_pointer(Guarder *g, const KirSite *site) {
    KirBuilder *b = &g->builder;
    const PtxProvenance *provenance = &site->provenance;
    PtxOperand address = tested_address(g, site, site->access.address->offset);
    PtxOperand root = provenance->kind == PTX_PROVENANCE_REGISTER ? kir_register(provenance->root)
                                                                  : kir_number(0);
    WindowRegisters window = {kir_number(0), kir_number(0)};
    if (provenance->kind == PTX_PROVENANCE_PARAMETER) {
        window = window_of_site(g, site);
        root = KIR_VALUE(b, "ld.param.b64",
                         kir_address(kir_variable(provenance->variable), provenance->offset));
    }
    incident_describe(b, g->f, address, root, window);
}

void describe_site(Guarder *g, const KirSite *site) {
    (site->provenance.kind == PTX_PROVENANCE_VARIABLE ? describe_in_variable
                                                      : describe_pointer)(g, site);
}

static uint32_t shape_of(const KirSite *site) {
    const PtxAccess *access = &site->access;
    return (site->provenance.kind == PTX_PROVENANCE_VARIABLE ? SHAPE_VARIABLE : 0) |
           (site->provenance.rounded ? SHAPE_ROUNDED : 0) | access->size << SHAPE_SIZE_SHIFT |
           access->used_offset << SHAPE_USED_OFFSET_SHIFT;
}

/* ---- Judging ---- */

static int64_t distance_between(const KirSite *first, const KirSite *site) {
    return site->access.address->offset - first->access.address->offset;
}

static bool can_join(const SiteList *batch, const KirSite *site) {
    const KirSite *first = batch->items[0];
    return batch->count < BATCH_SIZE && share_span(first, site) &&
           shape_of(first) == shape_of(site) && first->access.used_size == site->access.used_size &&
           llabs(distance_between(first, site)) < 1 << (31 - BATCH_SITE_BITS) &&
           site - first < 1 << BATCH_SITE_BITS;
}

static Batches make_batches(Guarder *g, const SiteList *sites) {
    Batches batches = {0};
    for (size_t i = 0; i < sites->count; i++) {
        size_t place = 0;
        while (place < batches.count && !can_join(&batches.items[place], sites->items[i])) place++;
        if (place == batches.count) ARENA_PUSH(&g->scratch, &batches, (SiteList){0});
        ARENA_PUSH(&g->scratch, &batches.items[place], sites->items[i]);
    }
    return batches;
}

static PtxOperand in_batch(const Guarder *g, size_t offset) {
    return kir_address(kir_variable(g->f->incident), (int64_t)offset);
}

static PtxOperand verdicts_of(const Guarder *g, size_t batch) {
    return kir_address(kir_variable(g->refused), (int64_t)(batch * sizeof(uint16_t)));
}

/* Each returns a bit for each access that is refused. */
static PtxOperand submit_one(Guarder *g, const KirSite *site) {
    KirBuilder *b = &g->builder;
    incident_submit(b, g->f, site, "culprit_check");
    PtxOperand high = KIR_VALUE(b, "ld.local.b64", INCIDENT(g->f, other.window.high));
    return KIR_VALUE(b, "selp.b32", kir_number(1), kir_number(0),
                     KIR_VALUE(b, "setp.eq.u64", high, kir_number(0)));
}

static PtxOperand submit_many(Guarder *g, const SiteList *batch) {
    KirBuilder *b = &g->builder;
    const KirSite *first = batch->items[0];
    g->f->incident->size = sizeof(AccessBatch);
    KIR_EMIT(b, "st.local.b32", in_batch(g, offsetof(AccessBatch, count)),
             kir_number((int64_t)batch->count));
    for (size_t i = 0; i < batch->count; i++) {
        const KirSite *site = batch->items[i];
        KIR_EMIT(
            b, "st.local.b32", in_batch(g, offsetof(AccessBatch, members) + i * sizeof(int32_t)),
            kir_number(distance_between(first, site) * (1 << BATCH_SITE_BITS) + (site - first)));
    }
    incident_submit(b, g->f, first, "culprit_check_batch");
    return KIR_VALUE(b, "ld.local.b32", in_batch(g, offsetof(AccessBatch, refused)));
}

/* A batch that `has_failed` its quick test is not put to it again. */
static void judge(Guarder *g, const SiteList *batch, PtxOperand verdicts, bool has_failed) {
    KirBuilder *b = &g->builder;
    const KirSite *site = batch->items[0];
    PtxOperand judged = kir_new_label(b);
    if (!has_failed && (may_be_idle(site) || kir_site_looks_up(site))) {
        KIR_EMIT(b, "st.local.u16", verdicts, kir_number(0));
        kir_branch(b, kir_not(quick_test(g, batch, never(b))), judged);
    }
    PtxOperand used_size = kir_number(site->access.used_size);
    if (site->kind == SITE_BULK) {
        used_size = bulk_describe(g, site);
    } else {
        describe_site(g, site);
    }
    KIR_EMIT(b, "st.local.b32", INCIDENT(g->f, used_size), used_size);
    KIR_EMIT(b, "st.local.b32", INCIDENT(g->f, shape), kir_number(shape_of(site)));
    KIR_EMIT(b, "st.local.u16", verdicts,
             batch->count == 1 ? submit_one(g, site) : submit_many(g, batch));
    if (kir_site_looks_up(site)) windows_take_verdict(g, site);
    kir_place(b, judged);
}

/* ---- Running the stage ---- */

static PtxOperand is_refused(Guarder *g, const Batches *batches, const KirSite *site,
                             PtxOperand or_else) {
    KirBuilder *b = &g->builder;
    for (size_t i = 0; i < batches->count; i++) {
        for (size_t j = 0; j < batches->items[i].count; j++) {
            if (batches->items[i].items[j] != site) continue;
            PtxOperand verdicts = kir_new_register(b, PTX_B32);
            KIR_EMIT(b, "ld.local.u16", verdicts, verdicts_of(g, i));
            PtxOperand own = KIR_VALUE(b, "and.b32", verdicts, kir_number(1 << j));
            or_else = KIR_VALUE(b, "setp.ne.or.u32", own, kir_number(0), or_else);
        }
    }
    return or_else;
}

static void keep_unless_refused(Guarder *g, uint32_t position, const Batches *batches) {
    KirBuilder *b = &g->builder;
    SiteList sites = guarded_at(g, position);
    if (sites.count == 0) return keep_instruction(g, position);
    PtxOperand refused = never(b);
    for (size_t i = 0; i < sites.count; i++)
        refused = is_refused(g, batches, sites.items[i], refused);

    /* A zero that comes first tells the compiler that the register's old value is dead. */
    const KirInstruction *access = &g->function->instructions[position];
    for (size_t i = 0; i < access->results.count; i++)
        if (!kir_read(access, access->results.items[i]->reg))
            clear_register(b, access->results.items[i]->reg);
    keep_unless(g, position, refused);
    for (size_t i = 0; i < access->results.count; i++)
        if (kir_read(access, access->results.items[i]->reg))
            kir_when(refused, clear_register(b, access->results.items[i]->reg));
}

/* The list of objects tells which variable an overflow lands in. */
static bool wants_neighbours(const Guarder *g, const SiteList *sites) {
    for (size_t i = 0; i < sites->count && g->objects.count > 1; i++) {
        if (sites->items[i]->provenance.kind == PTX_PROVENANCE_VARIABLE)
            return !g->objects_are_listed;
    }
    return false;
}

/* All are judged before any is made, so that no loaded value is held across a call. */
void run_exactly(Guarder *g, const Stage *stage, size_t count, bool has_failed) {
    KirBuilder *b = &g->builder;
    Batches batches = make_batches(g, &stage->sites);
    if (!g->refused)
        g->refused = kir_new_bytes(b, PTX_SPACE_LOCAL, "g_refused", 0, sizeof(uint16_t));
    g->refused->size = max_u64(g->refused->size, batches.count * sizeof(uint16_t));
    if (wants_neighbours(g, &stage->sites)) windows_list_objects(g);
    incident_begin(b, g->f);
    for (size_t i = 0; i < batches.count; i++)
        judge(g, &batches.items[i], verdicts_of(g, i), has_failed && batches.count == 1);
    for (size_t i = 0; i < count; i++) keep_unless_refused(g, stage->after.items[i], &batches);
}
