/* What each instruction of a kernel means to the `races` check, as far as the code alone tells. */
#pragma once

#include "kir/kir.h"

typedef enum RaceRole {
    RACE_STAMPED = 1 << 0,       /* unless a launch's proof clears it */
    RACE_MAY_MEET_COPY = 1 << 1, /* it may touch what a cp.async writes */
    RACE_ENDS_EPOCH = 1 << 2,

    /* These only in a kernel with clocks. */
    RACE_RELEASES = 1 << 3,
    RACE_POLLS = 1 << 4, /* a strong read whose value may be a flag */
    RACE_ACQUIRES = 1 << 5,
    RACE_AWAITS = 1 << 6, /* an mbarrier */
    RACE_TAKES_LOCK = 1 << 7,
} RaceRole;

typedef struct RacePlan {
    uint8_t *roles; /* a set of RaceRole for each instruction */
    const uint32_t *phases;

    /* The strong reads through which threads may wait for each other. Of volatile accesses, only
     * those to other objects are stamped. */
    ARRAY(const PtxInstruction *) flag_reads;

    bool has_clocks; /* its threads may order each other through memory */
    bool has_collectives, has_fences, has_mbarriers, waits_for_copies;
    uint32_t copy_piece;   /* the size of its smallest cp.async; 0 if they are not followed */
    bool is_beyond_proofs; /* it has something to watch that no proof can clear */
} RacePlan;

/* Null if something that the check does not follow may order the kernel's threads. The result lives
 * in `arena`. */
const RacePlan *race_plan(Arena *arena, const KirFunction *kernel, const PtxReach *reach);
