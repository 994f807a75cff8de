/* Every call goes to its gpu_ function if there is one, and otherwise straight to CUDA. */
#include "gpu/runtime/calls.h"

#include "api/call.h"
#include "gpu/runtime/exit.h"
#include "gpu/runtime/faults.h"
#include "gpu/runtime/hazards/hazards.h"
#include "gpu/runtime/launch.h"
#include "gpu/runtime/quarantine.h"

#define API(name, parameters, arguments, twin)                                                     \
    __attribute__((weak, visibility("hidden"))) cudaError_t gpu_##name parameters;                 \
    __attribute__((weak, visibility("hidden"))) void follow_##name parameters;
#include "api/entries.def"

static cudaError_t refuse(const char *name) {
    return call_refuse(cudaErrorNotSupported, REFUSED_UNSUPPORTED, name,
                       "the CUDA runtime that was found lacks it");
}

static bool waits_for_work(Entry entry) {
    return entry == ENTRY_cudaDeviceSynchronize || entry == ENTRY_cudaStreamSynchronize ||
           entry == ENTRY_cudaEventSynchronize || entry == ENTRY_cudaStreamQuery ||
           entry == ENTRY_cudaEventQuery || entry == ENTRY_cudaMemcpy || entry == ENTRY_cudaFree ||
           entry == ENTRY_cudaDeviceReset;
}

/* Memory in quarantine never makes a call fail. */
static bool should_retry(cudaError_t result) {
    return result == cudaErrorMemoryAllocation && quarantine_empty();
}

#define API(name, parameters, arguments, twin)                                                     \
    static cudaError_t forward_##name parameters {                                                 \
        cudaError_t(*call) parameters = cuda()->name;                                              \
        if (!call) return refuse(#name);                                                           \
        if (gpu_##name) call = gpu_##name;                                                         \
        uint32_t launches = launches_so_far();                                                     \
        if (needs_following_ahead(ENTRY_##name)) follow_ahead();                                   \
        cudaError_t outcome = call arguments;                                                      \
        if (should_retry(outcome)) outcome = call arguments;                                       \
        if (waits_for_work(ENTRY_##name) && outcome != cudaErrorNotReady)                          \
            exit_note_wait(launches);                                                              \
        faults_collect(outcome);                                                                   \
        if (outcome != cudaSuccess)                                                                \
            follow_failure(outcome);                                                               \
        else if (follow_##name)                                                                    \
            follow_##name arguments;                                                               \
        else                                                                                       \
            follow_other(ENTRY_##name, #name);                                                     \
        return outcome;                                                                            \
    }
#include "api/entries.def"

const Runtime gpu_calls = {
#define API(name, parameters, arguments, twin) .name = forward_##name,
#include "api/entries.def"
};
