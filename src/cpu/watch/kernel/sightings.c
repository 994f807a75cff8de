#include "cpu/watch/kernel/sightings.h"

#include "cpu/machine/guard.h"
#include "cpu/watch/kernel/dataflow.h"
#include "cpu/watch/kernel/watcher.h"
#include "cpu/watch/report.h"

#include <string.h>

#define MAX_SIGHTINGS 128
#define USES_WORTH_FOLLOWING 4096

/* ---- Naming the memory ---- */

static ObjectFacts describe_shared_object(const Warp *warp, uint64_t address) {
    const KernelEntry *entry = warp->block->launch->request.entry;
    Bounds bounds = bounds_at(warp, address);
    const SharedArray *array = &entry->dynamic_shared;
    for (uint32_t i = 0; i < entry->shared_array_count; i++)
        if (SHARED_WINDOW + entry->shared_arrays[i].offset == bounds.base)
            array = &entry->shared_arrays[i];
    return (ObjectFacts){
        .memory = array == &entry->dynamic_shared ? MEMORY_DYNAMIC_SHARED : MEMORY_SHARED,
        .root = bounds.base,
        .base = bounds.base,
        .size = bounds.size,
        .variable = array->variable ? array->variable->name : NULL,
        .parameter = -1,
    };
}

/* Of the parameters that point into the object, the nearest at or below the address. */
static void find_parameter(const LaunchFacts *launch, uint64_t address, ObjectFacts *object) {
    for (uint32_t i = 0; i < launch->slot_count; i++) {
        ParameterSlot slot = launch->slots[i];
        for (uint32_t at = 0; at + sizeof(uint64_t) <= slot.size; at += sizeof(uint64_t)) {
            uint64_t pointer;
            memcpy(&pointer, launch->arguments + slot.offset + at, sizeof pointer);
            if (pointer < object->root + (object->parameter >= 0) || pointer > address) continue;
            object->root = pointer;
            object->parameter = (int)i;
            object->parameter_offset = at;
        }
    }
}

static ObjectFacts describe_object(const Warp *warp, uint64_t address) {
    if (in_window(address, SHARED_WINDOW)) return describe_shared_object(warp, address);
    ObjectFacts object = describe_global_object(address);
    if (object.base) find_parameter(&warp->block->launch->request.facts, address, &object);
    return object;
}

static void describe_sighting(const Warp *warp, Sighting *sighting) {
    if (sighting->kind == HAZARD_UNDEFINED_SHUFFLE) return;
    sighting->object = describe_object(warp, sighting->address);
    if (sighting->kind != HAZARD_UNWRITTEN_USE) return;
    const Shadow *shadow = shadow_find(sighting->address);
    if (shadow) {
        sighting->object_is_blank = shadow_was_blank(shadow, watcher_of(warp)->launch->epoch);
        sighting->carrier = shadow_carrier(shadow);
    }
    if (sighting->carrier.source)
        sighting->source = describe_object(warp, sighting->carrier.source);
}

/* ---- Collecting ---- */

static Sighting *find_like(const Sightings *sightings, const Sighting *sighting) {
    for (size_t i = 0; i < sightings->count; i++) {
        Sighting *known = &sightings->items[i];
        if (known->party.place == sighting->party.place && known->kind == sighting->kind &&
            known->other.place == sighting->other.place &&
            known->party.manner == sighting->party.manner &&
            known->other.manner == sighting->other.manner)
            return known;
    }
    return NULL;
}

static bool is_in_step(const Sighting *sighting) {
    return sighting->kind == HAZARD_DATA_RACE && gap_is_in_step(sighting->gap);
}

/* A race is best shown by its farthest threads, since their repair serves the nearer ones too. */
static bool is_better_example(const Sighting *a, const Sighting *b) {
    if (a->kind == HAZARD_DATA_RACE && a->gap != b->gap) return a->gap > b->gap;
    if (a->party.block != b->party.block) return a->party.block < b->party.block;
    return a->party.thread < b->party.thread;
}

