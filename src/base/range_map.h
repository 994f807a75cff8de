/* Address ranges that do not overlap, in order. The map allocates nothing: a Range is a member of
 * its owner's record, by custom the first. A zeroed map is empty. Not thread-safe. */
#pragma once

#include "base/common.h"

typedef struct Range {
    uint64_t base, size;
    struct Range *below, *above; /* the map's own */
} Range;

typedef struct RangeMap {
    Range *root;
    size_t count;

    /* Null, or RANGE_SHORTCUTS zeroed slots, which spare most searches for a range's own base.
     * Searches then change the map too. */
    Range **shortcuts;
} RangeMap;

#define RANGE_SHORTCUTS 4096

/* No other range in the map has the same base. */
void range_map_insert(RangeMap *map, Range *range);
void range_map_remove(RangeMap *map, Range *range);

/* Each returns null if there is no such range. */
Range *range_map_find(const RangeMap *map, uint64_t address);
Range *range_map_at_or_below(const RangeMap *map, uint64_t address); /* by base */
Range *range_map_at_or_above(const RangeMap *map, uint64_t address); /* by base */
Range *range_map_first_overlap(const RangeMap *map, uint64_t base, uint64_t size);

static inline bool range_holds(const Range *range, uint64_t address, uint64_t size) {
    uint64_t offset = address - range->base;
    return offset <= range->size && size <= range->size - offset;
}
