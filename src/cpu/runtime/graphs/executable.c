#include "cpu/runtime/graphs/executable.h"

#include "cpu/runtime/allocations/graph_memory.h"
#include "cpu/runtime/copies/copy.h"
#include "cpu/runtime/graphs/capture.h"
#include "cpu/runtime/graphs/plan.h"
#include "cpu/runtime/graphs/update.h"
#include "cpu/runtime/kernels/launch.h"

#define KNOWN_FLAGS                                                                                \
    (cudaGraphInstantiateFlagAutoFreeOnLaunch | cudaGraphInstantiateFlagUpload |                   \
     cudaGraphInstantiateFlagDeviceLaunch | cudaGraphInstantiateFlagUseNodePriority)

typedef struct GraphInstance {
    RuntimeHandle handle;
    unsigned long long flags;
    Graph *graph;
    GraphPlan *plan; /* null after a change */
    Job *last_launch;
} GraphInstance;

static void drop_plan(GraphInstance *executable) {
    if (executable->plan) task_release(&executable->plan->task);
    executable->plan = NULL;
}

static void end_executable(RuntimeHandle *handle) {
    GraphInstance *executable = (GraphInstance *)handle;
    handle_close(handle);
    drop_plan(executable);
    graph_destroy(executable->graph);
    job_release(executable->last_launch);
    free(executable);
}

static const HandleType executable_type = {"executable graph", cudaErrorInvalidValue,
                                           end_executable};

static cudaError_t executable_get(cudaGraphExec_t value, const char *parameter,
                                  GraphInstance **executable) {
    return HANDLE_GET(&executable_type, value, parameter, executable);
}

/* ---- Making and destroying ---- */

static cudaError_t check_resources(const GraphPlan *plan) {
    for (size_t i = 0; i < plan->steps.count; i++)
        if (plan->steps.items[i].task) TRY(task_check_resources(plan->steps.items[i].task));
    return cudaSuccess;
}

/* A conditional's body may hold only what a device can do by itself. */
static bool has_host_work_in_body(const Graph *graph, bool is_in_body) {
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        enum cudaGraphNodeType type = node_type(node);
        bool is_conditional = type == cudaGraphNodeTypeConditional;
        bool needs_host =
            type == cudaGraphNodeTypeHost || (type > cudaGraphNodeTypeEmpty && !is_conditional);
        if (is_in_body && needs_host) return true;
        for (size_t j = 0; j < node->bodies.count; j++)
            if (has_host_work_in_body(node->bodies.items[j], is_in_body || is_conditional))
                return true;
    }
    return false;
}

static bool is_pageable(const void *pointer) {
    return pointer && !memory_find(address_of(pointer)) && !graph_memory_at(address_of(pointer));
}

static bool device_can_launch(const Graph *graph) {
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        if (node_type(node) == cudaGraphNodeTypeGraph && !device_can_launch(node->bodies.items[0]))
            return false;
        if (node_type(node) != cudaGraphNodeTypeMemcpy) continue;
        CopyParameters copy = task_copy_parameters(node->task);
        if (is_pageable(copy.dstPtr.ptr) || is_pageable(copy.srcPtr.ptr)) return false;
    }
    return graph->nodes.count > 0 && !has_host_work_in_body(graph, true);
}

static cudaError_t check_device_launch(const Graph *graph, unsigned long long flags) {
    REQUIRE(!(flags & cudaGraphInstantiateFlagAutoFreeOnLaunch), "flags",
            "cannot ask for both a launch from the device and automatic frees");
    REQUIRE(device_can_launch(graph), "graph",
            "must, for a launch from the device, have nodes, and none with a host function, an "
            "event, an allocation or pageable memory");
    return cudaSuccess;
}

