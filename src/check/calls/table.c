/* What happens around every call: its site is captured, its handles are checked, a rule or else the
 * engine runs it, and its result becomes the thread's last error and perhaps a finding. */
#include "check/calls/table.h"

#include "api/errors.h"
#include "base/settings.h"
#include "check/calls/devices.h"
#include "check/calls/error_log.h"
#include "check/calls/failure.h"
#include "check/calls/handle_rules.h"
#include "check/calls/invocation.h"
#include "check/engine.h"
#include "check/ledger/forks.h"
#include "check/timeline.h"
#include "report/activity.h"
#include "report/python.h"

#include <errno.h>

#define API(name, parameters, arguments, twin)                                                     \
    __attribute__((weak, visibility("hidden"))) cudaError_t check_##name parameters;
#include "api/entries.def"

static _Thread_local cudaError_t last_error;

cudaError_t check_cudaGetLastError(void) {
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

cudaError_t check_cudaPeekAtLastError(void) {
    return last_error;
}

static bool asks_for_last_error(Entry entry) {
    return entry == ENTRY_cudaGetLastError || entry == ENTRY_cudaPeekAtLastError;
}

static bool starts_runtime(Entry entry) {
    return !asks_for_last_error(entry) && entry != ENTRY_cudaRuntimeGetVersion &&
           entry != ENTRY_cudaDriverGetVersion;
}

/* Frameworks make these many times for each launch. They have no rule and no handle. */
static bool only_asks(Entry entry) {
    return entry == ENTRY_cudaGetDevice || entry == ENTRY_cudaGetDeviceCount ||
           entry == ENTRY_cudaDeviceGetAttribute;
}

static bool seldom_needs_site(Entry entry) {
    return only_asks(entry) || asks_for_last_error(entry) || entry == ENTRY_cudaSetDevice ||
           entry == ENTRY_cudaStreamIsCapturing || entry == ENTRY_cudaStreamGetCaptureInfo ||
           entry == ENTRY_cudaThreadExchangeStreamCaptureMode;
}

void capture_call_site(void) {
    call_set_site(python_or_native_stack());
}

static StackId find_quick_site(void) {
    return python_is_running() ? python_stack() : stack_capture();
}

void defer_call_site(void) {
    current_call.find_site = find_quick_site;
}

void complete_call_site(void) {
    if (call_site() == STACK_NONE) capture_call_site();
}

/* Returns the error with which the call is withheld from the engine, if it is. */
static cudaError_t enter(Invocation *call) {
    call->saved_errno = errno;
    call->outer = invocation;
    invocation = call;
    current_call.refusal.cause = REFUSED_NOTHING;
    activity_count(TALLY_CALLS);
    (seldom_needs_site(call->entry) ? defer_call_site : capture_call_site)();
    if (!forks_know_of_use() && starts_runtime(call->entry)) forks_note_use(this_step());
    cudaError_t error = devices_admit_call(call->entry);
    return error ? error : admit_handles();
}

static void report(Finding *finding, cudaError_t error) {
    if (!invocation->is_withheld && !current_call.driver_parameters) finding->error = error;
    if (error != cudaSuccess && settings()->api_errors_warn &&
        !kind_is_about_coverage(finding->kind))
        finding->severity = SEVERITY_WARNING;
    finding_report(finding);
}

static void log_failure(cudaError_t error) {
    const Refusal *refusal = &current_call.refusal;
    if (refusal->cause == REFUSED_ARGUMENT || refusal->cause == REFUSED_STATE)
        error_log_add(refusal->subject, refusal->detail);
    else
        error_log_add(NULL, error_string(error));
}

static void excuse_outputs(const Invocation *call) {
    for (unsigned i = 0; i < call->argument_count; i++)
        excuse_unwritten(argument_bits(&call->arguments[i]));
}

static cudaError_t leave(Invocation *call, cudaError_t error) {
    bool has_failed =
        error != cudaSuccess && error != cudaErrorNotReady && !asks_for_last_error(call->entry);
    if (error == cudaSuccess) record_new_handles();
    if (error == cudaSuccess) timeline_add_call();
    if (has_failed && !current_call.driver_parameters) last_error = error;
    if (has_failed) complete_call_site();
    if (has_failed) judge_failure(error);
    if (has_failed) excuse_outputs(call);
    if (call->finding) report(call->finding, error);
    if (has_failed) log_failure(error);
    invocation = call->outer;
    errno = call->saved_errno;
    return error;
}

/* Ends a call that was only a question, and needs nothing more if it has its answer. */
static bool is_answered(int saved_errno, cudaError_t error) {
    errno = saved_errno;
    if (error == cudaSuccess) activity_count(TALLY_CALLS);
    return error == cudaSuccess;
}

// clang-format off
#define TYPE_OF(argument)                                                                          \
    _Generic((argument),                                                                           \
        cudaStream_t: ARGUMENT_STREAM,         cudaStream_t *: ARGUMENT_NEW_STREAM,                \
        cudaEvent_t: ARGUMENT_EVENT,           cudaEvent_t *: ARGUMENT_NEW_EVENT,                  \
        cudaGraphExec_t: ARGUMENT_GRAPH_EXEC,  cudaGraphExec_t *: ARGUMENT_NEW_GRAPH_EXEC,         \
        cudaArray_t: ARGUMENT_ARRAY,           cudaArray_t *: ARGUMENT_NEW_ARRAY,                  \
        cudaArray_const_t: ARGUMENT_ARRAY,     void **: ARGUMENT_NEW_POINTER,                      \
        default: ARGUMENT_OTHER)

/* DESCRIBE_ALL(a, b) gives an Argument for each of up to ten, each followed by a comma. */
#define DESCRIBE(argument) {&argument, sizeof argument, TYPE_OF(argument)},
#define DESCRIBE_ANY(...) __VA_OPT__(DESCRIBE(__VA_ARGS__))
#define DESCRIBE_TEN(a, b, c, d, e, f, g, h, i, j, ...)                                            \
    DESCRIBE_ANY(a) DESCRIBE_ANY(b) DESCRIBE_ANY(c) DESCRIBE_ANY(d) DESCRIBE_ANY(e)                \
    DESCRIBE_ANY(f) DESCRIBE_ANY(g) DESCRIBE_ANY(h) DESCRIBE_ANY(i) DESCRIBE_ANY(j)
#define DESCRIBE_ALL(...) DESCRIBE_TEN(__VA_ARGS__, , , , , , , , , , )
// clang-format on

#define API(name, declared, passed, twin)                                                          \
    static cudaError_t checked_##name declared {                                                   \
        if (only_asks(ENTRY_##name) && forks_know_of_use()) {                                      \
            int saved_errno = errno;                                                               \
            if (is_answered(saved_errno, engine_calls.name passed)) return cudaSuccess;            \
        }                                                                                          \
        const Argument described[] = {DESCRIBE_ALL passed{0}};                                     \
        Invocation call = {                                                                        \
            .entry = ENTRY_##name,                                                                 \
            .parameters = #declared,                                                               \
            .arguments = described,                                                                \
            .argument_count = COUNT_OF(described) - 1,                                             \
        };                                                                                         \
        cudaError_t(*rule) declared = check_##name;                                                \
        cudaError_t error = enter(&call);                                                          \
        if (error == cudaSuccess) error = (rule ? rule : engine_calls.name)passed;                 \
        return leave(&call, error);                                                                \
    }
#include "api/entries.def"

const Runtime checked_calls = {
#define API(name, parameters, arguments, twin) .name = checked_##name,
#include "api/entries.def"
};
