// Pools that are described by hand, through NVTX, and as Kokkos and ggml describe theirs.
#include "Kokkos_Reduce.cuh"
#include "scenario.cuh"

#include <array>
#include <culprit/culprit.h>
#include <nvtx3/nvToolsExtMem.h>

extern "C" void *ggml_place(void *address, size_t size, const char *name);

__global__ void store(int *piece, int index) {
    piece[index] = 1; // expect: use-after-free
}

SCENARIO(kernel_uses_a_freed_piece) {
    // says: a pool has freed
    int *pool = zeroed<int>(1024);
    culprit_pool_alloc(pool + 64, 64);
    culprit_pool_free(pool + 64); // cite
    store<<<1, 1>>>(pool + 64, 3);
}

SCENARIO(copy_reads_a_freed_piece) {
    int *pool = zeroed<int>(1024), value;
    culprit_pool_alloc(pool + 64, 64);
    culprit_pool_free(pool + 64);                                        // cite
    cudaMemcpy(&value, pool + 65, sizeof value, cudaMemcpyDeviceToHost); // expect: use-after-free
}

SCENARIO(piece_is_unwritten_again) {
    // engines: cpu
    int *pool = zeroed<int>(1024), values[16];
    culprit_pool_alloc(pool + 64, sizeof values);
    EXPECT_OK(cudaMemcpy(values, pool + 64, sizeof values, cudaMemcpyDeviceToHost));
    culprit_pool_free(pool + 64);
    culprit_pool_alloc(pool + 64, 64);                    // cite
    cudaMemcpy(values, pool + 64, 64, cudaMemcpyDefault); // expect: uninitialized-read
}

__global__ void store_through(int **pieces, int index) {
    pieces[0][index] = 1;
}

SCENARIO(graph_keeps_the_pieces_of_its_capture) {
    int *pool = zeroed<int>(1024), *piece = pool + 64, **pieces = zeroed<int *>(1);
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    EXPECT_OK(cudaMemcpy(pieces, &piece, sizeof piece, cudaMemcpyHostToDevice));
    EXPECT_OK(cudaStreamCreate(&stream));
    EXPECT_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    culprit_pool_alloc(piece, 256);
    store<<<1, 1, 0, stream>>>(piece, 63);
    store_through<<<1, 1, 0, stream>>>(pieces, 62);
    culprit_pool_free(piece);
    culprit_pool_alloc(piece, 4);
    EXPECT_OK(cudaStreamEndCapture(stream, &graph));
    EXPECT_OK(cudaGraphInstantiate(&executable, graph));
    EXPECT_OK(cudaGraphLaunch(executable, stream));
}

static cudaGraphExec_t graph_that_stores_to(int *piece, cudaGraphNode_t *node) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    size_t one = 1;
    culprit_pool_alloc(piece, 256);
    EXPECT_OK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    store<<<1, 1, 0, cudaStreamPerThread>>>(piece, 0);
    EXPECT_OK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
    EXPECT_OK(cudaGraphGetNodes(graph, node, &one));
    EXPECT_OK(cudaGraphInstantiate(&executable, graph));
    return executable;
}

SCENARIO(replay_uses_a_piece_that_was_freed) {
    // says: replays work on, hold on to each
    int *piece = zeroed<int>(1024) + 64;
    cudaGraphNode_t node;
    cudaGraphExec_t executable = graph_that_stores_to(piece, &node);
    culprit_pool_free(piece);       // cite
    cudaGraphLaunch(executable, 0); // expect: use-after-free
}

SCENARIO(replay_uses_a_piece_that_was_taken_again) {
    int *piece = zeroed<int>(1024) + 64;
    cudaGraphNode_t node;
    cudaGraphExec_t executable = graph_that_stores_to(piece, &node);
    culprit_pool_free(piece);
    culprit_pool_alloc(piece, 256);
    EXPECT_OK(cudaGraphLaunch(executable, 0));
}

SCENARIO(replay_was_given_another_piece) {
    int *piece = zeroed<int>(1024) + 64, *other = piece + 64, index = 0;
    void *arguments[] = {&other, &index};
    cudaGraphNode_t node;
    cudaGraphExec_t executable = graph_that_stores_to(piece, &node);
    cudaKernelNodeParams changed = {(void *)store, 1, 1, 0, arguments};
    EXPECT_OK(cudaGraphExecKernelNodeSetParams(executable, node, &changed));
    culprit_pool_free(piece);
    EXPECT_OK(cudaGraphLaunch(executable, 0));
}

template <typename Value, typename Pointers>
__global__ void store_first(Value value, Pointers pointers) {
    *((int **)&pointers)[0] = value;
}

template <typename Pointers> static cudaGraphExec_t graph_that_is_given(Pointers pointers) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    EXPECT_OK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    store_first<<<1, 1, 0, cudaStreamPerThread>>>(2, pointers);
    EXPECT_OK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
    EXPECT_OK(cudaGraphInstantiate(&executable, graph));
    return executable;
}

SCENARIO(replay_uses_a_freed_piece_from_an_array) {
    // says: replays work on, hold on to each
    char *piece = zeroed<char>(1024) + 256;
    culprit_pool_alloc(piece, 256);
    cudaGraphExec_t executable = graph_that_is_given(std::array<char *, 2>{piece, piece});
    culprit_pool_free(piece);       // cite
    cudaGraphLaunch(executable, 0); // expect: use-after-free
}

SCENARIO(replay_has_a_freed_piece_left_over_in_a_struct) {
    char *used = zeroed<char>(1024), *spare = used + 256;
    culprit_pool_alloc(spare, 256);
    cudaGraphExec_t executables[] = {
        graph_that_is_given(std::pair<char *, char *>{used, spare}),
        graph_that_is_given(std::array<char *, 3>{used, spare, (char *)1})};
    culprit_pool_free(spare);
    for (cudaGraphExec_t executable : executables) EXPECT_OK(cudaGraphLaunch(executable, 0));
}

