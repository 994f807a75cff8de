/* The way into the CPU runtime: each call that it defines, wrapped in the runtime's lock. */
#include "cpu/engine.h"

#include "base/settings.h"
#include "cpu/exec/exec.h"
#include "cpu/machine/services.h"
#include "cpu/runtime/allocations/mappings.h"
#include "cpu/runtime/kernels/module.h"
#include "cpu/runtime/streams/operation.h"
#include "cpu/runtime/streams/stream.h"

/* An exit waits for the devices' own work without limit, but not for a host function, which may
 * never return: for one look, or for more if that keeps kernels from running. */
#define EXIT_LOOK_NANOSECONDS 1000000000u
#define LOOKS_FOR_KERNELS 10

#define POOL_PATIENCE_NANOSECONDS 2000000000u

_Atomic bool process_is_exiting;
_Thread_local bool call_leaves_work;

static _Thread_local bool is_inside;
static _Atomic bool has_started;
static bool is_forked_child;

bool call_enter(void) {
    if (is_forked_child || is_inside) return false;
    is_inside = true;
    scheduler_lock();
    return true;
}

void call_leave(void) {
    scheduler_unlock();
    if (call_leaves_work) watch_return_to_host();
    call_leaves_work = is_inside = false;
}

/* The threads and the device memory stay with the parent. */
static void leave_devices_behind(void) {
    is_forked_child = has_started;
}

static cudaError_t begin_call(void) {
    if (is_forked_child)
        return REFUSE_NOW(cudaErrorInitializationError,
                          "this process was forked after CUDA had started in its parent");
    if (!has_started) has_started = true;

    /* A signal handler that interrupted a call is, in practice, on its way out of the process. */
    if (!call_enter()) return cudaErrorCudartUnloading;
    cudaError_t error = devices_start();
    if (error != cudaSuccess) call_leave();
    return error;
}

static cudaError_t end_call(cudaError_t error) {
    call_leave();
    return error;
}

#define LOCKED(name, parameters, arguments)                                                        \
    static cudaError_t locked_##name parameters {                                                  \
        TRY(begin_call());                                                                         \
        return end_call(cpu_##name arguments);                                                     \
    }

#define API(name, parameters, arguments, twin)                                                     \
    __attribute__((weak, visibility("hidden"))) cudaError_t cpu_##name parameters;                 \
    LOCKED(name, parameters, arguments)
#include "api/entries.def"

#define VIRTUAL LOCKED
#include "api/virtual_memory.def"

#define SERVICE LOCKED
#include "api/driver_services.def"

static const DriverServices driver_services = {
#define SERVICE(name, parameters, arguments) .name = locked_##name,
#include "api/driver_services.def"
};

static bool find_mapping(uint64_t address, MappingFacts *facts) {
    if (!call_enter()) return false;
    bool is_mapped = mapping_describe(address, facts);
    call_leave();
    return is_mapped;
}

static const VirtualMemory virtual_memory = {
    .find_mapping = find_mapping,
#define VIRTUAL(name, parameters, arguments) .name = locked_##name,
#include "api/virtual_memory.def"
};

/* These two need no device, and do not start CUDA. */
static cudaError_t get_runtime_version(int *runtimeVersion) {
    REQUIRE_POINTER(runtimeVersion);
    *runtimeVersion = CUDART_VERSION;
    return cudaSuccess;
}

static cudaError_t get_driver_version(int *driverVersion) {
    REQUIRE_POINTER(driverVersion);
    return get_runtime_version(driverVersion);
}

static cudaError_t init_module(Module *module) {
    TRY(begin_call());
    return end_call(module_init(module));
}

static cudaError_t list_module(Module *module) {
    TRY(begin_call());
    return end_call(module_list(module));
}

static void unload_module(Module *module) {
    if (!has_started || !call_enter()) return;
    module_unload(module);
    call_leave();
}

static cudaError_t run_operation(const StreamOperation *operation) {
    cudaError_t error = begin_call();
    if (error == cudaSuccess) return end_call(operation_submit(operation));
    if (operation->release) operation->release(operation->arguments);
    return error;
}