/* Returns where the sighting was put, or null if it was only counted. */
static Sighting *count_in(Sightings *sightings, const Sighting *sighting, uint64_t count) {
    Sighting *known = find_like(sightings, sighting);
    if (!known) {
        if (sightings->count == MAX_SIGHTINGS) return NULL;
        ARRAY_PUSH(sightings, *sighting);
        known = &sightings->items[sightings->count - 1];
    } else if (is_better_example(sighting, known)) {
        count += known->count;
        *known = *sighting;
    } else {
        known->count += count;
        return NULL;
    }
    known->count = count;
    return known;
}

void sightings_add(Sightings *sightings, const Warp *warp, const Sighting *sighting) {
    Sighting *kept = count_in(sightings, sighting, 1);
    if (kept) describe_sighting(warp, kept);
}

bool sightings_take_for_granted(Sightings *sightings, PlaceId load, unsigned count) {
    for (size_t i = 0; i < sightings->count; i++) {
        Sighting *known = &sightings->items[i];
        if (known->kind == HAZARD_UNWRITTEN_USE && known->party.place == load &&
            known->count >= USES_WORTH_FOLLOWING) {
            known->count += count;
            return true;
        }
    }
    return false;
}

void sightings_merge(Sightings *sightings, Sightings *more) {
    for (size_t i = 0; i < more->count; i++)
        count_in(sightings, &more->items[i], more->items[i].count);
    ARRAY_FREE(more);
}

/* ---- Choosing ---- */

/* Which came first in this run is luck, so a race is shown at the later line. Lanes in step
 * are shown at the load, which is what relies on them. */
static void put_later_line_first(Sighting *race) {
    int order = place_compare(race->party.place, race->other.place);
    bool party_writes = race->party.manner & MANNER_WRITES;
    if (is_in_step(race) && party_writes != (race->other.manner & MANNER_WRITES))
        order = party_writes ? -1 : 1;
    if (order > 0 || (order == 0 && party_writes)) return;
    RaceParty later = race->other;
    race->other = race->party;
    race->party = later;
}

static bool is_of_peek(const Sighting *sighting) {
    Manner earlier = sighting->other.manner, later = sighting->party.manner;
    return sighting->kind == HAZARD_DATA_RACE &&
           (is_peek(earlier, later) || (later & MANNER_GUESS && is_peek(later, earlier)));
}

/* The thread goes by what the update returns, and the load was only its first guess. */
static bool is_harmless(const Sighting *sighting) {
    return is_of_peek(sighting) &&
           !((sighting->party.manner | sighting->other.manner) & MANNER_BLIND);
}

static bool is_warning(const Sighting *sighting) {
    return is_in_step(sighting) || is_of_peek(sighting);
}

/* Errors first, races before their consequences, then in the order of the source, and a lost update
 * before the two stores that it comes with. */
static int compare_sightings(const void *first, const void *second) {
    const Sighting *a = first, *b = second;
    if (is_warning(a) != is_warning(b)) return is_warning(a) - is_warning(b);
    if (a->kind != b->kind) return a->kind > b->kind ? -1 : 1;
    int order = place_compare(a->party.place, b->party.place);
    if (!order) order = place_compare(b->other.place, a->other.place);
    if (!order) order = (a->other.manner & MANNER_WRITES) - (b->other.manner & MANNER_WRITES);
    if (!order) order = is_better_example(b, a) - is_better_example(a, b);
    return order;
}

/* Threads that raced for an index go on to race at that index. */
static bool follows_from(const KernelEntry *entry, const Sighting *race, const Sighting *sighting) {
    RaceParty load = race->party.manner & MANNER_WRITES ? race->other : race->party;
    return !(load.manner & MANNER_WRITES) &&
           load_decides_address(entry, load.place, sighting->party.place);
}

static RaceSpan span_of(const Sighting *race) {
    return (RaceSpan){place_stack(race->other.place), place_stack(race->party.place)};
}

