/* When a graph is instantiated, its copy and memset nodes are read back through the API, and the
 * allocations that they use are listed. A launch goes through the list only if something has been
 * freed since the last one, or if it has pageable memory. */
#include "check/calls/graphs.h"

#include "base/map.h"
#include "base/text.h"
#include "check/address/loans.h"
#include "check/calls/captured_pieces.h"
#include "check/calls/captures.h"
#include "check/calls/rules.h"
#include "check/calls/settle.h"
#include "check/copies/mistakes.h"
#include "check/host/libc_free.h"

#include <pthread.h>

/* Past this, the sites of recorded copies are forgotten. */
#define MAX_RECORDED_SITES 65536

typedef struct GraphUse {
    cudaGraphNode_t node; /* null after an update, which does not say which node is which */
    uint64_t address, serial;
    bool is_loan;
    Step operation; /* the library's call, unless it is a copy or a memset */
} GraphUse;

typedef struct GraphUses {
    ARRAY(GraphUse) list;
    uint64_t endings_seen; /* by the last launch that found all alive; 0 before it */
    bool has_disabled_node, has_loan;
} GraphUses;

/* A real library's nodes cannot be read back, so its operands are listed as they are captured. */
typedef struct CapturedUses {
    unsigned long long id;
    ARRAY(GraphUse) list;
} CapturedUses;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map uses_by_executable, captured_by_graph;
static Map sites_by_serial; /* where a copy on the allocation was last put into a graph */

static bool is_cuda_memory(uint64_t pointer, Allocation *allocation) {
    return ledger_find(pointer, allocation) && allocation->allocator != ALLOCATOR_REGISTERED;
}

static void add_use(GraphUses *uses, cudaGraphNode_t node, const void *pointer) {
    Allocation allocation;
    GraphUse use = {node, (uintptr_t)pointer,
                    .is_loan = !is_cuda_memory((uintptr_t)pointer, &allocation)};
    use.serial = use.is_loan ? loan_serial(use.address) : allocation.life.serial;
    if (!use.serial) return;
    ARRAY_PUSH(&uses->list, use);
    uses->has_loan |= use.is_loan;
    uses->endings_seen = 0;
}

static void add_graph(GraphUses *uses, cudaGraph_t graph, cudaGraphNode_t parent);

/* What a child graph uses counts for `owner`, the node that holds it. */
static void add_node(GraphUses *uses, cudaGraphNode_t node, cudaGraphNode_t owner) {
    enum cudaGraphNodeType type = cudaGraphNodeTypeEmpty;
    struct cudaMemcpy3DParms copy = {0};
    struct cudaMemsetParams memset = {0};
    cudaGraph_t child = NULL;
    engine_calls.cudaGraphNodeGetType(node, &type);
    if (type == cudaGraphNodeTypeMemcpy) engine_calls.cudaGraphMemcpyNodeGetParams(node, &copy);
    if (type == cudaGraphNodeTypeMemset) engine_calls.cudaGraphMemsetNodeGetParams(node, &memset);
    if (type == cudaGraphNodeTypeGraph) engine_calls.cudaGraphChildGraphNodeGetGraph(node, &child);
    const void *pointers[] = {copy.dstPtr.ptr, copy.srcPtr.ptr, memset.dst};
    for (size_t i = 0; i < COUNT_OF(pointers); i++)
        if (pointers[i]) add_use(uses, owner, pointers[i]);
    if (child) add_graph(uses, child, owner);
}

static void add_graph(GraphUses *uses, cudaGraph_t graph, cudaGraphNode_t parent) {
    size_t count = 0;
    if (engine_calls.cudaGraphGetNodes(graph, NULL, &count) != cudaSuccess || count == 0) return;
    cudaGraphNode_t *nodes = HEAP_ARRAY(cudaGraphNode_t, count);
    if (engine_calls.cudaGraphGetNodes(graph, nodes, &count) == cudaSuccess)
        for (size_t i = 0; i < count; i++) add_node(uses, nodes[i], parent ? parent : nodes[i]);
    free(nodes);
}

/* With the lock held. */
static void add_captured(GraphUses *uses, cudaGraph_t graph) {
    const CapturedUses *captured = map_get(&captured_by_graph, (uintptr_t)graph);
    for (size_t i = 0; captured && i < captured->list.count; i++) {
        ARRAY_PUSH(&uses->list, captured->list.items[i]);
        uses->endings_seen = 0;
    }
}

