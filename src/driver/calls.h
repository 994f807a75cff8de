/* What the implementations of driver calls share. Each is a function `driver_NAME`, with a row in
 * calls.def and the signature that cuda.h gives NAME. */
#pragma once

#include "api/call.h"
#include "api/unseen.h"
#include "check/check.h"
#include "driver/driver.h"
#include "report/finding.h"

#define CALL(name, need, engines, parameters) __typeof__(name) driver_##name;
#define FORWARD(name, need, engines, parameters, call) __typeof__(name) driver_##name;
#include "driver/calls.def"

extern const Runtime *checked_runtime;
extern RealDriver *real_driver; /* null on the CPU engine */
extern _Thread_local AnyFunction real_call;

/* Makes a runtime call through the checker, as in `RUN(cudaFree(pointer))`. NVIDIA's runtime
 * makes a context current where there is none, which a driver call must not do. */
#define RUN(call)                                                                                  \
    __extension__({                                                                                \
        bool had_no_context = context_is_absent_on_gpu();                                          \
        cudaError_t runtime_error = checked_runtime->call;                                         \
        if (had_no_context) context_undo_runtimes_choice();                                        \
        result_of(runtime_error);                                                                  \
    })

bool context_is_absent_on_gpu(void);
void context_undo_runtimes_choice(void);

/* RUN where the runtime call only comes close. It is checked, but on a GPU `function` of the real
 * driver is what runs, with the arguments that follow. */
#define RUN_AS(call, function, ...)                                                                \
    __extension__({                                                                                \
        OriginalCall original = {(AnyFunction)(function), {__VA_ARGS__}};                          \
        current_call.original = real_driver ? &original : NULL;                                    \
        CUresult answered = RUN(call);                                                             \
        current_call.original = NULL;                                                              \
        answered;                                                                                  \
    })

/* The real driver's function, by the name that it exports. Null on the CPU engine. */
#define REAL(name)                                                                                 \
    __extension__({                                                                                \
        static _Atomic AnyFunction looked_up;                                                      \
        if (!looked_up && real_driver) looked_up = real_driver(#name);                             \
        (__typeof__(name) *)looked_up;                                                             \
    })

/* The same for the call that is being made, in whichever twin the program chose. */
#define PASS_ON(name) ((__typeof__(name) *)real_call)

/* The same for one that waits, of which the engine must hear. */
#define PASS_WORK_ON(name) (unseen_work_tell(NULL, UNSEEN_WAITS | UNSEEN_WRITES), PASS_ON(name))

/* A kernel that we know nothing of may also wait for work that comes later. */
#define PASS_LAUNCH_ON(name) (unseen_work_expect(), PASS_ON(name))

#define TRY(call)                                                                                  \
    do {                                                                                           \
        CUresult tried = (call);                                                                   \
        if (tried != CUDA_SUCCESS) return tried;                                                   \
    } while (0)

#define REQUIRE_POINTER(pointer)                                                                   \
    do {                                                                                           \
        if (!(pointer)) return driver_reject(#pointer, "it is a null pointer");                    \
    } while (0)

CUresult result_of(cudaError_t error);

/* Names a mistake that no runtime call would show. Returns a finding to word, or null. */
Finding *driver_blame(FindingKind kind);

void driver_report_argument(const char *parameter, const char *fault);

/* Reports an argument that breaks a rule. */
static inline CUresult driver_reject(const char *parameter, const char *fault) {
    driver_report_argument(parameter, fault);
    return CUDA_ERROR_INVALID_VALUE;
}

/* Reports that the call needs this feature. */
static inline CUresult driver_lacks(const char *feature) {
    check_unsupported(feature);
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult driver_check_device(CUdevice device);

static inline void *pointer_of(CUdeviceptr address) {
    return (void *)(uintptr_t)address;
}
