/* The calls that make, choose, describe and end contexts. */
#include "check/engine.h"
#include "check/ledger/handles.h"
#include "driver/context.h"
#include "driver/services.h"

/* Every context that a current driver makes reports this. */
#define CONTEXT_API_VERSION 3020

/* The runtime has the other flags too, with the same values. */
#define CORE_DUMP_FLAGS (CU_CTX_COREDUMP_ENABLE | CU_CTX_USER_COREDUMP_ENABLE)

CUresult driver_cuInit(unsigned flags) {
    if (flags != 0) return driver_reject("Flags", "it must be 0");
    int count;
    TRY(real_driver ? PASS_ON(cuInit)(flags) : RUN(cudaGetDeviceCount(&count)));
    context_note_init();
    return CUDA_SUCCESS;
}

/* ---- Making and ending ---- */

static CUresult primary_of(CUdevice device, Context **primary) {
    TRY(driver_check_device(device));
    return context_primary(device, primary);
}

static CUresult end_primary(const Context *primary) {
    return WITHIN(primary, RUN(cudaDeviceReset()));
}

CUresult driver_cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice device) {
    Context *primary;
    REQUIRE_POINTER(pctx);
    TRY(primary_of(device, &primary));
    if (real_driver) TRY(PASS_ON(cuDevicePrimaryCtxRetain)(pctx, device));
    contexts_lock();
    primary->retains++;
    context_activate(primary);
    contexts_unlock();
    *pctx = primary->handle;
    return CUDA_SUCCESS;
}

static CUresult blame_extra_release(CUdevice device) {
    Finding *f = driver_blame(FINDING_INVALID_CALL);
    if (f) {
        finding_headline(f, "%s releases the primary context of device %d, which is not retained",
                         current_call.name, device);
        finding_help(f, "release it once for each cuDevicePrimaryCtxRetain");
        finding_report(f);
    }
    return CUDA_ERROR_INVALID_CONTEXT;
}

/* We keep the real primary context retained, so the last release is a reset of ours. */
CUresult driver_cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    Context *primary;
    bool was_last;
    TRY(primary_of(device, &primary));
    if (!context_release(primary, &was_last)) return blame_extra_release(device);
    return was_last && context_is_active(primary) ? end_primary(primary) : CUDA_SUCCESS;
}

CUresult driver_cuDevicePrimaryCtxReset_v2(CUdevice device) {
    Context *primary;
    TRY(primary_of(device, &primary));
    return end_primary(primary);
}

/* The runtime adds cudaDeviceMapHost for a primary context. */
static unsigned flags_of(const Context *context) {
    unsigned flags = 0;
    int earlier = context_visit(context);
    engine_calls.cudaGetDeviceFlags(&flags);
    context_return(earlier);
    return flags | (context->flags & CORE_DUMP_FLAGS);
}

CUresult driver_cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
    Context *primary;
    REQUIRE_POINTER(flags);
    REQUIRE_POINTER(active);
    if (real_driver) {
        TRY(PASS_ON(cuDevicePrimaryCtxGetState)(device, flags, active));
        if (!*active || context_runtime_holds_primaries()) return CUDA_SUCCESS;
    }
    TRY(primary_of(device, &primary));
    if (!real_driver) *flags = flags_of(primary) & ~CU_CTX_MAP_HOST;
    *active = context_is_active(primary);
    return CUDA_SUCCESS;
}

static CUresult check_flags(unsigned flags) {
    unsigned schedule = flags & CU_CTX_SCHED_MASK;
    if (flags & ~CU_CTX_FLAGS_MASK)
        return driver_reject("flags", "it has bits that are no CUctx_flags");
    if (schedule & (schedule - 1))
        return driver_reject("flags", "it may name one way of scheduling at most");
    return CUDA_SUCCESS;
}

static CUresult set_flags(Context *context, unsigned flags) {
    TRY(check_flags(flags));
    context->flags = flags;
    return WITHIN(context, RUN(cudaSetDeviceFlags(flags & ~CORE_DUMP_FLAGS)));
}

CUresult driver_cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags) {
    Context *primary;
    TRY(primary_of(device, &primary));
    return set_flags(primary, flags);
}

CUresult driver_cuCtxSetFlags(unsigned flags) {
    return real_driver ? PASS_ON(cuCtxSetFlags)(flags) : set_flags(context_current(), flags);
}