static bool span_one_gap(const Sighting *a, const Sighting *b) {
    return a->gap == b->gap && spans_overlap(span_of(a), span_of(b));
}

static bool is_same_mistake(const KernelEntry *entry, const Sighting *shown,
                            const Sighting *sighting) {
    if (shown->kind == HAZARD_UNDEFINED_SHUFFLE || sighting->kind == HAZARD_UNDEFINED_SHUFFLE)
        return shown->kind == sighting->kind &&
               place_compare(shown->party.place, sighting->party.place) == 0;
    if (shown->object.base == sighting->object.base) return true;
    return shown->kind == HAZARD_DATA_RACE && sighting->kind == HAZARD_DATA_RACE &&
           (place_compare(shown->party.place, sighting->party.place) == 0 ||
            span_one_gap(shown, sighting) || follows_from(entry, shown, sighting));
}

/* ---- Reporting ---- */

WorkFacts work_facts_of(const LaunchFacts *launch) {
    return (WorkFacts){.kind = WORK_KERNEL,
                       .site = launch->site,
                       .graph_site = launch->graph_site,
                       .stream = launch->stream,
                       .device = launch->device,
                       .kernel = launch->kernel};
}

HazardAccess describe_party(const LaunchFacts *launch, RaceParty party) {
    return (HazardAccess){
        .kind = access_kind_of(party.manner),
        .work = work_facts_of(launch),
        .thread = {.stack = *place_stack(party.place),
                   .block = position_in(launch->grid, party.block),
                   .thread = position_in(launch->block, party.thread)},
    };
}

static Hazard describe_hazard(const Sighting *sighting, const LaunchFacts *launch) {
    Hazard hazard = {
        .kind = sighting->kind,
        .access = describe_party(launch, sighting->party),
        .other = {.work = sighting->carrier.work,
                  .thread.stack = *place_stack(sighting->carrier.place)},
        .source = sighting->source,
        .launch = launch,
        .object = sighting->object,
        .address = sighting->address,
        .size = sighting->size,
        .count = sighting->count,
        .object_is_blank = sighting->object_is_blank,
        .gap = sighting->gap,
        .is_update = (sighting->party.manner | sighting->other.manner) & MANNER_REWRITES,
        .is_peek = is_of_peek(sighting),
        .is_volatile = (sighting->party.manner | sighting->other.manner) & MANNER_VOLATILE,
    };
    if (sighting->kind == HAZARD_DATA_RACE || sighting->kind == HAZARD_STALE_LOAD)
        hazard.other = describe_party(launch, sighting->other);
    return hazard;
}

/* A race that is a library's own, or is suppressed, stands for no other. */
static bool is_new(const KernelEntry *entry, const Sightings *sightings, const Sighting *sighting) {
    for (const Sighting *earlier = sightings->items; earlier < sighting; earlier++)
        if (earlier->is_shown && is_same_mistake(entry, earlier, sighting)) return false;
    return !is_harmless(sighting);
}

void sightings_report(Sightings *sightings, const Launch *launch, bool has_fences) {
    if (sightings->count == 0) return;
    for (size_t i = 0; i < sightings->count; i++)
        if (sightings->items[i].kind == HAZARD_DATA_RACE)
            put_later_line_first(&sightings->items[i]);
    qsort(sightings->items, sightings->count, sizeof(Sighting), compare_sightings);
    const KernelEntry *entry = launch->request.entry;
    bool has_mbarriers = waits_for_mbarrier(entry);
    for (size_t i = 0; i < sightings->count; i++) {
        Sighting *sighting = &sightings->items[i];
        if (!is_new(entry, sightings, sighting)) continue;
        Hazard hazard = describe_hazard(sighting, &launch->request.facts);
        hazard.has_fences = has_fences;
        hazard.has_mbarriers = has_mbarriers;
        hazard.is_elected = store_is_elected(entry, sighting->party.place);
        hazard.is_shown = &sighting->is_shown;
        hazard_report(&hazard);
    }
    ARRAY_FREE(sightings);
}
