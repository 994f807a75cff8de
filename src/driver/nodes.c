/* The nodes of graphs whose descriptions differ between the two APIs. */
#include "driver/boxes.h"
#include "driver/context.h"
#include "driver/launch.h"

#include <string.h>

/* `*context` is the one to visit for a node that names `ctx`. */
static CUresult find_context(CUcontext ctx, const Context **context) {
    CUdevice device;
    TRY(context_device(ctx, &device));
    *context = context_find(ctx);
    if (*context == context_current()) *context = NULL;
    return CUDA_SUCCESS;
}

/* ---- Kernels ---- */

CUresult driver_cuGraphAddKernelNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                        size_t count, const CUDA_KERNEL_NODE_PARAMS *kernel) {
    if (function_is_strange(function_of_node(kernel)))
        return PASS_ON(cuGraphAddKernelNode)(node, graph, after, count, kernel);
    ConvertedLaunch launch;
    TRY(launch_convert_node(&launch, kernel));
    return converted_launch_release(
        &launch, WITHIN(launch.context,
                        RUN(cudaGraphAddKernelNode(node, graph, after, count, &launch.node))));
}

CUresult driver_cuGraphKernelNodeSetParams_v2(CUgraphNode node,
                                              const CUDA_KERNEL_NODE_PARAMS *kernel) {
    if (function_is_strange(function_of_node(kernel)))
        return PASS_ON(cuGraphKernelNodeSetParams)(node, kernel);
    ConvertedLaunch launch;
    TRY(launch_convert_node(&launch, kernel));
    return converted_launch_release(
        &launch, WITHIN(launch.context, RUN(cudaGraphKernelNodeSetParams(node, &launch.node))));
}

CUresult driver_cuGraphExecKernelNodeSetParams_v2(CUgraphExec executable, CUgraphNode node,
                                                  const CUDA_KERNEL_NODE_PARAMS *kernel) {
    if (function_is_strange(function_of_node(kernel)))
        return PASS_ON(cuGraphExecKernelNodeSetParams)(executable, node, kernel);
    ConvertedLaunch launch;
    TRY(launch_convert_node(&launch, kernel));
    return converted_launch_release(
        &launch, WITHIN(launch.context,
                        RUN(cudaGraphExecKernelNodeSetParams(executable, node, &launch.node))));
}

CUresult driver_cuGraphKernelNodeGetParams_v2(CUgraphNode node,
                                              CUDA_KERNEL_NODE_PARAMS *nodeParams) {
    struct cudaKernelNodeParams in;
    CUfunction function;
    REQUIRE_POINTER(nodeParams);
    TRY(RUN(cudaGraphKernelNodeGetParams(node, &in)));
    TRY(function_of_kernel(in.func, &function));
    *nodeParams = (CUDA_KERNEL_NODE_PARAMS){function,        in.gridDim.x,
                                            in.gridDim.y,    in.gridDim.z,
                                            in.blockDim.x,   in.blockDim.y,
                                            in.blockDim.z,   in.sharedMemBytes,
                                            in.kernelParams, .kern = (CUkernel)function};
    return CUDA_SUCCESS;
}

/* ---- Copies ---- */

CUresult driver_cuGraphAddMemcpyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                     size_t count, const CUDA_MEMCPY3D *box, CUcontext ctx) {
    struct cudaMemcpy3DParms copy;
    const Context *context;
    TRY(find_context(ctx, &context));
    TRY(box_to_runtime(box, &copy));
    return WITHIN(context, RUN(cudaGraphAddMemcpyNode(node, graph, after, count, &copy)));
}

CUresult driver_cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D *box) {
    struct cudaMemcpy3DParms copy;
    TRY(box_to_runtime(box, &copy));
    return RUN(cudaGraphMemcpyNodeSetParams(node, &copy));
}

CUresult driver_cuGraphExecMemcpyNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                               const CUDA_MEMCPY3D *box, CUcontext ctx) {
    struct cudaMemcpy3DParms copy;
    const Context *context;
    TRY(find_context(ctx, &context));
    TRY(box_to_runtime(box, &copy));
    return WITHIN(context, RUN(cudaGraphExecMemcpyNodeSetParams(executable, node, &copy)));
}

CUresult driver_cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D *nodeParams) {
    struct cudaMemcpy3DParms copy;
    REQUIRE_POINTER(nodeParams);
    TRY(RUN(cudaGraphMemcpyNodeGetParams(node, &copy)));
    *nodeParams = box_from_runtime(&copy);
    return CUDA_SUCCESS;
}

/* ---- Fills ---- */

