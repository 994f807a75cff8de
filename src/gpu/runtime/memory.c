/* Allocating and freeing: each allocation gets a gap after it, and each free waits in quarantine.
 */
#include "base/settings.h"
#include "gpu/runtime/graphs.h"
#include "gpu/runtime/hazards/hazards.h"
#include "gpu/runtime/pool_usage.h"
#include "gpu/runtime/quarantine.h"

typedef struct GpuMemoryRequest {
    GpuObjectKind kind;
    bool is_managed;
    unsigned flags;
    cudaMemPool_t pool;
    cudaStream_t stream;
} GpuMemoryRequest;

static cudaError_t ask_cuda(const GpuMemoryRequest *request, void **memory, size_t size) {
    if (request->is_managed) return cuda()->cudaMallocManaged(memory, size, request->flags);
    if (request->kind == OBJECT_ALLOCATED) return cuda()->cudaMalloc(memory, size);
    if (request->kind == OBJECT_PINNED) return cuda()->cudaHostAlloc(memory, size, request->flags);
    if (!request->pool) return cuda()->cudaMallocAsync(memory, size, request->stream);
    return cuda()->cudaMallocFromPoolAsync(memory, size, request->pool, request->stream);
}

static void record(GpuObjectKind kind, bool is_everywhere, void *memory, size_t size, size_t gap,
                   cudaMemPool_t pool) {
    if (!memory) return;
    const GpuDevice *device = device_in_use();
    engine_lock();
    objects_add((GpuObject){.range = {.base = (uintptr_t)memory, .size = size + gap},
                            .size = size,
                            .kind = kind,
                            .device = is_everywhere ? ANY_DEVICE : device->number,
                            .context = device_slot(device),
                            .pool = pool});
    engine_unlock();
}

static cudaMemPool_t pool_of_stream(cudaStream_t stream) {
    int device = current_device();
    cudaMemPool_t pool = NULL;
    enum cudaStreamCaptureMode mode = own_calls_begin();
    cuda()->cudaStreamGetDevice(stream, &device);
    cuda()->cudaDeviceGetMemPool(&pool, device);
    own_calls_end(mode);
    return pool;
}

/* A pool's counters and a graph's nodes would show a gap to the program, so they get none. */
static cudaError_t allocate(GpuMemoryRequest request, void **memory, size_t size) {
    bool wants_gap = checking(CHECK_BOUNDS) && size > 0 && size + GAP_SIZE > size;
    size_t gap = wants_gap && request.kind != OBJECT_POOLED ? GAP_SIZE : 0;
    if (request.kind == OBJECT_PINNED) gap = hazards_pinned_gap(size, gap);
    cudaError_t error = ask_cuda(&request, memory, size + gap);
    if (error == cudaErrorMemoryAllocation && gap > 0) {
        gap = 0;
        error = ask_cuda(&request, memory, size);
    }
    if (error) return error;
    if (request.kind == OBJECT_POOLED && is_being_captured(request.stream))
        request.kind = OBJECT_OF_GRAPH;
    if (request.kind == OBJECT_POOLED && !request.pool)
        request.pool = pool_of_stream(request.stream);
    record(request.kind, request.is_managed || request.kind == OBJECT_PINNED, *memory, size, gap,
           request.pool);
    return cudaSuccess;
}

cudaError_t gpu_cudaMalloc(void **memory, size_t size) {
    return allocate((GpuMemoryRequest){.kind = OBJECT_ALLOCATED}, memory, size);
}

cudaError_t gpu_cudaMallocManaged(void **memory, size_t size, unsigned flags) {
    return allocate(
        (GpuMemoryRequest){.kind = OBJECT_ALLOCATED, .is_managed = true, .flags = flags}, memory,
        size);
}

cudaError_t gpu_cudaHostAlloc(void **memory, size_t size, unsigned flags) {
    return allocate((GpuMemoryRequest){.kind = OBJECT_PINNED, .flags = flags}, memory, size);
}

cudaError_t gpu_cudaMallocHost(void **memory, size_t size) {
    return gpu_cudaHostAlloc(memory, size, cudaHostAllocDefault);
}

