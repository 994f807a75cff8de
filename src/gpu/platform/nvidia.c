/* NVIDIA's runtime as a platform. Code is loaded as libraries, which belong to no context: their
 * handles serve every device and outlive a reset. */
#include "gpu/platform/platform.h"

#include "api/call.h"
#include "base/fatal.h"
#include "gpu/platform/locate.h"
#include "ptx/fatbin.h"
#include "ptx/image.h"

#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define DRIVER_API_VERSION 13000

/* A function that is linked does not know its callers' limit, and no kernel's is lower than this.
 */
#define LINKED_FUNCTION_REGISTERS 32

#define ALONE ""
#define PTSZ "_ptsz"
#define PTDS "_ptds"

static Runtime legacy, per_thread;
static __typeof__(cuPointerGetAttributes) *get_pointer_attributes;
static __typeof__(cuKernelGetFunction) *get_function;

static void *find_call(void *runtime, const char *name, const char *suffix) {
    char spelling[128];
    snprintf(spelling, sizeof spelling, "%s%s", name, suffix);
    void *call = dlsym(runtime, spelling);
    if (!call) dlerror();
    return call;
}

static void *find_driver_call(const char *name) {
    void *call = NULL;
    legacy.cudaGetDriverEntryPointByVersion(name, &call, DRIVER_API_VERSION, 0, NULL);
    return call;
}

/* With no device at all the program hears so from its own calls, as it would without us. */
static void check_driver(void) {
    int count;
    if (legacy.cudaGetDeviceCount(&count) == cudaErrorInsufficientDriver)
        fatal("the GPU engine needs an NVIDIA driver for CUDA 13 (580 or newer), and none was "
              "found: install one, or use --engine cpu");
}

static void open_runtime(void) {
    void *runtime = locate_runtime();
#define API(name, parameters, arguments, twin)                                                     \
    legacy.name = find_call(runtime, #name, "");                                                   \
    per_thread.name = find_call(runtime, #name, twin);
#include "api/entries.def"
    check_driver();
    get_pointer_attributes = find_driver_call("cuPointerGetAttributes");
    get_function = find_driver_call("cuKernelGetFunction");
}

static const Runtime *calls(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_runtime);
    return current_call.per_thread ? &per_thread : &legacy;
}

static cudaError_t load_image(const void *image, LoadedImage **library) {
    return legacy.cudaLibraryLoadData((cudaLibrary_t *)library, image, NULL, NULL, 0, NULL, NULL,
                                      0);
}

#define DRIVER_CALL(name) ((__typeof__(name) *)find_driver_call(#name))

/* `text` is PTX, or null. */
static cudaError_t link_objects(const char *text, const void *const *objects,
                                LoadedImage **library) {
    CUlinkState link;
    void *cubin;
    legacy.cudaFree(NULL); /* the linker needs a context */
    if (DRIVER_CALL(cuLinkCreate)(0, NULL, NULL, &link)) return cudaErrorNoKernelImageForDevice;
    CUresult error = CUDA_SUCCESS;
    CUjit_option option = CU_JIT_MAX_REGISTERS;
    void *value = (void *)LINKED_FUNCTION_REGISTERS;
    if (text)
        error = DRIVER_CALL(cuLinkAddData)(link, CU_JIT_INPUT_PTX, (void *)text, strlen(text) + 1,
                                           NULL, 1, &option, &value);
    for (; *objects && !error; objects++)
        error = DRIVER_CALL(cuLinkAddData)(link, CU_JIT_INPUT_FATBINARY, (void *)*objects,
                                           fatbin_size((Bytes){*objects, SIZE_MAX}), NULL, 0, NULL,
                                           NULL);
    if (!error) error = DRIVER_CALL(cuLinkComplete)(link, &cubin, NULL);
    cudaError_t loaded = error ? cudaErrorNoKernelImageForDevice : load_image(cubin, library);
    DRIVER_CALL(cuLinkDestroy)(link);
    return loaded;
}

static bool has_machine_code(const void *image) {
    int device = 0, major = 0, minor = 0;
    legacy.cudaGetDevice(&device);
    legacy.cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device);
    legacy.cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device);
    Arena arena = {0};
    bool has_code = ptx_image_code(&arena, image, major * 10 + minor).cubin.size > 0;
    arena_release(&arena);
    return has_code;
}

