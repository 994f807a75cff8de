// Races in kernels whose threads order each other through memory, and in launches that are too
// large or too long for a GPU to watch all of.
#include "scenario.cuh"

#include <cooperative_groups.h>
#include <cub/device/device_scan.cuh>
#include <cuda/atomic>
#include <cuda/pipeline>
#include <cuda/ptx>
#include <cuda_pipeline.h>

namespace cg = cooperative_groups;
namespace ptx = cuda::ptx;

// Each launch of a kernel leaves the next with less to watch, up to this many.
constexpr int kWearingLaunches = 4;

// ---- Fences ----

__global__ void deposit(int *lock, int *balance, bool fixed) {
    while (atomicCAS(lock, 0, 1)) continue;
    if (fixed) __threadfence_block();
    *balance += 10; // expect: data-race
    __threadfence_block();
    atomicExch(lock, 0);
}

// says: no fence after
SCENARIO(lock_in_one_block_is_taken_without_a_fence) {
    int *balance = zeroed();
    deposit<<<1, 64>>>(zeroed(), balance, fixed);
    EXPECT(!fixed || value_at(balance) == 640);
}

__global__ void sign(int *lock, int *owner, bool fixed) {
    while (atomicExch(lock, 1)) continue;
    if (fixed) __threadfence();
    *owner = 1 + blockIdx.x; // expect: data-race
    __threadfence();
    atomicExch(lock, 0);
}

// says: no fence after
SCENARIO(store_under_a_lock_that_is_taken_without_a_fence) {
    sign<<<2, 1>>>(zeroed(), zeroed(), fixed);
}

__global__ void take_flag(int *flag, volatile int *data, int *out) {
    if (blockIdx.x == 0) {
        *data = 7;
        __threadfence();
        atomicExch(flag, 1);
    } else {
        while (!atomicExch(flag, 0)) continue;
        *out = *data;
    }
}

SCENARIO(wait_that_swaps_is_no_lock) {
    take_flag<<<2, 1>>>(zeroed(), zeroed(), zeroed());
}

__global__ void withdraw(int *lock, int *balance, bool fixed) {
    while (atomicCAS(lock, 0, 1)) continue;
    __threadfence();
    *balance -= 10; // expect: data-race
    if (fixed) __threadfence();
    atomicExch(lock, 0);
}

// says: different blocks
SCENARIO(lock_is_released_without_a_fence) {
    withdraw<<<2, 1>>>(zeroed(), zeroed(), fixed);
}

__global__ void relay(volatile int *turn, int *data, int *out, int last) {
    while (*turn != blockIdx.x) continue;
    __threadfence();
    if (blockIdx.x == 0) *data = 7;
    if (blockIdx.x == last) *out = *data;
    __threadfence();
    *turn = blockIdx.x + 1;
}

SCENARIO(order_passes_through_other_blocks) {
    int *out = zeroed();
    relay<<<9, 1>>>(zeroed(), zeroed(), out, 8);
    EXPECT(value_at(out) == 7);
}

__global__ void take_turns(volatile int *turn, volatile int *next_turn, volatile int *sum) {
    while (*turn != blockIdx.x) continue;
    __threadfence();
    *sum += 1;
    __threadfence();
    *next_turn = blockIdx.x + 1;
}

SCENARIO(flag_has_two_names) {
    int *turn = zeroed(), *sum = zeroed();
    take_turns<<<4, 1>>>(turn, turn, sum);
    EXPECT(value_at(sum) == 4);
}

__global__ void pass_on(int *turn) {
    cuda::atomic_ref<int, cuda::thread_scope_device> seen(*turn);
    while (seen.load(cuda::memory_order_acquire) != blockIdx.x) continue;
    __threadfence();
    *(volatile int *)turn = blockIdx.x + 1;
}

SCENARIO(flag_is_volatile_only_where_it_is_set) {
    pass_on<<<4, 1>>>(zeroed());
}

__global__ void share_in_warp(volatile int *flag, int *data, int *out) {
    if (blockIdx.x == 0) {
        data[threadIdx.x] = 1;
        __threadfence();
        __syncwarp();
        if (threadIdx.x == 0) *flag = 1;
        return;
    }
    if (threadIdx.x == 0) {
        while (!*flag) continue;
        __threadfence();
    }
    __syncwarp();
    out[threadIdx.x] = data[threadIdx.x];
}

SCENARIO(one_lane_waits_for_its_warp) {
    share_in_warp<<<2, 32>>>(zeroed(), zeroed(32), zeroed(32));
}

