/* The calls that put a kernel into a graph's node, or read it back. A node gets its variant and its
 * ticket when it is set, just as a launch does. */
#include "gpu/runtime/node_calls.h"

#include "api/call.h"

#include <cuda.h>

typedef struct cudaKernelNodeParams KernelParameters;

static const void *find_packed_arguments(void **extra) {
    for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) return extra[1];
    }
    return NULL;
}

/* Rewrites `parameters` for CUDA. */
static cudaError_t begin(Dispatch *dispatch, KernelParameters *parameters) {
    DispatchRequest request = {.function = parameters->func,
                               .grid = parameters->gridDim,
                               .block = parameters->blockDim,
                               .dynamic_shared = parameters->sharedMemBytes,
                               .arguments = parameters->kernelParams,
                               .packed_arguments = find_packed_arguments(parameters->extra)};
    engine_lock();
    cudaError_t error = dispatch_make(dispatch, &request);
    engine_unlock();
    parameters->func = (void *)dispatch->function;
    parameters->kernelParams = dispatch->arguments;
    if (dispatch->arguments) parameters->extra = NULL;
    return error;
}

/* `holder` is the graph or the instance, or null for the graph that has the node. */
static cudaError_t end(Dispatch *dispatch, void *holder, const cudaGraphNode_t *node,
                       cudaError_t error) {
    engine_lock();
    GpuLaunch *old;
    GpuGraph *graph = error ? NULL : holder ? graph_of(holder) : graph_with_node(*node, &old);
    if (graph) graph_set(graph, *node, dispatch->launch);
    launch_release(dispatch->launch);
    engine_unlock();
    return error;
}

cudaError_t gpu_cudaGraphAddKernelNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                       const cudaGraphNode_t *after, size_t count,
                                       const KernelParameters *given) {
    if (!given) return cudaErrorInvalidValue;
    Dispatch dispatch;
    KernelParameters parameters = *given;
    cudaError_t error = begin(&dispatch, &parameters);
    if (!error) error = cuda()->cudaGraphAddKernelNode(node, graph, after, count, &parameters);
    return end(&dispatch, graph, node, error);
}

static cudaError_t set_kernel(cudaGraphExec_t exec, cudaGraphNode_t node,
                              KernelParameters parameters) {
    Dispatch dispatch;
    cudaError_t error = begin(&dispatch, &parameters);
    if (!error)
        error = exec ? cuda()->cudaGraphExecKernelNodeSetParams(exec, node, &parameters)
                     : cuda()->cudaGraphKernelNodeSetParams(node, &parameters);
    return end(&dispatch, exec, &node, error);
}

cudaError_t gpu_cudaGraphKernelNodeSetParams(cudaGraphNode_t node, const KernelParameters *given) {
    return given ? set_kernel(NULL, node, *given) : cudaErrorInvalidValue;
}

cudaError_t gpu_cudaGraphExecKernelNodeSetParams(cudaGraphExec_t exec, cudaGraphNode_t node,
                                                 const KernelParameters *given) {
    return exec && given ? set_kernel(exec, node, *given) : cudaErrorInvalidValue;
}

static KernelParameters parameters_of(const GpuLaunch *launch) {
    const LaunchFacts *facts = &launch->facts;
    return (KernelParameters){.func = (void *)facts->kernel->handle,
                              .gridDim = facts->grid,
                              .blockDim = facts->block,
                              .sharedMemBytes = facts->dynamic_shared,
                              .kernelParams = launch->argument_list};
}

void node_renew(cudaGraphExec_t exec, cudaGraphNode_t node, const GpuLaunch *launch) {
    StackId site = call_site();
    call_set_site(launch->facts.site);
    set_kernel(exec, node, parameters_of(launch));
    call_set_site(site);
}

/* CUDA would show the variant, and knows no host address for it. */
cudaError_t gpu_cudaGraphKernelNodeGetParams(cudaGraphNode_t node, KernelParameters *parameters) {
    engine_lock();
    GpuLaunch *launch;
    bool is_ours = graph_with_node(node, &launch) && parameters;
    if (is_ours) *parameters = parameters_of(launch);
    engine_unlock();
    return is_ours ? cudaSuccess : cuda()->cudaGraphKernelNodeGetParams(node, parameters);
}

static void adopt_child(void *holder, cudaGraph_t child) {
    engine_lock();
    graph_add_all(graph_of(holder), graph_find(child), false);
    engine_unlock();
}

static bool is_kernel(const struct cudaGraphNodeParams *parameters) {
    return parameters && parameters->type == cudaGraphNodeTypeKernel;
}

static KernelParameters kernel_of(const struct cudaGraphNodeParams *general) {
    const struct cudaKernelNodeParamsV2 *kernel = &general->kernel;
    return (KernelParameters){kernel->func,           kernel->gridDim,      kernel->blockDim,
                              kernel->sharedMemBytes, kernel->kernelParams, kernel->extra};
}

cudaError_t gpu_cudaGraphAddNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                 const cudaGraphNode_t *after, const cudaGraphEdgeData *edges,
                                 size_t count, struct cudaGraphNodeParams *given) {
    if (!is_kernel(given)) {
        TRY(cuda()->cudaGraphAddNode(node, graph, after, edges, count, given));
        if (given->type == cudaGraphNodeTypeGraph) adopt_child(graph, given->graph.graph);
        return cudaSuccess;
    }
    Dispatch dispatch;
    KernelParameters kernel = kernel_of(given);
    cudaError_t error = begin(&dispatch, &kernel);
    struct cudaGraphNodeParams parameters = *given;
    parameters.kernel.func = kernel.func;
    parameters.kernel.kernelParams = kernel.kernelParams;
    parameters.kernel.extra = kernel.extra;
    if (!error) error = cuda()->cudaGraphAddNode(node, graph, after, edges, count, &parameters);
    return end(&dispatch, graph, node, error);
}

cudaError_t gpu_cudaGraphNodeSetParams(cudaGraphNode_t node, struct cudaGraphNodeParams *given) {
    if (!is_kernel(given)) return cuda()->cudaGraphNodeSetParams(node, given);
    return set_kernel(NULL, node, kernel_of(given));
}

cudaError_t gpu_cudaGraphExecNodeSetParams(cudaGraphExec_t exec, cudaGraphNode_t node,
                                           struct cudaGraphNodeParams *given) {
    if (!exec || !is_kernel(given)) return cuda()->cudaGraphExecNodeSetParams(exec, node, given);
    return set_kernel(exec, node, kernel_of(given));
}

cudaError_t gpu_cudaGraphAddChildGraphNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                           const cudaGraphNode_t *after, size_t count,
                                           cudaGraph_t child) {
    TRY(cuda()->cudaGraphAddChildGraphNode(node, graph, after, count, child));
    adopt_child(graph, child);
    return cudaSuccess;
}

cudaError_t gpu_cudaGraphExecChildGraphNodeSetParams(cudaGraphExec_t exec, cudaGraphNode_t node,
                                                     cudaGraph_t child) {
    TRY(cuda()->cudaGraphExecChildGraphNodeSetParams(exec, node, child));
    adopt_child(exec, child);
    return cudaSuccess;
}

cudaError_t gpu_cudaGraphDestroyNode(cudaGraphNode_t node) {
    TRY(cuda()->cudaGraphDestroyNode(node));
    engine_lock();
    GpuLaunch *launch;
    GpuGraph *graph = graph_with_node(node, &launch);
    if (graph) graph_set(graph, node, NULL);
    engine_unlock();
    return cudaSuccess;
}
