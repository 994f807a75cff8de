/* Live and dead allocations share one range map, so that one lookup answers for both. The dead
 * also wait in a ring, and the oldest leaves when it is full. Pieces lie inside allocations, so
 * they have a map of their own, where a dead one stays until its bytes are handed out again. A list
 * of the live allocations spares a reset the walk past the dead. */
#include "check/ledger/allocations.h"

#include "base/range_map.h"
#include "check/ledger/lock.h"

#include <stdatomic.h>
#include <sys/queue.h>

#define REGION_BITS 26 /* as large as one of malloc's arenas */
#define REGIONS 16384

typedef struct AllocationRecord {
    Range range;
    Allocation allocation;
    uint32_t ring_index; /* once it is dead */
    TAILQ_ENTRY(AllocationRecord) among_live;
} AllocationRecord;

static RangeMap allocations, pieces = {.shortcuts = (Range *[RANGE_SHORTCUTS]){0}};
static TAILQ_HEAD(, AllocationRecord) live = TAILQ_HEAD_INITIALIZER(live);
static AllocationRecord *dead_ring[LEDGER_MAX_DEAD];
static uint32_t dead_ring_next;
static atomic_uint_fast64_t endings;

/* Whether an allocation has ever started in a region, by a hash of that. */
static atomic_bool is_region_used[REGIONS];

static atomic_bool *region_of(uint64_t address) {
    return &is_region_used[(address >> REGION_BITS) % REGIONS];
}

bool ledger_may_start_at(uint64_t address) {
    return atomic_load_explicit(region_of(address), memory_order_relaxed);
}

static RangeMap *map_of(const Allocation *allocation) {
    return allocation->pool ? &pieces : &allocations;
}

static void drop(AllocationRecord *record) {
    bool is_whole = !record->allocation.pool;
    if (is_whole && life_is_over(&record->allocation.life))
        dead_ring[record->ring_index] = NULL;
    else if (is_whole)
        TAILQ_REMOVE(&live, record, among_live);
    range_map_remove(map_of(&record->allocation), &record->range);
    free(record);
}

static void drop_overlapping(RangeMap *map, uint64_t base, uint64_t size) {
    Range *range;
    while ((range = range_map_first_overlap(map, base, size))) drop((AllocationRecord *)range);
}

static void bury(AllocationRecord *record, Ending ending) {
    drop_overlapping(&pieces, record->range.base, record->range.size);
    if (dead_ring[dead_ring_next]) drop(dead_ring[dead_ring_next]);
    TAILQ_REMOVE(&live, record, among_live);
    record->allocation.life.ending = ending;
    record->ring_index = dead_ring_next;
    dead_ring[dead_ring_next] = record;
    dead_ring_next = (dead_ring_next + 1) % LEDGER_MAX_DEAD;
    atomic_fetch_add(&endings, 1);
}

static AllocationRecord *original_of(const Allocation *copy) {
    AllocationRecord *record = (AllocationRecord *)range_map_find(map_of(copy), copy->base);
    return record && record->allocation.life.serial == copy->life.serial ? record : NULL;
}

static AllocationRecord *insert(Allocation allocation) {
    AllocationRecord *record = HEAP_NEW(AllocationRecord);
    record->range = (Range){.base = allocation.base, .size = allocation.size};
    record->allocation = allocation;
    drop_overlapping(map_of(&allocation), allocation.base, allocation.size);
    range_map_insert(map_of(&allocation), &record->range);
    if (!allocation.pool) *region_of(allocation.base) = true;
    if (!allocation.pool) TAILQ_INSERT_TAIL(&live, record, among_live);
    return record;
}

void ledger_add(Allocation allocation) {
    if (allocation.size == 0) return;
    allocation.life.serial = life_next_serial();
    ledger_lock();
    Range *old = allocation.pool ? range_map_find(&pieces, allocation.base) : NULL;
    if (old && old->base == allocation.base && old->size == allocation.size)
        ((AllocationRecord *)old)->allocation = allocation; /* as a pool mostly does */
    else
        insert(allocation);
    ledger_unlock();
}

static const Allocation *live_mapping_at(uint64_t address) {
    const AllocationRecord *record = (AllocationRecord *)range_map_find(&allocations, address);
    bool is_live = record && !life_is_over(&record->allocation.life);
    return is_live && record->allocation.allocator == ALLOCATOR_MAPPED ? &record->allocation : NULL;
}

