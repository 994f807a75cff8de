/* The memory whose bounds we know. The engine's lock is held for all of these. */
#pragma once

#include "base/range_map.h"
#include "gpu/protocol.h"
#include "gpu/runtime/state.h"

#define ANY_DEVICE (-1)
#define NOT_FREED UINT64_MAX

typedef enum GpuObjectKind {
    OBJECT_ALLOCATED, /* cudaFree ends it */
    OBJECT_POOLED,    /* from cudaMallocAsync */
    OBJECT_PINNED,
    OBJECT_REGISTERED,
    OBJECT_VARIABLE,
    OBJECT_OF_GRAPH, /* it lives while the graph runs, and may share addresses with others */
    OBJECT_CARVED,
} GpuObjectKind;

typedef struct GpuObject {
    Range range; /* with the gap that follows it */
    uint64_t size;
    GpuObjectKind kind;
    int device;           /* the one that can reach it, with its peers; or ANY_DEVICE */
    uint32_t context;     /* the slot of the one that it ends with */
    cudaMemPool_t pool;   /* of a pooled object, until that is destroyed */
    uint64_t last_launch; /* that may use it, or NOT_FREED */
    const char *name;     /* of a variable */
    const void *owner;    /* of a variable: its module's record */
    bool is_unlisted;     /* of a piece: the table has the whole object's bounds there */
    struct GpuObject *next_freed;
} GpuObject;

/* Any live record that it overlaps was freed past us, and goes. */
GpuObject *objects_add(GpuObject description);
void objects_remove(GpuObject *object);
void objects_remove_all(bool (*chosen)(const GpuObject *object, const void *by), const void *by);
void objects_mark_freed(GpuObject *object, uint64_t last_launch);

/* The object, live or freed, that has the address in itself or in its gap. */
GpuObject *objects_find(uint64_t address);

/* The same if it is live. A graph's own allocation does not count: that has no record outside its
 * capture, yet lives in each run. */
const GpuObject *objects_find_lasting(uint64_t address);

/* Its objects may outlive it. */
void objects_forget_pool(cudaMemPool_t pool);

/* A pool's pieces. A new one takes the place of those that it overlaps. */
void objects_add_piece(uint64_t base, uint64_t size);
void objects_free_piece(uint64_t base, uint64_t last_launch);
void objects_forget_pieces(uint64_t base, uint64_t size);

/* A launch that looks up the pointers that it loads reads the newest table, not that of its time.
 * While one may be running, a piece in the place of another is left out of the table. */
void objects_begin_lookups(uint32_t launch);
void objects_end_lookups(uint32_t up_to);

/* For each device, a bit for each other whose memory it can reach. */
void objects_set_peers(const uint64_t reached[MAX_DEVICES]);
bool object_is_reachable(const GpuObject *object, int device);

/* The bounds for a pointer that a launch passes. `*is_exact` tells whether the guard can judge an
 * access outside them without the table: an allocation may be reached from another, but leaving a
 * piece is a mistake wherever it leads. */
Window objects_window(uint64_t root, int device, bool *is_exact);

/* These grow with each change, and with each free. */
uint64_t objects_version(void);
uint64_t objects_frees(void);

typedef ARRAY(TableEntry) TableEntries;

/* The caller frees the array. */
TableEntries objects_table(int device);
