/* The launch-time prover. Before a kernel runs, it shows that accesses are aligned and stay inside
 * their objects, and finds the launch's footprint in global memory.
 *
 * The function is run once for all threads together. An integer is a linear form over the thread's
 * indices, loop counters and loaded values, and each branch adds what it tested to the facts of its
 * paths. With a launch's grid and arguments as constants, most index arithmetic is linear. What
 * cannot be proved keeps its guard, so giving up costs speed and never a finding. */
#pragma once

#include "kir/analysis/sites.h"

typedef struct Extent {
    uint64_t base, size;
} Extent;

typedef struct KirLaunch {
    uint32_t grid[3], block[3];
    uint64_t dynamic_shared;
    const uint8_t *arguments;
    const bool *is_open;       /* by byte of those: the proof must hold for any value; or null */
    const Extent *objects;     /* for each parameter root; empty if it is in no object */
    const uint64_t *variables; /* the addresses of the module's, by index; null if not known */

    /* NEED_RACE_CHECK is only for races between two sites of the kernel's own function. */
    bool watches_sites_alone;

    /* By instruction: the accesses that the footprint is of. Null for all; else ignore `needs`. */
    const bool *counts;
} KirLaunch;

/* Which threads may touch one byte of a buffer. Only with the last two can they race. */
typedef enum KirSharing {
    KIR_READ_ONLY,
    KIR_PER_THREAD,
    KIR_PER_BLOCK,
    KIR_SHARED_BY_GRID, /* or we cannot tell */
} KirSharing;

/* No byte outside `extent` is touched. If it `is_exact`, a launch that does not fail touches every
 * byte inside. */
typedef struct KirRange {
    Extent extent;
    bool is_exact;
} KirRange;

/* Accesses whose ranges overlap make one buffer, whichever pointers they go through. An atomic
 * both reads and writes. An access that leaves its object is the bounds check's, and left out. */
typedef struct KirBuffer {
    KirSharing sharing;
    KirRange read, written;
    uint32_t site; /* its first write, or else its first read */
} KirBuffer;

#define KIR_MAX_BUFFERS 16

typedef struct KirFootprint {
    uint64_t proof; /* for the caller, to tell one footprint from another */
    uint32_t count;

    /* Global memory is also reached in ways that the buffers do not tell: through loaded pointers,
     * in called functions, by textures. `sharing` allows for that, and the ranges do not. */
    bool reads_elsewhere, writes_elsewhere;

    KirBuffer buffers[KIR_MAX_BUFFERS]; /* in rising order */
} KirFootprint;

/* The part of a function that its addresses and branches depend on, which all proofs share. It
 * lives in `arena`, and any number of threads may use it at once. */
typedef struct KirSlice KirSlice;
KirSlice *kir_slice(Arena *arena, const PtxModule *module, const KirSites *sites);

/* Writes what is left to check, a KirNeed for each site, and returns the effort that this took: a
 * unit is about a quarter of a microsecond. With a null `launch` the result holds for every launch.
 * `footprint` may be null. If not, it needs a launch, and `needs` also gets NEED_RACE_CHECK. */
int64_t kir_prove(const KirSlice *slice, const KirLaunch *launch, uint8_t *needs,
                  KirFootprint *footprint);

/* Of all that a proof depends on, but for `variables`. */
uint64_t kir_hash_launch(const KirSlice *slice, const KirLaunch *launch);
