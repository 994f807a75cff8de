#include "driver/context.h"

#include "base/map.h"
#include "check/calls/devices.h"
#include "check/calls/invocation.h"
#include "check/calls/table.h"
#include "check/engine.h"
#include "driver/libraries.h"

#include <pthread.h>
#include <stdatomic.h>

#define MAX_STACK_DEPTH 128
#define NO_VISIT (-1)

static struct {
    pthread_mutex_t lock;
    Map by_handle;
    Map primaries;                      /* by device */
    Context *created[CONTEXT_ID_COUNT]; /* the live ones */
} contexts = {.lock = PTHREAD_MUTEX_INITIALIZER};

static atomic_bool is_initialized;

/* On a GPU, hidden runtimes start primary contexts without our knowing which. */
static atomic_bool runtime_holds_primaries;

static _Thread_local struct {
    Context *items[MAX_STACK_DEPTH];
    size_t depth;
} stack;

void contexts_lock(void) {
    pthread_mutex_lock(&contexts.lock);
}

void contexts_unlock(void) {
    pthread_mutex_unlock(&contexts.lock);
}

__attribute__((constructor)) static void survive_fork(void) {
    pthread_atfork(contexts_lock, contexts_unlock, contexts_unlock);
}

/* ---- Records ---- */

static Context *top(void) {
    return stack.depth > 0 ? stack.items[stack.depth - 1] : NULL;
}

void context_note_init(void) {
    if (!is_initialized) is_initialized = true;
}

void driver_note_hidden_runtime(void) {
    if (!real_driver) context_note_init();
    if (real_driver && !runtime_holds_primaries) runtime_holds_primaries = true;
}

void driver_note_runtime_call(void) {
    if (!real_driver) context_note_init();
}

/* With the lock held. */
static Context *add(ContextKind kind, CUdevice device, CUcontext real) {
    Context *context = HEAP_NEW(Context);
    *context = (Context){.kind = kind,
                         .handle = real ? real : (CUcontext)context,
                         .is_active = kind != CONTEXT_PRIMARY,
                         .ref.device = device,
                         .serial = life_next_serial()};
    map_put(&contexts.by_handle, (uintptr_t)context->handle, context);
    return context;
}

Context *context_find(CUcontext handle) {
    contexts_lock();
    Context *context = map_get(&contexts.by_handle, (uintptr_t)handle);
    contexts_unlock();
    return context;
}

CUresult context_primary(CUdevice device, Context **context) {
    contexts_lock();
    CUresult result = CUDA_SUCCESS;
    *context = map_get(&contexts.primaries, device);
    CUcontext real = NULL;
    if (!*context && real_driver) result = REAL(cuDevicePrimaryCtxRetain)(&real, device);
    if (!*context && result == CUDA_SUCCESS) {
        *context = add(CONTEXT_PRIMARY, device, real);
        map_put(&contexts.primaries, device, *context);
    }
    contexts_unlock();
    return result;
}

