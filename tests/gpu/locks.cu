// A GPU may show any pair of the threads that race, and the help must fit each.
#include "scenario.cuh"

__global__ void count_under_lock(int *lock, int *count, bool has_fences) {
    if (threadIdx.x % 32 != 0) return;
    while (atomicCAS(lock, 0, 1) != 0) continue;
    if (has_fences) __threadfence();
    *count += 1; // expect: data-race
    if (has_fences) __threadfence();
    atomicExch(lock, 0);
}

SCENARIO(lock_of_one_block_has_no_fences) {
    // options: --check races
    // says: __threadfence
    count_under_lock<<<1, 64>>>(zeroed(), zeroed(), fixed);
}
