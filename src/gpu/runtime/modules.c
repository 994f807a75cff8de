#include "gpu/runtime/modules.h"

#include "api/call.h"
#include "api/errors.h"
#include "base/settings.h"
#include "gpu/runtime/exit.h"
#include "gpu/runtime/objects.h"

#include <stdio.h>
#include <string.h>

static uint32_t device_architecture(void) {
    int major = 0, minor = 0, device = current_device();
    cuda()->cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device);
    cuda()->cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device);
    return major * 10 + minor;
}

cudaError_t module_explain(const GpuModule *loaded, cudaError_t error) {
    if (error != cudaErrorNoKernelImageForDevice) return error;
    char device[32];
    snprintf(device, sizeof device, "sm_%u", device_architecture());
    return call_refuse(error, REFUSED_ARCHITECTURE, device, "%s", loaded->failure.held);
}

cudaError_t module_open(Module *module, GpuModule **result) {
    GpuModule *loaded = module->engine_state;
    if (!loaded) {
        loaded = module->engine_state = HEAP_NEW(GpuModule);
        loaded->module = module;
        PtxModule *ptx =
            ptx_load_image_strictly(module->image, device_architecture(), &loaded->failure);
        if (ptx) loaded->program = program_new(ptx);
    }
    *result = loaded;
    if (loaded->original) return cudaSuccess;
    enum cudaStreamCaptureMode mode = own_calls_begin();
    cudaError_t error = platform->load(module->image, &loaded->original);
    own_calls_end(mode);
    if (error) loaded->original = NULL;
    exit_watch();
    return module_explain(loaded, error);
}

static bool belongs_to(const GpuObject *object, const void *loaded) {
    return object->owner == loaded;
}

/* The record stays, since launches that are remembered point into it. */
void module_close(Module *module) {
    GpuModule *loaded = module->engine_state;
    if (!loaded || !loaded->original) return;
    objects_remove_all(belongs_to, loaded);
    platform->unload(loaded->original);
    for (size_t i = 0; i < loaded->guarded.count; i++) platform->unload(loaded->guarded.items[i]);
    ARRAY_FREE(&loaded->guarded);
    if (loaded->program) program_free(loaded->program);
    *loaded = (GpuModule){.module = module};
}

static bool is_device_variable(const PtxVariable *variable) {
    return variable->space == PTX_SPACE_GLOBAL || variable->space == PTX_SPACE_CONST;
}

cudaError_t module_compile_original(Module *module) {
    GpuModule *loaded;
    TRY(module_open(module, &loaded));
    enum cudaStreamCaptureMode mode = own_calls_begin();
    cudaError_t error = platform->compile(loaded->original);
    own_calls_end(mode);
    if (error != cudaErrorInvalidPtx || loaded->failure.status != PTX_LOAD_BAD_PTX)
        return module_explain(loaded, error);
    const PtxError *fault = &loaded->failure.error;
    return call_refuse(error, REFUSED_BAD_PTX, fault->text, "line %u: %s", fault->line,
                       fault->message);
}

cudaError_t module_enumerate(Module *module) {
    GpuModule *loaded;
    TRY(module_open(module, &loaded));
    if (!loaded->program)
        return module_explain(loaded, platform->list_kernels(loaded->original, module));
    const PtxModule *ptx = loaded->program->module;
    for (size_t i = 0; i < ptx->functions.count; i++) {
        const PtxFunction *kernel = ptx->functions.items[i];
        if (kernel->is_kernel && kernel->instructions.count > 0)
            registry_add_kernel(module, NULL, kernel->name);
    }
    for (size_t i = 0; i < ptx->variables.count; i++) {
        const PtxVariable *variable = ptx->variables.items[i];
        if (!is_device_variable(variable)) continue;
        registry_add_symbol(module, (Symbol){.name = variable->name,
                                             .size = variable->size,
                                             .is_constant = variable->space == PTX_SPACE_CONST});
    }
    return cudaSuccess;
}

/* Machine code built from other PTX than ours may take other paths, which host code relies on. */
PtxFunction *module_guardable(GpuModule *loaded, const char *name, RegisterBudget *registers) {
    if (!loaded->program || !checking(CHECK_BOUNDS) || debug_enabled("no-ptx")) return NULL;
    PtxFunction *kernel = ptx_find_function(loaded->program->module, name);
    const void *handle;
    struct cudaFuncAttributes attributes;
    if (!kernel || kernel->instructions.count == 0 || !program_can_guard(loaded->program, kernel) ||
        platform->find_kernel(loaded->original, name, &handle) != cudaSuccess ||
        cuda()->cudaFuncGetAttributes(&attributes, handle) != cudaSuccess ||
        attributes.ptxVersion != (int)loaded->program->module->architecture) {
        return NULL;
    }
    *registers = registers_budget(attributes.numRegs, attributes.maxThreadsPerBlock,
                                  program_may_wait(loaded->program, kernel));
    return kernel;
}

/* A library is compiled when one of its kernels is first needed. */
static cudaError_t load_now(const char *text, const void *runtime, const char *kernel,
                            LoadedImage **library) {
    TRY(runtime ? platform->load_linked(text, runtime, library) : platform->load(text, library));
    const void *handle;
    struct cudaFuncAttributes attributes;
    cudaError_t error = platform->find_kernel(*library, kernel, &handle);
    if (!error) error = cuda()->cudaFuncGetAttributes(&attributes, handle);
    if (error) platform->unload(*library);
    return error;
}