CUresult context_create(CUdevice device, CUcontext real, Context **context) {
    capture_call_site();
    contexts_lock();
    size_t id = PRIMARY_CONTEXT + 1;
    while (id < CONTEXT_ID_COUNT && contexts.created[id]) id++;
    if (id < CONTEXT_ID_COUNT) {
        *context = contexts.created[id] = add(CONTEXT_CREATED, device, real);
        (*context)->made = (Step){current_call.name, call_site()};
        (*context)->ref.id = id;
    }
    contexts_unlock();
    return id < CONTEXT_ID_COUNT ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

/* With the lock held. Null if there is none. */
static Context *record_of(ContextRef context) {
    return context.id == PRIMARY_CONTEXT ? map_get(&contexts.primaries, context.device)
                                         : contexts.created[context.id];
}

CUresult context_of(const Life *life, Context **context) {
    contexts_lock();
    *context = record_of(life_context(life));
    contexts_unlock();
    return *context ? CUDA_SUCCESS : context_primary(life->device, context);
}

const Context *context_elsewhere(ContextRef context) {
    if (context_is_same(context, life_context_on(engine_current_device()))) return NULL;
    contexts_lock();
    const Context *record = record_of(context);
    contexts_unlock();
    return record;
}

bool context_runtime_holds_primaries(void) {
    return runtime_holds_primaries;
}

bool context_is_active(const Context *context) {
    return context->is_active || (context->kind == CONTEXT_PRIMARY && runtime_holds_primaries);
}

void context_activate(Context *primary) {
    if (primary->is_active) return;
    primary->serial = life_next_serial();
    primary->ending = (Ending){0};
    primary->is_active = true;
}

bool context_release(Context *primary, bool *was_last) {
    contexts_lock();
    bool is_held = primary->retains > 0 || primary->is_runtimes || runtime_holds_primaries;
    if (primary->retains > 0)
        primary->retains--;
    else
        primary->is_runtimes = false;
    *was_last = primary->retains == 0 && !primary->is_runtimes && !runtime_holds_primaries;
    contexts_unlock();
    return is_held;
}

/* ---- The stack ---- */

/* Null for one that was destroyed, which the real driver has freed. */
static CUcontext live_handle(const Context *context) {
    bool exists = context && (context->kind == CONTEXT_PRIMARY || context->is_active);
    return exists ? context->handle : NULL;
}

/* cudaSetDevice would start the primary context beside such a one. */
static bool is_for_real_driver(const Context *context) {
    return real_driver && context && context->kind != CONTEXT_PRIMARY;
}

static void enter(const Context *context) {
    devices_enter_context(context ? context->ref : (ContextRef){0}, live_handle(context));
}

static void replace_top(Context *context) {
    if (stack.depth == 0) stack.depth = 1;
    stack.items[stack.depth - 1] = context;
    enter(context);
}

static CUcontext real_current(void) {
    CUcontext real = NULL;
    REAL(cuCtxGetCurrent)(&real);
    return real;
}

/* On a GPU, code that we do not see may have changed the current context. */
static void follow_real_driver(void) {
    CUcontext real = real_current();
    if (real == live_handle(top()) || (top() && real == top()->handle)) return;
    if (!real) {
        stack.depth = 0;
        enter(NULL);
        return;
    }
    CUdevice device;
    Context *context = context_find(real);
    if (!live_handle(context)) {
        if (REAL(cuCtxGetDevice)(&device) != CUDA_SUCCESS ||
            context_primary(device, &context) != CUDA_SUCCESS)
            return;
        contexts_lock();
        if (context->handle != real) context = add(CONTEXT_FOREIGN, device, real);
        contexts_unlock();
    }
    replace_top(context);
}

Context *context_current(void) {
    if (real_driver) follow_real_driver();
    return top();
}

bool context_is_absent_on_gpu(void) {
    return real_driver && !live_handle(top()) && !real_current();
}

void context_undo_runtimes_choice(void) {
    if (!live_handle(top()) && real_current()) REAL(cuCtxSetCurrent)(NULL);
}

/* Tells the runtime, and the real driver, what is now on top. */
static CUresult bind_top(void) {
    Context *context = top();
    enter(context);
    if (live_handle(context) && !is_for_real_driver(context) &&
        context->ref.device != engine_current_device())
        TRY(RUN(cudaSetDevice(context->ref.device)));
    return real_driver ? REAL(cuCtxSetCurrent)(live_handle(context)) : CUDA_SUCCESS;
}

CUresult context_push(Context *context) {
    context_current();
    if (stack.depth == MAX_STACK_DEPTH) return driver_lacks("more than 128 nested contexts");
    stack.items[stack.depth++] = context;
    return bind_top();
}

CUresult context_pop(void) {
    if (context_current()) stack.depth--;
    return bind_top();
}

CUresult context_set(Context *context) {
    context_current();
    replace_top(context);
    return bind_top();
}

int context_visit_device(CUdevice device) {
    context_current();
    int earlier = engine_current_device();
    if (device == earlier) return NO_VISIT;
    engine_calls.cudaSetDevice(device);
    return earlier;
}

int context_visit(const Context *context) {
    if (!context) return NO_VISIT;
    context_current();
    int earlier = engine_current_device();
    if (is_for_real_driver(context))
        REAL(cuCtxSetCurrent)(live_handle(context));
    else
        engine_calls.cudaSetDevice(context->ref.device);
    enter(context);
    return earlier;
}

void context_return(int earlier_device) {
    if (earlier_device == NO_VISIT) return;
    if (!is_for_real_driver(top()) && engine_current_device() != earlier_device)
        engine_calls.cudaSetDevice(earlier_device);
    bind_top();
}

/* ---- What calls need ---- */

static bool driver_is_initialized(void) {
    if (is_initialized) return true;
    CUcontext unused;
    if (real_driver && REAL(cuCtxGetCurrent)(&unused) != CUDA_ERROR_NOT_INITIALIZED)
        context_note_init();
    return is_initialized;
}

CUresult context_require_init(bool is_question) {
    if (driver_is_initialized()) return CUDA_SUCCESS;
    Finding *f = is_question ? NULL : driver_blame(FINDING_INVALID_CALL);
    if (f) {
        finding_headline(f, "%s is called before cuInit", current_call.name);
        finding_help(f, "call `cuInit(0)` once, before any other call of the driver API");
        finding_report(f);
    }
    return CUDA_ERROR_NOT_INITIALIZED;
}

static void blame_no_context(void) {
    Finding *f = driver_blame(FINDING_INVALID_CALL);
    if (!f) return;
    finding_headline(f, "%s needs a context, but none is current on this thread",
                     current_call.name);
    finding_help(f, "each thread has its own current context: call cuCtxSetCurrent in this one, "
                    "with a context from cuDevicePrimaryCtxRetain or cuCtxCreate");
    finding_report(f);
}

static void blame_bad_context(const Context *context) {
    Finding *f = driver_blame(FINDING_INVALID_HANDLE);
    if (!f) return;
    contexts_lock();
    Ending ending = context ? context->ending : (Ending){0};
    contexts_unlock();
    if (context && ending.fate == FATE_ALIVE) {
        finding_headline(f, "%s uses a primary context that is not retained", current_call.name);
        finding_help(f, "call cuDevicePrimaryCtxRetain first");
    } else if (context) {
        finding_headline(f, "%s uses a context that %s destroyed", current_call.name,
                         ending.step.call);
        if (context->made.call)
            finding_note(f, context->made.site, "created by %s", context->made.call);
        finding_note(f, ending.step.site, "destroyed");
        finding_help(f, "destroy a context only when no thread needs it any more");
    } else {
        finding_headline(f, "%s is given a context that was never created", current_call.name);
        finding_help(f, "pass what cuCtxCreate or cuDevicePrimaryCtxRetain stored");
    }
    finding_report(f);
}

CUresult context_resolve(CUcontext handle, bool is_question, Context **context) {
    *context = handle ? context_find(handle) : context_current();
    if (*context && context_is_active(*context)) return CUDA_SUCCESS;
    if (!is_question && !handle && !*context) blame_no_context();
    if (!is_question && (handle || *context)) blame_bad_context(*context);
    return *context && !handle ? CUDA_ERROR_CONTEXT_IS_DESTROYED : CUDA_ERROR_INVALID_CONTEXT;
}

bool context_is_strange(CUcontext handle) {
    return real_driver && handle && !context_find(handle);
}

CUresult context_device(CUcontext handle, CUdevice *device) {
    Context *context;
    if (context_is_strange(handle)) {
        TRY(REAL(cuCtxPushCurrent_v2)(handle));
        CUresult result = REAL(cuCtxGetDevice)(device);
        REAL(cuCtxPopCurrent_v2)(&handle);
        return result;
    }
    TRY(context_resolve(handle, false, &context));
    *device = context->ref.device;
    return CUDA_SUCCESS;
}

/* ---- What the runtime does to them ---- */

static void start_for_runtime(int device, bool is_chosen) {
    Context *primary;
    driver_note_runtime_call();
    if (context_primary(device, &primary) != CUDA_SUCCESS) return;
    contexts_lock();
    context_activate(primary);
    primary->is_runtimes = true;
    contexts_unlock();
    if (is_chosen) replace_top(primary);
}

static bool is_held_by_runtime(const Context *context) {
    return context && context->is_active && context->is_runtimes;
}

static cudaError_t need_for_runtime(void) {
    if (LIKELY(is_held_by_runtime(top()))) return cudaSuccess;
    const Context *context = context_current();
    if (!context || context->kind == CONTEXT_PRIMARY) {
        start_for_runtime(engine_current_device(), true);
    } else if (!context->is_active) {
        blame_bad_context(context);
        invocation->is_judged = true;
        return cudaErrorDeviceUninitialized;
    }
    return cudaSuccess;
}

/* Both APIs give these errors the same numbers. */
static cudaError_t need_current(void) {
    Context *context;
    CUresult result = context_resolve(NULL, false, &context);
    if (result != CUDA_SUCCESS) invocation->is_judged = true;
    return (cudaError_t)result;
}

static bool has_neighbours(ContextRef context) {
    contexts_lock();
    const Context *primary = map_get(&contexts.primaries, context.device);
    bool has_any = context.id != PRIMARY_CONTEXT && primary && context_is_active(primary);
    for (size_t id = 0; id < CONTEXT_ID_COUNT; id++) {
        const Context *other = contexts.created[id];
        has_any |= other && id != context.id && other->ref.device == context.device;
    }
    contexts_unlock();
    return has_any;
}

static void note_end(ContextRef ended, Ending ending) {
    libraries_end_context(ended, ending);
    contexts_lock();
    Context *context = record_of(ended);
    if (context) {
        context->ending = ending;
        context->flags = 0;
        context->is_active = context->is_runtimes = false;
    }
    contexts.created[ended.id] = NULL;
    contexts_unlock();
}

void contexts_follow_runtime(void) {
    static const ContextKeeper keeper = {need_for_runtime, need_current, start_for_runtime,
                                         has_neighbours, note_end};
    devices_adopt_keeper(&keeper);
}