/* `result` is set for a fault of the graph's shape alone. */
static cudaError_t instantiate(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                               unsigned long long flags, cudaGraphInstantiateResult *result) {
    Graph *source;
    TRY(capture_check_unsafe_call());
    REQUIRE_POINTER(pGraphExec);
    TRY(graph_get(graph, "graph", &source));
    REQUIRE_FLAGS(flags, KNOWN_FLAGS);
    REQUIRE(!has_host_work_in_body(source, false), "graph",
            "has a conditional node whose body holds a host, event or memory node");
    if (flags & cudaGraphInstantiateFlagDeviceLaunch) TRY(check_device_launch(source, flags));
    const GraphInstance *earlier = handle_find(&executable_type, source->instance);
    if (earlier) TRY(graph_check_clonable(earlier->graph, "graph"));
    GraphPlan *plan = plan_make(source);
    if (!plan) *result = cudaGraphInstantiateInvalidStructure;
    REQUIRE(plan, "graph", "has a cycle");
    cudaError_t lack = check_resources(plan);
    if (lack != cudaSuccess) {
        task_release(&plan->task);
        return lack;
    }

    GraphInstance *executable = HEAP_NEW(GraphInstance);
    *executable = (GraphInstance){.flags = flags, .graph = graph_clone(source), .plan = plan};
    handle_open(&executable->handle, &executable_type, device_current()->index);
    *pGraphExec = source->instance = executable->handle.value;
    return cudaSuccess;
}

cudaError_t cpu_cudaGraphInstantiate(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                     unsigned long long flags) {
    REQUIRE(!(flags & cudaGraphInstantiateFlagUpload), "flags",
            "may have cudaGraphInstantiateFlagUpload only in cudaGraphInstantiateWithParams");
    cudaGraphInstantiateResult result;
    return instantiate(pGraphExec, graph, flags, &result);
}

cudaError_t cpu_cudaGraphInstantiateWithFlags(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                              unsigned long long flags) {
    return cpu_cudaGraphInstantiate(pGraphExec, graph, flags);
}

cudaError_t cpu_cudaGraphInstantiateWithParams(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                               cudaGraphInstantiateParams *instantiateParams) {
    REQUIRE_POINTER(instantiateParams);
    instantiateParams->errNode_out = NULL;
    instantiateParams->result_out = cudaGraphInstantiateError;
    TRY(instantiate(pGraphExec, graph, instantiateParams->flags, &instantiateParams->result_out));
    instantiateParams->result_out = cudaGraphInstantiateSuccess;
    return cudaSuccess;
}

cudaError_t cpu_cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
    GraphInstance *executable;
    TRY(executable_get(graphExec, "graphExec", &executable));
    TRY(capture_check_modes());
    end_executable(&executable->handle);
    return cudaSuccess;
}

cudaError_t cpu_cudaGraphExecGetFlags(cudaGraphExec_t graphExec, unsigned long long *flags) {
    GraphInstance *executable;
    REQUIRE_POINTER(flags);
    TRY(executable_get(graphExec, "graphExec", &executable));
    *flags = executable->flags & ~(unsigned long long)cudaGraphInstantiateFlagUpload;
    return cudaSuccess;
}

/* ---- Launching ---- */

static cudaError_t get_planned(cudaGraphExec_t graphExec, cudaStream_t value,
                               GraphInstance **executable, Stream **stream) {
    TRY(stream_get(value, "stream", stream));
    TRY(executable_get(graphExec, "graphExec", executable));
    TRY(capture_check_stream(*stream, true));
    if (!(*executable)->plan) (*executable)->plan = plan_make((*executable)->graph);
    return cudaSuccess;
}

cudaError_t cpu_cudaGraphUpload(cudaGraphExec_t graphExec, cudaStream_t stream) {
    GraphInstance *executable;
    Stream *into;
    return get_planned(graphExec, stream, &executable, &into);
}

static cudaError_t check_allocations_freed(const GraphInstance *executable) {
    if (executable->flags & cudaGraphInstantiateFlagAutoFreeOnLaunch) return cudaSuccess;
    const GraphPlan *plan = executable->plan;
    for (size_t i = 0; i < plan->steps.count; i++) {
        const Task *task = plan->steps.items[i].task;
        REQUIRE(!task || task->type->node_type != cudaGraphNodeTypeMemAlloc ||
                    !task_allocation_is_live(task),
                "graphExec", "allocates memory that has not been freed since its last launch");
    }
    return cudaSuccess;
}

static cudaError_t reserve_memory(const GraphPlan *plan) {
    GraphDemand demand = {0};
    for (size_t i = 0; i < plan->steps.count; i++)
        if (plan->steps.items[i].task) TRY(graph_memory_expect(plan->steps.items[i].task, &demand));
    return cudaSuccess;
}