__global__ void shift_in_place(int *values, volatile int *has_read) {
    int next = values[grid_thread() + 32];
    __syncthreads();
    if (threadIdx.x == 0) {
        has_read[blockIdx.x] = 1;
        while (blockIdx.x > 0 && !has_read[blockIdx.x - 1]) continue;
    }
    __syncthreads();
    values[grid_thread()] = next + 1;
}

SCENARIO(loads_before_a_barrier_need_no_fence) {
    shift_in_place<<<4, 32>>>(zeroed(160), zeroed(4));
}

__global__ void tire_one_thread(volatile int *flag, int *data, int *scratch, int rounds,
                                int tired) {
    if (grid_thread() == 0) *data = 7;
    for (int i = 0; grid_thread() == tired && i < rounds; i++) scratch[scratch[i % 2] + 2] = i;
    if (grid_thread() == 0) {
        __threadfence();
        *flag = 1;
    } else if (blockIdx.x == 1 && threadIdx.x == 0) {
        while (!*flag) continue;
        __threadfence();
    }
    __syncthreads();
    if (blockIdx.x == 1 && threadIdx.x == 32) scratch[3] = *data;
}

SCENARIO(fences_of_threads_that_are_no_longer_watched) {
    for (int i = 0; i < kWearingLaunches + 2; i++)
        tire_one_thread<<<2, 64>>>(zeroed(), zeroed(), zeroed(4), i < kWearingLaunches ? 0 : 4000,
                                   i % 2 * 64);
}

SCENARIO(scan_that_looks_back) {
    constexpr int kCount = 50000;
    int *values = zeroed(kCount);
    size_t size = 0;
    EXPECT_OK(cub::DeviceScan::InclusiveSum(nullptr, size, values, kCount));
    EXPECT_OK(cub::DeviceScan::InclusiveSum(unwritten<char>(size), size, values, kCount));
}

// ---- Mbarriers ----

__global__ void produce(int *out) {
    __shared__ int slot[32];
    __shared__ uint64_t full[2], empty;
    int lane = threadIdx.x % 32;
    if (threadIdx.x == 0) {
        ptx::mbarrier_init(&full[0], 32);
        ptx::mbarrier_init(&full[1], 32);
        ptx::mbarrier_init(&empty, 32);
    }
    __syncthreads();
    for (int round = 0; round < 2; round++) {
        if (threadIdx.x < 32) {
            while (!ptx::mbarrier_try_wait_parity(&full[round], 0)) continue;
            out[lane] += slot[lane];
            ptx::mbarrier_arrive(&empty);
        } else {
            while (round > 0 && !ptx::mbarrier_try_wait_parity(&empty, 0)) continue;
            slot[lane] = round + 1;
            ptx::mbarrier_arrive(&full[round]);
        }
    }
}

SCENARIO(producer_and_consumer_take_turns) {
    int *out = zeroed(32);
    produce<<<1, 64>>>(out);
    EXPECT(value_at(out) == 3);
}

// A parity of 1 stands for the phase before the first, which is over.
__global__ void start(int *out, bool fixed) {
    __shared__ int slot[32];
    __shared__ uint64_t full, done;
    if (threadIdx.x == 0) {
        ptx::mbarrier_init(&full, 32);
        ptx::mbarrier_init(&done, 32);
    }
    __syncthreads();
    if (threadIdx.x >= 32) {
        slot[threadIdx.x - 32] = 1; // cite
        while (!fixed && !ptx::mbarrier_try_wait_parity(&done, 0)) continue;
        ptx::mbarrier_arrive(&full);
    } else {
        while (!ptx::mbarrier_try_wait_parity(&full, !fixed)) continue;
        out[threadIdx.x] = slot[threadIdx.x]; // expect: data-race
        ptx::mbarrier_arrive(&done);
    }
}

// says: parity
SCENARIO(first_wait_has_the_wrong_parity) {
    start<<<1, 64>>>(zeroed(32), fixed);
}

// ---- cp.async ----

__global__ void read_halves(const int4 *in, int *out, bool fixed) {
    __shared__ int4 tiles[2][32];
    for (int stage = 0; stage < 2; stage++) {
        __pipeline_memcpy_async(&tiles[stage][threadIdx.x], &in[threadIdx.x], 16); // cite
        __pipeline_commit();
    }
    fixed ? __pipeline_wait_prior(1) : __pipeline_wait_prior(2);
    __syncthreads();
    out[grid_thread()] = ((short *)tiles)[8 * threadIdx.x + 5]; // expect: data-race
    __syncthreads();
    __pipeline_wait_prior(0);
}

