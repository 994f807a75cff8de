/* Loading an image into the registry and the engine, and finding names in it. */
#include "driver/libraries.h"

#include "base/map.h"
#include "check/calls/rules.h"
#include "driver/cubins.h"
#include "driver/jit_logs.h"
#include "driver/misnamed.h"
#include "ptx/image.h"
#include "report/file.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

typedef struct DriverLibrary {
    Module *module;
    void *image;    /* our copy, since the program may free its own */
    void *cubin;    /* the same, if `image` is the PTX behind it */
    bool is_module; /* so it belongs to the context that loaded it */
    Life life;
} DriverLibrary;

static struct {
    pthread_mutex_t lock;
    Map by_handle, by_module;
} libraries = {.lock = PTHREAD_MUTEX_INITIALIZER};

static DriverLibrary *find_in(const Map *map, const void *key) {
    pthread_mutex_lock(&libraries.lock);
    DriverLibrary *library = map_get(map, (uintptr_t)key);
    pthread_mutex_unlock(&libraries.lock);
    return library;
}

const Life *library_life(const void *handle) {
    DriverLibrary *library = find_in(&libraries.by_handle, handle);
    return library ? &library->life : NULL;
}

/* With the lock held. */
static DriverLibrary *add(DriverLibrary library) {
    DriverLibrary *kept = heap_copy(&library, sizeof library);
    map_put(&libraries.by_handle, (uintptr_t)kept, kept);
    map_put(&libraries.by_module, (uintptr_t)kept->module, kept);
    return kept;
}

cudaLibrary_t library_of_kernel(const Kernel *kernel) {
    pthread_mutex_lock(&libraries.lock);
    DriverLibrary *library = map_get(&libraries.by_module, (uintptr_t)kernel->module);
    if (!library) library = add((DriverLibrary){.module = kernel->module});
    pthread_mutex_unlock(&libraries.lock);
    return (cudaLibrary_t)library;
}

static cudaError_t refuse_null(const char *parameter) {
    return call_refuse(cudaErrorInvalidValue, REFUSED_ARGUMENT, parameter, "must not be null");
}

/* ---- Loading and unloading ---- */

static void unload(DriverLibrary *library) {
    engine_in_use()->unload_module(library->module);
    registry_unload_module(library->module);
    free(library->image);
    free(library->cubin);
    library->image = library->cubin = NULL;
}

/* A real driver takes any image for a library, and judges it only when a context needs it. */
static cudaError_t compile(const DriverLibrary *library) {
    const Engine *engine = engine_in_use();
    return engine->compile_module ? engine->compile_module(library->module) : cudaSuccess;
}

static cudaError_t load_image(DriverLibrary *library, const void *image, const void *cubin,
                              uint32_t max_registers) {
    size_t size = ptx_image_size(image);
    if (size == 0 || size > PTX_MAX_MODULE_MEMORY) {
        return call_refuse(cudaErrorInvalidKernelImage, REFUSED_ARGUMENT, "code", "it is damaged");
    }
    library->image = heap_copy(image, size);
    library->module = registry_add_module(library->image);
    library->cubin = cubin ? heap_copy(cubin, ptx_image_size(cubin)) : NULL;
    library->module->cubin = library->cubin;
    library->module->max_registers = max_registers;
    cudaError_t error = library->is_module ? compile(library) : cudaSuccess;
    if (error == cudaSuccess) error = engine_in_use()->list_module(library->module);
    if (error != cudaSuccess) unload(library);
    return error;
}

static void blame_machine_code(void) {
    Finding *f = blame(FINDING_UNSUPPORTED, (Cause){CAUSE_REFUSAL, REFUSED_NO_PTX});
    if (!f) return;
    finding_headline(f,
                     "%s is given machine code without PTX, and Culprit's CPU engine runs only PTX",
                     call_name(&f->arena));
    finding_note(f, STACK_NONE, "the image holds %s", current_call.refusal.detail);
    finding_help(f, "compile it with `-lineinfo`, which keeps the PTX in a cubin, or load the PTX "
                    "that `nvcc -ptx` writes");
    finding_help(f, "or run the build as it is under `culprit --build COMMAND`");
}