cudaError_t gpu_cudaMallocAsync(void **memory, size_t size, cudaStream_t stream) {
    return allocate((GpuMemoryRequest){.kind = OBJECT_POOLED, .stream = stream}, memory, size);
}

cudaError_t gpu_cudaMallocFromPoolAsync(void **memory, size_t size, cudaMemPool_t pool,
                                        cudaStream_t stream) {
    if (!pool) return cuda()->cudaMallocFromPoolAsync(memory, size, pool, stream);
    return allocate((GpuMemoryRequest){.kind = OBJECT_POOLED, .pool = pool, .stream = stream},
                    memory, size);
}

cudaError_t gpu_cudaMallocPitch(void **memory, size_t *pitch, size_t width, size_t height) {
    TRY(cuda()->cudaMallocPitch(memory, pitch, width, height));
    record(OBJECT_ALLOCATED, false, *memory, *pitch * height, 0, NULL);
    return cudaSuccess;
}

cudaError_t gpu_cudaMalloc3D(struct cudaPitchedPtr *memory, struct cudaExtent extent) {
    TRY(cuda()->cudaMalloc3D(memory, extent));
    record(OBJECT_ALLOCATED, false, memory->ptr, memory->pitch * extent.height * extent.depth, 0,
           NULL);
    return cudaSuccess;
}

cudaError_t gpu_cudaGraphAddMemAllocNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                         const cudaGraphNode_t *dependencies, size_t count,
                                         struct cudaMemAllocNodeParams *parameters) {
    TRY(cuda()->cudaGraphAddMemAllocNode(node, graph, dependencies, count, parameters));
    record(OBJECT_OF_GRAPH, true, parameters->dptr, parameters->bytesize, 0, NULL);
    return cudaSuccess;
}

cudaError_t gpu_cudaHostRegister(void *memory, size_t size, unsigned flags) {
    TRY(cuda()->cudaHostRegister(memory, size, flags));
    void *on_device = NULL;
    cuda()->cudaHostGetDevicePointer(&on_device, memory, 0);
    record(OBJECT_REGISTERED, true, on_device, size, 0, NULL);
    return cudaSuccess;
}

static void forget(const void *memory) {
    engine_lock();
    GpuObject *object = objects_find((uintptr_t)memory);
    if (object && object->range.base == (uintptr_t)memory) objects_remove(object);
    engine_unlock();
}

cudaError_t gpu_cudaHostUnregister(void *memory) {
    void *on_device = NULL;
    cuda()->cudaHostGetDevicePointer(&on_device, memory, 0);
    TRY(cuda()->cudaHostUnregister(memory));
    forget(on_device);
    return cudaSuccess;
}

/* A copy, since another thread may free the object. Its size is 0 if there is none. */
static GpuObject look_up(const void *memory) {
    engine_lock();
    const GpuObject *object = objects_find((uintptr_t)memory);
    GpuObject copy = object ? *object : (GpuObject){.last_launch = NOT_FREED};
    engine_unlock();
    return copy;
}

static bool can_wait(const GpuObject *object, const void *memory, GpuObjectKind kind) {
    return checking(CHECK_BOUNDS) && object->size > 0 && object->kind == kind &&
           object->range.base == (uintptr_t)memory &&
           object->context == device_slot(device_in_use()) && quarantine_has_room_for(object);
}

static cudaError_t put_in_quarantine(const void *memory, uint64_t last_launch,
                                     cudaStream_t stream) {
    engine_lock();
    GpuObject *object = objects_find((uintptr_t)memory);
    bool is_live = object && object->last_launch == NOT_FREED;
    if (is_live) objects_mark_freed(object, last_launch);
    engine_unlock();
    if (!is_live) return cudaErrorInvalidValue;
    quarantine_add(object, stream);
    return cudaSuccess;
}