/* Not yet submitted. Launches of one executable never overlap. */
static Job *step_job(const GraphInstance *executable, size_t index, Stream *stream,
                     Job *const *jobs) {
    GraphPlan *plan = executable->plan;
    const GraphStep *step = &plan->steps.items[index];
    Task *task = index + 1 == plan->steps.count ? &plan->task : step->task;
    Job *job = index == 0 ? stream_begin_job(stream, task) : job_new(task, stream->name);
    job->graph_site = call_site();
    if (index == 0) job_after(job, executable->last_launch);
    for (uint32_t i = 0; i < step->count; i++)
        job_after(job, jobs[plan->earlier.items[step->first + i]]);
    return job;
}

cudaError_t cpu_cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
    GraphInstance *executable;
    Stream *into;
    TRY(get_planned(graphExec, stream, &executable, &into));
    TRY(check_allocations_freed(executable));
    TRY(reserve_memory(executable->plan));

    size_t last = executable->plan->steps.count - 1;
    Job **jobs = HEAP_ARRAY(Job *, last);
    cudaError_t first_error = cudaSuccess;
    for (size_t i = 0; i < last; i++) {
        jobs[i] = step_job(executable, i, into, jobs);
        cudaError_t error = job_submit(jobs[i]);
        if (first_error == cudaSuccess) first_error = error;
        uint32_t overlapped = executable->plan->steps.items[i].overlaps;
        if (overlapped) watch_overlap(jobs[i]->watched, jobs[overlapped]->watched);
    }
    Job *end = step_job(executable, last, into, jobs);
    for (size_t i = 0; i < last; i++) job_release(jobs[i]);
    free(jobs);

    job_assign(&executable->last_launch, end);
    into->since_milestone += last;
    TRY(stream_end_job(into, end, RETURN_AT_ONCE));
    return first_error;
}

/* ---- Changing ---- */

static cudaError_t find_node(cudaGraphExec_t hGraphExec, cudaGraphNode_t original,
                             GraphInstance **executable, Node **node) {
    TRY(executable_get(hGraphExec, "hGraphExec", executable));
    *node = graph_find_clone((*executable)->graph, original);
    REQUIRE(*node, "node", "must be a node of the graph that was instantiated");
    return cudaSuccess;
}

cudaError_t executable_edit_node(cudaGraphExec_t hGraphExec, cudaGraphNode_t original,
                                 Node **node) {
    GraphInstance *executable;
    TRY(find_node(hGraphExec, original, &executable, node));
    drop_plan(executable);
    return cudaSuccess;
}

static cudaError_t check_switchable(const Node *node) {
    REQUIRE(node_type(node) <= cudaGraphNodeTypeMemset, "hNode",
            "must be a kernel, copy or memset node");
    return cudaSuccess;
}

cudaError_t cpu_cudaGraphNodeSetEnabled(cudaGraphExec_t hGraphExec, cudaGraphNode_t hNode,
                                        unsigned isEnabled) {
    Node *node;
    TRY(executable_edit_node(hGraphExec, hNode, &node));
    TRY(check_switchable(node));
    node->is_disabled = !isEnabled;
    return cudaSuccess;
}

cudaError_t cpu_cudaGraphNodeGetEnabled(cudaGraphExec_t hGraphExec, cudaGraphNode_t hNode,
                                        unsigned *isEnabled) {
    GraphInstance *executable;
    Node *node;
    REQUIRE_POINTER(isEnabled);
    TRY(find_node(hGraphExec, hNode, &executable, &node));
    TRY(check_switchable(node));
    *isEnabled = !node->is_disabled;
    return cudaSuccess;
}

cudaError_t cpu_cudaGraphExecUpdate(cudaGraphExec_t hGraphExec, cudaGraph_t hGraph,
                                    cudaGraphExecUpdateResultInfo *resultInfo) {
    GraphInstance *executable;
    Graph *source;
    REQUIRE_POINTER(resultInfo);
    *resultInfo = (cudaGraphExecUpdateResultInfo){.result = cudaGraphExecUpdateError};
    TRY(executable_get(hGraphExec, "hGraphExec", &executable));
    TRY(graph_get(hGraph, "hGraph", &source));
    TRY(graph_update(executable->graph, source, executable->flags, resultInfo));
    drop_plan(executable);
    return cudaSuccess;
}
