/* The driver's result codes, and the mistakes that are found before any runtime call. */
#include "api/errors.h"
#include "base/settings.h"
#include "check/calls/error_log.h"
#include "check/calls/table.h"
#include "check/engine.h"
#include "check/verdict.h"
#include "driver/calls.h"

/* The two APIs number their errors alike, but for these that only the runtime tells apart. */
CUresult result_of(cudaError_t error) {
    switch (error) {
    case cudaErrorInvalidConfiguration:
    case cudaErrorInvalidPitchValue:
    case cudaErrorInvalidChannelDescriptor:
    case cudaErrorInvalidMemcpyDirection:
    case cudaErrorInvalidFilterSetting:
    case cudaErrorInvalidNormSetting: return CUDA_ERROR_INVALID_VALUE;
    case cudaErrorInvalidSymbol: return CUDA_ERROR_NOT_FOUND;
    case cudaErrorInvalidDeviceFunction: return CUDA_ERROR_INVALID_HANDLE;
    case cudaErrorInsufficientDriver: return CUDA_ERROR_SYSTEM_DRIVER_MISMATCH;
    default: return (CUresult)error;
    }
}

static const char *name_of(CUresult result) {
#define RESULT(name)                                                                               \
    if (result == name) return #name;
#include "driver/results.def"
    return NULL;
}

CUresult driver_cuGetErrorName(CUresult result, const char **name) {
    REQUIRE_POINTER(name);
    *name = name_of(result);
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* The runtime has the same words, and lacks only these codes. */
static const char *words_for(CUresult result) {
    if (result == CUDA_ERROR_CONTEXT_ALREADY_CURRENT) return "context already current";
    if (result == CUDA_ERROR_KEY_ROTATION)
        return "an error happened during the key rotation sequence";
    return error_string((cudaError_t)result);
}

CUresult driver_cuGetErrorString(CUresult result, const char **words) {
    REQUIRE_POINTER(words);
    *words = name_of(result) ? words_for(result) : NULL;
    return *words ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

Finding *driver_blame(FindingKind kind) {
    if (!checking(CHECK_CALLS) && !kind_is_about_coverage(kind)) return NULL;
    bool is_warning = settings()->api_errors_warn && !kind_is_about_coverage(kind);
    Severity severity = is_warning ? SEVERITY_WARNING : SEVERITY_ERROR;
    capture_call_site();
    if (!verdict_wanted(kind, severity, call_site(), NO_CAUSE)) return NULL;
    Finding *finding = finding_new(kind, call_site(), "%s fails", current_call.name);
    finding->severity = severity;
    return finding;
}

void driver_report_argument(const char *parameter, const char *fault) {
    Finding *f = driver_blame(FINDING_INVALID_CALL);
    if (f) {
        finding_headline(f, "%s rejects its argument `%s`: %s", current_call.name, parameter,
                         fault);
        finding_help(f, "compare the arguments with the reference of %s", current_call.name);
        finding_report(f);
    }
    error_log_add(parameter, fault);
}

CUresult driver_check_device(CUdevice device) {
    int count = engine_device_count();
    if (device >= 0 && device < count) return CUDA_SUCCESS;
    Finding *f = driver_blame(FINDING_INVALID_CALL);
    if (f) {
        finding_headline(f, "%s is given device %d, but the devices are numbered from 0 to %d",
                         current_call.name, device, count - 1);
        finding_help(f, "choose a device below the count that cuDeviceGetCount gives");
        finding_report(f);
    }
    return CUDA_ERROR_INVALID_DEVICE;
}
