/* How a kernel's threads wait for each other, and whether they store floats that they compute. That
 * decides the checks that it can and must have. */
#pragma once

#include "gpu/guard/shuffles/flow.h"
#include "kir/kir.h"

typedef struct KernelTraits {
    /* Each barrier is a plain __syncthreads() of the kernel's own function; else this is 0. */
    uint32_t barrier_count;
    bool barriers_may_mismatch;
    bool has_doubtful_masks;

    /* Nothing but those barriers, and collectives within a warp, orders its threads' accesses. */
    bool is_plainly_ordered;
    bool has_collectives;

    /* These are for the `races` check alone. A constant place in shared memory is no site. */
    const uint32_t *phases;
    const bool *is_calm; /* see find_calm_loads */
    bool stores_to_constant_places;

    uint32_t float_steps;     /* see floats/flow.h; 0 unless that check is on */
    ShuffleRisk shuffle_risk; /* none unless `init` is */
} KernelTraits;

/* The kernel is prepared. What the result points to lives in `lasting`. */
KernelTraits traits_of(Arena *lasting, const PtxModule *module, PtxFunction *kernel);

/* The member mask of a warp collective, unless it surely holds each lane that runs it. */
const PtxOperand *doubtful_mask(const KirInstruction *instruction);

/* Whether these checks, which are chosen by the run's settings, add code to the kernel. */
bool traits_check_barriers(const KernelTraits *traits);
bool traits_check_masks(const KernelTraits *traits);
bool traits_check_races(const KernelTraits *traits);
bool traits_check_floats(const KernelTraits *traits);
