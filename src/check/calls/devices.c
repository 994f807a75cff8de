/* Choosing a device, and starting and ending its contexts. */
#include "check/calls/devices.h"

#include "check/calls/rules.h"
#include "check/host/margins.h"
#include "check/leaks.h"
#include "check/ledger/allocations.h"
#include "check/ledger/handles.h"
#include "check/ledger/recent.h"
#include "check/ledger/symbol_uses.h"
#include "check/unchecked/unchecked.h"
#include "check/words/streams.h"
#include "report/activity.h"

static const ContextKeeper *keeper;

void devices_adopt_keeper(const ContextKeeper *chosen) {
    keeper = chosen;
}

void devices_enter_context(ContextRef context, void *handle) {
    life_enter_context(context);
    engine_in_use()->enter_context(context, handle);
}

/* The driver API's own calls have seen to their context. */
static bool is_for_keeper(void) {
    return keeper && !current_call.driver_parameters;
}

static bool needs_context(Entry entry) {
    switch (entry) {
    case ENTRY_cudaChooseDevice:
    case ENTRY_cudaDeviceCanAccessPeer:
    case ENTRY_cudaDeviceGetAttribute:
    case ENTRY_cudaDeviceGetByPCIBusId:
    case ENTRY_cudaDeviceGetDefaultMemPool:
    case ENTRY_cudaDeviceGetGraphMemAttribute:
    case ENTRY_cudaDeviceGetMemPool:
    case ENTRY_cudaDeviceGetP2PAttribute:
    case ENTRY_cudaDeviceGetPCIBusId:
    case ENTRY_cudaDeviceGetTexture1DLinearMaxWidth:
    case ENTRY_cudaDeviceGraphMemTrim:
    case ENTRY_cudaDeviceReset:
    case ENTRY_cudaDeviceSetGraphMemAttribute:
    case ENTRY_cudaDeviceSetMemPool:
    case ENTRY_cudaDriverGetVersion:
    case ENTRY_cudaGetDevice:
    case ENTRY_cudaGetDeviceCount:
    case ENTRY_cudaGetDeviceFlags:
    case ENTRY_cudaGetDeviceProperties:
    case ENTRY_cudaGetDriverEntryPoint:
    case ENTRY_cudaGetDriverEntryPointByVersion:
    case ENTRY_cudaGetKernel:
    case ENTRY_cudaGetLastError:
    case ENTRY_cudaInitDevice:
    case ENTRY_cudaLibraryEnumerateKernels:
    case ENTRY_cudaLibraryGetKernel:
    case ENTRY_cudaLibraryGetKernelCount:
    case ENTRY_cudaLibraryLoadData:
    case ENTRY_cudaLibraryLoadFromFile:
    case ENTRY_cudaLibraryUnload:
    case ENTRY_cudaMemGetDefaultMemPool:
    case ENTRY_cudaMemGetMemPool:
    case ENTRY_cudaMemPoolCreate:
    case ENTRY_cudaMemPoolDestroy:
    case ENTRY_cudaMemPoolGetAccess:
    case ENTRY_cudaMemPoolGetAttribute:
    case ENTRY_cudaMemPoolSetAccess:
    case ENTRY_cudaMemPoolSetAttribute:
    case ENTRY_cudaMemPoolTrimTo:
    case ENTRY_cudaMemSetMemPool:
    case ENTRY_cudaPeekAtLastError:
    case ENTRY_cudaPointerGetAttributes:
    case ENTRY_cudaProfilerStop:
    case ENTRY_cudaRuntimeGetVersion:
    case ENTRY_cudaSetDevice:
    case ENTRY_cudaSetValidDevices: return false;
    default: return true;
    }
}

static bool uses_default_stream(void) {
    for (unsigned i = 0; i < invocation->argument_count; i++) {
        const Argument *argument = &invocation->arguments[i];
        if (argument->type == ARGUMENT_STREAM &&
            stream_is_default((cudaStream_t)argument_bits(argument)))
            return true;
    }
    return false;
}

cudaError_t devices_admit_call(Entry entry) {
    if (keeper && current_call.driver_parameters && uses_default_stream())
        return keeper->need_current();
    return is_for_keeper() && needs_context(entry) ? keeper->need() : cudaSuccess;
}

cudaError_t check_cudaInitDevice(int device, unsigned deviceFlags, unsigned flags) {
    cudaError_t error = engine_calls.cudaInitDevice(device, deviceFlags, flags);
    if (error == cudaSuccess && is_for_keeper()) keeper->start(device, false);
    return error;
}

cudaError_t check_cudaSetDevice(int device) {
    cudaError_t error = engine_calls.cudaSetDevice(device);
    if (error == cudaSuccess) recent_choose_device(this_step());
    if (error == cudaSuccess && is_for_keeper()) keeper->start(device, true);
    return error;
}

/* ---- Ending a context ---- */

typedef struct Possessions {
    ContextRef context;
    ARRAY(Allocation) allocations;
} Possessions;

static void add_possession(const Allocation *allocation, void *argument) {
    Possessions *possessions = argument;
    if (allocation->life.context == possessions->context.id &&
        allocation_ends_with_device(allocation, possessions->context.device))
        ARRAY_PUSH(&possessions->allocations, *allocation);
}

static void end_allocations(ContextRef context, Ending ending) {
    Possessions possessions = {context, {0}};
    ledger_each_live(add_possession, &possessions);
    for (size_t i = 0; i < possessions.allocations.count; i++)
        ledger_end(&possessions.allocations.items[i], ending);
    ARRAY_FREE(&possessions.allocations);
}

/* The driver API ends every context through this. The runtime leaves a created one alone. */
cudaError_t check_cudaDeviceReset(void) {
    int device = engine_current_device();
    ContextRef context = life_context_on(device);
    if (context.id != PRIMARY_CONTEXT && is_for_keeper()) return cudaSuccess;
    bool is_alone = !keeper || !keeper->has_neighbours(context);
    Ending ending = this_ending(FATE_RESET);
    margins_judge_all();
    cudaError_t error = engine_calls.cudaDeviceReset();
    if (error != cudaSuccess) return error;
    if (is_alone) unchecked_report_lost_launches();
    leaks_note_reset(context, ending.step);
    if (is_alone)
        ledger_end_device(device, ending);
    else
        end_allocations(context, ending);
    handles_end_context(context, ending);
    limits_reset(device);
    if (is_alone) symbol_uses_reset(device, ending);
    if (keeper) keeper->end(context, ending);
    activity_event((TimelineEvent){
        .kind = EVENT_RESET,
        .device = device,
        .site = ending.step.site,
        .name = ending.step.call,
    });
    return cudaSuccess;
}
