// Mistakes in kernels that kernels launch, and in those that launch them.
#include "scenario.cuh"

__global__ void fill(int *data, int value) {
    data[grid_thread()] = value; // expect: out-of-bounds
}

__global__ void fill_rows(int *data, int threads) {
    fill<<<2, threads>>>(data, 7); // cite
}

// says: fill<<<2; was launched from a kernel
SCENARIO(child_overflows) {
    int *data = zeroed(64);
    fill_rows<<<1, 1>>>(data, fixed ? 32 : 33); // cite
    EXPECT(value_at(data + 63) == 7);
}

__global__ void halve(int *data, int count, int slack) {
    if (count > 1)
        halve<<<1, 1>>>(data + count / 2, count - count / 2, slack); // cite
    else
        data[slack] = 1; // expect: out-of-bounds
}

SCENARIO(last_of_a_recursion_overflows) {
    int *data = zeroed(8);
    halve<<<1, 1>>>(data, 8, !fixed);
    EXPECT(value_at(data + 7) == fixed);
}

__global__ void nothing() {}

__global__ void mark_and_launch(int *marks, int at) {
    marks[at] = 1; // expect: out-of-bounds
    nothing<<<1, 1, 0, cudaStreamTailLaunch>>>();
}

SCENARIO(parent_overflows) {
    mark_and_launch<<<1, 1>>>(zeroed(4), fixed ? 3 : 4);
}

__device__ int *kept;

__noinline__ __device__ int read_first(const int *from) {
    return *from; // expect: use-after-free
}

__global__ void copy_first(int *to, const int *from) {
    *to = read_first(from);
}

__noinline__ __device__ void start_copy(int *to) {
    copy_first<<<1, 1>>>(to, kept); // cite
}

__global__ void copy_kept(int *to) {
    start_copy(to);
}

// says: copy_first<<<1
SCENARIO(child_of_a_function_reads_freed_memory) {
    int *from = zeroed(), *to = zeroed();
    EXPECT_OK(cudaMemcpyToSymbol(kept, &from, sizeof from));
    if (!fixed) EXPECT_OK(cudaFree(from));
    copy_kept<<<1, 1>>>(to);
}

__global__ void invert(float *values) {
    values[threadIdx.x] = 1 / (values[threadIdx.x] - 1); // expect: float-overflow
}

__global__ void set_and_invert(float *values, float value) {
    values[0] = value;
    invert<<<1, 1>>>(values); // cite
}

// severity: warning
SCENARIO(child_divides_by_zero) {
    set_and_invert<<<1, 1>>>(zeroed<float>(), fixed ? 2 : 1);
}

__global__ void count_rounds(int *out, int rounds) {
    __shared__ int sum;
    if (threadIdx.x == 0) sum = 0;
    __syncthreads();
    for (int i = threadIdx.x; i < rounds; i += blockDim.x) {
        atomicAdd(&sum, 1);
        __syncthreads(); // expect: barrier-divergence
    }
    atomicAdd(&sum, 1);
    __syncthreads();
    out[threadIdx.x] = sum;
}

__global__ void start_rounds(int *out, int rounds) {
    count_rounds<<<1, 128>>>(out, rounds); // cite
}

SCENARIO(barriers_of_a_child_differ) {
    start_rounds<<<1, 1>>>(zeroed(128), fixed ? 256 : 192);
}

__global__ void stage(int *out) {
    extern __shared__ int tile[];
    tile[threadIdx.x] = 1; // expect: out-of-bounds
    __syncthreads();
    out[threadIdx.x] = tile[0];
}

__global__ void start_stage(int *out, int bytes) {
    stage<<<1, 32, bytes>>>(out); // cite
}

// says: 124
SCENARIO(child_lacks_shared_memory) {
    start_stage<<<1, 1>>>(zeroed(32), fixed ? 128 : 124);
}
