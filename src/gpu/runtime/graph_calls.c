/* The life of graphs and their instances. Bounds are written into a node when it is set, so a
 * node whose memory has been freed since is set again before its graph is launched. One that
 * has no name in the instance, as in a child graph or after an update, is judged by the host. */
#include "api/call.h"
#include "gpu/runtime/node_calls.h"
#include "gpu/runtime/objects.h"
#include "gpu/runtime/unguarded.h"

static cudaError_t note_capture(cudaError_t error) {
    if (!error) graphs_begin_capture();
    return error;
}

cudaError_t gpu_cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    return note_capture(cuda()->cudaStreamBeginCapture(stream, mode));
}

cudaError_t gpu_cudaStreamBeginCaptureToGraph(cudaStream_t stream, cudaGraph_t graph,
                                              const cudaGraphNode_t *after,
                                              const cudaGraphEdgeData *edges, size_t count,
                                              enum cudaStreamCaptureMode mode) {
    return note_capture(
        cuda()->cudaStreamBeginCaptureToGraph(stream, graph, after, edges, count, mode));
}

/* CUDA destroys the graph of a capture that failed. */
cudaError_t gpu_cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *result) {
    enum cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    cudaGraph_t handle = NULL;
    cuda()->cudaStreamGetCaptureInfo(stream, &status, NULL, &handle, NULL, NULL, NULL);
    cudaError_t error = cuda()->cudaStreamEndCapture(stream, result);
    if (!error || (status != cudaStreamCaptureStatusNone && !is_being_captured(stream)))
        graphs_end_capture();
    engine_lock();
    GpuGraph *graph = error ? graph_find(handle) : NULL;
    if (graph && graph->instances == 0) graph_forget(graph);
    engine_unlock();
    return error;
}

cudaError_t gpu_cudaGraphClone(cudaGraph_t *clone, cudaGraph_t original) {
    TRY(cuda()->cudaGraphClone(clone, original));
    engine_lock();
    const GpuGraph *graph = graph_find(original);
    for (size_t i = 0; graph && i < graph->launches.count; i++) {
        GraphLaunch entry = graph->launches.items[i];
        cudaGraphNode_t node = NULL;
        if (entry.node) cuda()->cudaGraphNodeFindInClone(&node, entry.node, *clone);
        graph_set(graph_of(*clone), node, entry.launch);
    }
    engine_unlock();
    return cudaSuccess;
}

static cudaError_t add_instance(const cudaGraphExec_t *exec, cudaGraph_t graph, cudaError_t error) {
    if (error) return error;
    engine_lock();
    GpuGraph *instance = graph_of(*exec);
    graph_clear(instance);
    instance->source = graph_of(graph);
    instance->source->instances++;
    graph_add_all(instance, instance->source, true);
    engine_unlock();
    return cudaSuccess;
}

cudaError_t gpu_cudaGraphInstantiate(cudaGraphExec_t *exec, cudaGraph_t graph,
                                     unsigned long long flags) {
    return add_instance(exec, graph, cuda()->cudaGraphInstantiate(exec, graph, flags));
}

cudaError_t gpu_cudaGraphInstantiateWithFlags(cudaGraphExec_t *exec, cudaGraph_t graph,
                                              unsigned long long flags) {
    return add_instance(exec, graph, cuda()->cudaGraphInstantiateWithFlags(exec, graph, flags));
}

cudaError_t gpu_cudaGraphInstantiateWithParams(cudaGraphExec_t *exec, cudaGraph_t graph,
                                               cudaGraphInstantiateParams *parameters) {
    return add_instance(exec, graph,
                        cuda()->cudaGraphInstantiateWithParams(exec, graph, parameters));
}

cudaError_t gpu_cudaGraphExecUpdate(cudaGraphExec_t exec, cudaGraph_t graph,
                                    cudaGraphExecUpdateResultInfo *result) {
    TRY(cuda()->cudaGraphExecUpdate(exec, graph, result));
    engine_lock();
    GpuGraph *instance = graph_of(exec), *update = graph_find(graph);
    graph_clear(instance);
    graph_add_all(instance, update, update == instance->source);
    engine_unlock();
    return cudaSuccess;
}

/* Returns the graph's handle if it is time to destroy it. The lock is held. */
static cudaGraph_t retire(GpuGraph *graph) {
    if (!graph || !graph->is_destroyed || graph->instances > 0) return NULL;
    cudaGraph_t handle = graph->handle;
    graph_forget(graph);
    return handle;
}

cudaError_t gpu_cudaGraphDestroy(cudaGraph_t handle) {
    engine_lock();
    GpuGraph *graph = graph_find(handle);
    bool was_destroyed = graph && graph->is_destroyed;
    if (graph) graph->is_destroyed = true;
    bool must_wait = graph && !retire(graph);
    engine_unlock();
    if (was_destroyed) return cudaErrorInvalidValue;
    return must_wait ? cudaSuccess : cuda()->cudaGraphDestroy(handle);
}

cudaError_t gpu_cudaGraphExecDestroy(cudaGraphExec_t exec) {
    engine_lock();
    GpuGraph *instance = graph_find(exec);
    GpuGraph *source = instance ? instance->source : NULL;
    if (instance) graph_forget(instance);
    if (source) source->instances--;
    cudaGraph_t unused = retire(source);
    engine_unlock();
    cudaError_t error = cuda()->cudaGraphExecDestroy(exec);
    if (unused) cuda()->cudaGraphDestroy(unused);
    return error;
}

static void renew_stale_nodes(cudaGraphExec_t exec) {
    ARRAY(GraphLaunch) stale = {0};
    engine_lock();
    GpuGraph *instance = graph_find(exec);
    if (instance && instance->frees_seen != objects_frees()) {
        instance->frees_seen = objects_frees();
        for (size_t i = 0; i < instance->launches.count; i++) {
            GraphLaunch entry = instance->launches.items[i];
            if (!launch_is_stale(entry.launch)) continue;
            if (entry.node) {
                ARRAY_PUSH(&stale, (GraphLaunch){entry.node, launch_hold(entry.launch)});
            } else {
                unguarded_judge_stale(entry.launch);
            }
        }
    }
    engine_unlock();
    for (size_t i = 0; i < stale.count; i++) {
        node_renew(exec, stale.items[i].node, stale.items[i].launch);
        engine_lock();
        launch_release(stale.items[i].launch);
        engine_unlock();
    }
    ARRAY_FREE(&stale);
}

cudaError_t gpu_cudaGraphLaunch(cudaGraphExec_t exec, cudaStream_t stream) {
    renew_stale_nodes(exec);
    engine_lock();
    const GpuGraph *instance = graph_find(exec);
    for (size_t i = 0; instance && i < instance->launches.count; i++) {
        GpuLaunch *launch = instance->launches.items[i].launch;
        launch->facts.graph_site = call_site();
        launch->facts.stream = call_stream(stream);
        launch_count(launch);
        GpuDevice *device = device_numbered(launch->facts.device);
        if (launch->reads_table && device->control && device->number == current_device())
            device_publish_table(device);
    }
    unguarded_report();
    engine_unlock();
    return cuda()->cudaGraphLaunch(exec, stream);
}
