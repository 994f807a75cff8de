#include "gpu/runtime/launch.h"

#include "api/call.h"
#include "base/settings.h"
#include "gpu/runtime/hazards/hazards.h"
#include "gpu/runtime/launch_log.h"
#include "gpu/runtime/objects.h"
#include "gpu/runtime/races.h"
#include "gpu/runtime/tensor_maps.h"
#include "gpu/runtime/unguarded.h"

#include <stdatomic.h>
#include <string.h>

static GpuLaunch *latest; /* held */
static atomic_uint last_number;

uint32_t launches_so_far(void) {
    return last_number;
}

GpuLaunch *launch_latest(void) {
    return latest;
}

GpuLaunch *launch_hold(GpuLaunch *launch) {
    launch->holders++;
    return launch;
}

void launch_release(GpuLaunch *launch) {
    if (!launch || --launch->holders > 0) return;
    launch_log_remove(launch);
    free(launch);
}

void launch_count(GpuLaunch *launch) {
    GpuDevice *device = device_numbered(launch->facts.device);
    if (!device->has_launched) device->has_launched = true;
    if (!launch->is_checked) unguarded_judge(launch);
    launch->kernel->totals.launches++;
    launch->kernel->totals.unguarded_launches += !launch->is_checked;
    if (!launch->is_checked || launch->kernel->may_recurse) launch_log_add_unguarded(launch);
}

static GpuLaunch *new_launch(GpuKernel *kernel, const DispatchRequest *request) {
    size_t list_at = align_up(sizeof(GpuLaunch) + kernel->arguments_size, sizeof(void *));
    GpuLaunch *launch = heap_alloc(1, list_at + (kernel->slot_count + 1) * sizeof(void *));
    *launch = (GpuLaunch){.facts = {.site = call_site(),
                                    .description = current_call.description,
                                    .kernel = kernel->kernel,
                                    .device = current_device(),
                                    .stream = call_stream(request->stream),
                                    .grid = request->grid,
                                    .block = request->block,
                                    .dynamic_shared = request->dynamic_shared,
                                    .arguments = launch->arguments,
                                    .slots = kernel->slots,
                                    .slot_count = kernel->slot_count},
                          .kernel = kernel,
                          .number = ++last_number,
                          .holders = 1,
                          .argument_list = (void **)((char *)launch + list_at)};
    for (uint32_t i = 0; i < kernel->slot_count; i++) {
        ParameterSlot slot = kernel->slots[i];
        const void *value = request->arguments
                                ? request->arguments[i]
                                : (const char *)request->packed_arguments + slot.offset;
        launch->argument_list[i] = memcpy(launch->arguments + slot.offset, value, slot.size);
    }
    launch_release(latest);
    return latest = launch_hold(launch);
}

static const TensorMap *tensor_map_of(const GpuLaunch *launch, const FunctionChecks *analysis,
                                      size_t slot) {
    return tensor_maps_find(launch->arguments + analysis->tensors.offsets[slot]);
}

static uint64_t hash_object(uint64_t hash, uint64_t pointer) {
    const GpuObject *object = objects_find_lasting(pointer);
    return object ? hash_u64(hash + object->range.base) + object->size : hash;
}

static uint64_t hash_objects(const GpuLaunch *launch) {
    const GpuKernel *kernel = launch->kernel;
    const FunctionChecks *analysis = program_analysis(kernel->module->program, kernel->function);
    const KirSites *sites = analysis->sites;
    uint64_t hash = 0;
    for (size_t i = 0; i < sites->roots.count; i++)
        hash = hash_object(hash, kir_root_pointer(&sites->roots.items[i], launch->arguments));
    for (size_t i = 0; i < analysis->tensors.count; i++) {
        const TensorMap *map = tensor_map_of(launch, analysis, i);
        if (map) hash = hash_object(hash, map->address);
    }
    return hash;
}

bool launch_is_stale(const GpuLaunch *launch) {
    const GpuKernel *kernel = launch->kernel;
    return kernel->function && kernel->module->program &&
           hash_objects(launch) != launch->objects_hash;
}

static void find_tensors(Dispatch *dispatch, const FunctionChecks *analysis) {
    const GpuLaunch *launch = dispatch->launch;
    for (size_t i = 0; i < analysis->tensors.count; i++) {
        TensorBounds bounds =
            tensor_bounds(tensor_map_of(launch, analysis, i), launch->facts.device);
        memcpy((char *)&dispatch->extra + ticket_size(analysis->sites->roots.count, i), &bounds,
               sizeof bounds);
    }
}

