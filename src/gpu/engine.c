#include "gpu/engine.h"

#include "gpu/runtime/calls.h"
#include "gpu/runtime/exit.h"
#include "gpu/runtime/faults.h"
#include "gpu/runtime/hazards/hazards.h"
#include "gpu/runtime/launch.h"
#include "gpu/runtime/objects.h"
#include "gpu/runtime/tensor_maps.h"

#include <pthread.h>

static cudaError_t init_module(Module *module) {
    cudaError_t error = cuda()->cudaFree(NULL); /* starts the device's context */
    engine_lock();
    for (size_t i = 0; i < module->symbols.count && !error; i++) {
        const Symbol *symbol = module->symbols.items[i];
        if (!symbol->managed_pointer) continue;
        Extent extent;
        error = module_find_symbol(symbol, &extent);
        if (!error) *symbol->managed_pointer = pointer_to(extent.base);
    }
    engine_unlock();
    return error;
}

/* A fault record can be read only while its module is loaded. */
static void unload_module(Module *module) {
    if (!module->engine_state || exit_has_begun()) return;
    faults_collect(device_in_use()->has_launched ? cuda()->cudaDeviceSynchronize() : cudaSuccess);
    engine_lock();
    hazards_forget_all();
    module_close(module);
    engine_unlock();
}

static cudaError_t list_module(Module *module) {
    engine_lock();
    cudaError_t error = module_enumerate(module);
    engine_unlock();
    return error;
}

static cudaError_t compile_module(Module *module) {
    engine_lock();
    cudaError_t error = module_compile_original(module);
    engine_unlock();
    return error;
}

static void carve(const void *base, size_t size) {
    engine_lock();
    objects_add_piece((uintptr_t)base, size);
    engine_unlock();
}

static void release_carved(const void *base) {
    engine_lock();
    objects_free_piece((uintptr_t)base, launches_so_far());
    engine_unlock();
}

static void forget_carved(const void *base, size_t size) {
    engine_lock();
    objects_forget_pieces((uintptr_t)base, size);
    engine_unlock();
}

static void mark_initialized(const void *base, size_t size) {
    engine_lock();
    unwritten_remove((Extent){(uintptr_t)base, size});
    engine_unlock();
}

static void note_tensor_map(const void *encoded, const TensorMap *map) {
    engine_lock();
    tensor_maps_add(encoded, map);
    engine_unlock();
}

static bool recall_tensor_map(const void *encoded, TensorMap *map) {
    engine_lock();
    const TensorMap *known = tensor_maps_find(encoded);
    if (known) *map = *known;
    engine_unlock();
    return known != NULL;
}

static bool take_totals(size_t number, KernelTotals *totals) {
    engine_lock();
    GpuKernel *kernel = kernel_numbered(number);
    if (kernel) {
        *totals = kernel->totals;
        kernel->totals = (KernelTotals){.name = totals->name, .tier = totals->tier};
    }
    engine_unlock();
    return kernel != NULL;
}

static size_t count_too_long_for_floats(void) {
    size_t count = 0;
    engine_lock();
    for (size_t i = 0; kernel_numbered(i); i++) count += kernel_numbered(i)->has_untraced_floats;
    engine_unlock();
    return count;
}

static bool finish(bool is_final) {
    bool is_done = exit_finish_kernels(is_final);
    hazards_finish();
    size_t too_long = count_too_long_for_floats();
    if (too_long > 0)
        observer->remark("NaNs were not looked for in %zu of the kernels, which are too long for "
                         "that on a GPU",
                         too_long);
    KernelTotals totals;
    for (size_t i = 0; take_totals(i, &totals); i++) {
        if (totals.launches > 0) observer->kernel_totals(&totals);
    }
    return is_done;
}

/* CUDA does not work in the child, which has neither the mailboxes nor the parent's launches. */
static void forget_in_child(void) {
    devices_forget_in_child();
    for (size_t i = 0; kernel_numbered(i); i++) kernel_numbered(i)->totals.launches = 0;
    engine_unlock();
}

static const Engine *start(const Observer *checker, const Platform *chosen) {
    static const Engine engine = {.name = "gpu",
                                  .calls = &gpu_calls,
                                  .enter_context = device_enter_context,
                                  .init_module = init_module,
                                  .unload_module = unload_module,
                                  .list_module = list_module,
                                  .compile_module = compile_module,
                                  .carve = carve,
                                  .release_carved = release_carved,
                                  .forget_carved = forget_carved,
                                  .mark_initialized = mark_initialized,
                                  .note_tensor_map = note_tensor_map,
                                  .recall_tensor_map = recall_tensor_map,
                                  .finish = finish,
                                  .is_busy = exit_is_early};
    observer = checker;
    platform = chosen;
    unseen_work_follow(follow_unseen);
    hazards_start();
    pthread_atfork(engine_lock, engine_unlock, forget_in_child);
    return &engine;
}

const Engine *gpu_engine_start(const Observer *checker) {
    return start(checker, nvidia_platform());
}

const Engine *gpu_engine_start_mock(const Observer *checker,
                                    const Engine *(*start_mock)(const Observer *)) {
    return start(checker, mock_platform(start_mock));
}
