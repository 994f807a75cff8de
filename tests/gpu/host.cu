// What the GPU engine finds on the host, and faults that come from launches long past.
#include "scenario.cuh"

__global__ void fill(int *out) {
    out[threadIdx.x] = 7;
}

static cudaStream_t new_stream() {
    cudaStream_t stream;
    EXPECT_OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

template <typename Work> static cudaGraph_t capture(Work work) {
    cudaStream_t stream = new_stream();
    cudaGraph_t graph;
    EXPECT_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work(stream);
    EXPECT_OK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

SCENARIO(updated_graph_outlives_its_memory) {
    // says: is given `second`, cudaFree
    int *first = zeroed(8), *second = zeroed(8);
    cudaGraphExec_t exec;
    cudaGraphExecUpdateResultInfo result;
    EXPECT_OK(cudaGraphInstantiate(&exec, capture([&](auto s) { fill<<<1, 8, 0, s>>>(first); })));
    cudaGraph_t update = capture([&](auto stream) {
        fill<<<1, 8, 0, stream>>>(second); // expect: use-after-free
    });
    EXPECT_OK(cudaGraphExecUpdate(exec, update, &result));
    EXPECT_OK(cudaFree(fixed ? first : second)); // cite
    cudaGraphLaunch(exec, 0);                    // cite
}

SCENARIO(child_graph_outlives_its_memory) {
    int *out = zeroed(8), *other = zeroed(8);
    cudaGraph_t parent, child = capture([&](auto stream) {
                            fill<<<1, 8, 0, stream>>>(out); // expect: use-after-free
                        });
    cudaGraphNode_t node;
    cudaGraphExec_t exec;
    EXPECT_OK(cudaGraphCreate(&parent, 0));
    EXPECT_OK(cudaGraphAddChildGraphNode(&node, parent, nullptr, 0, child));
    EXPECT_OK(cudaGraphInstantiate(&exec, parent));
    EXPECT_OK(cudaFree(fixed ? other : out)); // cite
    cudaGraphLaunch(exec, 0);                 // cite
}

__global__ void nothing() {}

__global__ void late_store(volatile int *gate, int *out) {
    while (!*gate) continue;
    out[*gate] = 1; // expect: out-of-bounds
}

SCENARIO(fault_comes_after_many_later_launches) {
    volatile int *gate;
    int *out = zeroed(8);
    cudaStream_t slow = new_stream(), busy = new_stream();
    EXPECT_OK(cudaMallocHost((int **)&gate, sizeof *gate));
    *gate = 0;
    nothing<<<1, 1, 0, busy>>>();
    late_store<<<1, 1, 0, slow>>>(gate, out); // cite
    for (int i = 0; i < 17000; i++) nothing<<<1, 1, 0, busy>>>();
    *gate = fixed ? 7 : 8;
}

__global__ void fill_at(int *out, const int *index) {
    out[*index] = 7;
}

SCENARIO(memory_outlives_its_pool) {
    cudaMemPoolProps properties = {cudaMemAllocationTypePinned};
    properties.location = {cudaMemLocationTypeDevice, 0};
    cudaMemPool_t pool;
    int *memory;
    EXPECT_OK(cudaMemPoolCreate(&pool, &properties));
    EXPECT_OK(cudaMallocFromPoolAsync(&memory, sizeof *memory, pool, 0));
    EXPECT_OK(cudaMemPoolDestroy(pool));
    fill_at<<<1, 1>>>(memory, zeroed());
    EXPECT_OK(cudaFreeAsync(memory, 0));
    size_t left, total;
    EXPECT_OK(cudaMemGetInfo(&left, &total));
}