static cudaError_t compile(const GuardedUnit *unit, const void *runtime,
                           const KernelVersion *versions, size_t count, bool is_lenient,
                           LoadedImage **library) {
    char *text = unit_write(unit, versions, count, is_lenient);
    if (debug_enabled("guards")) fprintf(stderr, "// guarded PTX\n%s// end of guarded PTX\n", text);
    Refusal refusal = current_call.refusal;
    enum cudaStreamCaptureMode mode = own_calls_begin();
    cudaError_t error = load_now(text, runtime, versions[0].name, library);
    own_calls_end(mode);
    current_call.refusal = refusal;
    free(text);
    return error;
}

LoadedImage *module_compile(GpuModule *loaded, const GuardedUnit *unit,
                            const KernelVersion *versions, size_t count) {
    if (!unit_can_guard_children(unit)) return NULL;
    const void *runtime =
        unit->calls_device_runtime ? ptx_image_device_runtime(loaded->module->image) : NULL;
    LoadedImage *library;
    cudaError_t error = compile(unit, runtime, versions, count, false, &library);
    if (error == cudaErrorInvalidPtx)
        error = compile(unit, runtime, versions, count, true, &library);
    if (error && debug_enabled("proofs"))
        fprintf(stderr, "culprit: %s stays unguarded: %s\n", versions[0].name, error_name(error));
    if (error) return NULL;
    ARRAY_PUSH(&loaded->guarded, library);
    return library;
}

typedef struct CorePlan {
    Arena arena;
    ARRAY(KernelVersion) versions;
    PtxFunctions functions;
} CorePlan;

/* False if the kernel cannot join. It would then see other variables than the rest. */
static bool add_to_core(GpuModule *loaded, CorePlan *core, PtxFunction *kernel) {
    GpuProgram *program = loaded->program;
    RegisterBudget registers;
    if (!module_guardable(loaded, kernel->name, &registers)) return false;
    size_t sites = program_analysis(program, kernel)->sites->list.count;
    const char *plain = arena_printf(&core->arena, "%s" PLAIN_SUFFIX, kernel->name);
    ARENA_PUSH(&core->arena, &core->versions,
               (KernelVersion){kernel, kernel->name, NULL, registers, false});
    ARENA_PUSH(&core->arena, &core->versions,
               (KernelVersion){kernel, plain, ARENA_ARRAY(&core->arena, uint8_t, sites + 1),
                               registers, false});
    return true;
}

/* Every device function is in the core, since a variable's initial value may name any. */
static bool plan_core(GpuModule *loaded, CorePlan *core) {
    const PtxModule *ptx = loaded->program->module;
    for (size_t i = 0; i < ptx->functions.count; i++) {
        PtxFunction *function = ptx->functions.items[i];
        if (function->is_kernel) {
            Arena scratch = {0};
            PtxReach reach = ptx_reach(&scratch, ptx, function);
            bool shares_state = program_shares_state(&reach);
            arena_release(&scratch);
            if (!shares_state) continue;
            if (!add_to_core(loaded, core, function)) return false;
        }
        ARENA_PUSH(&loaded->program->arena, &core->functions, function);
    }
    return core->versions.count > 0;
}

LoadedImage *module_core(GpuModule *loaded) {
    if (loaded->core_is_decided || !loaded->program) return loaded->core;
    CorePlan core = {0};
    enum cudaStreamCaptureMode mode = own_calls_begin();
    if (plan_core(loaded, &core)) {
        GpuProgram *program = loaded->program;
        loaded->core_unit = unit_new(program, core.functions, program->module->variables);
        loaded->core =
            module_compile(loaded, loaded->core_unit, core.versions.items, core.versions.count);
    }
    own_calls_end(mode);
    arena_release(&core.arena);
    loaded->core_is_decided = true;
    return loaded->core;
}

static cudaError_t learn_variable(GpuModule *loaded, const char *name, bool is_managed,
                                  Extent *extent) {
    const PtxVariable *variable =
        loaded->program ? ptx_find_variable(loaded->program->module, name) : NULL;
    is_managed |= variable && variable->is_managed;
    LoadedImage *home = module_core(loaded) ? loaded->core : loaded->original;
    enum cudaStreamCaptureMode mode = own_calls_begin();
    cudaError_t error = platform->find_variable(home, name, is_managed, extent);
    own_calls_end(mode);
    if (error) return error;

    Range with_gap = {.base = extent->base, .size = extent->size};
    if (variable && home == loaded->core) extent->size -= unit_gap_after(variable);
    const GpuObject *known = objects_find(extent->base);
    if (known && known->owner == loaded && known->range.base == extent->base) return cudaSuccess;
    int device = current_device();
    objects_add((GpuObject){.range = with_gap,
                            .size = extent->size,
                            .kind = OBJECT_VARIABLE,
                            .device = is_managed ? ANY_DEVICE : device,
                            .context = device_slot(device_numbered(device)),
                            .name = name,
                            .owner = loaded});
    return cudaSuccess;
}

cudaError_t module_find_symbol(const Symbol *symbol, Extent *extent) {
    GpuModule *loaded;
    TRY(module_open(symbol->module, &loaded));
    cudaError_t error =
        learn_variable(loaded, symbol->name, symbol->managed_pointer != NULL, extent);
    if (error == cudaErrorSymbolNotFound) return cudaErrorInvalidSymbol;
    return module_explain(loaded, error);
}

void module_learn_variables(GpuModule *loaded, const GpuDevice *device) {
    if (!loaded->core || loaded->variables_known[device_slot(device)] == device->resets + 1) return;
    loaded->variables_known[device_slot(device)] = device->resets + 1;
    const PtxVariables *variables = &loaded->program->module->variables;
    for (size_t i = 0; i < variables->count; i++) {
        const PtxVariable *variable = variables->items[i];
        Extent extent;
        if (is_device_variable(variable)) learn_variable(loaded, variable->name, false, &extent);
    }
}
