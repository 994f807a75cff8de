/* What each CUDA call means for the order of work, and for what is written. */
#include "gpu/runtime/hazards/follow.h"

#include "api/call.h"
#include "api/errors.h"
#include "base/settings.h"
#include "gpu/runtime/graphs.h"
#include "gpu/runtime/hazards/pinned.h"
#include "protection/protection.h"

#include <stdatomic.h>
#include <string.h>

static atomic_bool has_streams; /* beside the legacy one */

static bool follows_order(void) {
    return checking(has_streams || current_call.per_thread ? CHECK_SYNC | CHECK_RACES
                                                           : CHECK_RACES);
}

bool hazards_are_followed(void) {
    return (follows_order() || checking(CHECK_INIT)) && !unseen_work_is_expected();
}

void hazards_start(void) {
    if (checking(CHECK_RACES)) pinned_start();
}

void hazards_finish(void) {
    pinned_finish();
    if ((follows_order() || checking(CHECK_INIT)) && unseen_work_is_expected())
        observer->remark("stream races and unwritten memory were not looked for once a library or "
                         "the driver had been given work that Culprit cannot see");
}

void hazards_forget(Extent extent) {
    if (!hazards_are_followed()) return;
    uses_forget(extent);
    unwritten_remove(extent);
}

void hazards_forget_all(void) {
    uses_forget(ALL_MEMORY);
    unwritten_remove(ALL_MEMORY);
}

void hazards_remove_object(const GpuObject *object) {
    hazards_forget((Extent){object->range.base, object->range.size});
    if (object_is_on_host(object)) pinned_remove(object->range.base);
}

bool follow_begin(void) {
    if (current_call.per_thread) has_streams = true;
    if (hazards_are_followed()) {
        engine_lock();
        return true;
    }
    pinned_forget(ALL_MEMORY); /* no wait would end these claims any more */
    return false;
}

void follow_end(Hazards *found) {
    bool needs_sealing = pinned_retire();
    engine_unlock();
    if (needs_sealing) pinned_seal();
    for (size_t i = 0; i < found->count; i++) observer->hazard(&found->items[i]);
    ARRAY_FREE(found);
}

bool follow_can_judge(void) {
    return !graphs_capture_is_open() && order_is_certain();
}

RangeUse follow_issue(WorkKind kind, cudaStream_t stream) {
    return (RangeUse){.work = {.kind = kind,
                               .call = current_call.name,
                               .site = call_site(),
                               .stream = call_stream(stream),
                               .device = current_device()},
                      .turn = order_issue(stream)};
}

RangeUse follow_touch(RangeUse work, AccessKind kind, RowSet rows, Hazards *found) {
    if (rows.count == 0 || rows.width == 0) return work;
    work.kind = kind;
    work.extent = (Extent){(uintptr_t)rows.pointer, (rows.count - 1) * rows.pitch + rows.width};
    work.is_exact = true;
    if (rows.count > 1 && rows.pitch > rows.width) {
        work.pitch = rows.pitch;
        work.width = rows.width;
    }
    if (object_at(rows.pointer) && follows_order() && follow_can_judge()) uses_add(&work, found);
    if (kind == ACCESS_WRITE) unwritten_remove_range((KirRange){work.extent, !work.pitch});
    return work;
}

static void add_unfollowed_work(cudaStream_t stream) {
    order_issue(stream);
    order_doubt_latest();
    uses_forget(ALL_MEMORY);
}

/* Another thread may hear from such work before we have followed it. */
void follow_ahead(void) {
    pinned_forget(ALL_MEMORY);
}

/* A wait that fails has ended the work too. */
void follow_failure(cudaError_t error) {
    if (error_is_sticky(error)) pinned_forget(ALL_MEMORY);
}

/* ---- Kernels ---- */

static bool is_unfollowed(const GpuLaunch *launch) {
    return !launch || !launch->kernel->function || launch->kernel->may_wait;
}

void follow_launch_ahead(const Dispatch *dispatch) {
    if (is_unfollowed(dispatch->launch)) follow_ahead();
}

static bool may_start_early(const cudaLaunchConfig_t *config) {
    for (unsigned i = 0; config && i < config->numAttrs; i++)
        if (config->attrs[i].id == cudaLaunchAttributeProgrammaticStreamSerialization)
            return config->attrs[i].val.programmaticStreamSerializationAllowed;
    return false;
}