/* A cubin stands for the PTX that it was made from, if we know it and the engine takes it. */
static cudaError_t load(cudaLibrary_t *handle, const void *image, uint32_t max_registers) {
    ContextRef context = life_context_on(engine_current_device());
    DriverLibrary library = {.is_module = current_call.loads_module,
                             .life = {.serial = life_next_serial(),
                                      .device = context.device,
                                      .context = context.id,
                                      .made = this_step()}};
    bool had_no_context = context_is_absent_on_gpu();
    char *ptx = cubin_source(image);
    cudaError_t error = load_image(&library, ptx ? ptx : image, ptx ? image : NULL, max_registers);
    if (error != cudaSuccess && ptx && strcmp(engine_in_use()->name, "gpu") == 0) {
        current_call.refusal.cause = REFUSED_NOTHING;
        error = load_image(&library, image, NULL, max_registers);
    }
    free(ptx);
    if (had_no_context) context_undo_runtimes_choice();
    if (error != cudaSuccess && current_call.refusal.cause == REFUSED_NO_PTX) blame_machine_code();
    if (error != cudaSuccess) return error;

    pthread_mutex_lock(&libraries.lock);
    *handle = (cudaLibrary_t)add(library);
    pthread_mutex_unlock(&libraries.lock);
    return cudaSuccess;
}

/* The other options tune a compilation that is the engine's, and do not change what the code means.
 */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

cudaError_t check_cudaLibraryLoadData(cudaLibrary_t *library, const void *code,
                                      enum cudaJitOption *jitOptions, void **jitOptionsValues,
                                      unsigned numJitOptions,
                                      enum cudaLibraryOption *libraryOptions,
                                      void **libraryOptionValues, unsigned numLibraryOptions) {
    if (!library || !code) return refuse_null(library ? "code" : "library");
    return load(library, code,
                jit_max_registers(numJitOptions, (void *)jitOptions, jitOptionsValues));
}

cudaError_t check_cudaLibraryLoadFromFile(cudaLibrary_t *library, const char *fileName,
                                          enum cudaJitOption *jitOptions, void **jitOptionsValues,
                                          unsigned numJitOptions,
                                          enum cudaLibraryOption *libraryOptions,
                                          void **libraryOptionValues, unsigned numLibraryOptions) {
    if (!library || !fileName) return refuse_null(library ? "fileName" : "library");
    Text file = {0};
    cudaError_t error;
    if (!file_read(fileName, PTX_MAX_MODULE_MEMORY, &file)) {
        error = call_refuse(cudaErrorFileNotFound, REFUSED_ARGUMENT, "fileName",
                            "%s cannot be read: %s", fileName, strerror(errno));
    } else if (!ptx_image_fits(text_string(&file), file.length)) {
        error = call_refuse(cudaErrorInvalidKernelImage, REFUSED_ARGUMENT, "fileName",
                            "%s is damaged or cut short", fileName);
    } else {
        error = load(library, text_string(&file),
                     jit_max_registers(numJitOptions, (void *)jitOptions, jitOptionsValues));
    }
    text_free(&file);
    return error;
}

#pragma GCC diagnostic pop

static void blame_bad_library(const DriverLibrary *library, const char *parameter) {
    bool was_reset = library && library->life.ending.fate == FATE_RESET;
    Finding *f = blame(was_reset ? FINDING_USE_AFTER_RESET : FINDING_INVALID_HANDLE, NO_CAUSE);
    if (!f) return;
    Arena *arena = &f->arena;
    finding_underline(f, argument_span(arena, parameter), "not a loaded module");
    if (!library) {
        finding_headline(f, "%s is given a module that was never loaded", call_name(arena));
        finding_help(f, "check what the call that was to load it returned");
        return;
    }
    const Life *life = &library->life;
    finding_headline(f, "%s uses a module that %s", call_name(arena),
                     say_ending(arena, life, "unloaded"));
    finding_note(f, life->made.site, "loaded by %s", life->made.call);
    explain_ending(f, life, "unloaded", "unload a module once, after everything that uses it");
}

static cudaError_t find_library(cudaLibrary_t handle, const char *parameter,
                                DriverLibrary **library) {
    *library = find_in(&libraries.by_handle, handle);
    if (*library && !life_is_over(&(*library)->life)) return cudaSuccess;
    blame_bad_library(*library, parameter);
    return cudaErrorInvalidResourceHandle;
}

cudaError_t check_cudaLibraryUnload(cudaLibrary_t library) {
    DriverLibrary *found;
    cudaError_t error = find_library(library, "library", &found);
    if (error != cudaSuccess) return error;
    if (!found->image)
        return call_refuse(cudaErrorNotPermitted, REFUSED_ARGUMENT, "library",
                           "it is compiled into the program, and the runtime owns it");
    found->life.ending = this_ending(FATE_RELEASED);
    unload(found);
    return cudaSuccess;
}

/* ---- Modules ---- */

const Context *module_context(cudaLibrary_t handle) {
    const DriverLibrary *library = find_in(&libraries.by_handle, handle);
    if (!library || !library->is_module || life_is_over(&library->life)) return NULL;
    return context_elsewhere(life_context(&library->life));
}