/* Returns whether every window is exact. */
static bool find_windows(Dispatch *dispatch, Extent *objects) {
    GpuLaunch *launch = dispatch->launch;
    const GpuKernel *kernel = launch->kernel;
    const FunctionChecks *analysis = program_analysis(kernel->module->program, kernel->function);
    const KirSites *sites = analysis->sites;
    find_tensors(dispatch, analysis);
    bool all_exact = analysis->tensors.count == 0;
    for (size_t i = 0; i < sites->roots.count; i++) {
        uint64_t pointer = kir_root_pointer(&sites->roots.items[i], launch->arguments);
        bool is_exact;
        Window window = objects_window(pointer, launch->facts.device, &is_exact);
        dispatch->extra.windows[i] = window;
        objects[i] = (Extent){window.low, window.high - window.low};
        launch->live_roots |= (uint64_t)(objects_find_lasting(pointer) != NULL) << i;
        all_exact &= is_exact || pointer == 0;
    }
    return all_exact;
}

KirLaunch launch_for_prover(const GpuLaunch *launch, const Extent *objects) {
    const LaunchFacts *facts = &launch->facts;
    return (KirLaunch){.grid = {facts->grid.x, facts->grid.y, facts->grid.z},
                       .block = {facts->block.x, facts->block.y, facts->block.z},
                       .dynamic_shared = (uint32_t)facts->dynamic_shared,
                       .arguments = launch->arguments,
                       .objects = objects,
                       .watches_sites_alone = true};
}

static KernelVariant *choose_variant(Dispatch *dispatch) {
    GpuLaunch *launch = dispatch->launch;
    Extent objects[MAX_PARAMETER_ROOTS];
    bool all_exact = find_windows(dispatch, objects);
    launch->objects_hash = hash_objects(launch);
    KirLaunch known = launch_for_prover(launch, objects);
    KernelVariant *variant =
        kernel_choose(launch->kernel, &known, hazards_are_followed() ? &dispatch->footprint : NULL);
    if (variant && variant->looks_up) objects_begin_lookups(launch->number);
    launch->reads_table = variant && (variant->looks_up || (variant->needs && !all_exact));
    return variant;
}

static void use_variant(Dispatch *dispatch, KernelVariant *variant) {
    GpuLaunch *launch = dispatch->launch;
    kernel_apply_settings(launch->kernel, variant, device_numbered(launch->facts.device));
    dispatch->function = variant->handle;
    if (variant->takes_ticket && !launch->has_guards) launch_log_add(launch);
    launch->has_guards = variant->takes_ticket;
    dispatch->is_guarded = variant != &launch->kernel->plain;
    if (dispatch->arguments && !variant->takes_ticket) return;
    dispatch->arguments = launch->argument_list;
    dispatch->arguments[launch->kernel->slot_count] = &dispatch->extra;
}

void dispatch_without_guards(Dispatch *dispatch) {
    dispatch->launch->is_checked = false;
    use_variant(dispatch, &dispatch->launch->kernel->plain);
}

static cudaError_t prepare_device(Dispatch *dispatch, bool runs_once) {
    GpuLaunch *launch = dispatch->launch;
    GpuDevice *device = device_numbered(launch->facts.device);
    TRY(device_open(device));
    dispatch->extra.ticket = (Ticket){.control = device->control, .launch = launch->number};
    if (runs_once && checking(CHECK_RACES)) {
        TRY(device_make_race_table(device));
        dispatch->extra.ticket.races = races_sample(launch, device->race_table);
    }
    if (launch->kernel->may_recurse) device_make_room_for_recursion(device);
    if (!launch->reads_table) return cudaSuccess;
    module_learn_variables(launch->kernel->module, device);
    device_publish_table(device);
    return cudaSuccess;
}

static bool has_arguments(const GpuKernel *kernel, const DispatchRequest *request) {
    if (!request->arguments) return request->packed_arguments || kernel->slot_count == 0;
    for (uint32_t i = 0; i < kernel->slot_count; i++) {
        if (!request->arguments[i]) return false;
    }
    return true;
}

cudaError_t dispatch_make(Dispatch *dispatch, const DispatchRequest *request) {
    dispatch->launch = NULL;
    dispatch->function = request->function;
    dispatch->arguments = request->arguments;
    dispatch->is_guarded = false;
    dispatch->footprint.count = 0;
    dispatch->footprint.writes_elsewhere = true;
    Kernel *registered = registry_find_kernel(request->function);
    if (!registered) return cudaSuccess;
    GpuKernel *kernel;
    TRY(kernel_open(registered, &kernel));
    if (!has_arguments(kernel, request)) return cudaErrorInvalidValue;
    kernel_plan(kernel);

    dispatch->launch = new_launch(kernel, request);
    KernelVariant *variant = kernel->function ? choose_variant(dispatch) : NULL;
    dispatch->launch->is_checked = variant != NULL;
    if (!variant) variant = &kernel->plain;
    cudaError_t error =
        variant->takes_ticket ? prepare_device(dispatch, request->runs_once) : cudaSuccess;
    if (error && kernel->plain.takes_ticket) return error;
    if (error) {
        dispatch_without_guards(dispatch);
    } else {
        use_variant(dispatch, variant);
    }
    return cudaSuccess;
}