static void remember_operand(cudaStream_t stream, uint64_t pointer) {
    enum cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    unsigned long long id;
    cudaGraph_t graph;
    Allocation allocation;
    if (!is_cuda_memory(pointer, &allocation)) return;
    engine_calls.cudaStreamGetCaptureInfo(stream, &status, &id, &graph, NULL, NULL, NULL);
    if (status != cudaStreamCaptureStatusActive) return;
    pthread_mutex_lock(&lock);
    CapturedUses *captured = map_get(&captured_by_graph, (uintptr_t)graph);
    if (!captured) map_put(&captured_by_graph, (uintptr_t)graph, captured = HEAP_NEW(CapturedUses));
    if (captured->id != id) captured->list.count = 0;
    captured->id = id;
    ARRAY_PUSH(&captured->list,
               (GraphUse){NULL, pointer, allocation.life.serial, false, this_step()});
    pthread_mutex_unlock(&lock);
}

void graph_remember_operation(cudaStream_t stream, const uint64_t *pointers, const bool *may_write,
                              size_t count) {
    PointerUses operands = {0};
    for (size_t i = 0; i < count; i++)
        ARRAY_PUSH(&operands, (PointerUse){pointers[i], .may_write = may_write[i]});
    judge_work_beside_captures(stream, NULL, operands.items, count);
    ARRAY_FREE(&operands);
    if (engine_is_cpu() || !stream_is_capturing(stream)) return;
    for (size_t i = 0; i < count; i++) remember_operand(stream, pointers[i]);
}

cudaError_t check_cudaGraphDestroy(cudaGraph_t graph) {
    pthread_mutex_lock(&lock);
    CapturedUses *captured = map_remove(&captured_by_graph, (uintptr_t)graph);
    pthread_mutex_unlock(&lock);
    if (captured) ARRAY_FREE(&captured->list);
    free(captured);
    captured_pieces_forget(graph);
    return engine_calls.cudaGraphDestroy(graph);
}

cudaError_t check_cudaGraphDestroyNode(cudaGraphNode_t node) {
    captured_pieces_forget_all();
    return engine_calls.cudaGraphDestroyNode(node);
}

void graph_uses_forget(cudaGraphExec_t executable) {
    captured_pieces_forget(executable);
    pthread_mutex_lock(&lock);
    GraphUses *uses = map_remove(&uses_by_executable, (uintptr_t)executable);
    pthread_mutex_unlock(&lock);
    if (uses) ARRAY_FREE(&uses->list);
    free(uses);
}

static cudaError_t list_uses(cudaError_t error, const cudaGraphExec_t *executable,
                             cudaGraph_t graph) {
    if (error != cudaSuccess || !checking(CHECK_CALLS)) return error;
    GraphUses *uses = HEAP_NEW(GraphUses);
    add_graph(uses, graph, NULL);
    graph_uses_forget(*executable);
    captured_pieces_share(*executable, graph);
    pthread_mutex_lock(&lock);
    add_captured(uses, graph);
    map_put(&uses_by_executable, (uintptr_t)*executable, uses);
    pthread_mutex_unlock(&lock);
    return cudaSuccess;
}

/* The node of an executable graph now uses these instead, either of which may be 0. */
static void replace_uses(cudaGraphExec_t executable, cudaGraphNode_t node, uint64_t to,
                         uint64_t from) {
    captured_pieces_forget(executable);
    pthread_mutex_lock(&lock);
    GraphUses *uses = map_get(&uses_by_executable, (uintptr_t)executable);
    for (size_t i = uses ? uses->list.count : 0; i-- > 0;)
        if (uses->list.items[i].node == node || !uses->list.items[i].node)
            uses->list.items[i] = uses->list.items[--uses->list.count];
    if (uses) add_use(uses, node, (const void *)to);
    if (uses) add_use(uses, node, (const void *)from);
    pthread_mutex_unlock(&lock);
}

static void remember_end(uint64_t pointer, bool is_written) {
    Allocation allocation;
    struct cudaPointerAttributes attributes;
    if (!pointer) return;
    bool is_known = ledger_find(pointer, &allocation);
    if (is_known ? allocation.allocator == ALLOCATOR_REGISTERED
                 : !engine_pointer_attributes(pointer, &attributes)) {
        libc_free_watch();
        loan_begin(pointer, is_written);
    } else if (is_known && call_site() != STACK_NONE) {
        pthread_mutex_lock(&lock);
        if (sites_by_serial.count >= MAX_RECORDED_SITES) map_free(&sites_by_serial);
        map_put(&sites_by_serial, allocation.life.serial, (void *)(uintptr_t)call_site());
        pthread_mutex_unlock(&lock);
    }
}

