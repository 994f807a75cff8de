/* The driver's modules and libraries, which are both the runtime's libraries. A module differs only
 * in that it belongs to one context, and is compiled as it is loaded. */
#include "driver/functions.h"
#include "driver/jit_logs.h"
#include "driver/libraries.h"

/* On a GPU, one that we never loaded is the real driver's. */
static bool is_strange(const void *handle) {
    return real_driver && handle && !library_life(handle);
}

/* Hands the call on if the handle is not ours. */
#define UNLESS_OURS(handle, name, ...)                                                             \
    do {                                                                                           \
        if (is_strange(handle)) return PASS_ON(name)(__VA_ARGS__);                                 \
    } while (0)

static void write_logs(CUresult result, unsigned count, CUjit_option *options, void **values) {
    jit_logs_write(count, options, values,
                   result == CUDA_SUCCESS ? "" : current_call.refusal.detail);
}

/* Evaluates a CUresult for a call that gives out a module. */
#define AS_MODULE(result)                                                                          \
    __extension__({                                                                                \
        current_call.loads_module = true;                                                          \
        CUresult loaded = (result);                                                                \
        current_call.loads_module = false;                                                         \
        loaded;                                                                                    \
    })

CUresult driver_cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *options,
                                  void **values, unsigned count, CUlibraryOption *library_options,
                                  void **library_values, unsigned library_count) {
    CUresult result =
        RUN(cudaLibraryLoadData(library, image, (void *)options, values, count,
                                (void *)library_options, library_values, library_count));
    write_logs(result, count, options, values);
    return result;
}

CUresult driver_cuLibraryLoadFromFile(CUlibrary *library, const char *path, CUjit_option *options,
                                      void **values, unsigned count,
                                      CUlibraryOption *library_options, void **library_values,
                                      unsigned library_count) {
    CUresult result =
        RUN(cudaLibraryLoadFromFile(library, path, (void *)options, values, count,
                                    (void *)library_options, library_values, library_count));
    write_logs(result, count, options, values);
    return result;
}

/* Only the real driver has its compiler's words. */
static void log_as_real_driver(const void *image, unsigned count, CUjit_option *options,
                               void **values) {
    CUmodule module;
    if (REAL(cuModuleLoadDataEx)(&module, image, count, options, values) == CUDA_SUCCESS)
        REAL(cuModuleUnload)(module);
}

CUresult driver_cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                                   CUjit_option *options, void **values) {
    CUresult result = AS_MODULE(RUN(cudaLibraryLoadData((CUlibrary *)module, image, (void *)options,
                                                        values, count, NULL, NULL, 0)));
    if (result != CUDA_SUCCESS && real_driver && count > 0)
        log_as_real_driver(image, count, options, values);
    else
        write_logs(result, count, options, values);
    return result;
}

CUresult driver_cuModuleLoadData(CUmodule *module, const void *image) {
    return driver_cuModuleLoadDataEx(module, image, 0, NULL, NULL);
}

CUresult driver_cuModuleLoad(CUmodule *module, const char *path) {
    return AS_MODULE(
        driver_cuLibraryLoadFromFile((CUlibrary *)module, path, NULL, NULL, 0, NULL, NULL, 0));
}

CUresult driver_cuModuleGetLoadingMode(CUmoduleLoadingMode *mode) {
    REQUIRE_POINTER(mode);
    *mode = CU_MODULE_LAZY_LOADING;
    return CUDA_SUCCESS;
}

CUresult driver_cuLibraryUnload(CUlibrary library) {
    UNLESS_OURS(library, cuLibraryUnload, library);
    return WITHIN(module_context(library), RUN(cudaLibraryUnload(library)));
}

CUresult driver_cuLibraryGetModule(CUmodule *pMod, CUlibrary library) {
    unsigned count;
    UNLESS_OURS(library, cuLibraryGetModule, pMod, library);
    REQUIRE_POINTER(pMod);
    TRY(AS_MODULE(RUN(cudaLibraryGetKernelCount(&count, library))));
    *pMod = (CUmodule)library;
    return CUDA_SUCCESS;
}

CUresult driver_cuLibraryGetKernel(CUkernel *pKernel, CUlibrary library, const char *name) {
    cudaKernel_t kernel;
    UNLESS_OURS(library, cuLibraryGetKernel, pKernel, library, name);
    REQUIRE_POINTER(pKernel);
    TRY(RUN(cudaLibraryGetKernel(&kernel, library, name)));
    return function_of_kernel(kernel, (CUfunction *)pKernel);
}

CUresult driver_cuLibraryGetKernelCount(unsigned *count, CUlibrary library) {
    UNLESS_OURS(library, cuLibraryGetKernelCount, count, library);
    return RUN(cudaLibraryGetKernelCount(count, library));
}

CUresult driver_cuLibraryEnumerateKernels(CUkernel *kernels, unsigned room, CUlibrary library) {
    unsigned count;
    UNLESS_OURS(library, cuLibraryEnumerateKernels, kernels, room, library);
    TRY(RUN(cudaLibraryGetKernelCount(&count, library)));
    TRY(RUN(cudaLibraryEnumerateKernels(kernels, room, library)));
    for (unsigned i = 0; i < min_u64(count, room); i++) {
        TRY(function_of_kernel(kernels[i], (CUfunction *)&kernels[i]));
    }
    return CUDA_SUCCESS;
}

CUresult driver_cuLibraryGetGlobal(CUdeviceptr *address, size_t *size, CUlibrary library,
                                   const char *name) {
    UNLESS_OURS(library, cuLibraryGetGlobal, address, size, library, name);
    return WITHIN(module_context(library),
                  RUN(cudaLibraryGetGlobal((void **)address, size, library, name)));
}

/* Each of the rest has the parameters of the call that it uses, so handing on works the same. */

CUresult driver_cuLibraryGetManaged(CUdeviceptr *address, size_t *size, CUlibrary library,
                                    const char *name) {
    return driver_cuLibraryGetGlobal(address, size, library, name);
}

CUresult driver_cuModuleUnload(CUmodule module) {
    return driver_cuLibraryUnload((CUlibrary)module);
}

CUresult driver_cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    return driver_cuLibraryGetKernel((CUkernel *)function, (CUlibrary)module, name);
}

CUresult driver_cuModuleGetFunctionCount(unsigned *count, CUmodule module) {
    return driver_cuLibraryGetKernelCount(count, (CUlibrary)module);
}

CUresult driver_cuModuleEnumerateFunctions(CUfunction *functions, unsigned room, CUmodule module) {
    return driver_cuLibraryEnumerateKernels((CUkernel *)functions, room, (CUlibrary)module);
}

CUresult driver_cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule module,
                                     const char *name) {
    return driver_cuLibraryGetGlobal(address, size, (CUlibrary)module, name);
}
