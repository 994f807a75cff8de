/* Sorts a launch's accesses to global memory into buffers, by the ranges of their addresses. */
#include "kir/prover/internal.h"

#include <stdlib.h>

#define MOST_COMPARED_TOUCHES 256

static const KirSite *site_of(const Prover *prover, const ProvedTouch *touch) {
    return &prover->slice->sites->list.items[touch->site];
}

/* 0 if it is not known. */
static uint64_t object_base(const Prover *prover, const KirSite *site) {
    const KirLaunch *launch = prover->launch;
    if (site->provenance.kind == PTX_PROVENANCE_PARAMETER)
        return launch->objects[site->parameter_root].base;
    bool is_known = site->provenance.kind == PTX_PROVENANCE_VARIABLE && launch->variables;
    return is_known ? launch->variables[site->provenance.variable->index] : 0;
}

/* False if nothing inside the object is touched. */
static bool describe(Prover *prover, uint32_t number, uint64_t base, ProvedTouch *touch) {
    const PtxAccess *access = &prover->slice->sites->list.items[number].access;
    uint64_t object_size;
    Linear offset =
        linear_plus(offset_in_object(prover, number, &object_size), access->used_offset);
    const Fact *facts = prover->arrivals[number].facts;
    int64_t size = access->size - access->used_offset;
    if (!kir_source_size(&prover->slice->sites->list.items[number])) size = access->used_size;

    /* A form that leaves 64 bits may wrap back into the object. */
    Interval range = solver_range(&prover->solver, facts, offset);
    if (range.low == -UNBOUNDED || range.high >= UNBOUNDED - size) {
        offset = LINEAR_LOST;
        range = (Interval){0, (int64_t)object_size};
    }
    int64_t first = range.low < 0 ? 0 : range.low;
    int64_t end =
        range.high + size < (int64_t)object_size ? range.high + size : (int64_t)object_size;
    *touch = (ProvedTouch){number, facts,        linear_plus(offset, (int64_t)base),
                           size,   base + first, base + end};
    return first < end;
}

static void give_up_on(const Prover *prover, uint32_t number, uint8_t *needs,
                       KirFootprint *footprint) {
    const PtxAccess *access = &prover->slice->sites->list.items[number].access;
    footprint->reads_elsewhere |= access->reads;
    footprint->writes_elsewhere |= access->writes;
    needs[number] |= NEED_RACE_CHECK;
}

static int by_first_byte(const void *left, const void *right) {
    const ProvedTouch *a = left, *b = right;
    if (a->first != b->first) return a->first < b->first ? -1 : 1;
    return a->site < b->site ? -1 : 1;
}

void sort_touches(Touches *touches) {
    if (touches->count > 1)
        qsort(touches->items, touches->count, sizeof(ProvedTouch), by_first_byte);
}

static Touches list_touches(Prover *prover, uint8_t *needs, KirFootprint *footprint) {
    const KirSites *sites = prover->slice->sites;
    Touches touches = {0};
    for (uint32_t i = 0; i < sites->list.count; i++) {
        const KirSite *site = &sites->list.items[i];
        if (site->kind != SITE_ACCESS || !prover->arrivals[i].happens) continue;
        if (prover->launch->counts && !prover->launch->counts[site->position]) continue;
        uint64_t base = kir_may_be_global(&site->access) ? object_base(prover, site) : 0;
        ProvedTouch touch;
        if (base && describe(prover, i, base, &touch)) {
            ARENA_PUSH(&prover->arena, &touches, touch);
        } else if (kir_may_be_global(&site->access)) {
            give_up_on(prover, i, needs, footprint);
        } else if (site->access.space == PTX_SPACE_SHARED ||
                   site->access.space == PTX_SPACE_GENERIC) {
            needs[i] |= NEED_RACE_CHECK;
        }
    }
    sort_touches(&touches);
    return touches;
}

/* Of the writes, or of the reads. Lowers `*first_site` to the first of those. */
static KirRange range_of(Prover *prover, const Touches *all, bool of_writes, uint32_t *first_site) {
    Touches some = {0};
    uint64_t end = 0;
    for (size_t i = 0; i < all->count; i++) {
        const PtxAccess *access = &site_of(prover, &all->items[i])->access;
        if (!(of_writes ? access->writes : access->reads)) continue;
        ARENA_PUSH(&prover->arena, &some, all->items[i]);
        end = max_u64(end, all->items[i].end);
        *first_site = min_u64(*first_site, all->items[i].site);
    }
    if (some.count == 0) return (KirRange){.is_exact = true};
    Extent extent = {some.items[0].first, end - some.items[0].first};
    return (KirRange){extent, surely_cover(prover, &some, extent)};
}

