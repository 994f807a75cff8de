/* Launches, at once or as nodes of a graph. */
#include "driver/launch.h"

#include "check/engine.h"
#include "driver/context.h"
#include "driver/libraries.h"
#include "driver/streams.h"

#include <stdio.h>

/* `extra` packs the arguments into one buffer, where the runtime wants a pointer to each. */
static CUresult unpack(const void *kernel, void **extra, Pointers *arguments) {
    uint8_t *buffer = NULL;
    const size_t *buffer_size = NULL;
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = extra[1];
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) buffer_size = extra[1];
    }
    size_t room = buffer && buffer_size ? *buffer_size : 0, offset, size;
    while (engine_calls.cudaFuncGetParamInfo(kernel, arguments->count, &offset, &size) ==
           cudaSuccess) {
        if (offset + size > room) {
            char fault[100];
            snprintf(fault, sizeof fault, "its buffer of %zu bytes ends before argument %zu does",
                     room, arguments->count + 1);
            return driver_reject("extra", fault);
        }
        ARRAY_PUSH(arguments, buffer + offset);
    }
    return CUDA_SUCCESS;
}

CUresult converted_launch_release(ConvertedLaunch *launch, CUresult result) {
    ARRAY_FREE(&launch->unpacked);
    return result;
}

static CUresult prepare(ConvertedLaunch *launch, const void *function, dim3 grid, dim3 block,
                        unsigned shared, void **arguments, void **extra) {
    *launch = (ConvertedLaunch){
        .node = {(void *)function_handle(function), grid, block, shared, arguments, NULL}};
    if (!extra) return CUDA_SUCCESS;
    if (arguments)
        return driver_reject("extra", "the arguments are already given by `kernelParams`");
    CUresult result = unpack(launch->node.func, extra, &launch->unpacked);
    launch->node.kernelParams = launch->unpacked.items;
    return result == CUDA_SUCCESS ? result : converted_launch_release(launch, result);
}

/* The runtime launches only on the current device, and the driver in the stream's context. */
#define RUN_IN_STREAM(stream, call)                                                                \
    WITHIN(stream_is_default(stream) ? NULL : context_elsewhere(context_of_stream(stream)),        \
           RUN(call))

CUresult driver_cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                               unsigned grid_z, unsigned block_x, unsigned block_y,
                               unsigned block_z, unsigned shared, CUstream stream, void **arguments,
                               void **extra) {
    if (function_is_strange(function)) {
        return PASS_LAUNCH_ON(cuLaunchKernel)(function, grid_x, grid_y, grid_z, block_x, block_y,
                                              block_z, shared, stream, arguments, extra);
    }
    dim3 grid = {grid_x, grid_y, grid_z}, block = {block_x, block_y, block_z};
    ConvertedLaunch launch;
    TRY(function_admit_launch(function, stream));
    TRY(prepare(&launch, function, grid, block, shared, arguments, extra));
    return converted_launch_release(
        &launch, RUN_IN_STREAM(stream, cudaLaunchKernel(launch.node.func, grid, block,
                                                        launch.node.kernelParams, shared, stream)));
}

CUresult driver_cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                          unsigned grid_z, unsigned block_x, unsigned block_y,
                                          unsigned block_z, unsigned shared, CUstream stream,
                                          void **arguments) {
    if (function_is_strange(function)) {
        return PASS_LAUNCH_ON(cuLaunchCooperativeKernel)(
            function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, arguments);
    }
    dim3 grid = {grid_x, grid_y, grid_z}, block = {block_x, block_y, block_z};
    TRY(function_admit_launch(function, stream));
    return RUN_IN_STREAM(stream, cudaLaunchCooperativeKernel(function_handle(function), grid, block,
                                                             arguments, shared, stream));
}

/* CUlaunchConfig and CUDA_KERNEL_NODE_PARAMS name these members alike. */
#define SHAPE_OF(from)                                                                             \
    (dim3){(from)->gridDimX, (from)->gridDimY, (from)->gridDimZ},                                  \
        (dim3){(from)->blockDimX, (from)->blockDimY, (from)->blockDimZ}, (from)->sharedMemBytes

_Static_assert(sizeof(CUlaunchAttribute) == sizeof(cudaLaunchAttribute), "they are passed as is");

static cudaLaunchConfig_t convert_config(const CUlaunchConfig *config) {
    return (cudaLaunchConfig_t){SHAPE_OF(config), config->hStream, (void *)config->attrs,
                                config->numAttrs};
}

CUresult driver_cuOccupancyMaxActiveClusters(int *clusters, CUfunction function,
                                             const CUlaunchConfig *config) {
    REQUIRE_POINTER(config);
    cudaLaunchConfig_t converted = convert_config(config);
    return RUN(cudaOccupancyMaxActiveClusters(clusters, function_handle(function), &converted));
}

CUresult driver_cuOccupancyMaxPotentialClusterSize(int *size, CUfunction function,
                                                   const CUlaunchConfig *config) {
    REQUIRE_POINTER(config);
    cudaLaunchConfig_t converted = convert_config(config);
    return RUN(cudaOccupancyMaxPotentialClusterSize(size, function_handle(function), &converted));
}

CUresult driver_cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function,
                                 void **arguments, void **extra) {
    if (function_is_strange(function))
        return PASS_LAUNCH_ON(cuLaunchKernelEx)(config, function, arguments, extra);
    ConvertedLaunch launch;
    REQUIRE_POINTER(config);
    TRY(function_admit_launch(function, config->hStream));
    TRY(prepare(&launch, function, SHAPE_OF(config), arguments, extra));
    const struct cudaKernelNodeParams *node = &launch.node;
    cudaLaunchConfig_t converted = convert_config(config);
    return converted_launch_release(
        &launch, RUN_IN_STREAM(config->hStream,
                               cudaLaunchKernelExC(&converted, node->func, node->kernelParams)));
}

/* ---- Nodes ---- */

const void *function_of_node(const CUDA_KERNEL_NODE_PARAMS *node) {
    if (!node) return NULL;
    return node->func ? (const void *)node->func : node->kern;
}

CUresult launch_convert_node(ConvertedLaunch *launch, const CUDA_KERNEL_NODE_PARAMS *nodeParams) {
    REQUIRE_POINTER(nodeParams);
    const void *function = function_of_node(nodeParams);
    TRY(prepare(launch, function, SHAPE_OF(nodeParams), nodeParams->kernelParams,
                nodeParams->extra));
    const Kernel *kernel = kernel_of_function(function);
    launch->context = kernel ? module_context(library_of_kernel(kernel)) : NULL;
    return CUDA_SUCCESS;
}
