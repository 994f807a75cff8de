/* The calls that launch a kernel, or put one into a graph. */
#include "check/calls/captured_pieces.h"
#include "check/calls/captures.h"
#include "check/calls/handle_rules.h"
#include "check/calls/launch_shape.h"
#include "check/calls/layouts.h"
#include "check/calls/rules.h"
#include "check/calls/settle.h"
#include "check/ledger/recent.h"
#include "check/symbols/stand_ins.h"
#include "check/timeline.h"
#include "check/unchecked/unchecked.h"
#include "report/activity.h"

static void blame_foreign_stream(const LaunchCall *launch, const Kernel *kernel) {
    int device = engine_current_device(), owner = device_of_stream(launch->stream);
    Finding *f = device != owner ? blame(FINDING_WRONG_DEVICE, NO_CAUSE) : NULL;
    if (!f) return;
    Arena *arena = &f->arena;
    finding_headline(f, "%s is launched on device %d, into a stream of device %d",
                     say_kernel(arena, kernel), device, owner);
    finding_underline(f, argument_span(arena, "stream"), "belongs to device %d", owner);
    note_handle(f, launch->stream);
    note_device_choice(f, recent_device_choice().step, device);
    finding_help(f,
                 "a stream belongs to the device that was current when it was created: call "
                 "cudaSetDevice(%d) before the launch, or make a stream for each device",
                 owner);
}

static void blame_not_a_kernel(const void *function) {
    Finding *f = blame(FINDING_INVALID_CALL, NO_CAUSE);
    if (!f) return;
    Arena *arena = &f->arena;
    finding_headline(
        f, "%s is given %s, which is not a __global__ function", call_name(arena),
        say_argument(arena, "func",
                     say_code(arena, trace_function(function).function, "an address")));
    finding_underline(f, argument_span(arena, "func"), "not a kernel");
    finding_help(f, "pass the kernel's own name, cast to `void *`");
}

static cudaError_t judge_launch_failure(const LaunchCall *launch, cudaError_t error) {
    const Kernel *kernel = registry_find_kernel(launch->function);
    switch (error) {
    case cudaErrorInvalidValue:
    case cudaErrorInvalidConfiguration:
    case cudaErrorLaunchOutOfResources:
    case cudaErrorMemoryAllocation:
    case cudaErrorInvalidClusterSize:
    case cudaErrorCooperativeLaunchTooLarge: blame_shape(launch, kernel, error); break;
    case cudaErrorInvalidResourceHandle:
    case cudaErrorInvalidDeviceFunction:
        if (kernel)
            blame_foreign_stream(launch, kernel);
        else
            blame_not_a_kernel(launch->function);
        break;
    default: break;
    }
    return error;
}

/* Before the engine has it, since the kernel may fault before the call returns. */
static void prepare(const LaunchCall *launch, void **arguments) {
    const Kernel *kernel = registry_find_kernel(launch->function);
    int device = engine_current_device();
    unchecked_note_launch(kernel, device);
    recent_add_launch((LaunchStep){kernel, call_site()}, device);
    if (!kernel || !checking(CHECK_CALLS)) return;
    judge_variables_for_launch(kernel, device);
    judge_layouts(kernel);
    if (!any_capture_is_open()) return;
    PointerUses operands = launch_operands(launch->function, arguments);
    judge_work_beside_captures(launch->stream, kernel, operands.items, operands.count);
    ARRAY_FREE(&operands);
}

static void excuse_outputs(const LaunchCall *launch, void **arguments) {
    if (!checking(CHECK_INIT)) return;
    PointerUses operands = launch_operands(launch->function, arguments);
    for (size_t i = 0; i < operands.count; i++) excuse_unwritten(operands.items[i].pointer);
    ARRAY_FREE(&operands);
}

static cudaError_t conclude(const LaunchCall *launch, void **arguments, cudaError_t error) {
    if (error != cudaSuccess) {
        judge_launch_failure(launch, error);
        excuse_outputs(launch, arguments);
        return error;
    }
    const Kernel *kernel = recent_launch().kernel;
    settle_later(launch->stream);
    activity_count(TALLY_LAUNCHES);
    if (settings()->timeline)
        activity_event((TimelineEvent){
            .kind = EVENT_LAUNCH,
            .device = engine_current_device(),
            .site = call_site(),
            .name = kernel ? kernel->name : this_step().call,
            .stream = timeline_lane(launch->stream),
        });
    return cudaSuccess;
}

cudaError_t check_cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                                   size_t sharedMem, cudaStream_t stream) {
    LaunchCall launch = {func, gridDim, blockDim, sharedMem, stream};
    prepare(&launch, args);
    return conclude(
        &launch, args,
        engine_calls.cudaLaunchKernel(func, gridDim, blockDim, args, sharedMem, stream));
}

cudaError_t check_cudaLaunchCooperativeKernel(const void *func, dim3 gridDim, dim3 blockDim,
                                              void **args, size_t sharedMem, cudaStream_t stream) {
    LaunchCall launch = {func, gridDim, blockDim, sharedMem, stream};
    prepare(&launch, args);
    return conclude(
        &launch, args,
        engine_calls.cudaLaunchCooperativeKernel(func, gridDim, blockDim, args, sharedMem, stream));
}

cudaError_t check_cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *func,
                                      void **args) {
    if (!config) return engine_calls.cudaLaunchKernelExC(config, func, args);
    cudaError_t error = admit_handle(HANDLE_STREAM, config->stream, "config");
    if (error) return error;
    LaunchCall launch = {func, config->gridDim, config->blockDim, config->dynamicSmemBytes,
                         config->stream};
    prepare(&launch, args);
    return conclude(&launch, args, engine_calls.cudaLaunchKernelExC(config, func, args));
}

static cudaError_t judge_node(const struct cudaKernelNodeParams *node, cudaError_t error) {
    captured_pieces_forget_all();
    if (node) unchecked_judge_architecture(registry_find_kernel(node->func));
    if (!node || error == cudaSuccess) return error;
    LaunchCall launch = {node->func, node->gridDim, node->blockDim, node->sharedMemBytes, NULL};
    return judge_launch_failure(&launch, error);
}

cudaError_t check_cudaGraphAddKernelNode(cudaGraphNode_t *pGraphNode, cudaGraph_t graph,
                                         const cudaGraphNode_t *pDependencies,
                                         size_t numDependencies,
                                         const struct cudaKernelNodeParams *pNodeParams) {
    return judge_node(pNodeParams,
                      engine_calls.cudaGraphAddKernelNode(pGraphNode, graph, pDependencies,
                                                          numDependencies, pNodeParams));
}

cudaError_t check_cudaGraphKernelNodeSetParams(cudaGraphNode_t node,
                                               const struct cudaKernelNodeParams *pNodeParams) {
    return judge_node(pNodeParams, engine_calls.cudaGraphKernelNodeSetParams(node, pNodeParams));
}

cudaError_t check_cudaGraphExecKernelNodeSetParams(cudaGraphExec_t hGraphExec, cudaGraphNode_t node,
                                                   const struct cudaKernelNodeParams *pNodeParams) {
    return judge_node(pNodeParams,
                      engine_calls.cudaGraphExecKernelNodeSetParams(hGraphExec, node, pNodeParams));
}
