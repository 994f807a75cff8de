#include "cpu/runtime/kernels/module.h"

#include "base/object.h"
#include "base/settings.h"
#include "cpu/debug/debug.h"
#include "cpu/runtime/devices/generations.h"
#include "ptx/image.h"
#include "ptx/target_code.h"

#include <stdio.h>

struct LoadedModule {
    Module *module;
    unsigned references;
    Program *program; /* null if the load failed */
    PtxLoadFailure failure;
    TargetCode code;
};

static ARRAY(LoadedModule *) loaded;

/* Unless a card was named, a program built for a newer one gets its chance. */
static PtxModule *load_ptx(const void *image, PtxLoadFailure *failure) {
    PtxModule *ptx = ptx_load_image(image, generation()->architecture, failure);
    if (ptx || settings()->device || failure->status != PTX_LOAD_TOO_NEW) return ptx;
    return ptx_load_image(image, PTX_ANY_ARCHITECTURE, failure);
}

/* `name` is what the call wanted from the module. */
static cudaError_t refuse_load(const PtxLoadFailure *failure, const char *name) {
    const PtxError *error = &failure->error;
    char architecture[sizeof "sm_4294967295"];
    (void)snprintf(architecture, sizeof architecture, "sm_%u", generation()->architecture);
    switch (failure->status) {
    case PTX_LOAD_NO_PTX:
        return call_refuse(cudaErrorNoKernelImageForDevice, REFUSED_NO_PTX, name, "%s",
                           failure->held);
    case PTX_LOAD_TOO_NEW:
        return call_refuse(cudaErrorNoKernelImageForDevice, REFUSED_ARCHITECTURE, architecture,
                           "%s", failure->held);
    case PTX_LOAD_BAD_PTX:
        return call_refuse(cudaErrorInvalidPtx, REFUSED_BAD_PTX, error->text, "line %u: %s",
                           error->line, error->message);
    default:
        return REFUSE_NOW(cudaErrorInvalidKernelImage, "the device code cannot be read: %s",
                          error->message);
    }
}

/* We have CuPy ask NVRTC for PTX, which does not keep `--maxrregcount` as its cubin would. */
static bool is_from_cupy(const Module *module) {
    return ptx_image_is_text(module->image) && object_is_loaded("/cupy/cuda/");
}

static cudaError_t load(Module *module, const char *name, LoadedModule **result) {
    LoadedModule *state = module->engine_state;
    if (!state) {
        state = module->engine_state = HEAP_NEW(LoadedModule);
        state->module = module;
        state->references = 1;
        state->code = (TargetCode){.image = module->cubin ? module->cubin : module->image,
                                   .architecture = generation()->architecture,
                                   .max_registers = module->max_registers,
                                   .has_lost_options = is_from_cupy(module)};
        PtxModule *ptx = load_ptx(module->image, &state->failure);
        if (ptx) state->program = program_create(ptx);
        if (ptx) debug_module_loaded(module, ptx, state->program);
        ARRAY_PUSH(&loaded, state);
    }
    *result = state;
    return state->program ? cudaSuccess : refuse_load(&state->failure, name);
}

void module_retain(LoadedModule *module) {
    module->references++;
}

void module_release(LoadedModule *state) {
    if (--state->references > 0) return;
    size_t index = 0;
    while (loaded.items[index] != state) index++;
    loaded.items[index] = loaded.items[--loaded.count];

    Module *module = state->module;
    for (size_t i = 0; i < module->kernels.count; i++) {
        free(module->kernels.items[i]->engine_state);
        module->kernels.items[i]->engine_state = NULL;
    }
    module->engine_state = NULL;
    debug_module_released(module);
    if (state->program) program_destroy(state->program);
    target_code_release(&state->code);
    free(state);
}

cudaError_t module_place(LoadedModule *module, ContextRef context) {
    if (!program_load(module->program, context))
        return REFUSE_NOW(cudaErrorMemoryAllocation,
                          "device %d has no room for the program's variables", context.device);
    debug_module_placed(module->module, module->program, context);
    return cudaSuccess;
}

void modules_leave_context(ContextRef context) {
    debug_context_ends(context);
    for (size_t i = 0; i < loaded.count; i++)
        if (loaded.items[i]->program) program_unload(loaded.items[i]->program, context);
}

/* ---- Kernels and variables ---- */

static cudaError_t load_kernel(Kernel *kernel) {
    LoadedModule *module;
    TRY(load(kernel->module, kernel->name, &module));
    KernelEntry *entry = program_entry(module->program, kernel->name);
    if (!entry)
        return REFUSE_NOW(cudaErrorInvalidDeviceFunction,
                          "the PTX for this architecture does not define %s", kernel->name);

    if (entry->static_shared_size > generation_shared_limit())
        return REFUSE_NOW(cudaErrorInvalidPtx,
                          "%s declares %u bytes of shared memory, and a block can have %zu",
                          kernel->name, entry->static_shared_size, generation_shared_limit());

    LoadedKernel *state = heap_alloc(1, sizeof *state + device_count() * sizeof state->settings[0]);
    *state = (LoadedKernel){.kernel = kernel, .module = module, .entry = entry};
    state->resources = target_code_resources(&module->code, kernel->name, false);
    uint32_t room = DEFAULT_SHARED_LIMIT - min_u64(entry->static_shared_size, DEFAULT_SHARED_LIMIT);
    for (int device = 0; device < device_count(); device++)
        state->settings[device] = (KernelSettings){room, .carveout = cudaSharedmemCarveoutDefault};
    kernel->engine_state = state;
    return cudaSuccess;
}

