/* What our Python package asks of the core. src/python/_culprit/core.py is the other side. */
#include "attach/core/python/bridge.h"

#include "api/call.h"
#include "attach/core/pools/pools.h"
#include "base/constants.h"
#include "base/fatal.h"
#include "base/settings.h"
#include "check/calls/settle.h"
#include "check/engine.h"
#include "check/frameworks/descriptions.h"
#include "check/pools/pools.h"
#include "check/verdict.h"
#include "driver/driver.h"
#include "driver/functions.h"
#include "report/activity.h"
#include "report/kept.h"

static const UserPool cupy_pool = {
    .name = "CuPy",
    .is_framework = true,
    .late_use_help = "a pointer from `data.ptr` does not keep its array alive: hold on to the "
                     "array for as long as the pointer is used",
    .unwritten_help = "`cupy.empty` does not clear memory: use `cupy.zeros`, or check that a "
                      "kernel writes every element first",
    .race_help = "have the later stream wait first, with `stream.wait_event(other.record())`, or "
                 "put both into one stream",
    .reuse_help = "CuPy reuses a freed array's memory at once, in the stream that made it: keep "
                  "the array until that stream has waited for the other",
};

FOR_PYTHON(bool, is_cpu_engine, (void)) {
    return settings()->engine != ENGINE_GPU;
}

FOR_PYTHON(const char *, constant, (const char *text)) {
    return constant_of(text);
}

FOR_PYTHON(void, report, (const char *kind_name, const char *message, const char *help)) {
    FindingKind kind;
    ASSERT(kind_find(kind_name, &kind));
    pool_call_begin("Python");
    if (!verdict_wanted(kind, SEVERITY_ERROR, call_site(), NO_CAUSE)) return;
    Finding *finding = finding_new(kind, call_site(), "%s", message);
    finding_help(finding, "%s", help);
    finding_report(finding);
}

/* ---- Pools ---- */

FOR_PYTHON(bool, watch_pytorch_pool, (void)) {
    return pytorch_watch_pool();
}

FOR_PYTHON(void, cupy_hands_out, (uint64_t base, uint64_t size)) {
    pool_call_begin(cupy_pool.name);
    pool_hand_out(&cupy_pool, base, size, NULL);
}

FOR_PYTHON(void, cupy_takes_back, (uint64_t base)) {
    pool_call_begin(cupy_pool.name);
    pool_take_back(base);
}

/* ---- Launches ---- */

FOR_PYTHON(void, describe_launches,
           (Language language, const char *label, const DescribedArray *arrays, size_t count)) {
    description_set(label || count ? &(Description){language, label, count, arrays} : NULL);
}

FOR_PYTHON(void, note_cubin, (const void *cubin, const char *ptx)) {
    driver_note_cubin(cubin, ptx);
}

/* 0 past the last parameter of this CUfunction. */
FOR_PYTHON(size_t, parameter_size, (const void *function, size_t index)) {
    size_t offset, size;
    cudaError_t error =
        engine_calls.cudaFuncGetParamInfo(function_handle(function), index, &offset, &size);
    return error == cudaSuccess ? size : 0;
}

/* ---- Tests ---- */

/* A mistake that an earlier test made too is to be reported again. */
FOR_PYTHON(void, begin_test, (void)) {
    verdict_forget_causes();
    findings_keep_afresh();
}

/* Waits for the queued work, and so for its findings. False if a kernel has failed the device. */
FOR_PYTHON(bool, finish_work, (void)) {
    if (!engine_in_use() || !activity_tally(TALLY_LAUNCHES) || any_capture_is_open())
        return !kernel_has_failed();
    pool_call_begin("pytest");
    return engine_calls.cudaDeviceSynchronize() == cudaSuccess && !kernel_has_failed();
}

/* JSON, for the caller to free; null if there is none. */
FOR_PYTHON(char *, take_finding, (void)) {
    return findings_take_kept();
}

FOR_PYTHON(void, free, (void *memory)) {
    free(memory);
}
