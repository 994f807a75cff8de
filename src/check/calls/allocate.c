/* Calls that allocate. Running out of memory is no mistake, but is remembered in case the null
 * pointer is used. */
#include "check/calls/captures.h"
#include "check/calls/handle_rules.h"
#include "check/calls/registration.h"
#include "check/calls/rules.h"
#include "check/host/libc_free.h"
#include "check/host/margins.h"
#include "check/ledger/recent.h"
#include "check/timeline.h"
#include "report/activity.h"

static void record_allocation(Allocation allocation) {
    allocation.life.made = this_step();
    allocation.life.context = life_context_on(allocation.life.device).id;
    ledger_add(allocation);
    margin_paint(&allocation);
    if (allocation.allocator == ALLOCATOR_PINNED || allocation.allocator == ALLOCATOR_MANAGED)
        libc_free_watch();
    activity_event((TimelineEvent){
        .kind = EVENT_ALLOCATE,
        .device = allocation.life.device,
        .site = call_site(),
        .name = allocation.life.made.call,
        .address = allocation.base,
        .size = allocation.size,
        .variable = timeline_variable(allocation.life.made),
    });
}

static Allocation on_current_device(Allocator allocator, uint64_t size) {
    return (Allocation){
        .size = size, .allocator = allocator, .life.device = engine_current_device()};
}

static cudaError_t record(cudaError_t error, void *const *result, Allocation allocation) {
    if (error == cudaSuccess && *result) {
        allocation.base = (uintptr_t)*result;
        record_allocation(allocation);
    } else if (error == cudaSuccess || error == cudaErrorMemoryAllocation) {
        recent_add_null_allocation((NullAllocation){this_step(), allocation.size, error});
    }
    return error;
}

cudaError_t check_cudaMalloc(void **devPtr, size_t size) {
    cudaError_t error = engine_calls.cudaMalloc(devPtr, size);
    return record(error, devPtr, on_current_device(ALLOCATOR_DEVICE, size));
}

cudaError_t check_cudaMallocManaged(void **devPtr, size_t size, unsigned flags) {
    cudaError_t error = engine_calls.cudaMallocManaged(devPtr, size, flags);
    return record(error, devPtr, on_current_device(ALLOCATOR_MANAGED, size));
}

cudaError_t check_cudaMallocHost(void **ptr, size_t size) {
    cudaError_t error = engine_calls.cudaMallocHost(ptr, size);
    return record(error, ptr, on_current_device(ALLOCATOR_PINNED, size));
}

cudaError_t check_cudaHostAlloc(void **pHost, size_t size, unsigned flags) {
    cudaError_t error = engine_calls.cudaHostAlloc(pHost, size, flags);
    return record(error, pHost, on_current_device(ALLOCATOR_PINNED, size));
}

cudaError_t check_cudaHostRegister(void *ptr, size_t size, unsigned flags) {
    cudaError_t error = admit_registration(ptr, size, flags);
    if (error == cudaSuccess) error = engine_calls.cudaHostRegister(ptr, size, flags);
    if (error != cudaSuccess) return error;
    return record(error, &ptr, on_current_device(ALLOCATOR_REGISTERED, size));
}

static Allocation pitched(size_t pitch, size_t rows) {
    Allocation allocation = on_current_device(ALLOCATOR_DEVICE, pitch * rows);
    allocation.pitch = pitch;
    return allocation;
}

cudaError_t check_cudaMallocPitch(void **devPtr, size_t *pitch, size_t width, size_t height) {
    cudaError_t error = engine_calls.cudaMallocPitch(devPtr, pitch, width, height);
    return record(error, devPtr, pitched(error == cudaSuccess ? *pitch : width, height));
}

cudaError_t check_cudaMalloc3D(struct cudaPitchedPtr *pitchedDevPtr, struct cudaExtent extent) {
    cudaError_t error = engine_calls.cudaMalloc3D(pitchedDevPtr, extent);
    if (!pitchedDevPtr) return error;
    size_t pitch = error == cudaSuccess ? pitchedDevPtr->pitch : extent.width;
    return record(error, &pitchedDevPtr->ptr, pitched(pitch, extent.height * extent.depth));
}

/* A pool may hold another device's memory, or the host's. */
static cudaError_t record_from_pool(cudaError_t error, void *const *result, size_t size,
                                    cudaStream_t stream) {
    Allocation allocation = {.size = size, .life.device = device_of_stream(stream)};
    struct cudaPointerAttributes attributes;
    if (error == cudaSuccess && stream_is_capturing(stream)) {
        allocation.allocator = ALLOCATOR_GRAPH;
    } else if (error == cudaSuccess && engine_pointer_attributes((uintptr_t)*result, &attributes)) {
        allocation.allocator = allocator_of_type(attributes.type);
        allocation.life.device = attributes.device;
    }
    allocation.is_from_pool = true;
    return record(error, result, allocation);
}

cudaError_t check_cudaMallocAsync(void **devPtr, size_t size, cudaStream_t hStream) {
    cudaError_t error = engine_calls.cudaMallocAsync(devPtr, size, hStream);
    return record_from_pool(error, devPtr, size, hStream);
}

cudaError_t check_cudaMallocFromPoolAsync(void **ptr, size_t size, cudaMemPool_t memPool,
                                          cudaStream_t stream) {
    cudaError_t error = engine_calls.cudaMallocFromPoolAsync(ptr, size, memPool, stream);
    return record_from_pool(error, ptr, size, stream);
}

cudaError_t check_cudaGraphAddMemAllocNode(cudaGraphNode_t *pGraphNode, cudaGraph_t graph,
                                           const cudaGraphNode_t *pDependencies,
                                           size_t numDependencies,
                                           struct cudaMemAllocNodeParams *nodeParams) {
    cudaError_t error = engine_calls.cudaGraphAddMemAllocNode(pGraphNode, graph, pDependencies,
                                                              numDependencies, nodeParams);
    if (error != cudaSuccess) return error;
    Allocation allocation = {
        .size = nodeParams->bytesize, .allocator = ALLOCATOR_GRAPH, .is_from_pool = true};
    allocation.life.device = nodeParams->poolProps.location.id;
    return record(error, &nodeParams->dptr, allocation);
}