static CUresult create_on_gpu(CUctxCreateParams *options, unsigned flags, CUdevice device,
                              Context **context) {
    CUcontext real;
    TRY(REAL(cuCtxCreate_v4)(&real, options, flags, device));
    REAL(cuCtxPopCurrent_v2)(&real);
    CUresult result = context_create(device, real, context);
    if (result != CUDA_SUCCESS) REAL(cuCtxDestroy_v2)(real);
    return result;
}

static CUresult create_on_cpu(const CUctxCreateParams *options, CUdevice device,
                              Context **context) {
    Context *primary;
    if (options && (options->numExecAffinityParams > 0 || options->cigParams))
        return driver_lacks("contexts that get a share of a device");
    TRY(context_primary(device, &primary));
    TRY(primary->fault);
    return context_create(device, NULL, context);
}

CUresult driver_cuCtxCreate_v4(CUcontext *pctx, CUctxCreateParams *options, unsigned flags,
                               CUdevice device) {
    Context *context;
    REQUIRE_POINTER(pctx);
    TRY(driver_check_device(device));
    TRY(check_flags(flags));
    TRY(real_driver ? create_on_gpu(options, flags, device, &context)
                    : create_on_cpu(options, device, &context));
    *pctx = context->handle;
    TRY(context_push(context));
    return real_driver ? CUDA_SUCCESS : set_flags(context, flags);
}

/* During a visit. After a kernel's fault, the process can create no other context on the device. */
static CUresult end_created(const Context *context) {
    if (!real_driver && engine_sticky_error() != cudaSuccess) {
        Context *primary;
        TRY(context_primary(context->ref.device, &primary));
        primary->fault = result_of(engine_sticky_error());
    }
    return RUN_AS(cudaDeviceReset(), REAL(cuCtxDestroy_v2), (uintptr_t)context->handle);
}

CUresult driver_cuCtxDestroy_v2(CUcontext ctx) {
    Context *context;
    REQUIRE_POINTER(ctx);
    if (context_is_strange(ctx)) return PASS_ON(cuCtxDestroy)(ctx);
    TRY(context_resolve(ctx, false, &context));
    if (context->kind == CONTEXT_FOREIGN) return PASS_ON(cuCtxDestroy)(ctx);
    if (context->kind == CONTEXT_PRIMARY) {
        driver_reject("ctx", "it is a primary context, which cuDevicePrimaryCtxRelease ends");
        return CUDA_ERROR_INVALID_CONTEXT;
    }

    bool is_current = context_current() == context;
    TRY(WITHIN(context, end_created(context)));
    return is_current ? context_pop() : CUDA_SUCCESS;
}

CUresult driver_cuCtxAttach(CUcontext *pctx, unsigned flags) {
    Context *context = context_current();
    REQUIRE_POINTER(pctx);
    if (flags != 0) return driver_reject("flags", "it must be 0");
    contexts_lock();
    if (context->kind == CONTEXT_CREATED) context->retains++;
    contexts_unlock();
    *pctx = context->handle;
    return CUDA_SUCCESS;
}

