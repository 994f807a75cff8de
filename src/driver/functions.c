/* Kernels' handles, attributes and occupancy. */
#include "driver/functions.h"

#include "api/functions.h"
#include "check/engine.h"
#include "driver/context.h"
#include "driver/libraries.h"
#include "driver/streams.h"

CUresult function_of_kernel(cudaKernel_t kernel, CUfunction *function) {
    TRY(RUN(cudaGetFuncBySymbol(function, kernel)));
    Kernel *record = registry_find_kernel(kernel);
    if (record) functions_add(*function, record);
    return CUDA_SUCCESS;
}

const Kernel *kernel_of_function(const void *function) {
    const Kernel *kernel = functions_find(function);
    return kernel && !kernel->module->unloaded ? kernel : registry_find_kernel(function);
}

const void *function_handle(const void *function) {
    const Kernel *kernel = kernel_of_function(function);
    return kernel ? kernel->handle : function;
}

/* One whose module has ended stays ours, unless hidden code may have been given its address. */
bool function_is_strange(const void *function) {
    if (!real_driver || !function || kernel_of_function(function)) return false;
    return !functions_find(function) || context_runtime_holds_primaries();
}

static CUresult blame_foreign_module(const Life *module) {
    Finding *f = driver_blame(FINDING_INVALID_HANDLE);
    if (f) {
        finding_headline(
            f, "%s is given a function whose module belongs to another context than the stream",
            current_call.name);
        finding_note(f, module->made.site, "loaded by %s, on device %d", module->made.call,
                     module->device);
        finding_help(f, "load the module in each context, or once for all with cuLibraryLoadData");
        finding_report(f);
    }
    return CUDA_ERROR_INVALID_HANDLE;
}

CUresult function_admit_launch(const void *function, CUstream stream) {
    TRY(stream_require_context(stream));
    const Kernel *kernel = functions_find(function);
    const Life *module = kernel ? module_life(kernel) : NULL;
    if (!module) return CUDA_SUCCESS;
    unsigned count;
    if (life_is_over(module))
        return RUN(cudaLibraryGetKernelCount(&count, library_of_kernel(kernel)));
    return context_is_same(life_context(module), context_of_stream(stream))
               ? CUDA_SUCCESS
               : blame_foreign_module(module);
}

CUresult driver_cuKernelGetFunction(CUfunction *pFunc, CUkernel kernel) {
    REQUIRE_POINTER(pFunc);
    if (function_is_strange(kernel)) return PASS_ON(cuKernelGetFunction)(pFunc, kernel);
    return function_of_kernel((cudaKernel_t)function_handle(kernel), pFunc);
}

CUresult driver_cuKernelGetLibrary(CUlibrary *pLib, CUkernel kernel) {
    REQUIRE_POINTER(pLib);
    const Kernel *record = kernel_of_function(kernel);
    if (function_is_strange(kernel)) return PASS_ON(cuKernelGetLibrary)(pLib, kernel);
    if (!record) return driver_reject("kernel", "it is not a kernel of a loaded module");
    *pLib = library_of_kernel(record);
    return CUDA_SUCCESS;
}

CUresult driver_cuFuncGetModule(CUmodule *module, CUfunction function) {
    return driver_cuKernelGetLibrary((CUlibrary *)module, (CUkernel)function);
}

CUresult driver_cuKernelGetName(const char **name, CUkernel kernel) {
    if (function_is_strange(kernel)) return PASS_ON(cuKernelGetName)(name, kernel);
    return RUN(cudaFuncGetName(name, function_handle(kernel)));
}

CUresult driver_cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset,
                                   size_t *size) {
    return RUN(cudaFuncGetParamInfo(function_handle(function), index, offset, size));
}

CUresult driver_cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *size) {
    if (function_is_strange(kernel))
        return PASS_ON(cuKernelGetParamInfo)(kernel, index, offset, size);
    return driver_cuFuncGetParamInfo((CUfunction)kernel, index, offset, size);
}

/* A kernel is loaded by the call that gives its handle. */
CUresult driver_cuFuncLoad(CUfunction function) {
    const char *name;
    return RUN(cudaFuncGetName(&name, function_handle(function)));
}

CUresult driver_cuFuncIsLoaded(CUfunctionLoadingState *state, CUfunction function) {
    REQUIRE_POINTER(state);
    TRY(driver_cuFuncLoad(function));
    *state = CU_FUNCTION_LOADING_STATE_LOADED;
    return CUDA_SUCCESS;
}

/* ---- Attributes ---- */