struct NvtxPool {
    int *memory = zeroed<int>(256);
    nvtxMemHeapHandle_t heap;

    NvtxPool() {
        nvtxMemVirtualRangeDesc_t whole = {1024, memory};
        nvtxMemHeapDesc_t description = {NVTX_EXT_COMPATID_MEM,
                                         sizeof description,
                                         0,
                                         NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR,
                                         NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                                         sizeof whole,
                                         &whole};
        heap = nvtxMemHeapRegister(nullptr, &description);
    }

    int *take(size_t size, const char *name) {
        nvtxMemVirtualRangeDesc_t range = {size, memory};
        nvtxMemRegionNameDesc_t naming = {NVTX_MEM_REGION_REF_TYPE_HANDLE, NVTX_MESSAGE_TYPE_ASCII};
        nvtxMemRegionsRegisterBatch_t regions = {
            NVTX_EXT_COMPATID_MEM, sizeof regions, NVTX_MEM_TYPE_VIRTUAL_ADDRESS, heap, 1,
            sizeof range,          &range,         &naming.region.handle};
        nvtxMemRegionsRegister(nullptr, &regions);
        naming.name.ascii = name;
        nvtxMemRegionsNameBatch_t names = {NVTX_EXT_COMPATID_MEM, sizeof names, 0, 1,
                                           sizeof naming,         &naming};
        nvtxMemRegionsName(nullptr, &names);
        return memory;
    }
};

__global__ void fill(int *piece) {
    piece[threadIdx.x] = 1; // expect: out-of-bounds
}

SCENARIO(nvtx_region_is_overrun_after_it_has_grown) {
    // says: `weights[16]`, only 16 elements
    int *piece = NvtxPool().take(32, "weights");
    nvtxMemVirtualRangeDesc_t range = {64, piece};
    nvtxMemRegionsResizeBatch_t batch = {
        NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_TYPE_VIRTUAL_ADDRESS, 1,
        sizeof range,          &range};
    nvtxMemRegionsResize(nullptr, &batch);
    fill<<<1, 17>>>(piece);
}

__global__ void clear(int *piece) {
    *piece = 0; // expect: use-after-free
}

SCENARIO(nvtx_heap_is_reset) {
    NvtxPool pool;
    int *piece = pool.take(32, "scratch");
    nvtxMemHeapReset(nullptr, pool.heap); // cite
    clear<<<1, 1>>>(piece);
}

SCENARIO(nvtx_heap_is_plain_memory_again) {
    NvtxPool pool;
    int *piece = pool.take(32, "scratch");
    nvtxMemHeapUnregister(nullptr, pool.heap);
    fill<<<1, 256>>>(piece);
}

// Kokkos finds its tool so, and has a header of 128 bytes before each View.
template <class... Arguments> void tell_kokkos_tool(const char *hook, Arguments... arguments) {
    ((void (*)(Arguments...))dlsym(dlopen(getenv("KOKKOS_TOOLS_LIBS"), RTLD_NOW), hook))(
        arguments...);
}

__global__ void shift(int *elements) {
    elements[(int)threadIdx.x - 1] = 1; // expect: out-of-bounds
}

SCENARIO(kokkos_view_is_indexed_before_its_start) {
    // says: advect writes `density[-1]`, the Kokkos kernel `advect`
    struct Space {
        char name[64];
    };
    int *allocation = zeroed<int>(32 + 10);
    uint64_t id;
    tell_kokkos_tool("kokkosp_allocate_data", Space{"Cuda"}, "density", allocation,
                     10 * sizeof(int));
    tell_kokkos_tool("kokkosp_begin_parallel_for", "advect", 0, &id);
    shift<<<1, 10>>>(allocation + 32);
    tell_kokkos_tool("kokkosp_end_parallel_for", id);
}

SCENARIO(race_inside_kokkos_is_not_the_users) {
    uint64_t id;
    int *results = zeroed<int>(32);
    tell_kokkos_tool("kokkosp_begin_parallel_reduce", "sum", 0, &id);
    share_first<<<1, 32, 128>>>(results);
}

__global__ void users_share_first(int *results) {
    extern __shared__ int sums[];
    sums[threadIdx.x] = threadIdx.x;
    __syncwarp();
    if (threadIdx.x == 0) sums[0] = 7;
    results[threadIdx.x] = sums[0];
}

SCENARIO(same_race_in_the_users_lines) {
    // engines: cpu
    uint64_t id;
    int *results = zeroed<int>(32);
    CulpritExpect race("data-race");
    tell_kokkos_tool("kokkosp_begin_parallel_reduce", "sum", 0, &id);
    users_share_first<<<1, 32, 128>>>(results);
}

__global__ void scale(int *tensor) {
    tensor[threadIdx.x] *= 2; // expect: out-of-bounds
}

SCENARIO(ggml_tensor_is_overrun) {
    // says: `bias[32]`, ggml handed out
    int *buffer = zeroed<int>(256);
    ggml_place(buffer + 32, 128, "bias");
    ggml_place(buffer + 64, 128, "weight");
    scale<<<1, 33>>>(buffer + 32);
}

SCENARIO(ggml_tensors_of_a_graph_share_memory) {
    int *buffer = zeroed<int>(256);
    ggml_place(buffer + 32, 256, "scores");
    ggml_place(buffer + 32, 64, "result");
    ggml_place(buffer + 80, 256, "next");
    scale<<<1, 64>>>(buffer + 32);
    scale<<<1, 64>>>(buffer + 80);
}
