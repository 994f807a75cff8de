#include "gpu/runtime/objects.h"

#include "gpu/runtime/hazards/hazards.h"

#include <string.h>

static RangeMap objects;
static RangeMap pieces = {.shortcuts = (Range *[RANGE_SHORTCUTS]){0}}; /* carved out of those */
static uint64_t peers[MAX_DEVICES];
static uint64_t version, frees;
static uint32_t last_lookups;     /* the last such launch, or 0 once it has ended */
static bool has_forgotten_pieces; /* since then */

static RangeMap *map_for(const GpuObject *object) {
    return object->kind == OBJECT_CARVED ? &pieces : &objects;
}

static void remove_overlaps(RangeMap *map, Range range) {
    for (Range *old; (old = range_map_first_overlap(map, range.base, range.size));)
        objects_remove((GpuObject *)old);
}

GpuObject *objects_add(GpuObject description) {
    GpuObject *object = heap_copy(&description, sizeof description);
    object->last_launch = NOT_FREED;
    object->range.size = max_u64(object->range.size, max_u64(object->size, 1));
    remove_overlaps(map_for(object), object->range);
    hazards_forget((Extent){object->range.base, object->range.size});
    range_map_insert(map_for(object), &object->range);
    version++;
    return object;
}

void objects_remove(GpuObject *object) {
    if (object->kind != OBJECT_CARVED) remove_overlaps(&pieces, object->range);
    hazards_remove_object(object);
    range_map_remove(map_for(object), &object->range);
    version++;
    if (object->kind != OBJECT_CARVED) {
        if (object->last_launch != NOT_FREED) return; /* the quarantine owns it */
        frees++;
    }
    free(object);
}

void objects_remove_all(bool (*chosen)(const GpuObject *object, const void *by), const void *by) {
    for (Range *range = range_map_at_or_above(&objects, 0); range;) {
        GpuObject *object = (GpuObject *)range;
        range = range_map_at_or_above(&objects, range->base + 1);
        if (chosen(object, by)) objects_remove(object);
    }
}

void objects_forget_pool(cudaMemPool_t pool) {
    for (Range *range = range_map_at_or_above(&objects, 0); range;
         range = range_map_at_or_above(&objects, range->base + 1)) {
        if (((GpuObject *)range)->pool == pool) ((GpuObject *)range)->pool = NULL;
    }
}

void objects_mark_freed(GpuObject *object, uint64_t last_launch) {
    remove_overlaps(&pieces, object->range);
    object->last_launch = last_launch;
    version++;
    frees++;
}

GpuObject *objects_find(uint64_t address) {
    return (GpuObject *)range_map_find(&objects, address);
}

const GpuObject *objects_find_lasting(uint64_t address) {
    const GpuObject *object = objects_find(address);
    bool lasts = object && object->last_launch == NOT_FREED && object->kind != OBJECT_OF_GRAPH;
    return lasts ? object : NULL;
}

static GpuObject *objects_find_piece(uint64_t address) {
    return (GpuObject *)range_map_find(&pieces, address);
}

void objects_add_piece(uint64_t base, uint64_t size) {
    bool is_unlisted =
        last_lookups && (has_forgotten_pieces || range_map_first_overlap(&pieces, base, size));
    GpuObject *old = objects_find_piece(base);
    if (!old || old->range.base != base || old->size != size) {
        objects_add((GpuObject){
            .range.base = base, .size = size, .kind = OBJECT_CARVED, .is_unlisted = is_unlisted});
        return;
    }

    /* A pool mostly hands out the same pieces again. */
    hazards_forget((Extent){base, size});
    old->last_launch = NOT_FREED;
    old->is_unlisted = is_unlisted;
    version++;
}

void objects_free_piece(uint64_t base, uint64_t last_launch) {
    GpuObject *piece = objects_find_piece(base);
    if (!piece) return;
    piece->last_launch = last_launch;
    version++;
}

void objects_forget_pieces(uint64_t base, uint64_t size) {
    remove_overlaps(&pieces, (Range){.base = base, .size = size});
    has_forgotten_pieces = last_lookups != 0;
}

void objects_begin_lookups(uint32_t launch) {
    last_lookups = launch;
}

void objects_end_lookups(uint32_t up_to) {
    if (last_lookups > up_to) return;
    last_lookups = 0;
    has_forgotten_pieces = false;
}

void objects_set_peers(const uint64_t reached[MAX_DEVICES]) {
    memcpy(peers, reached, sizeof peers);
    version++;
}

/* A pool has access rights of its own, which the hardware enforces. */
bool object_is_reachable(const GpuObject *object, int device) {
    return object->device == ANY_DEVICE || object->device == device ||
           object->kind == OBJECT_POOLED || (peers[device] >> object->device & 1);
}

static Window window_of(const GpuObject *object) {
    return (Window){object->range.base, object->range.base + object->size};
}

static bool ends_an_object(uint64_t address) {
    const GpuObject *before = objects_find_piece(address - 1);
    if (!before) before = objects_find(address - 1);
    return before && window_of(before).high == address;
}

Window objects_window(uint64_t root, int device, bool *is_exact) {
    *is_exact = false;
    const GpuObject *object = objects_find(root), *piece = objects_find_piece(root);
    if (piece && piece->last_launch != NOT_FREED) return (Window){0};
    if (piece && !object) { /* its pool is in mappings of the driver's */
        *is_exact = true;
        return window_of(piece);
    }
    if (!object) {
        Extent extent;
        if (root < NULL_PAGE_SIZE || !platform->find_allocation(root, &extent)) return (Window){0};
        return (Window){extent.base, extent.base + extent.size};
    }
    if (object->last_launch != NOT_FREED || !object_is_reachable(object, device))
        return (Window){0};
    Window window = window_of(piece ? piece : object);
    *is_exact = piece && root == window.low && !ends_an_object(root);
    return root <= window.high ? window : (Window){0};
}

uint64_t objects_version(void) {
    return version;
}

uint64_t objects_frees(void) {
    return frees;
}

static void add_entry(TableEntries *table, uint64_t start, uint64_t end, const GpuObject *object) {
    if (start < end)
        ARRAY_PUSH(table, (TableEntry){start, end, window_of(object), object->last_launch});
}

static void add_entries(TableEntries *table, const GpuObject *object) {
    uint64_t start = object->range.base, end = start + object->range.size;
    for (Range *piece; (piece = range_map_at_or_above(&pieces, start)) && piece->base < end;) {
        add_entry(table, start, piece->base, object);
        start = piece->base + piece->size;
        const GpuObject *listed = (GpuObject *)piece;
        add_entry(table, piece->base, start, listed->is_unlisted ? object : listed);
    }
    add_entry(table, start, end, object);
}

TableEntries objects_table(int device) {
    TableEntries table = {0};
    for (Range *range = range_map_at_or_above(&objects, 0); range;
         range = range_map_at_or_above(&objects, range->base + 1)) {
        const GpuObject *object = (GpuObject *)range;
        if (object->kind != OBJECT_OF_GRAPH && object_is_reachable(object, device))
            add_entries(&table, object);
    }
    return table;
}
