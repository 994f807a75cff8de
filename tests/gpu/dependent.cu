// Programmatic dependent launches, which follow the kernel before them only once they have waited.
#include "scenario.cuh"

constexpr int COUNT = 100;

static cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
    cudaStream_t stream;
    EXPECT_OK(cudaStreamCreateWithFlags(&stream, flags));
    return stream;
}

static void launch_early(cudaStream_t stream, void (*kernel)(int *, int *), int *in, int *out) {
    cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {2, 64, 0, stream, &early, 1};
    EXPECT_OK(cudaLaunchKernelEx(&config, kernel, in, out));
}

__global__ void produce(int *out) {
    cudaTriggerProgrammaticLaunchCompletion();
    if (grid_thread() < COUNT) out[grid_thread()] = 1 + grid_thread(); // cite
}

// `kernel` gets what `produce` writes, and zeros beyond that.
static void run_after_producer(void (*kernel)(int *, int *), cudaStream_t stream = new_stream()) {
    int *in = zeroed(256), *out = zeroed(256);
    produce<<<2, 64, 0, stream>>>(in);
    launch_early(stream, kernel, in, out);
}

// ---- Mistakes ----

template <bool fixed> __global__ void wait_too_late(int *in, int *out) {
    if (fixed) cudaGridDependencySynchronize();
    int value = in[grid_thread()]; // expect: stream-race
    cudaGridDependencySynchronize();
    out[grid_thread()] = 2 * value;
}

// says: cudaGridDependencySynchronize
SCENARIO(dependent_reads_before_its_wait) {
    run_after_producer(fixed ? wait_too_late<true> : wait_too_late<false>);
}

template <bool fixed> __global__ void overwrite(int *in, int *) {
    if (fixed) cudaGridDependencySynchronize();
    in[grid_thread()] = -1; // expect: stream-race
}

SCENARIO(dependent_in_the_default_stream_never_waits) {
    run_after_producer(fixed ? overwrite<true> : overwrite<false>, 0);
}

template <int FIRST> __global__ void prefetch(int *in, int *out) {
    __shared__ int bias;
    if (threadIdx.x == 0) bias = 3;
    __syncthreads();
    int ahead = grid_thread() < 8 ? in[FIRST + grid_thread()] : 0; // expect: stream-race
    cudaGridDependencySynchronize();
    __syncthreads();
    out[grid_thread()] = bias + ahead + in[grid_thread()];
}

// says: byte 396
SCENARIO(dependent_prefetches_a_part_of_its_input) {
    run_after_producer(fixed ? prefetch<COUNT> : prefetch<COUNT - 1>);
}

__global__ void count_threads(int *count) {
    atomicAdd(count, 1); // cite
}

template <bool fixed> __global__ void read_count(int *count, int *out) {
    if (fixed) cudaGridDependencySynchronize();
    out[grid_thread()] = *count; // expect: stream-race
}

SCENARIO(dependent_reads_a_count_too_early) {
    int *count = zeroed(), *out = zeroed(128);
    count_threads<<<2, 64>>>(count);
    launch_early(0, fixed ? read_count<true> : read_count<false>, count, out);
}

// ---- No mistake ----

__global__ void one_waits_for_all(int *in, int *out) {
    if (threadIdx.x == 63) cudaGridDependencySynchronize();
    __syncthreads();
    out[grid_thread()] = in[grid_thread()];
}

__global__ void other_warp_waits(int *in, int *out) {
    if (threadIdx.x < 32) {
        cudaGridDependencySynchronize();
        asm volatile("bar.arrive 1, 64;" ::: "memory");
    } else {
        asm volatile("bar.sync 1, 64;" ::: "memory");
        out[grid_thread()] = in[threadIdx.x];
    }
}

__noinline__ __device__ void await_inputs() {
    cudaGridDependencySynchronize();
}

__global__ void callee_waits(int *in, int *out) {
    await_inputs();
    out[grid_thread()] = in[grid_thread()];
}

SCENARIO(dependent_hears_of_the_wait_from_elsewhere) {
    for (auto kernel : {one_waits_for_all, other_warp_waits, callee_waits})
        run_after_producer(kernel);
}

__global__ void never_waits(int *in, int *out) {
    out[grid_thread()] = in[grid_thread()];
}

SCENARIO(dependent_follows_other_work) {
    int *in = zeroed(128), *out = zeroed(128);
    cudaStream_t stream = new_stream();
    produce<<<2, 64, 0, stream>>>(in);
    EXPECT_OK(cudaStreamSynchronize(stream));
    launch_early(stream, never_waits, in, out);

    EXPECT_OK(cudaMemsetAsync(in, 1, 512, stream));
    launch_early(stream, never_waits, in, out);

    launch_early(stream, never_waits, in, zeroed(128));
}
