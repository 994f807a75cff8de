#include "gpu/runtime/kernels.h"

#include "base/settings.h"
#include "base/text.h"

/* Worth about as much time as compiling the variant with every guard. */
#define FIRST_EFFORT_ALLOWED 300000
#define FIRST_EFFORT_PER_SITE 40000

static ARRAY(GpuKernel *) opened;

GpuKernel *kernel_numbered(size_t number) {
    return number < opened.count ? opened.items[number] : NULL;
}

static void add_slot(GpuKernel *loaded, uint32_t offset, uint32_t size) {
    loaded->slots = heap_resize(loaded->slots, loaded->slot_count + 1, sizeof *loaded->slots);
    loaded->slots[loaded->slot_count++] = (ParameterSlot){offset, size};
    loaded->arguments_size = offset + size;
}

/* Without PTX the driver knows. It refuses an index past the last as an invalid value. */
static cudaError_t lay_out_arguments(GpuKernel *loaded) {
    const GpuProgram *program = loaded->module->program;
    const PtxFunction *function =
        program ? ptx_find_function(program->module, loaded->kernel->name) : NULL;
    for (size_t i = 0; function && i < function->parameters.count; i++)
        add_slot(loaded, function->parameters.items[i]->offset,
                 function->parameters.items[i]->size);
    while (!function) {
        size_t offset, size;
        cudaError_t error =
            cuda()->cudaFuncGetParamInfo(loaded->original, loaded->slot_count, &offset, &size);
        if (error) return error == cudaErrorInvalidValue ? cudaSuccess : error;
        add_slot(loaded, offset, size);
    }
    return cudaSuccess;
}

cudaError_t kernel_open(Kernel *kernel, GpuKernel **result) {
    *result = kernel->engine_state;
    if (*result) return cudaSuccess;
    GpuModule *module;
    TRY(module_open(kernel->module, &module));
    GpuKernel loaded = {
        .kernel = kernel, .module = module, .totals = {.name = kernel->name, .tier = "gpu"}};
    enum cudaStreamCaptureMode mode = own_calls_begin();
    cudaError_t error = platform->find_kernel(module->original, kernel->name, &loaded.original);
    if (!error) error = lay_out_arguments(&loaded);
    own_calls_end(mode);
    if (error) {
        free(loaded.slots);
        return error == cudaErrorSymbolNotFound ? cudaErrorInvalidDeviceFunction
                                                : module_explain(module, error);
    }
    loaded.plain.handle = loaded.original;
    *result = kernel->engine_state = heap_copy(&loaded, sizeof loaded);
    ARRAY_PUSH(&opened, *result);
    return cudaSuccess;
}

/* The original would see its own copy of the variables, so even the plain variant is the core's. */
static bool join_core(GpuKernel *kernel) {
    LoadedImage *core = module_core(kernel->module);
    if (!core) return false;
    char *plain = heap_printf("%s" PLAIN_SUFFIX, kernel->kernel->name);
    platform->find_kernel(core, plain, &kernel->plain.handle);
    free(plain);
    kernel->plain.takes_ticket = true;
    kernel->unit = kernel->module->core_unit;
    kernel->plain.looks_up = kernel->unit->functions_look_up;
    return true;
}

void kernel_plan(GpuKernel *kernel) {
    if (kernel->is_planned) return;
    kernel->is_planned = true;
    enum cudaStreamCaptureMode mode = own_calls_begin();
    PtxFunction *function =
        module_guardable(kernel->module, kernel->kernel->name, &kernel->registers);
    own_calls_end(mode);
    if (!function) return;
    kernel->has_own_ptx = true;

    GpuProgram *program = kernel->module->program;
    PtxReach reach = ptx_reach(&program->arena, program->module, function);
    if (!program_shares_state(&reach)) {
        kernel->unit = unit_new(program, reach.functions, reach.variables);
    } else if (!join_core(kernel)) {
        return;
    }
    int64_t sites = (int64_t)program_analysis(program, function)->sites->list.count;
    kernel->effort_allowed = FIRST_EFFORT_ALLOWED + sites * FIRST_EFFORT_PER_SITE;
    kernel->may_recurse = program_may_recurse(program, &reach);
    kernel->may_wait = program_may_wait(program, function);
    if (!settings_select_kernel(kernel->kernel->name)) return;
    kernel->function = function;
    const KernelTraits *traits = program_traits(program, function);
    kernel->has_untraced_floats = traits->float_steps > 0 && !traits_check_floats(traits);
}

void kernel_record_setting(GpuKernel *kernel, KernelSetting setting) {
    for (size_t i = 0; i < kernel->settings.count; i++) {
        KernelSetting *known = &kernel->settings.items[i];
        if (known->device != setting.device || known->attribute != setting.attribute) continue;
        kernel->settings_version += known->value != setting.value;
        known->value = setting.value;
        return;
    }
    ARRAY_PUSH(&kernel->settings, setting);
    kernel->settings_version++;
}

void kernel_apply_settings(const GpuKernel *kernel, KernelVariant *variant,
                           const GpuDevice *device) {
    if (variant->settings_version == kernel->settings_version &&
        variant->settings_device == device->number && variant->settings_resets == device->resets)
        return;
    variant->settings_version = kernel->settings_version;
    variant->settings_device = device->number;
    variant->settings_resets = device->resets;
    for (size_t i = 0; i < kernel->settings.count; i++) {
        KernelSetting setting = kernel->settings.items[i];
        if (setting.device != device->number) continue;
        if (setting.attribute == SETTING_CACHE_CONFIG) {
            cuda()->cudaFuncSetCacheConfig(variant->handle, setting.value);
        } else {
            cuda()->cudaFuncSetAttribute(variant->handle, setting.attribute, setting.value);
        }
    }
}