static void add_launch(const Dispatch *dispatch, const DispatchRequest *request, Hazards *found) {
    cudaStream_t stream = request->stream;
    const GpuLaunch *launch = dispatch->launch;
    if (is_unfollowed(launch)) {
        add_unfollowed_work(stream);
    } else {
        bool is_early = may_start_early(request->config) && checking(CHECK_RACES);
        StreamTurn overtaken = is_early ? order_last_unawaited(stream) : (StreamTurn){0};
        RangeUse work = follow_issue(WORK_KERNEL, stream);
        work.work.kernel = launch->facts.kernel;
        if (follow_can_judge() && overtaken.number)
            kernel_judge_early(launch, &work, overtaken, found);
        if (follow_can_judge() && follows_order()) kernel_add_uses(dispatch, &work, found);
        if (follow_can_judge()) kernel_judge_reads(dispatch, &work, found);
    }
    kernel_mark_written(dispatch);
    if (call_launches_block()) pinned_forget(ALL_MEMORY);
}

void follow_launch(const Dispatch *dispatch, const DispatchRequest *request) {
    FOLLOW(add_launch(dispatch, request, &found));
}

/* ---- Library calls ---- */

/* Returns whether it has filled in `fault`. A collective writes only when all ranks have come. */
static bool add_operation(const StreamOperation *operation, bool meets_others, WorkFacts *facts,
                          OperandFault *fault, Hazards *found) {
    RangeUse work = follow_issue(WORK_OPERATION, operation->stream);
    *facts = work.work;
    if (follow_can_judge() && follows_order())
        operation_add_uses(operation, &work, !meets_others, found);
    bool reads_unwritten = follow_can_judge() && !found->count && checking(CHECK_INIT) &&
                           operation_reads_unwritten(operation, fault);
    if (operation_is_awaited(operation)) order_host_awaits_latest();
    if (meets_others) add_unfollowed_work(operation->stream);
    return reads_unwritten;
}

/* Another process may fetch a message by itself, with a system call. */
static void exempt_operands(const StreamOperation *operation) {
    for (unsigned i = 0; i < operation->operand_count; i++)
        pinned_exempt((uintptr_t)operation->operands[i].pointer);
}

void follow_unseen(const StreamOperation *operation, unsigned effects) {
    WorkFacts work;
    OperandFault fault;
    bool has_fault = false;
    FOLLOW({
        if (operation && !operation->is_outside_streams)
            has_fault = add_operation(operation, effects & UNSEEN_MEETS, &work, &fault, &found);
        if (operation && operation->is_outside_streams) exempt_operands(operation);
        if (operation) operation_mark_written(operation);
        if (effects & UNSEEN_WAITS) uses_forget(ALL_MEMORY);
        if (effects & UNSEEN_WRITES) unwritten_remove(ALL_MEMORY);
    });
    fault.work = &work;
    if (has_fault) observer->operand_fault(&fault);
}

/* ---- Allocations ---- */

static void add_blank(const void *memory, size_t size) {
    if (memory && checking(CHECK_INIT) && !graphs_capture_is_open())
        unwritten_add((Extent){(uintptr_t)memory, size});
}

void follow_cudaMalloc(void **memory, size_t size) {
    FOLLOW(add_blank(*memory, size));
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is CUDA's
void follow_cudaMallocPitch(void **memory, size_t *pitch, size_t width, size_t height) {
    (void)width;
    follow_cudaMalloc(memory, *pitch * height);
}

void follow_cudaMallocAsync(void **memory, size_t size, cudaStream_t stream) {
    FOLLOW({
        follow_touch(follow_issue(WORK_ALLOCATE, stream), ACCESS_WRITE, one_row(*memory, size),
                     &found);
        add_blank(*memory, size);
    });
}

/* CUDA packs small allocations, and we protect no page that two of them share. */
size_t hazards_pinned_gap(size_t size, size_t gap) {
    size_t padded = align_up(size + gap, system_page_size());
    return checking(CHECK_RACES) && padded > size ? padded - size : gap;
}

/* A device that walks the host's page tables would meet the protection itself. */
static void add_pinned(const void *memory, bool is_plain_memory) {
    if (!checking(CHECK_RACES)) return;
    int shares_tables = 0;
    cuda()->cudaDeviceGetAttribute(
        &shares_tables, cudaDevAttrPageableMemoryAccessUsesHostPageTables, current_device());
    engine_lock();
    const GpuObject *object = object_at(memory);
    if (object && object_is_on_host(object))
        pinned_add((Extent){object->range.base, object->range.size},
                   is_plain_memory && !shares_tables);
    engine_unlock();
}

void follow_cudaHostAlloc(void **memory, size_t size, unsigned flags) {
    (void)size, (void)flags;
    add_pinned(*memory, true);
}

void follow_cudaMallocHost(void **memory, size_t size) {
    follow_cudaHostAlloc(memory, size, cudaHostAllocDefault);
}

/* Read-only pages are not ours to make writable. */
void follow_cudaHostRegister(void *memory, size_t size, unsigned flags) {
    (void)size;
    add_pinned(memory, !(flags & (cudaHostRegisterReadOnly | cudaHostRegisterIoMemory)));
}

void follow_cudaFreeAsync(void *memory, cudaStream_t stream) {
    FOLLOW({
        const GpuObject *object = object_at(memory);
        RowSet all = one_row(memory, object ? object->size : 0);
        follow_touch(follow_issue(WORK_FREE, stream), ACCESS_WRITE, all, &found);
    });
}

void follow_cudaFree(void *memory) {
    if (memory) follow_cudaDeviceSynchronize();
}

void follow_cudaFreeHost(void *memory) {
    follow_cudaFree(memory);
}

/* ---- Streams and events ---- */

void follow_cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    has_streams = true;
    FOLLOW(order_add_stream(*stream, flags));
}

