// contexts NAME: uses several contexts, rightly or with a mistake on the line marked with its name.
#include "common.h"

static int is_active(int device) {
    unsigned flags;
    int active;
    MUST(cuDevicePrimaryCtxGetState(device, &flags, &active));
    return active;
}

static CUdeviceptr filled() {
    CUdeviceptr values;
    MUST(cuMemAlloc(&values, COUNT * sizeof(int)));
    MUST(launch_fill(function_in(fill_ptx, "fill"), values, COUNT - 1, 0));
    return values;
}

static void starts_one_device() {
    MUST(cudaSetDevice(1));
    MUST(cudaFree(nullptr));
    EXPECT(!is_active(0) && is_active(1));
}

static void survives_a_reset() {
    CUcontext mine = new_context();
    CUdeviceptr values = filled();
    MUST(cudaSetDevice(0));
    filled();
    MUST(cudaDeviceReset());
    MUST(cuCtxSetCurrent(mine));
    EXPECT(holds_run_from(values, 100));
}

static void guards_outlive_a_neighbour() {
    CUcontext first = new_context();
    filled();
    CUcontext second = new_context();
    filled();
    MUST(cuCtxDestroy(first));
    MUST(cuCtxSetCurrent(second));
    EXPECT(holds_run_from(filled(), 100) && !is_active(0));
}

// Many rounds take more memory than the device has.
static void comes_and_goes(int rounds) {
    MUST(cudaFree(nullptr));
    for (int i = 0; i < rounds; i++) {
        CUcontext context = new_context();
        void *memory;
        MUST(cudaMalloc(&memory, 1 << 30));
        MUST(cuCtxDestroy(context));
        CUmemorytype type;
        EXPECT(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                     (CUdeviceptr)memory) == CUDA_ERROR_INVALID_VALUE);
    }
}

static void overflows_at_exit() {
    CUdeviceptr values;
    new_context();
    MUST(cuMemAlloc(&values, COUNT * sizeof(int)));
    MUST(launch_fill(function_in(fill_ptx, "fill"), values, COUNT, 0));
}

static void has_own_peers() {
    CUcontext peer, second;
    MUST(cuCtxCreate(&peer, nullptr, 0, 1));
    new_context();
    MUST(cuCtxEnablePeerAccess(peer, 0));
    second = new_context();
    MUST(cuCtxEnablePeerAccess(peer, 0));
    MUST(cuCtxDestroy(second));
    MUST(cuCtxDisablePeerAccess(peer));
}

static void misuse_function(const char *name) {
    MUST(cudaFree(nullptr));
    CUfunction fill = function_in(fill_ptx, "fill");
    if (!strcmp(name, "other_context")) new_context();
    if (!strcmp(name, "after_reset")) MUST(cudaDeviceReset());
    MUST(cudaFree(nullptr));
    void *arguments[] = {&fill, &fill};
    cuLaunchKernel(fill, 1, 1, 1, 1, 1, 1, 0, 0, arguments, 0); // other_context // after_reset
}

static void use_memory_of_the_runtime() {
    void *memory;
    MUST(cudaFree(nullptr));
    CUcontext context = new_context();
    MUST(cudaMalloc(&memory, 4));
    MUST(cuCtxDestroy(context));
    cudaMemset(memory, 0, 4); // runtimes_memory
}

int main(int argc, char **argv) {
    EXPECT(argc >= 2);
    const char *name = argv[1];
    MUST(cuInit(0));
    if (!strcmp(name, "starts_one_device")) starts_one_device();
    if (!strcmp(name, "survives_a_reset")) survives_a_reset();
    if (!strcmp(name, "comes_and_goes")) comes_and_goes(atoi(argv[2]));
    if (!strcmp(name, "guards_outlive_a_neighbour")) guards_outlive_a_neighbour();
    if (!strcmp(name, "overflows_at_exit")) overflows_at_exit();
    if (!strcmp(name, "has_own_peers")) has_own_peers();
    if (!strcmp(name, "other_context") || !strcmp(name, "after_reset")) misuse_function(name);
    if (!strcmp(name, "runtimes_memory")) use_memory_of_the_runtime();
    puts("ok");
}