const Life *module_life(const Kernel *kernel) {
    const DriverLibrary *library = find_in(&libraries.by_module, kernel->module);
    return library && library->is_module ? &library->life : NULL;
}

void libraries_end_context(ContextRef context, Ending ending) {
    ARRAY(DriverLibrary *) doomed = {0};
    size_t cursor = 0;
    pthread_mutex_lock(&libraries.lock);
    for (DriverLibrary *library; (library = map_next(&libraries.by_handle, &cursor));) {
        if (!library->is_module || life_is_over(&library->life) ||
            !context_is_same(life_context(&library->life), context))
            continue;
        library->life.ending = ending;
        ARRAY_PUSH(&doomed, library);
    }
    pthread_mutex_unlock(&libraries.lock);
    for (size_t i = 0; i < doomed.count; i++) unload(doomed.items[i]);
    ARRAY_FREE(&doomed);
}

/* ---- Names ---- */

static const Kernel *find_kernel(const Module *module, const char *name) {
    for (size_t i = 0; i < module->kernels.count; i++) {
        if (strcmp(module->kernels.items[i]->name, name) == 0) return module->kernels.items[i];
    }
    return NULL;
}

cudaError_t check_cudaLibraryGetKernel(cudaKernel_t *pKernel, cudaLibrary_t library,
                                       const char *name) {
    DriverLibrary *found;
    if (!pKernel || !name) return refuse_null(pKernel ? "name" : "pKernel");
    cudaError_t error = find_library(library, "library", &found);
    if (error != cudaSuccess) return error;
    const Kernel *kernel = find_kernel(found->module, name);
    if (kernel) {
        *pKernel = (cudaKernel_t)kernel->handle;
        return cudaSuccess;
    }
    error = compile(found);
    if (error != cudaSuccess) return error;
    blame_missing_name(found->module, found->life.made, name, WANTED_KERNEL);
    return cudaErrorSymbolNotFound;
}

cudaError_t check_cudaLibraryGetKernelCount(unsigned *count, cudaLibrary_t lib) {
    DriverLibrary *found;
    if (!count) return refuse_null("count");
    cudaError_t error = find_library(lib, "lib", &found);
    if (error == cudaSuccess && current_call.loads_module) error = compile(found);
    if (error == cudaSuccess) *count = found->module->kernels.count;
    return error;
}

cudaError_t check_cudaLibraryEnumerateKernels(cudaKernel_t *kernels, unsigned numKernels,
                                              cudaLibrary_t lib) {
    DriverLibrary *found;
    if (!kernels && numKernels > 0) return refuse_null("kernels");
    cudaError_t error = find_library(lib, "lib", &found);
    for (size_t i = 0;
         error == cudaSuccess && i < min_u64(numKernels, found->module->kernels.count); i++) {
        kernels[i] = (cudaKernel_t)found->module->kernels.items[i]->handle;
    }
    return error;
}

/* A real driver cannot list the variables of machine code, so the engine is asked by name. */
static const Symbol *find_symbol(Module *module, const char *name) {
    for (size_t i = 0; i < module->symbols.count; i++) {
        if (strcmp(module->symbols.items[i]->name, name) == 0) return module->symbols.items[i];
    }
    Symbol *unlisted = registry_add_symbol(module, (Symbol){.name = name});
    if (engine_calls.cudaGetSymbolSize(&unlisted->size, unlisted->shadow) == cudaSuccess)
        return unlisted;
    module->symbols.count--;
    return NULL;
}

cudaError_t check_cudaLibraryGetGlobal(void **dptr, size_t *bytes, cudaLibrary_t library,
                                       const char *name) {
    DriverLibrary *found;
    if (!name || (!dptr && !bytes)) return refuse_null(name ? "dptr" : "name");
    cudaError_t error = find_library(library, "library", &found);
    if (error != cudaSuccess) return error;
    pthread_mutex_lock(&libraries.lock);
    const Symbol *symbol = find_symbol(found->module, name);
    pthread_mutex_unlock(&libraries.lock);
    if (!symbol) {
        blame_missing_name(found->module, found->life.made, name, WANTED_VARIABLE);
        return find_kernel(found->module, name) ? cudaErrorInvalidValue : cudaErrorSymbolNotFound;
    }
    if (bytes) *bytes = symbol->size;
    return dptr ? check_cudaGetSymbolAddress(dptr, symbol->shadow) : cudaSuccess;
}

cudaError_t check_cudaLibraryGetManaged(void **dptr, size_t *bytes, cudaLibrary_t library,
                                        const char *name) {
    return check_cudaLibraryGetGlobal(dptr, bytes, library, name);
}