void graph_remember_transfer(uint64_t to, uint64_t from) {
    bool is_node = starts_with(entry_name(invocation->entry), "cudaGraph");
    if (!is_node && !any_capture_is_open()) return;
    if (!is_node) {
        const PointerUse operands[] = {{to, .may_write = true}, {from, .may_write = false}};
        judge_work_beside_captures(stream_of_call(), NULL, operands, COUNT_OF(operands));
        if (!stream_is_capturing(stream_of_call())) return;
    }
    if (is_node) captured_pieces_forget_all();
    remember_end(to, true);
    remember_end(from, false);
    const Argument *first = &invocation->arguments[0];
    if (first->type == ARGUMENT_GRAPH_EXEC)
        replace_uses((cudaGraphExec_t)argument_bits(first),
                     (cudaGraphNode_t)argument_bits(argument_named("node")), to, from);
}

static void remember_node(const struct cudaGraphNodeParams *node) {
    if (!node || node->type != cudaGraphNodeTypeMemcpy || !checking(CHECK_CALLS)) return;
    const struct cudaMemcpy3DParms *copy = &node->memcpy.copyParams;
    graph_remember_transfer((uintptr_t)copy->dstPtr.ptr, (uintptr_t)copy->srcPtr.ptr);
}

/* ---- Launches ---- */

typedef struct DeadUse {
    GraphUse use;
    Allocation allocation;
    Loan loan;
    StackId site; /* that put the copy into a graph */
} DeadUse;

static bool is_dead(DeadUse *dead) {
    const GraphUse *use = &dead->use;
    if (use->is_loan) return loan_has_ended(use->address, use->serial, &dead->loan);
    return ledger_find(use->address, &dead->allocation) &&
           dead->allocation.life.serial == use->serial && life_is_over(&dead->allocation.life);
}

static bool find_dead_use(cudaGraphExec_t executable, DeadUse *dead) {
    bool is_found = false;
    uint64_t endings = ledger_endings();
    pthread_mutex_lock(&lock);
    GraphUses *uses = map_get(&uses_by_executable, (uintptr_t)executable);
    bool has_news = uses && uses->endings_seen != endings;
    for (size_t i = 0; uses && (has_news || uses->has_loan) && i < uses->list.count && !is_found;
         i++) {
        dead->use = uses->list.items[i];
        is_found = (has_news || dead->use.is_loan) && is_dead(dead);
    }
    if (is_found)
        dead->site = dead->use.is_loan
                         ? dead->loan.site
                         : (StackId)(uintptr_t)map_get(&sites_by_serial, dead->use.serial);
    else if (uses)
        uses->endings_seen = endings;
    pthread_mutex_unlock(&lock);
    return is_found;
}

static void blame_dead_loan(const Loan *loan) {
    Finding *f = blame(FINDING_USE_AFTER_FREE, (Cause){CAUSE_ENDING, loan->serial});
    if (!f) return;
    const char *way = loan->is_written ? "into" : "from";
    if (loan->is_on_stack) {
        Trace owner = trace_of_host(stack_intern(&loan->frame_code, 1));
        const char *function = owner.count ? owner.frames[owner.count - 1].function : NULL;
        finding_headline(f, "%s replays a copy %s a local variable of %s, which has returned",
                         call_name(&f->arena), way, say_code(&f->arena, function, "a function"));
    } else {
        finding_headline(f, "%s replays a copy %s host memory that has been freed",
                         call_name(&f->arena), way);
        finding_note(f, loan->freed_at, "it was freed");
    }
    finding_help(f, "a copy in a graph is made at each launch, not when it is recorded: keep the "
                    "host's buffer alive and in place for as long as the graph is launched");
}

cudaError_t check_cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
    DeadUse dead;
    if (!find_dead_use(graphExec, &dead)) {
        captured_pieces_judge(graphExec);
        settle_later(stream);
        return engine_calls.cudaGraphLaunch(graphExec, stream);
    }
    Step operation = dead.use.operation;
    char *deed = heap_printf("replays %s on", operation.call ? operation.call : "a copy or memset");
    if (operation.call) dead.site = operation.site;
    if (dead.use.is_loan)
        blame_dead_loan(&dead.loan);
    else
        blame_dead_memory(&dead.allocation, NULL, deed);
    free(deed);
    if (invocation->finding) {
        finding_note(invocation->finding, dead.site,
                     "the graph keeps the pointer that it was given");
        note_capture_of(invocation->finding, dead.site);
        help_with_stale_graph(invocation->finding);
    }
    return withhold(cudaErrorInvalidValue);
}

