/* Only the program's own calls are ours. NVIDIA's libraries use the driver's private tables, which
 * take no handles but the driver's, so on a GPU they get the real functions and on the CPU they
 * find no device. The same goes for a static runtime that we could not attach to. */
#include "attach/core/driver_interceptor.h"

#include "api/call.h"
#include "api/unseen.h"
#include "attach/core/driver_callers.h"
#include "attach/core/driver_names.h"
#include "attach/core/real_driver.h"
#include "base/settings.h"
#include "base/text.h"
#include "check/check.h"
#include "driver/calls.h"
#include "libraries/library.h"

#include <errno.h>
#include <string.h>

#define TWIN_SUFFIX_LENGTH (sizeof "_ptsz" - 1)

/* What one export stands for. */
typedef struct DriverBinding {
    const char *name; /* as programs spell it, without its version */
    bool per_thread, on_gpu, issues_work;
    const DriverCall *call; /* null if it is not ours on this engine */
    AnyFunction real;
} DriverBinding;

static bool is_twin(const char *symbol) {
    return ends_with(symbol, "_ptsz") || ends_with(symbol, "_ptds");
}

static const DriverCall *call_for(const char *symbol) {
    int length = (int)(strlen(symbol) - (is_twin(symbol) ? TWIN_SUFFIX_LENGTH : 0));
    char *plain = heap_printf("%.*s", length, symbol);
    const DriverCall *call = driver_lookup_call(plain);
    if (!call) call = driver_find(plain);
    free(plain);
    return call && (call->engines == BOTH_ENGINES || !real_driver_is_used()) ? call : NULL;
}

void driver_interceptor_start(const Runtime *checked_calls) {
    driver_start(checked_calls, real_driver_is_used() ? real_driver_function : NULL);
}

bool driver_interceptor_checks(const char *symbol) {
    return call_for(symbol) != NULL;
}

bool driver_call_issues_work(const char *symbol) {
    static const char *const words[] = {"Memcpy",    "Memset", "Launch", "StreamW", "MemOp",
                                        "Semaphore", "Ipc",    "Synch",  "CtxWait", "Decompress"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strstr(symbol, words[i])) return true;
    return false;
}

/* No lock, since this opens libraries. Two threads may each make a binding, and both serve. */
static const DriverBinding *binding_of(DriverSlot *slot) {
    const DriverBinding *known = slot->binding;
    if (LIKELY(known)) return known;
    DriverBinding binding = {
        .name = heap_printf("%.*s", (int)strcspn(slot->symbol, "_"), slot->symbol),
        .per_thread = is_twin(slot->symbol),
        .on_gpu = real_driver_is_used(),
        .issues_work = driver_call_issues_work(slot->symbol),
        .call = call_for(slot->symbol),
        .real = real_driver_is_used() ? real_driver_function(slot->symbol) : NULL,
    };
    known = heap_copy(&binding, sizeof binding);
    slot->binding = known;
    return known;
}

/* Each of these stands for a call of any signature. */

static CUresult find_no_device(void) {
    return CUDA_ERROR_NO_DEVICE;
}

static CUresult find_newer_driver_needed(void) {
    return CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER;
}

static CUresult refuse_call(void) {
    check_unsupported(current_call.name);
    return CUDA_ERROR_NOT_SUPPORTED;
}

static CUresult refuse_hidden_runtime(void) {
    Finding *f = driver_blame(FINDING_UNSUPPORTED);
    if (f) {
        finding_headline(f, "this call goes into a CUDA runtime that is linked statically and "
                            "stripped, so Culprit cannot attach to it");
        finding_help(f, "build that library with `-cudart shared`, or do not strip it");
        finding_help(f,
                     "in Python, use `cuda.bindings.driver` in place of `cuda.bindings.runtime`");
        finding_report(f);
    }
    return CUDA_ERROR_NO_DEVICE;
}

static AnyFunction real_function(const DriverBinding *binding) {
    return binding->real ? binding->real : (AnyFunction)find_newer_driver_needed;
}

static void begin_call(const DriverBinding *binding, void (*start)(void)) {
    start();
    current_call.name = binding->name;
    current_call.per_thread = binding->per_thread;
    current_call.driver_parameters = "";
}

/* A library that starts its runtime within a call of ours has its calls followed one by one. */
static bool brings_unseen_work(const DriverBinding *binding, Caller caller) {
    if (caller == CALLER_PRIVATE_RUNTIME) return !library_is_calling_out;
    return caller == CALLER_HIDDEN_RUNTIME ||
           (caller == CALLER_PROGRAM && !binding->call && binding->issues_work);
}

static AnyFunction choose(const DriverBinding *binding, Caller caller, void (*start)(void)) {
    if (caller == CALLER_HIDDEN_RUNTIME || caller == CALLER_PRIVATE_RUNTIME)
        driver_note_hidden_runtime();
    if (brings_unseen_work(binding, caller)) unseen_work_expect();
    if (binding->on_gpu && (caller != CALLER_PROGRAM || !binding->call))
        return real_function(binding);
    if (caller == CALLER_NVIDIA || caller == CALLER_PRIVATE_RUNTIME)
        return (AnyFunction)find_no_device;

    begin_call(binding, start);
    if (caller == CALLER_HIDDEN_RUNTIME) return (AnyFunction)refuse_hidden_runtime;
    return binding->call ? driver_enter(binding->call, binding->real) : (AnyFunction)refuse_call;
}

AnyFunction driver_interceptor_enter(DriverSlot *slot, uintptr_t caller, void (*start)(void)) {
    int program_errno = errno;
    AnyFunction function = choose(binding_of(slot), caller_at(caller), start);
    errno = program_errno;
    return function;
}
