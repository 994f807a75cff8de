/* The ways by which what a shuffle takes from an absent lane can come to be used, within a kernel's
 * own function: through computations, further shuffles and shared arrays.
 *
 * The rules are those of the CPU engine. Such a value is garbage, and so is what is computed from
 * it. It is used where it is an address, is printed, or leaves the block. It is not followed
 * through a comparison, nor through a choice or a packing that has a good value too. */
#pragma once

#include "gpu/guard/arrays.h"

/* When a lane may be absent from one of a kernel's shuffles, whose result may then be used. */
typedef enum ShuffleRisk {
    RISK_NEVER, /* or it cannot be checked */
    RISK_IN_PARTIAL_WARPS,
    RISK_ALWAYS,
} ShuffleRisk;

/* The kernel is prepared, and comes first in `reach`. */
ShuffleRisk shuffle_risk(const PtxModule *module, const PtxReach *reach);

static inline bool shuffles_need_check(ShuffleRisk risk, const uint32_t block[3]) {
    return risk == RISK_ALWAYS ||
           (risk == RISK_IN_PARTIAL_WARPS && block[0] * block[1] * block[2] % PTX_WARP_SIZE != 0);
}

/* What an instruction does with garbage. */
typedef enum GarbageRole {
    GARBAGE_DROPPED,
    GARBAGE_SHUFFLED,
    GARBAGE_FROM_ANY, /* of its sources */
    GARBAGE_FROM_ALL,
    GARBAGE_FETCHED, /* from a shared array */
    GARBAGE_STASHED, /* into one */
} GarbageRole;

/* A register, or an array, is followed if garbage may come there and be used later. */
typedef struct GarbageFlow {
    const PtxFunction *function;
    size_t register_count; /* as it was, since a pass adds to them */
    WrittenArrays arrays;
    bool *is_followed; /* by register, and then by array */
} GarbageFlow;

/* The function is a kir_copy_function. The result lives in `arena`. */
GarbageFlow garbage_flow(Arena *arena, const PtxFunction *function);

GarbageRole garbage_role(const GarbageFlow *flow, const PtxInstruction *instruction);

/* The places in `is_followed` that it may take garbage from, in order. */
void garbage_sources(const GarbageFlow *flow, const PtxInstruction *instruction,
                     PtxRegisterList *list);

/* Of a fetch or a stash. */
size_t garbage_array_place(const GarbageFlow *flow, const PtxInstruction *access);

/* The registers that it uses. Returns how many of them, at the start, it uses whatever it reaches:
 * the others count only in global memory. */
uint32_t garbage_uses(const PtxInstruction *instruction, PtxRegisterList *list);