// says: 1 group has, wait_group 1
SCENARIO(wait_lets_too_many_groups_go_on) {
    read_halves<<<3, 32>>>(zeroed<int4>(32), zeroed(96), fixed);
}

__global__ void multiply(const int *in, int *out, bool fixed) {
    __shared__ int left[32], right[32];
    __pipeline_memcpy_async(&left[threadIdx.x], &in[threadIdx.x], 4);
    __pipeline_memcpy_async(&right[threadIdx.x], &in[threadIdx.x], 4);
    __pipeline_commit();
    fixed ? __pipeline_wait_prior(0) : __pipeline_wait_prior(1);
    __syncthreads();
    out[threadIdx.x] = left[31 - threadIdx.x]; // expect: data-race
    __syncthreads();
    out[threadIdx.x] *= right[31 - threadIdx.x];
    __syncthreads();
    __pipeline_wait_prior(0);
}

SCENARIO(one_wait_is_wrong_for_two_tiles) {
    multiply<<<1, 32>>>(zeroed(32), zeroed(32), fixed);
}

__global__ void clear_early(const int *in, int *out, bool fixed) {
    __shared__ int tile[32];
    __pipeline_memcpy_async(&tile[threadIdx.x], &in[threadIdx.x], 4); // cite
    if (fixed) __pipeline_commit();
    __pipeline_wait_prior(0);
    if (threadIdx.x == 3) tile[threadIdx.x] = 0; // expect: data-race
    __syncthreads();
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
    out[threadIdx.x] = tile[31 - threadIdx.x];
}

// says: overwrites, no committed group
SCENARIO(copy_is_not_committed) {
    clear_early<<<1, 32>>>(zeroed(32), zeroed(32), fixed);
}

__global__ void fetch_for_all(const int *in, int *out, int rounds) {
    __shared__ int tile[8];
    int sum = 0;
    for (int round = 0; round < rounds; round++) {
        for (int i = 0; threadIdx.x == 0 && i < 8; i++) __pipeline_memcpy_async(&tile[i], in, 4);
        __pipeline_commit();
        __pipeline_wait_prior(0);
        __syncthreads();
        sum += tile[threadIdx.x % 8];
        __syncthreads();
    }
    out[threadIdx.x] = sum;
}

SCENARIO(waits_of_a_thread_that_is_no_longer_watched) {
    int *in = zeroed(), *out = zeroed(32);
    for (int i = 0; i < kWearingLaunches; i++) fetch_for_all<<<1, 32>>>(in, out, 1);
    fetch_for_all<<<1, 32>>>(in, out, 200);
}

__global__ void stage_tiles(const int *in, int *out, int rounds) {
    __shared__ int tiles[2][64];
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    auto block = cg::this_thread_block();
    auto pipeline = cuda::make_pipeline(block, &state);
    int sum = 0;
    for (int round = 0, fetched = 0; round < rounds; round++) {
        for (; fetched < rounds && fetched < round + 2; fetched++) {
            pipeline.producer_acquire();
            cuda::memcpy_async(block, tiles[fetched % 2], in, sizeof tiles[0], pipeline);
            pipeline.producer_commit();
        }
        pipeline.consumer_wait();
        sum += tiles[round % 2][63 - threadIdx.x];
        pipeline.consumer_release();
    }
    out[grid_thread()] = sum;
}

SCENARIO(pipeline_of_a_block) {
    stage_tiles<<<2, 64>>>(zeroed(64), zeroed(128), 5);
}

// ---- Large launches ----

constexpr int kBlocks = 4096, kThreads = 256;

__global__ void pull(int *to, const int *from, int distance) {
    if (threadIdx.x == 0) to[blockIdx.x] = from[blockIdx.x + distance] + 1; // expect: data-race
}

// says: different blocks
SCENARIO(distant_blocks_of_a_large_launch) {
    int *values = zeroed(2 * kBlocks), *copies = zeroed(kBlocks);
    for (int i = 0; i < kWearingLaunches; i++) pull<<<1, 1>>>(copies, values, 0);
    pull<<<kBlocks, kThreads>>>(fixed ? copies : values, values, 1237);
}

__global__ void count_in_one_block(int *counts, int block) {
    if (blockIdx.x == block) counts[threadIdx.x / 2] += 1; // expect: data-race
}

SCENARIO(each_block_is_watched_in_some_launch) {
    int *counts = zeroed(kThreads);
    for (int i = 0; i < kWearingLaunches; i++) count_in_one_block<<<1, 1>>>(counts, 0);
    for (int i = 0; i < 4; i++)
        count_in_one_block<<<kBlocks, kThreads>>>(counts, fixed ? kBlocks : 1237);
}