_Static_assert(sizeof(CUDA_MEMSET_NODE_PARAMS) == sizeof(struct cudaMemsetParams),
               "they are passed as is");

CUresult driver_cuGraphAddMemsetNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                     size_t count, const CUDA_MEMSET_NODE_PARAMS *fill,
                                     CUcontext ctx) {
    const Context *context;
    TRY(find_context(ctx, &context));
    return WITHIN(context,
                  RUN(cudaGraphAddMemsetNode(node, graph, after, count, (const void *)fill)));
}

CUresult driver_cuGraphExecMemsetNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                               const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext ctx) {
    const Context *context;
    TRY(find_context(ctx, &context));
    return WITHIN(context,
                  RUN(cudaGraphExecMemsetNodeSetParams(executable, node, (const void *)fill)));
}

/* ---- Any type ---- */

CUresult driver_cuGraphConditionalHandleCreate(CUgraphConditionalHandle *handle, CUgraph graph,
                                               CUcontext ctx, unsigned value, unsigned flags) {
    const Context *context;
    TRY(find_context(ctx, &context));
    return WITHIN(context,
                  RUN(cudaGraphConditionalHandleCreate((void *)handle, graph, value, flags)));
}

typedef struct ConvertedNode {
    struct cudaGraphNodeParams node;
    ConvertedLaunch launch;
} ConvertedNode;

_Static_assert(sizeof(CUgraphNodeParams) == sizeof(struct cudaGraphNodeParams),
               "most types are passed as is");
_Static_assert(sizeof(CUDA_KERNEL_NODE_PARAMS_v3) == sizeof(CUDA_KERNEL_NODE_PARAMS),
               "a kernel is described alike in both");

static bool is_for_real_driver(const CUgraphNodeParams *in) {
    if (!real_driver || !in) return false;
    return in->type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP ||
           (in->type == CU_GRAPH_NODE_TYPE_KERNEL &&
            function_is_strange(function_of_node((const void *)&in->kernel)));
}

static CUresult convert(const CUgraphNodeParams *nodeParams, ConvertedNode *out) {
    REQUIRE_POINTER(nodeParams);
    *out = (ConvertedNode){.node.type = (int)nodeParams->type};
    void *content = out->node.reserved1;
    switch (nodeParams->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        TRY(launch_convert_node(&out->launch, (const void *)&nodeParams->kernel));
        memcpy(content, &out->launch.node, sizeof out->launch.node);
        return CUDA_SUCCESS;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        TRY(find_context(nodeParams->memcpy.copyCtx, &out->launch.context));
        return box_to_runtime(&nodeParams->memcpy.copyParams, &out->node.memcpy.copyParams);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        memcpy(content, &nodeParams->memset, sizeof out->node.memset);
        return find_context(nodeParams->memset.ctx, &out->launch.context);
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
        memcpy(content, &nodeParams->conditional, sizeof out->node.conditional);
        return find_context(nodeParams->conditional.ctx, &out->launch.context);
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        return driver_lacks("nodes of memory operations that were not captured");
    default:
        memcpy(content, nodeParams->reserved1, sizeof nodeParams->reserved1);
        return CUDA_SUCCESS;
    }
}

CUresult driver_cuGraphAddNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                  const CUgraphEdgeData *edges, size_t count,
                                  CUgraphNodeParams *in) {
    if (is_for_real_driver(in))
        return REAL(cuGraphAddNode_v2)(node, graph, after, edges, count, in);
    ConvertedNode out;
    TRY(convert(in, &out));
    CUresult result =
        WITHIN(out.launch.context,
               RUN(cudaGraphAddNode(node, graph, after, (const void *)edges, count, &out.node)));
    if (in->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) in->alloc.dptr = (uintptr_t)out.node.alloc.dptr;
    if (in->type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
        in->conditional.phGraph_out = out.node.conditional.phGraph_out;
    return converted_launch_release(&out.launch, result);
}

CUresult driver_cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams *in) {
    if (is_for_real_driver(in)) return PASS_ON(cuGraphNodeSetParams)(node, in);
    ConvertedNode out;
    TRY(convert(in, &out));
    return converted_launch_release(
        &out.launch, WITHIN(out.launch.context, RUN(cudaGraphNodeSetParams(node, &out.node))));
}

CUresult driver_cuGraphExecNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                         CUgraphNodeParams *in) {
    if (is_for_real_driver(in)) return PASS_ON(cuGraphExecNodeSetParams)(executable, node, in);
    ConvertedNode out;
    TRY(convert(in, &out));
    return converted_launch_release(
        &out.launch,
        WITHIN(out.launch.context, RUN(cudaGraphExecNodeSetParams(executable, node, &out.node))));
}
