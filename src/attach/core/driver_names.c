/* The answer is an export of the stand-in. The n-th version of a call is exported as NAME_vN. */
#include "attach/core/driver_names.h"

#include "api/unseen.h"
#include "attach/core/driver_interceptor.h"
#include "attach/core/real_driver.h"
#include "base/fatal.h"
#include "base/settings.h"
#include "check/calls/rules.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#define LONGEST_SYMBOL 128

/* cudaGetDriverEntryPoint answers for its own runtime, and CUDA 13 deprecated it. */
#define LAST_WITHOUT_VERSION 12090

static const struct {
    const char *name;
    int since;
} versions[] = {
#define VERSION(name, since) {#name, since},
#include "driver/versions.def"
};

static void *stand_in(void) {
    static void *_Atomic opened;
    if (opened) return opened;
    Dl_info self;
    ASSERT(dladdr((void *)stand_in, &self));
    int folder_length = (int)(basename(self.dli_fname) - self.dli_fname);
    char *path = heap_printf("%.*sstand-ins/driver/" DRIVER_FILE, folder_length, self.dli_fname);
    opened = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!opened) fatal("its installation is incomplete: %s", dlerror());
    free(path);
    return opened;
}

typedef struct Export {
    CUdriverProcAddressQueryResult status;
    char symbol[LONGEST_SYMBOL];
    void *function;
} Export;

static bool try_suffix(Export *export, const char *name, int ordinal, const char *twin) {
    char version[sizeof "_v2147483647"] = "";
    if (ordinal > 1) snprintf(version, sizeof version, "_v%d", ordinal);
    snprintf(export->symbol, sizeof export->symbol, "%s%s%s", name, version, twin);
    export->function = dlsym(stand_in(), export->symbol);
    if (!export->function) dlerror();
    return export->function != NULL;
}

static Export find_export(const char *name, int version, bool per_thread) {
    Export export = {.status = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND};
    int ordinal = 0;
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        if (strcmp(versions[i].name, name) != 0) continue;
        export.status = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
        ordinal += versions[i].since <= version;
    }
    if (ordinal == 0) return export;
    bool has_twin = per_thread && (try_suffix(&export, name, ordinal, "_ptsz") ||
                                   try_suffix(&export, name, ordinal, "_ptds"));
    bool is_found = has_twin || try_suffix(&export, name, ordinal, "");
    export.status = is_found ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return export;
}

/* The real driver answers. Our export replaces its function if we check that call, and if the
 * driver has no later version of it than our headers know. */
static CUresult ask_real_driver(const char *name, void **function, int version, cuuint64_t flags,
                                CUdriverProcAddressQueryResult *status, const Export *export) {
    __typeof__(cuGetProcAddress) *real =
        (__typeof__(cuGetProcAddress) *)real_driver_function("cuGetProcAddress_v2");
    if (!real) return CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER;
    CUresult result = real(name, function, version, flags, status);
    if (result != CUDA_SUCCESS || !*function || !export->function) return result;

    void *known = *function;
    if (version > CUDA_VERSION) real(name, &known, CUDA_VERSION, flags, NULL);
    if (known == *function && driver_interceptor_checks(export->symbol))
        *function = export->function;
    else if (driver_call_issues_work(name))
        unseen_work_expect();
    return result;
}

static CUresult get_address(const char *name, void **function, int version, cuuint64_t flags,
                            CUdriverProcAddressQueryResult *status) {
    if (!name || !function) return CUDA_ERROR_INVALID_VALUE;
    Export export =
        find_export(name, version, flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    if (real_driver_is_used()) {
        return ask_real_driver(name, function, version, flags, status, &export);
    }
    *function = export.function;
    if (status) *status = export.status;
    return CUDA_SUCCESS;
}

static CUresult get_address_v1(const char *name, void **function, int version, cuuint64_t flags) {
    CUresult result = get_address(name, function, version, flags, NULL);
    return result == CUDA_SUCCESS && !*function ? CUDA_ERROR_NOT_FOUND : result;
}

const DriverCall *driver_lookup_call(const char *symbol) {
    static const DriverCall calls[] = {
        {"cuGetProcAddress", (AnyFunction)get_address_v1, NEEDS_NOTHING, BOTH_ENGINES, ""},
        {"cuGetProcAddress_v2", (AnyFunction)get_address, NEEDS_NOTHING, BOTH_ENGINES, ""},
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        if (strcmp(calls[i].symbol, symbol) == 0) return &calls[i];
    }
    return NULL;
}

/* The runtime's flags and statuses are numbered as the driver's. */
cudaError_t
check_cudaGetDriverEntryPointByVersion(const char *symbol, void **funcPtr, unsigned cudaVersion,
                                       unsigned long long flags,
                                       enum cudaDriverEntryPointQueryResult *driverStatus) {
    if (flags == cudaEnableDefault && current_call.per_thread)
        flags = cudaEnablePerThreadDefaultStream;
    return (cudaError_t)get_address(symbol, funcPtr, (int)cudaVersion, flags, (void *)driverStatus);
}

cudaError_t check_cudaGetDriverEntryPoint(const char *symbol, void **funcPtr,
                                          unsigned long long flags,
                                          enum cudaDriverEntryPointQueryResult *driverStatus) {
    return check_cudaGetDriverEntryPointByVersion(symbol, funcPtr, LAST_WITHOUT_VERSION, flags,
                                                  driverStatus);
}