cudaError_t kernel_get(const void *handle, const char *parameter, LoadedKernel **result) {
    if (!handle) return REFUSE(cudaErrorInvalidDeviceFunction, parameter, "must not be null");
    Kernel *kernel = registry_find_kernel(handle);
    if (!kernel)
        return REFUSE(cudaErrorInvalidResourceHandle, parameter, "must be a __global__ function");
    if (!kernel->engine_state) TRY(load_kernel(kernel));
    *result = kernel->engine_state;
    return cudaSuccess;
}

void kernel_measure(LoadedKernel *kernel) {
    const Module *module = kernel->module->module;
    if (kernel->is_measured || module->unloaded) return;
    kernel->resources = target_code_resources(&kernel->module->code, kernel->kernel->name, true);
    kernel->is_measured = true;
}

static cudaError_t find_variable(const Symbol *symbol, ContextRef context,
                                 MemoryObject **variable) {
    LoadedModule *module;
    TRY(load(symbol->module, symbol->name, &module));
    TRY(module_place(module, context));
    *variable = program_variable(module->program, context, symbol->name);
    if (*variable) return cudaSuccess;
    return REFUSE_NOW(cudaErrorInvalidSymbol, "the PTX for this architecture does not define %s",
                      symbol->name);
}

cudaError_t symbol_get(const void *shadow, const char *parameter, ContextRef context,
                       MemoryObject **variable) {
    const Symbol *symbol = registry_find_symbol(shadow);
    if (symbol) return find_variable(symbol, context, variable);

    /* The host's name for a __managed__ variable stands for the variable itself. */
    *variable = memory_find(address_of(shadow));
    if (*variable && (*variable)->kind == OBJECT_MANAGED_VARIABLE &&
        (*variable)->base == address_of(shadow))
        return cudaSuccess;
    return REFUSE(cudaErrorInvalidSymbol, parameter,
                  "must be a __device__ or __constant__ variable");
}

/* ---- For the layers above ---- */

cudaError_t module_init(Module *module) {
    for (size_t i = 0; i < module->symbols.count; i++) {
        const Symbol *symbol = module->symbols.items[i];
        if (!symbol->managed_pointer) continue;
        MemoryObject *variable;
        TRY(find_variable(symbol, context_in_use(), &variable));
        *symbol->managed_pointer = pointer_to(variable->base);
    }
    return cudaSuccess;
}

/* Our parser takes more than a driver does. Compilers verify what they put into other images. */
static cudaError_t verify_text(const Module *module, const Program *program) {
    if (module->cubin || module->is_linked || !ptx_image_is_text(module->image)) return cudaSuccess;
    PtxError error;
    PtxVerdict verdict = ptx_verify(module->image, program ? program_module(program) : NULL,
                                    generation()->architecture, &error);
    if (verdict == PTX_VALID) return cudaSuccess;
    cudaError_t code =
        verdict == PTX_INVALID ? cudaErrorInvalidPtx : cudaErrorUnsupportedPtxVersion;
    if (!error.line) return REFUSE(code, "code", "is no valid PTX: %s", error.message);
    return REFUSE(code, "code", "is no valid PTX: line %u: %s, in `%s`", error.line, error.message,
                  error.text);
}

cudaError_t module_list(Module *module) {
    LoadedModule *state;
    cudaError_t error = load(module, "the module", &state);
    if (error == cudaSuccess || error == cudaErrorInvalidPtx)
        TRY(verify_text(module, state->program));
    TRY(error);
    const PtxModule *ptx = program_module(state->program);
    for (size_t i = 0; i < ptx->functions.count; i++) {
        const PtxFunction *function = ptx->functions.items[i];
        if (function->is_kernel && function->linkage != PTX_LINKAGE_EXTERN)
            registry_add_kernel(module, NULL, function->name);
    }
    for (size_t i = 0; i < ptx->variables.count; i++) {
        const PtxVariable *variable = ptx->variables.items[i];
        bool is_constant = variable->space == PTX_SPACE_CONST;
        if (!is_constant && variable->space != PTX_SPACE_GLOBAL) continue;
        Symbol symbol = {
            .name = variable->name, .size = variable->size, .is_constant = is_constant};
        registry_add_symbol(module, symbol);
    }
    return cudaSuccess;
}

void module_unload(Module *module) {
    if (module->engine_state) module_release(module->engine_state);
}