static Allocation with_bounds(Allocation allocation, uint64_t base, uint64_t end) {
    allocation.base = base;
    allocation.size = end - base;
    return allocation;
}

void ledger_add_mapping(Allocation mapping) {
    uint64_t end = mapping.base + mapping.size;
    mapping.life.serial = life_next_serial();
    ledger_lock();
    const Allocation *below = live_mapping_at(mapping.base - 1), *above = live_mapping_at(end);
    if (below) mapping = *below;
    insert(with_bounds(mapping, mapping.base, above ? above->base + above->size : end));
    ledger_unlock();
}

void ledger_end_mapping(uint64_t base, uint64_t size, Ending ending) {
    ledger_lock();
    const Allocation *found = live_mapping_at(base);
    if (found) {
        Allocation whole = *found;
        uint64_t end = base + size, whole_end = whole.base + whole.size;
        bury(insert(with_bounds(whole, base, end)), ending);
        if (whole.base < base) insert(with_bounds(whole, whole.base, base));
        if (end < whole_end) insert(with_bounds(whole, end, whole_end));
    }
    ledger_unlock();
}

bool ledger_find_mapping(uint64_t base, uint64_t size, Allocation *found) {
    ledger_lock();
    const Allocation *mapping = live_mapping_at(base);
    for (const Range *range = range_map_at_or_above(&allocations, base);
         !mapping && range && range->base - base < size;
         range = range_map_at_or_above(&allocations, range->base + 1))
        mapping = live_mapping_at(range->base);
    if (mapping) *found = *mapping;
    ledger_unlock();
    return mapping != NULL;
}

void ledger_end(const Allocation *allocation, Ending ending) {
    ledger_lock();
    AllocationRecord *record = original_of(allocation);
    if (record && allocation->pool)
        record->allocation.life.ending = ending;
    else if (record && !life_is_over(&record->allocation.life))
        bury(record, ending);
    ledger_unlock();
}

void ledger_end_device(int device, Ending ending) {
    ledger_lock();
    for (AllocationRecord *record = TAILQ_FIRST(&live), *next; record; record = next) {
        next = TAILQ_NEXT(record, among_live);
        if (allocation_ends_with_device(&record->allocation, device)) bury(record, ending);
    }
    ledger_unlock();
}

void ledger_label(const Allocation *allocation, const char *label) {
    ledger_lock();
    AllocationRecord *record = original_of(allocation);
    if (record) record->allocation.label = label;
    ledger_unlock();
}

void ledger_forget(const Allocation *allocation) {
    ledger_lock();
    AllocationRecord *record = original_of(allocation);
    if (record) drop(record);
    ledger_unlock();
}

static bool find_in(const RangeMap *map, uint64_t base, uint64_t size, Allocation *found) {
    ledger_lock();
    const AllocationRecord *record =
        (AllocationRecord *)(size == 1 ? range_map_find(map, base)
                                       : range_map_first_overlap(map, base, size));
    if (record) *found = record->allocation;
    ledger_unlock();
    return record != NULL;
}

bool ledger_find(uint64_t address, Allocation *found) {
    return find_in(&allocations, address, 1, found);
}

bool ledger_find_piece(uint64_t address, Allocation *found) {
    return find_in(&pieces, address, 1, found);
}

bool ledger_find_piece_in(uint64_t base, uint64_t size, Allocation *found) {
    return find_in(&pieces, base, size, found);
}

static uint64_t distance_to(const Range *range, uint64_t address) {
    if (!range) return UINT64_MAX;
    if (address < range->base) return range->base - address;
    uint64_t offset = address - range->base;
    return offset < range->size ? 0 : offset - range->size;
}

bool ledger_find_near(uint64_t address, uint64_t reach, Allocation *found) {
    ledger_lock();
    const Range *below = range_map_at_or_below(&allocations, address);
    const Range *above = range_map_at_or_above(&allocations, address);
    const Range *nearest =
        distance_to(above, address) < distance_to(below, address) ? above : below;
    bool is_near = nearest && distance_to(nearest, address) <= reach;
    if (is_near) *found = ((const AllocationRecord *)nearest)->allocation;
    ledger_unlock();
    return is_near;
}

uint64_t ledger_endings(void) {
    return atomic_load(&endings);
}

void ledger_each_live(void (*visit)(const Allocation *allocation, void *context), void *context) {
    ledger_lock();
    for (const AllocationRecord *record = TAILQ_FIRST(&live); record;
         record = TAILQ_NEXT(record, among_live))
        visit(&record->allocation, context);
    ledger_unlock();
}
