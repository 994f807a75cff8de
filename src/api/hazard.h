/* What the `init` and `races` checks tell the checker. Like api/facts.h these are facts without
 * words, and all that they point to is valid during the observer's call alone. */
#pragma once

#include "api/facts.h"

typedef enum WorkKind {
    WORK_MARKER, /* it only orders others: an event's record, a wait, an empty node */
    WORK_KERNEL,
    WORK_COPY,
    WORK_FILL,
    WORK_ALLOCATE,  /* in stream order */
    WORK_FREE,      /* in stream order */
    WORK_CALLBACK,  /* a host function in a stream */
    WORK_OPERATION, /* see api/operation.h */
    WORK_TRANSFER,  /* an operation outside all streams, such as a message between processes */
    WORK_HOST,      /* no queued work, but the program's own code */
} WorkKind;

/* One operation in a stream. */
typedef struct WorkFacts {
    WorkKind kind;
    const char *call;   /* a string constant, as in Call */
    StackId site;       /* the call that issued it, or put it into a graph */
    StackId graph_site; /* the cudaGraphLaunch, if any */
    cudaStream_t stream;
    int device;
    const Kernel *kernel;
    uint64_t issued_at; /* by clock_now; 0 if it is not known */
} WorkFacts;

/* In ThreadFacts, from an engine that knows that some thread makes the access but not which. */
#define ANY_THREAD ((uint3){UINT32_MAX, 0, 0})

/* One side of a hazard. */
typedef struct HazardAccess {
    AccessKind kind;
    WorkFacts work;
    ThreadFacts thread; /* in a kernel; a stream race has the stack alone */
    StackId host_stack; /* in the program's own code or a callback */
} HazardAccess;

/* By the lines of their frames, from the kernel inwards. */
static inline int compare_in_source(const DeviceStack *first, const DeviceStack *second) {
    for (uint32_t depth = 1; depth <= first->count && depth <= second->count; depth++) {
        uint32_t first_line = first->frames[first->count - depth].line;
        uint32_t second_line = second->frames[second->count - depth].line;
        if (first_line != second_line) return first_line < second_line ? -1 : 1;
    }
    return 0;
}

/* The two lines of a race. */
typedef struct RaceSpan {
    const DeviceStack *first, *second;
} RaceSpan;

/* Both first accesses lie above both second ones, so one barrier or fence is missing between. */
static inline bool spans_overlap(RaceSpan a, RaceSpan b) {
    return compare_in_source(a.first, a.second) < 0 && compare_in_source(b.first, b.second) < 0 &&
           compare_in_source(a.first, b.second) < 0 && compare_in_source(b.first, a.second) < 0;
}

/* In a launch, one that comes later here can be the cause of an earlier one. */
typedef enum HazardKind {
    HAZARD_UNWRITTEN_USE,      /* a kernel computes with bytes that nothing wrote */
    HAZARD_UNWRITTEN_DOWNLOAD, /* a copy takes such bytes to the host */
    HAZARD_UNDEFINED_SHUFFLE,  /* its `address` is the absent lane */
    HAZARD_STALE_LOAD,         /* through the read-only cache, of what `other` has written */
    HAZARD_DATA_RACE,
    HAZARD_UNAWAITED_COPY, /* cp.async, in a kernel that has no instruction to wait for it */
    HAZARD_STREAM_RACE,
    HAZARD_CHILD_RACE, /* with `other` in the launch `ancestor` */
} HazardKind;

/* What a data race lacks, as far as the engine can tell. */
typedef enum RaceGap {
    GAP_VOTE,       /* lanes of one warp take a shuffle or a vote for a barrier */
    GAP_LOCKSTEP,   /* they rely on `volatile` and on running in step */
    GAP_WARP_SYNC,  /* the threads are in one warp */
    GAP_BLOCK_SYNC, /* in one block */
    GAP_GRID_SYNC,  /* in different blocks */
    GAP_ACQUIRE,    /* a flag or a lock is seen, and no fence follows */
    GAP_SCOPE,      /* both accesses are atomic, but one only within its block */
} RaceGap;

/* Today's GPUs give such lanes the result that they expect. */
static inline bool gap_is_in_step(RaceGap gap) {
    return gap <= GAP_LOCKSTEP;
}

typedef struct Hazard {
    HazardKind kind;

    /* Of a race, the later in the source, or the one issued later. */
    HazardAccess access;

    /* The other side of a race. For unwritten bytes, a copy or a load that brought such bytes
     * into the object, from `source`; its work is a WORK_MARKER if there was none. */
    HazardAccess other;
    ObjectFacts source;

    const LaunchFacts *launch; /* of a use or a data race */
    const LaunchFacts *ancestor;
    ObjectFacts object;
    uint64_t address, size; /* the first bytes concerned; a stream race has no size */
    uint64_t count;         /* how often it was seen; for a download, the unwritten bytes */

    RaceGap gap;
    bool has_fences;      /* of a data race: the kernel has a fence somewhere */
    bool has_flags;       /* of one on a GPU: it tests an atomic or volatile value somewhere */
    bool has_mbarriers;   /* of one: it waits for an mbarrier somewhere */
    bool is_update;       /* of one: the load is of what its thread then replaces */
    bool is_volatile;     /* of one: an access is volatile, and is no test of a flag */
    bool is_peek;         /* of one: a load comes before an atomic such as max */
    bool is_elected;      /* of one: `access` is a store that threads skip by their index */
    uint64_t mistake;     /* of a stream race: the same for those that one missing wait explains */
    bool is_early;        /* of one: a dependent launch has not waited for the kernel before it */
    uint64_t copy_size;   /* of a download */
    bool object_is_blank; /* no earlier work has written any part of the object */

    /* Unless null, the checker sets it if the user has a finding, which can stand for others. */
    bool *is_shown;
} Hazard;
