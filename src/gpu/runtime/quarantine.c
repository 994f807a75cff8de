#include "gpu/runtime/quarantine.h"

#include "gpu/runtime/device.h"
#include "gpu/runtime/pool_usage.h"

#define MOST_BYTES (256 * MIB)
#define MOST_OBJECTS 1024
#define ANY_CONTEXT CONTEXT_SLOTS

/* It waits for each stream-ordered free, so that a later free on it is in order too. */
typedef struct Undertaker {
    cudaStream_t stream;
    cudaEvent_t event;
    uint32_t resets;
} Undertaker;

static struct {
    GpuObject *oldest, *newest;
    uint64_t bytes, count;
    Undertaker undertakers[CONTEXT_SLOTS];
} quarantine;

bool quarantine_has_room_for(const GpuObject *object) {
    return object->range.size <= MOST_BYTES;
}

/* The engine's lock is held, and the context is the current one. */
static void follow_stream(size_t context, cudaStream_t stream) {
    Undertaker *undertaker = &quarantine.undertakers[context];
    uint32_t resets = device_in_slot(context)->resets;
    if (!undertaker->stream || undertaker->resets != resets) {
        *undertaker = (Undertaker){.resets = resets};
        cuda()->cudaStreamCreateWithFlags(&undertaker->stream, cudaStreamNonBlocking);
        cuda()->cudaEventCreateWithFlags(&undertaker->event, cudaEventDisableTiming);
    }
    cuda()->cudaEventRecord(undertaker->event, stream);
    cuda()->cudaStreamWaitEvent(undertaker->stream, undertaker->event, 0);
}

/* The engine's lock is held. */
static GpuObject *take_oldest(size_t context) {
    GpuObject *before = NULL, *object = quarantine.oldest;
    for (; object && context != ANY_CONTEXT && object->context != context;
         object = object->next_freed)
        before = object;
    if (!object) return NULL;
    *(before ? &before->next_freed : &quarantine.oldest) = object->next_freed;
    if (object == quarantine.newest) quarantine.newest = before;
    quarantine.bytes -= object->range.size;
    quarantine.count--;
    if (objects_find(object->range.base) == object) objects_remove(object);
    return object;
}

/* Entered with the engine's lock, which this gives up. An undertaker may end once that is gone. */
static void release(GpuObject *object, bool waits) {
    void *memory = pointer_to(object->range.base);
    cudaStream_t stream = quarantine.undertakers[object->context].stream;
    enum cudaStreamCaptureMode mode = own_calls_begin();
    if (object->kind == OBJECT_POOLED) pool_usage_free(object, stream);
    engine_unlock();
    if (object->kind == OBJECT_PINNED)
        cuda()->cudaFreeHost(memory);
    else if (object->kind != OBJECT_POOLED)
        cuda()->cudaFree(memory);
    else if (waits)
        cuda()->cudaStreamSynchronize(stream);
    own_calls_end(mode);
    free(object);
}

static bool release_oldest(size_t context, bool only_if_full) {
    engine_lock();
    bool is_full = quarantine.bytes > MOST_BYTES || quarantine.count > MOST_OBJECTS;
    GpuObject *object = is_full || !only_if_full ? take_oldest(context) : NULL;
    if (object)
        release(object, !only_if_full);
    else
        engine_unlock();
    return object != NULL;
}

void quarantine_add(GpuObject *object, cudaStream_t stream) {
    engine_lock();
    if (object->kind == OBJECT_POOLED) {
        enum cudaStreamCaptureMode mode = own_calls_begin();
        follow_stream(object->context, stream);
        pool_usage_hold(object);
        own_calls_end(mode);
    }
    *(quarantine.oldest ? &quarantine.newest->next_freed : &quarantine.oldest) = object;
    quarantine.newest = object;
    quarantine.bytes += object->range.size;
    quarantine.count++;
    engine_unlock();
    while (release_oldest(ANY_CONTEXT, true)) continue;
}

bool quarantine_empty(void) {
    bool released = false;
    while (release_oldest(ANY_CONTEXT, false)) released = true;
    return released;
}

void quarantine_end_context(size_t slot) {
    while (release_oldest(slot, false)) continue;
}