static void await_operation(Pending *pending) {
    if (!call_enter()) return;
    operation_await(pending);
    call_leave();
}

static void carve(const void *base, size_t size) {
    if (!is_forked_child) pieces_add(address_of(base), size);
}

static void release_carved(const void *base) {
    if (!is_forked_child) pieces_free(address_of(base));
}

static void forget_carved(const void *base, size_t size) {
    if (!is_forked_child) pieces_forget(address_of(base), size);
}

static void mark_initialized(const void *base, size_t size) {
    if (!is_forked_child) watch_mark_written(address_of(base), size);
}

/* Queued work may wait for this very thread, so only for a while, and once for any such work. */
static bool becomes_idle(void) {
    static Job *awaited_in_vain;
    if (awaited_in_vain && awaited_in_vain->state != JOB_FINISHED) return false;
    Job *fence = streams_fence(ALL_DEVICES, NULL);
    bool is_idle =
        fence->state == JOB_FINISHED || job_wait_briefly(fence, POOL_PATIENCE_NANOSECONDS);
    job_assign(&awaited_in_vain, is_idle ? NULL : fence);
    job_release(fence);
    return is_idle;
}

static void mark_uninitialized(const void *base, size_t size) {
    if (!checking(CHECK_INIT) || in_host_function || !call_enter()) return;
    bool is_idle = becomes_idle();
    call_leave();
    if (is_idle) watch_mark_unwritten(address_of(base), size);
}

static bool is_busy(void) {
    return !is_forked_child && scheduler_has_kernels();
}

/* Whether all kernels have ended, but for those that other threads have launched meanwhile. */
static bool finish_work(void) {
    Job *fence = streams_fence(ALL_DEVICES, NULL);
    exec_host_has_left(true);
    for (unsigned idle_looks = 0; !job_wait_briefly(fence, EXIT_LOOK_NANOSECONDS);) {
        idle_looks = scheduler_is_computing() ? 0 : idle_looks + 1;
        if (idle_looks >= (is_busy() ? LOOKS_FOR_KERNELS : 1)) break;
    }
    exec_host_has_left(false);
    bool is_done = fence->state == JOB_FINISHED || !is_busy();
    job_release(fence);
    return is_done;
}

static bool finish(bool is_final) {
    if (!has_started || is_forked_child) return true;
    if (is_final) process_is_exiting = true;
    bool is_done = !is_busy();
    if (!in_host_function && call_enter()) {
        is_done = finish_work();
        call_leave();
    }
    services_flush_output();
    exec_finish();
    watch_finish();
    return is_done;
}

static void *host_margin(uint64_t base, uint64_t size) {
    const MemoryObject *object = is_forked_child ? NULL : memory_find(base);
    bool has_one = object && (object->kind == OBJECT_PINNED || object->kind == OBJECT_MANAGED) &&
                   object->base == base && object->size == size;
    return has_one ? memory_bytes(object, base + size) : NULL;
}

const Engine *cpu_engine_start(const Observer *observer) {
    static Runtime calls;
    static const Engine engine = {
        .name = "cpu",
        .calls = &calls,
        .virtual_memory = &virtual_memory,
        .driver_services = &driver_services,
        .enter_context = context_enter,
        .init_module = init_module,
        .unload_module = unload_module,
        .list_module = list_module,
        .carve = carve,
        .release_carved = release_carved,
        .forget_carved = forget_carved,
        .mark_initialized = mark_initialized,
        .mark_uninitialized = mark_uninitialized,
        .host_margin = host_margin,
        .run_operation = run_operation,
        .await_operation = await_operation,
        .is_device_heap = memory_was_heap,
        .finish = finish,
        .is_busy = is_busy,
    };
#define API(name, parameters, arguments, twin) calls.name = cpu_##name ? locked_##name : NULL;
#include "api/entries.def"
    calls.cudaRuntimeGetVersion = get_runtime_version;
    calls.cudaDriverGetVersion = get_driver_version;

    pthread_atfork(NULL, NULL, leave_devices_behind);
    exec_start(observer);
    watch_start(observer);
    operations_start(observer);
    return &engine;
}
