/* How a kernel's threads wait for each other, and whether they store floats that they compute. That
 * decides the checks that it can and must have. */
#pragma once

#include "gpu/guard/races/plan.h"
#include "gpu/guard/shuffles/flow.h"

typedef struct KernelTraits {
    /* Each barrier is a plain __syncthreads() of the kernel's own function; else this is 0. */
    uint32_t barrier_count;
    bool barriers_may_mismatch;
    bool has_doubtful_masks;

    const RacePlan *races;    /* null unless that check is on, and can watch the kernel */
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