/* ---- Making and changing ---- */

cudaError_t check_cudaGraphAddNode(cudaGraphNode_t *pGraphNode, cudaGraph_t graph,
                                   const cudaGraphNode_t *pDependencies,
                                   const cudaGraphEdgeData *dependencyData, size_t numDependencies,
                                   struct cudaGraphNodeParams *nodeParams) {
    remember_node(nodeParams);
    return engine_calls.cudaGraphAddNode(pGraphNode, graph, pDependencies, dependencyData,
                                         numDependencies, nodeParams);
}

cudaError_t check_cudaGraphNodeSetParams(cudaGraphNode_t node,
                                         struct cudaGraphNodeParams *nodeParams) {
    captured_pieces_forget_all();
    remember_node(nodeParams);
    return engine_calls.cudaGraphNodeSetParams(node, nodeParams);
}

cudaError_t check_cudaGraphInstantiate(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                       unsigned long long flags) {
    return list_uses(engine_calls.cudaGraphInstantiate(pGraphExec, graph, flags), pGraphExec,
                     graph);
}

cudaError_t check_cudaGraphInstantiateWithFlags(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                                unsigned long long flags) {
    return list_uses(engine_calls.cudaGraphInstantiateWithFlags(pGraphExec, graph, flags),
                     pGraphExec, graph);
}

cudaError_t check_cudaGraphInstantiateWithParams(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                                 cudaGraphInstantiateParams *instantiateParams) {
    cudaError_t error =
        engine_calls.cudaGraphInstantiateWithParams(pGraphExec, graph, instantiateParams);
    return list_uses(error, pGraphExec, graph);
}

/* A node stays disabled through an update, and we cannot tell its new uses from the others'. */
static void update_uses(cudaGraphExec_t executable, cudaGraph_t graph) {
    pthread_mutex_lock(&lock);
    GraphUses *uses = map_get(&uses_by_executable, (uintptr_t)executable);
    if (uses) {
        uses->list.count = 0;
        if (!uses->has_disabled_node) add_graph(uses, graph, NULL);
        if (!uses->has_disabled_node) add_captured(uses, graph);
        if (!uses->has_disabled_node) captured_pieces_share(executable, graph);
        for (size_t i = 0; i < uses->list.count; i++) uses->list.items[i].node = NULL;
    }
    pthread_mutex_unlock(&lock);
}

cudaError_t check_cudaGraphExecUpdate(cudaGraphExec_t hGraphExec, cudaGraph_t hGraph,
                                      cudaGraphExecUpdateResultInfo *resultInfo) {
    cudaError_t error = engine_calls.cudaGraphExecUpdate(hGraphExec, hGraph, resultInfo);
    if (error == cudaSuccess) update_uses(hGraphExec, hGraph);
    return error;
}

cudaError_t check_cudaGraphExecNodeSetParams(cudaGraphExec_t graphExec, cudaGraphNode_t node,
                                             struct cudaGraphNodeParams *nodeParams) {
    replace_uses(graphExec, node, 0, 0);
    remember_node(nodeParams);
    return engine_calls.cudaGraphExecNodeSetParams(graphExec, node, nodeParams);
}

cudaError_t check_cudaGraphExecChildGraphNodeSetParams(cudaGraphExec_t hGraphExec,
                                                       cudaGraphNode_t node,
                                                       cudaGraph_t childGraph) {
    replace_uses(hGraphExec, node, 0, 0);
    return engine_calls.cudaGraphExecChildGraphNodeSetParams(hGraphExec, node, childGraph);
}

static void disable_uses(cudaGraphExec_t executable, cudaGraphNode_t node) {
    replace_uses(executable, node, 0, 0);
    pthread_mutex_lock(&lock);
    GraphUses *uses = map_get(&uses_by_executable, (uintptr_t)executable);
    if (uses) uses->has_disabled_node = true;
    pthread_mutex_unlock(&lock);
}

cudaError_t check_cudaGraphNodeSetEnabled(cudaGraphExec_t hGraphExec, cudaGraphNode_t hNode,
                                          unsigned isEnabled) {
    if (!isEnabled) disable_uses(hGraphExec, hNode);
    return engine_calls.cudaGraphNodeSetEnabled(hGraphExec, hNode, isEnabled);
}
