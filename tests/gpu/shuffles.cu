// Values that shuffles take from absent lanes, and where they go.
#include "scenario.cuh"

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

constexpr unsigned ALL = 0xffffffff;

// ---- Mistakes ----

template <bool fixed> __global__ void row_max(float *out) {
    unsigned mask = (1u << blockDim.x) - 1;
    float best = threadIdx.x - 20.0f;
    for (int step = 8; step; step /= 2) {
        float other = __shfl_down_sync(mask, best, step); // expect: undefined-shuffle
        if (!fixed || threadIdx.x + step < blockDim.x) best = fmaxf(best, other);
    }
    if (threadIdx.x == 0) *out = best;
}

// says: absent lane
SCENARIO(lanes_outside_the_mask) {
    float *out = zeroed<float>();
    (fixed ? row_max<true> : row_max<false>)<<<1, 11>>>(out); // cite
    EXPECT(!fixed || value_at(out) == -10);
}

__global__ void next_lane(int *out) {
    int t = threadIdx.y * blockDim.x + threadIdx.x;
    out[t] = __shfl_down_sync(ALL, t, 1); // expect: undefined-shuffle
}

// says: thread (7, 4), reads lane 8
SCENARIO(lane_past_the_end_of_the_block) {
    next_lane<<<1, dim3(8, 4)>>>(zeroed(64));
    next_lane<<<1, dim3(8, fixed ? 8 : 5)>>>(zeroed(64));
}

__global__ void sum_some(double *total, int count) {
    if (grid_thread() >= count) return;
    double sum = 1;
    for (int step = 16; step; step /= 2)
        sum += __shfl_xor_sync(ALL, sum, step); // expect: undefined-shuffle
    if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

SCENARIO(lanes_that_have_exited) {
    double *total = zeroed<double>();
    sum_some<<<3, 64>>>(total, fixed ? 160 : 150);
    EXPECT(!fixed || value_at(total) == 160);
}

__global__ void look_up(const int *table, int *out, int leader) {
    int index = __shfl_sync(0xffff, 0, leader); // expect: undefined-shuffle
    out[threadIdx.x] = table[index & 7];
}

// says: reads lane 20
SCENARIO(used_as_an_address) {
    look_up<<<1, 16>>>(zeroed(8), zeroed(16), fixed ? 15 : 20);
}

__global__ void previous_lane(int *out, unsigned first) {
    if (threadIdx.x < first) return;
    out[threadIdx.x] = __shfl_up_sync(ALL << first, threadIdx.x, 1, 8); // expect: undefined-shuffle
}

// says: thread 9, reads lane 8
SCENARIO(lane_below_the_mask_in_a_segment) {
    previous_lane<<<1, 32>>>(zeroed(32), fixed ? 8 : 9);
}

__global__ void block_sum(float *out) {
    __shared__ float partial[32];
    float sum = 1;
    for (int step = 16; step; step /= 2)
        sum += __shfl_down_sync(ALL, sum, step); // expect: undefined-shuffle
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x > 0) return;
    for (int warp = 1; warp < (blockDim.x + 31) / 32; warp++) sum += partial[warp];
    out[blockIdx.x] = sum;
}

SCENARIO(through_shared_memory) {
    float *out = zeroed<float>(5);
    block_sum<<<5, fixed ? 96 : 80>>>(out);
    EXPECT(!fixed || value_at(out + 4) == 96);
}

__global__ void print_neighbour() {
    int other = __shfl_xor_sync(ALL, threadIdx.x, 1); // expect: undefined-shuffle
    if (threadIdx.x == 2) printf("%.0d", other & 0x100);
}

SCENARIO(printed) {
    print_neighbour<<<1, fixed ? 4 : 3>>>();
}

// ---- No mistake ----

__global__ void overwritten_in_shared_memory(int *out) {
    __shared__ int tile[32];
    tile[threadIdx.x] = __shfl_down_sync(ALL, threadIdx.x, 1);
    __syncthreads();
    if (threadIdx.x == 0) tile[blockDim.x - 1] = 0;
    __syncthreads();
    out[grid_thread()] = tile[blockDim.x - 1 - threadIdx.x];
}

SCENARIO(garbage_is_replaced_before_it_is_used) {
    int *out = zeroed(300 * 20);
    overwritten_in_shared_memory<<<300, 20>>>(out);
    EXPECT(value_at(out + 1) == 19);
}

__global__ void scan_rounds(int *out, int rounds) {
    int value = 0;
    for (int round = 0; round < rounds; round++) {
        value = __shfl_down_sync(ALL, threadIdx.x, round + 1 < rounds ? 4 : 0);
        if (threadIdx.x + 4 < blockDim.x) out[threadIdx.x] += value;
    }
    out[threadIdx.x] += value;
}

SCENARIO(register_holds_garbage_in_earlier_rounds) {
    int *out = zeroed(10);
    scan_rounds<<<1, 10>>>(out, 7);
    EXPECT(value_at(out + 9) == 9);
}

__global__ void meet_from_two_sides(int *out) {
    if (threadIdx.x % 2) {
        out[threadIdx.x] = __shfl_xor_sync(ALL, 10, 1);
    } else {
        int unused = threadIdx.x;
        asm volatile("shfl.sync.bfly.b32 %0, %0, 1, 31, -1;" : "+r"(unused));
    }
}

SCENARIO(lanes_meet_at_different_shuffles) {
    int *out = zeroed(32);
    meet_from_two_sides<<<1, 30>>>(out);
    EXPECT(value_at(out + 29) == 28);
}

__global__ void sum_whole_warps(int *out) {
    int sum = out[grid_thread()];
    for (int step = 16; step; step /= 2) sum += __shfl_xor_sync(ALL, sum, step);
    out[grid_thread()] = sum;
}

SCENARIO(every_lane_comes) {
    sum_whole_warps<<<2, 64>>>(zeroed(128));
}

__global__ void with_libraries(int *out, int count) {
    namespace cg = cooperative_groups;
    __shared__ cub::WarpReduce<int>::TempStorage for_sum;
    __shared__ cub::WarpScan<int, 8>::TempStorage for_scan[4];
    int t = threadIdx.x, prefix;
    int sum = cub::WarpReduce<int>(for_sum).Sum(1, count);
    if (t == 0) out[0] = sum;
    if (t < 16) {
        cub::WarpScan<int, 8>(for_scan[t / 8]).InclusiveSum(1, prefix);
        auto tile = cg::tiled_partition<4>(cg::this_thread_block());
        out[1 + t] = prefix + tile.shfl_down(t, 1);
    }
    if (t % 3 == 0) out[32 + t] = cg::reduce(cg::coalesced_threads(), 0.0f, cg::plus<float>());
}

SCENARIO(libraries_in_a_partial_warp) {
    int *out = zeroed(64);
    with_libraries<<<1, 21>>>(out, 21);
    EXPECT(value_at(out) == 21 && value_at(out + 16) == 23);
}