CUresult driver_cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction function) {
    struct cudaFuncAttributes all;
    REQUIRE_POINTER(pi);
    TRY(RUN(cudaFuncGetAttributes(&all, function_handle(function))));
    const int values[] = {
        [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = all.maxThreadsPerBlock,
        [CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] = all.sharedSizeBytes,
        [CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES] = all.constSizeBytes,
        [CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES] = all.localSizeBytes,
        [CU_FUNC_ATTRIBUTE_NUM_REGS] = all.numRegs,
        [CU_FUNC_ATTRIBUTE_PTX_VERSION] = all.ptxVersion,
        [CU_FUNC_ATTRIBUTE_BINARY_VERSION] = all.binaryVersion,
        [CU_FUNC_ATTRIBUTE_CACHE_MODE_CA] = all.cacheModeCA,
        [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = all.maxDynamicSharedSizeBytes,
        [CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT] = all.preferredShmemCarveout,
        [CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET] = all.clusterDimMustBeSet,
        [CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH] = all.requiredClusterWidth,
        [CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT] = all.requiredClusterHeight,
        [CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH] = all.requiredClusterDepth,
        [CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED] = all.nonPortableClusterSizeAllowed,
        [CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE] =
            all.clusterSchedulingPolicyPreference,
    };
    if ((size_t)attrib >= COUNT_OF(values)) return driver_reject("attrib", "it is no attribute");
    *pi = values[attrib];
    return CUDA_SUCCESS;
}

CUresult driver_cuKernelGetAttribute(int *pi, CUfunction_attribute attrib, CUkernel kernel,
                                     CUdevice device) {
    if (function_is_strange(kernel))
        return PASS_ON(cuKernelGetAttribute)(pi, attrib, kernel, device);
    TRY(driver_check_device(device));
    int earlier = context_visit_device(device);
    CUresult result = driver_cuFuncGetAttribute(pi, attrib, (CUfunction)kernel);
    context_return(earlier);
    return result;
}

/* The two APIs number the attributes that can be set alike. */
/* Triton tries an attribute of a later CUDA to see whether the driver has it. That is no mistake.
 */
static bool is_of_later_release(CUfunction_attribute attribute) {
    const unsigned room_for_more = 8;
    return (unsigned)attribute - CU_FUNC_ATTRIBUTE_MAX < room_for_more;
}

CUresult driver_cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    if (function_is_strange(function))
        return PASS_ON(cuFuncSetAttribute)(function, attribute, value);
    if (is_of_later_release(attribute)) return CUDA_ERROR_INVALID_VALUE;
    return RUN(cudaFuncSetAttribute(function_handle(function), (int)attribute, value));
}

CUresult driver_cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel,
                                     CUdevice device) {
    if (function_is_strange(kernel)) {
        return PASS_ON(cuKernelSetAttribute)(attribute, value, kernel, device);
    }
    TRY(driver_check_device(device));
    int earlier = context_visit_device(device);
    CUresult result = RUN(cudaFuncSetAttribute(function_handle(kernel), (int)attribute, value));
    context_return(earlier);
    return result;
}

CUresult driver_cuFuncSetCacheConfig(CUfunction function, CUfunc_cache config) {
    if (function_is_strange(function)) return PASS_ON(cuFuncSetCacheConfig)(function, config);
    return RUN(cudaFuncSetCacheConfig(function_handle(function), (int)config));
}

CUresult driver_cuKernelSetCacheConfig(CUkernel kernel, CUfunc_cache config, CUdevice device) {
    if (function_is_strange(kernel)) return PASS_ON(cuKernelSetCacheConfig)(kernel, config, device);
    TRY(driver_check_device(device));
    int earlier = context_visit_device(device);
    CUresult result = RUN(cudaFuncSetCacheConfig(function_handle(kernel), (int)config));
    context_return(earlier);
    return result;
}

/* ---- Occupancy ---- */

/* The largest block of those that keep the most threads on a multiprocessor. */
CUresult driver_cuOccupancyMaxPotentialBlockSizeWithFlags(int *minGridSize, int *blockSize,
                                                          CUfunction function,
                                                          CUoccupancyB2DSize shared_size_for,
                                                          size_t shared_size, int limit,
                                                          unsigned flags) {
    int device = engine_current_device(), largest, most_threads = 0;
    int warp = engine_device_attribute(cudaDevAttrWarpSize, device);
    int multiprocessors = engine_device_attribute(cudaDevAttrMultiProcessorCount, device);
    REQUIRE_POINTER(minGridSize);
    REQUIRE_POINTER(blockSize);
    TRY(driver_cuFuncGetAttribute(&largest, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function));
    if (limit > 0 && limit < largest) largest = limit;

    *minGridSize = *blockSize = 0;
    for (int threads = largest; threads > 0; threads = (int)align_down(threads - 1, warp)) {
        int blocks;
        size_t shared = shared_size_for ? shared_size_for(threads) : shared_size;
        TRY(RUN(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&blocks, function, threads,
                                                                       shared, flags)));
        if (blocks * threads <= most_threads) continue;
        most_threads = blocks * threads;
        *minGridSize = blocks * multiprocessors;
        *blockSize = threads;
    }
    return CUDA_SUCCESS;
}

CUresult driver_cuOccupancyMaxPotentialBlockSize(int *grid_size, int *block_size,
                                                 CUfunction function,
                                                 CUoccupancyB2DSize shared_size_for,
                                                 size_t shared_size, int limit) {
    return driver_cuOccupancyMaxPotentialBlockSizeWithFlags(grid_size, block_size, function,
                                                            shared_size_for, shared_size, limit, 0);
}