CUresult driver_cuCtxDetach(CUcontext ctx) {
    Context *context = context_current();
    if (ctx != context->handle) {
        driver_reject("ctx", "it is not the current context");
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    if (context->kind != CONTEXT_CREATED) return CUDA_SUCCESS;
    contexts_lock();
    bool is_last = context->retains == 0;
    if (!is_last) context->retains--;
    contexts_unlock();
    return is_last ? driver_cuCtxDestroy_v2(ctx) : CUDA_SUCCESS;
}

/* ---- The current context ---- */

/* A primary context can be made current while it is not active. */
static CUresult resolve_to_bind(CUcontext ctx, Context **context) {
    *context = context_find(ctx);
    if (*context && (*context)->kind == CONTEXT_PRIMARY) return CUDA_SUCCESS;
    return context_resolve(ctx, false, context);
}

CUresult driver_cuCtxPushCurrent_v2(CUcontext ctx) {
    Context *context;
    REQUIRE_POINTER(ctx);
    if (context_is_strange(ctx)) {
        if (context_current()) TRY(context_push(context_current()));
        return REAL(cuCtxSetCurrent)(ctx);
    }
    TRY(resolve_to_bind(ctx, &context));
    return context_push(context);
}

CUresult driver_cuCtxPopCurrent_v2(CUcontext *pctx) {
    Context *context = context_current();
    if (pctx) *pctx = context ? context->handle : NULL;
    return context ? context_pop() : context_resolve(NULL, false, &context);
}

CUresult driver_cuCtxSetCurrent(CUcontext ctx) {
    Context *context;
    if (!ctx) return context_pop();
    if (context_is_strange(ctx)) return PASS_ON(cuCtxSetCurrent)(ctx);
    TRY(resolve_to_bind(ctx, &context));
    return context_set(context);
}

CUresult driver_cuCtxGetCurrent(CUcontext *pctx) {
    REQUIRE_POINTER(pctx);
    Context *context = context_current();
    *pctx = context ? context->handle : NULL;
    return CUDA_SUCCESS;
}

/* ---- Asking about one, and acting on one ---- */

CUresult driver_cuCtxGetDevice_v2(CUdevice *device, CUcontext ctx) {
    Context *context;
    REQUIRE_POINTER(device);
    if (context_is_strange(ctx)) return context_device(ctx, device);
    TRY(context_resolve(ctx, true, &context));
    *device = context->ref.device;
    return CUDA_SUCCESS;
}

CUresult driver_cuCtxGetDevice(CUdevice *device) {
    return driver_cuCtxGetDevice_v2(device, NULL);
}

CUresult driver_cuCtxGetFlags(unsigned *flags) {
    REQUIRE_POINTER(flags);
    if (real_driver) return PASS_ON(cuCtxGetFlags)(flags);
    *flags = flags_of(context_current());
    return CUDA_SUCCESS;
}

CUresult driver_cuCtxGetId(CUcontext ctx, unsigned long long *ctxId) {
    Context *context;
    REQUIRE_POINTER(ctxId);
    if (context_is_strange(ctx)) return PASS_ON(cuCtxGetId)(ctx, ctxId);
    TRY(context_resolve(ctx, true, &context));
    *ctxId = context->serial;
    return CUDA_SUCCESS;
}

CUresult driver_cuCtxGetApiVersion(CUcontext ctx, unsigned *version) {
    Context *context;
    REQUIRE_POINTER(version);
    if (!context_is_strange(ctx)) TRY(context_resolve(ctx, true, &context));
    *version = CONTEXT_API_VERSION;
    return CUDA_SUCCESS;
}

CUresult driver_cuCtxSynchronize_v2(CUcontext ctx) {
    Context *context;
    if (context_is_strange(ctx)) return PASS_WORK_ON(cuCtxSynchronize_v2)(ctx);
    TRY(context_resolve(ctx, false, &context));
    return WITHIN(context == context_current() ? NULL : context, RUN(cudaDeviceSynchronize()));
}

CUresult driver_cuCtxRecordEvent(CUcontext ctx, CUevent event) {
    Context *context = NULL;
    if (!context_is_strange(ctx)) TRY(context_resolve(ctx, false, &context));
    if (real_driver) return PASS_WORK_ON(cuCtxRecordEvent)(ctx, event);
    TRY(WITHIN(context, SERVE(record_context(event))));
    handles_mark_recorded(event);
    return CUDA_SUCCESS;
}

CUresult driver_cuCtxWaitEvent(CUcontext ctx, CUevent event) {
    Context *context = NULL;
    if (!context_is_strange(ctx)) TRY(context_resolve(ctx, false, &context));
    if (real_driver) return PASS_WORK_ON(cuCtxWaitEvent)(ctx, event);
    return WITHIN(context, SERVE(hold_context(event)));
}

CUresult driver_cuCtxEnablePeerAccess(CUcontext peerContext, unsigned flags) {
    CUdevice peer;
    REQUIRE_POINTER(peerContext);
    TRY(context_device(peerContext, &peer));
    return RUN_AS(cudaDeviceEnablePeerAccess(peer, flags), real_call, (uintptr_t)peerContext,
                  flags);
}

CUresult driver_cuCtxDisablePeerAccess(CUcontext peerContext) {
    CUdevice peer;
    REQUIRE_POINTER(peerContext);
    TRY(context_device(peerContext, &peer));
    return RUN_AS(cudaDeviceDisablePeerAccess(peer), real_call, (uintptr_t)peerContext);
}