static KirSharing sharing_of(Prover *prover, const Touches *touches, bool is_written,
                             const KirFootprint *others) {
    if (others->writes_elsewhere || (is_written && others->reads_elsewhere))
        return KIR_SHARED_BY_GRID;
    return is_written ? find_sharing(prover, touches) : KIR_READ_ONLY;
}

static KirBuffer describe_buffer(Prover *prover, const Touches *touches,
                                 const KirFootprint *footprint) {
    uint32_t first_read = UINT32_MAX, first_write = UINT32_MAX;
    KirBuffer buffer = {.read = range_of(prover, touches, false, &first_read),
                        .written = range_of(prover, touches, true, &first_write)};
    bool is_written = buffer.written.extent.size > 0;
    buffer.site = is_written ? first_write : first_read;
    buffer.sharing = sharing_of(prover, touches, is_written, footprint);
    return buffer;
}

Touches next_buffer(const Touches *all, size_t first, bool is_last) {
    Touches some = {.items = all->items + first};
    for (uint64_t end = some.items[0].end; first + some.count < all->count; some.count++) {
        const ProvedTouch *touch = &some.items[some.count];
        if (touch->first >= end && !is_last) break;
        end = max_u64(end, touch->end);
    }
    return some;
}

static bool is_where_some_write_is(const Prover *prover, const Touches *all,
                                   const ProvedTouch *touch) {
    for (const ProvedTouch *other = all->items; other < all->items + all->count; other++)
        if (site_of(prover, other)->access.writes && linear_equal(&other->address, &touch->address))
            return true;
    return false;
}

/* A thread that updates its own element from others' can race only at the loads of those, and at
 * its store. */
static void clear_own_loads(Prover *prover, const Touches *all, uint8_t *needs) {
    Touches own = {0};
    bool has_load = false;
    for (const ProvedTouch *touch = all->items; touch < all->items + all->count; touch++) {
        bool writes = site_of(prover, touch)->access.writes;
        if (!writes && !is_where_some_write_is(prover, all, touch)) continue;
        ARENA_PUSH(&prover->arena, &own, *touch);
        has_load |= !writes;
    }
    if (!has_load || own.count == all->count || find_sharing(prover, &own) != KIR_PER_THREAD)
        return;
    for (const ProvedTouch *touch = own.items; touch < own.items + own.count; touch++)
        if (!site_of(prover, touch)->access.writes) needs[touch->site] &= ~NEED_RACE_CHECK;
}

static void require_race_checks(Prover *prover, const Touches *touches, const KirFootprint *watched,
                                uint8_t *needs) {
    for (size_t i = 0; i < touches->count; i++) needs[touches->items[i].site] |= NEED_RACE_CHECK;
    if (!watched->writes_elsewhere && touches->count <= MOST_COMPARED_TOUCHES)
        clear_own_loads(prover, touches, needs);
}

void find_footprint(Prover *prover, uint8_t *needs, KirFootprint *footprint) {
    const KirSlice *slice = prover->slice;
    KirFootprint watched = {0}; /* what a race check can see */
    Touches all = list_touches(prover, needs, &watched);
    *footprint = watched;
    footprint->reads_elsewhere |= slice->reads_elsewhere;
    footprint->writes_elsewhere |= slice->writes_elsewhere;
    watched.reads_elsewhere |= slice->loads_elsewhere && !prover->launch->watches_sites_alone;
    watched.writes_elsewhere |= slice->stores_elsewhere && !prover->launch->watches_sites_alone;
    bool ignores_some = watched.reads_elsewhere != footprint->reads_elsewhere ||
                        watched.writes_elsewhere != footprint->writes_elsewhere;
    for (size_t first = 0; first < all.count;) {
        Touches some = next_buffer(&all, first, footprint->count == KIR_MAX_BUFFERS - 1);
        KirBuffer buffer = describe_buffer(prover, &some, footprint);
        footprint->buffers[footprint->count++] = buffer;
        KirSharing sharing = buffer.sharing;
        if (ignores_some)
            sharing = sharing_of(prover, &some, buffer.written.extent.size > 0, &watched);
        if (sharing > KIR_PER_THREAD) require_race_checks(prover, &some, &watched, needs);
        first += some.count;
    }
}