/* The record goes first: once CUDA has the memory back, another thread may be given it. */
static cudaError_t free_at_once(const GpuObject *object, void *memory,
                                cudaError_t (*release)(void *), cudaStream_t stream) {
    bool is_known = object->size > 0 && object->range.base == (uintptr_t)memory &&
                    object->kind != OBJECT_VARIABLE;
    if (is_known) forget(memory);
    cudaError_t error = release ? release(memory) : cuda()->cudaFreeAsync(memory, stream);
    if (error && is_known) {
        engine_lock();
        objects_add(*object);
        engine_unlock();
    }
    return error;
}

static cudaError_t free_and_wait(void *memory, GpuObjectKind kind, cudaError_t (*release)(void *)) {
    GpuObject object = look_up(memory);
    if (object.last_launch != NOT_FREED) return cudaErrorInvalidValue;
    if (!can_wait(&object, memory, kind)) return free_at_once(&object, memory, release, NULL);
    TRY(gpu_cudaDeviceSynchronize());
    return put_in_quarantine(memory, 0, NULL);
}

cudaError_t gpu_cudaFree(void *memory) {
    return free_and_wait(memory, OBJECT_ALLOCATED, cuda()->cudaFree);
}

cudaError_t gpu_cudaFreeHost(void *memory) {
    return free_and_wait(memory, OBJECT_PINNED, cuda()->cudaFreeHost);
}

/* CUDA alone knows whether a capture, of this stream or another, forbids the call. */
cudaError_t gpu_cudaFreeAsync(void *memory, cudaStream_t stream) {
    GpuObject object = look_up(memory);
    if (object.last_launch != NOT_FREED) return cudaErrorInvalidValue;
    if (!can_wait(&object, memory, OBJECT_POOLED) || graphs_capture_is_open() ||
        is_being_captured(stream))
        return free_at_once(&object, memory, NULL, stream);
    return put_in_quarantine(memory, launches_so_far(), stream);
}

cudaError_t gpu_cudaPointerGetAttributes(struct cudaPointerAttributes *attributes,
                                         const void *pointer) {
    GpuObject object = look_up(pointer);
    bool is_in_gap = object.size > 0 && (uintptr_t)pointer - object.range.base >= object.size;
    bool is_hidden = is_in_gap || object.last_launch != NOT_FREED;
    return cuda()->cudaPointerGetAttributes(attributes, is_hidden ? NULL : pointer);
}

/* These show how much memory is in use, or need all of a pool's to be free. */

cudaError_t gpu_cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
    quarantine_empty();
    return cuda()->cudaMemGetInfo(free_bytes, total_bytes);
}

cudaError_t gpu_cudaMemPoolGetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute,
                                        void *value) {
    if (attribute == cudaMemPoolAttrReservedMemCurrent) quarantine_empty();
    uint64_t *bytes = value;
    engine_lock();
    cudaError_t error = cuda()->cudaMemPoolGetAttribute(pool, attribute, value);
    if (!error && attribute == cudaMemPoolAttrUsedMemCurrent) *bytes = pool_usage_now(pool, *bytes);
    if (!error && attribute == cudaMemPoolAttrUsedMemHigh) *bytes = pool_usage_peak(pool, *bytes);
    engine_unlock();
    return error;
}

cudaError_t gpu_cudaMemPoolSetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute,
                                        void *value) {
    engine_lock();
    cudaError_t error = cuda()->cudaMemPoolSetAttribute(pool, attribute, value);
    if (!error && attribute == cudaMemPoolAttrUsedMemHigh) pool_usage_reset_peak(pool);
    engine_unlock();
    return error;
}

cudaError_t gpu_cudaMemPoolTrimTo(cudaMemPool_t pool, size_t bytes_to_keep) {
    quarantine_empty();
    return cuda()->cudaMemPoolTrimTo(pool, bytes_to_keep);
}

cudaError_t gpu_cudaMemPoolDestroy(cudaMemPool_t pool) {
    quarantine_empty();
    TRY(cuda()->cudaMemPoolDestroy(pool));
    engine_lock();
    objects_forget_pool(pool);
    pool_usage_reset_peak(pool);
    engine_unlock();
    return cudaSuccess;
}
