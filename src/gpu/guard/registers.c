#include "gpu/guard/registers.h"

#define REGISTERS_PER_BLOCK 65536
#define REGISTERS_PER_LANE 512 /* of one of the four schedulers, for all of its warps */
#define REGISTER_STEP 8
#define REGISTERS_AT_FULL_OCCUPANCY 32
#define THREAD_STEP 128 /* a warp on each scheduler */
#define MOST_REGISTERS 255

/* These three were the best on an H200, over the benchmarks. */
#define SPANS_THAT_FIT 3
#define SPANS_IN_A_STEP 4
#define MOST_ADDED 24

RegisterBudget registers_budget(uint32_t own, uint32_t most_threads, bool blocks_may_wait) {
    own = align_up(own, REGISTER_STEP);
    uint32_t warps = REGISTERS_PER_LANE / max_u64(own, REGISTERS_AT_FULL_OCCUPANCY);
    uint32_t legal = REGISTERS_PER_BLOCK / align_up(most_threads, THREAD_STEP);
    uint32_t most = min_u64(max_u64(own, align_down(legal, REGISTER_STEP)), MOST_REGISTERS);
    uint32_t free = min_u64(align_down(REGISTERS_PER_LANE / warps, REGISTER_STEP), most);
    return (RegisterBudget){free, blocks_may_wait ? free : most};
}

uint32_t registers_limit(RegisterBudget budget, uint32_t spans, bool has_other_checks) {
    uint32_t beyond = spans > SPANS_THAT_FIT ? spans - SPANS_THAT_FIT : 0;
    uint32_t added = align_up(beyond, SPANS_IN_A_STEP) / SPANS_IN_A_STEP * REGISTER_STEP;
    if (has_other_checks || added > MOST_ADDED) added = MOST_ADDED;
    return min_u64(budget.free + added, budget.most);
}