void follow_cudaStreamCreate(cudaStream_t *stream) {
    follow_cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

void follow_cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority) {
    (void)priority;
    follow_cudaStreamCreateWithFlags(stream, flags);
}

void follow_cudaStreamDestroy(cudaStream_t stream) {
    FOLLOW(order_remove_stream(stream));
}

void follow_cudaDeviceSynchronize(void) {
    FOLLOW(order_host_awaits_all(); uses_forget(ALL_MEMORY));
}

void follow_cudaStreamSynchronize(cudaStream_t stream) {
    FOLLOW(order_issue(stream); order_host_awaits_latest());
}

void follow_cudaStreamQuery(cudaStream_t stream) {
    follow_cudaStreamSynchronize(stream);
}

void follow_cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    (void)flags;
    FOLLOW(order_wait_for_event(stream, event));
}

void follow_cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    FOLLOW(order_record_event(event, stream));
}

void follow_cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
    (void)flags;
    follow_cudaEventRecord(event, stream);
}

void follow_cudaEventSynchronize(cudaEvent_t event) {
    FOLLOW(order_host_awaits_event(event));
}

void follow_cudaEventQuery(cudaEvent_t event) {
    follow_cudaEventSynchronize(event);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is CUDA's
void follow_cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
    (void)milliseconds;
    FOLLOW(order_host_awaits_event(start); order_host_awaits_event(end));
}

void follow_cudaEventDestroy(cudaEvent_t event) {
    FOLLOW(order_remove_event(event));
}

/* ---- Work that is not followed ---- */

void follow_cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data) {
    (void)function, (void)data;
    FOLLOW(add_unfollowed_work(stream));
}

void follow_cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void *data,
                                  unsigned flags) {
    (void)callback, (void)data, (void)flags;
    FOLLOW(add_unfollowed_work(stream));
}

void follow_cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
    (void)graph;
    FOLLOW(add_unfollowed_work(stream); hazards_forget_all());
}

typedef enum Effect {
    EFFECT_NOT_LOOKED_UP,
    EFFECT_NONE,
    EFFECT_ANY,     /* it may write anything, and wait for anything */
    EFFECT_LASTING, /* and so may others from now on */
} Effect;

static Effect effect_of(const char *name) {
    static const struct {
        const char *word;
        Effect effect;
    } words[] = {
        {"Memcpy", EFFECT_ANY},      {"Memset", EFFECT_ANY},         {"Free", EFFECT_ANY},
        {"Unregister", EFFECT_ANY},  {"Prefetch", EFFECT_ANY},       {"AttachMem", EFFECT_ANY},
        {"FromPool", EFFECT_ANY},    {"Surface", EFFECT_ANY},        {"Reset", EFFECT_ANY},
        {"Ipc", EFFECT_LASTING},     {"PoolExport", EFFECT_LASTING}, {"Semaphore", EFFECT_LASTING},
        {"Graphics", EFFECT_LASTING}};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strstr(name, words[i].word)) return words[i].effect;
    return EFFECT_NONE;
}

void follow_other(Entry entry, const char *name) {
    static _Atomic uint8_t effects[ENTRY_COUNT];
    if (effects[entry] == EFFECT_NOT_LOOKED_UP) effects[entry] = effect_of(name);
    Effect effect = effects[entry];
    if (effect == EFFECT_NONE) return;
    if (effect == EFFECT_LASTING) unseen_work_expect();
    engine_lock();
    if (effect == EFFECT_ANY) hazards_forget_all();
    engine_unlock();
}
