/* A treap: a search tree by base, and a heap by a hash of the base, which keeps it balanced. */
#include "base/range_map.h"

#include "base/fatal.h"

static uint64_t priority(const Range *range) {
    return hash_u64(range->base);
}

static Range **toward(Range *node, uint64_t base) {
    return base < node->base ? &node->below : &node->above;
}

static Range **shortcut_to(const RangeMap *map, uint64_t base) {
    return &map->shortcuts[hash_u64(base) % RANGE_SHORTCUTS];
}

void range_map_insert(RangeMap *map, Range *range) {
    if (map->shortcuts) *shortcut_to(map, range->base) = range;
    Range **link = &map->root;
    while (*link && priority(*link) > priority(range)) link = toward(*link, range->base);

    /* The subtree that was here is split in two, to hang from the new range. */
    Range *node = *link, **below = &range->below, **above = &range->above;
    while (node) {
        if (node->base < range->base) {
            *below = node;
            below = &node->above;
            node = node->above;
        } else {
            *above = node;
            above = &node->below;
            node = node->below;
        }
    }
    *below = *above = NULL;
    *link = range;
    map->count++;
}

void range_map_remove(RangeMap *map, Range *range) {
    if (map->shortcuts && *shortcut_to(map, range->base) == range)
        *shortcut_to(map, range->base) = NULL;
    Range **link = &map->root;
    while (*link != range) {
        ASSERT(*link);
        link = toward(*link, range->base);
    }

    /* Its two subtrees are merged in its place. */
    Range *below = range->below, *above = range->above;
    while (below && above) {
        if (priority(below) > priority(above)) {
            *link = below;
            link = &below->above;
            below = below->above;
        } else {
            *link = above;
            link = &above->below;
            above = above->below;
        }
    }
    *link = below ? below : above;
    map->count--;
}

Range *range_map_at_or_below(const RangeMap *map, uint64_t address) {
    Range *best = map->shortcuts ? *shortcut_to(map, address) : NULL;
    if (best && best->base == address) return best;
    best = NULL;
    for (Range *node = map->root; node; node = *toward(node, address))
        if (node->base <= address) best = node;
    if (map->shortcuts && best && best->base == address) *shortcut_to(map, address) = best;
    return best;
}

Range *range_map_at_or_above(const RangeMap *map, uint64_t address) {
    Range *best = NULL;
    for (Range *node = map->root; node; node = *toward(node, address)) {
        if (node->base == address) return node;
        if (node->base > address) best = node;
    }
    return best;
}

Range *range_map_find(const RangeMap *map, uint64_t address) {
    Range *range = range_map_at_or_below(map, address);
    return range && range_holds(range, address, 1) ? range : NULL;
}

Range *range_map_first_overlap(const RangeMap *map, uint64_t base, uint64_t size) {
    if (size == 0) return NULL;
    Range *range = range_map_find(map, base);
    if (range) return range;
    range = range_map_at_or_above(map, base);
    return range && range->base - base < size ? range : NULL;
}