/* What nvcc has linked from several objects is machine code alone. For another GPU, NVIDIA's
 * runtime links the objects again, and so must we. */
static cudaError_t load(const void *image, LoadedImage **library) {
    if (strncmp(image, (const char *)&(uint32_t){FATBIN_WRAPPER_MAGIC}, sizeof(uint32_t)) != 0)
        return load_image(image, library);
    const FatbinWrapper *wrapper = image;
    if (wrapper->version == FATBIN_WRAPPER_LINKED && !has_machine_code(image))
        return link_objects(NULL, wrapper->objects, library);
    return load_image(wrapper->fatbin, library);
}

static cudaError_t load_linked(const char *text, const void *runtime, LoadedImage **library) {
    return link_objects(text, (const void *[]){runtime, NULL}, library);
}

/* The runtime's error codes are the driver's. */
static cudaError_t compile(LoadedImage *library) {
    CUmodule module;
    return (cudaError_t)DRIVER_CALL(cuLibraryGetModule)(&module, (CUlibrary)library);
}

static void unload(LoadedImage *library) {
    legacy.cudaLibraryUnload((cudaLibrary_t)library);
}

static cudaError_t find_kernel(LoadedImage *library, const char *name, const void **handle) {
    return legacy.cudaLibraryGetKernel((cudaKernel_t *)handle, (cudaLibrary_t)library, name);
}

static cudaError_t find_variable(LoadedImage *library, const char *name, bool is_managed,
                                 Extent *extent) {
    void *address = NULL;
    size_t size = 0;
    cudaError_t error = (is_managed ? legacy.cudaLibraryGetManaged : legacy.cudaLibraryGetGlobal)(
        &address, &size, (cudaLibrary_t)library, name);
    *extent = (Extent){(uintptr_t)address, size};
    return error;
}

static cudaError_t list_kernels(LoadedImage *library, Module *module) {
    unsigned count = 0;
    cudaError_t error = legacy.cudaLibraryGetKernelCount(&count, (cudaLibrary_t)library);
    if (error || count == 0) return error;
    cudaKernel_t *kernels = HEAP_ARRAY(cudaKernel_t, count);
    error = legacy.cudaLibraryEnumerateKernels(kernels, count, (cudaLibrary_t)library);
    for (unsigned i = 0; i < count && !error; i++) {
        const char *name;
        error = legacy.cudaFuncGetName(&name, kernels[i]);
        if (!error) registry_add_kernel(module, NULL, name);
    }
    free(kernels);
    return error;
}

static cudaError_t function_of(const void *handle, cudaFunction_t *function) {
    if (!get_function) return cudaErrorInsufficientDriver;
    return (cudaError_t)get_function(function, (CUkernel)handle);
}

/* For mapped memory this is the whole reservation, since one array may span several mappings. */
static bool find_allocation(uint64_t address, Extent *extent) {
    CUpointer_attribute wanted[] = {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                    CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    *extent = (Extent){0};
    void *answers[] = {&extent->base, &extent->size};
    return get_pointer_attributes &&
           get_pointer_attributes(COUNT_OF(wanted), wanted, answers, address) == CUDA_SUCCESS &&
           address - extent->base < extent->size;
}

static cudaError_t await_context(ContextRef context, void *handle) {
    cudaError_t error = context.id == PRIMARY_CONTEXT
                            ? legacy.cudaSetDevice(context.device)
                            : (cudaError_t)DRIVER_CALL(cuCtxSetCurrent)(handle);
    return error ? error : legacy.cudaDeviceSynchronize();
}

const Platform *nvidia_platform(void) {
    static const Platform platform = {.calls = calls,
                                      .load = load,
                                      .load_linked = load_linked,
                                      .compile = compile,
                                      .unload = unload,
                                      .find_kernel = find_kernel,
                                      .find_variable = find_variable,
                                      .list_kernels = list_kernels,
                                      .function_of = function_of,
                                      .find_allocation = find_allocation,
                                      .await_context = await_context};
    return &platform;
}
