#include "gpu/runtime/unguarded.h"

#include "base/settings.h"
#include "gpu/runtime/objects.h"

#include <string.h>

/* Any other number in an argument is taken for a count or a double. */
#define LOWEST_POINTER ((uint64_t)1 << 32)
#define POINTER_LIMIT ((uint64_t)1 << 48)

typedef struct Notice {
    GpuLaunch *launch;    /* held */
    AccessFacts argument; /* at address 0 if the news is that the launch has no guards */
} Notice;

static ARRAY(Notice) notices;

KernelFault fault_of_launch(FaultKind kind, const GpuLaunch *launch) {
    return (KernelFault){.kind = kind,
                         .launch = &launch->facts,
                         .at.stack = {.frames = {{.function = launch->facts.kernel->name}}, 1},
                         .count = 1};
}

static void doubt(GpuLaunch *launch, uint64_t pointer, uint32_t parameter, uint32_t offset,
                  bool is_followed) {
    AccessFacts argument = {.address = pointer,
                            .size = is_followed,
                            .object = {MEMORY_GLOBAL, .root = pointer, .parameter = (int)parameter,
                                       .parameter_offset = offset}};
    ARRAY_PUSH(&notices, (Notice){launch_hold(launch), argument});
}

/* A graph's own allocations have no record while it runs. */
static bool is_doubtful(const GpuLaunch *launch, uint64_t value) {
    if (value < LOWEST_POINTER || value >= POINTER_LIMIT) return false;
    const GpuObject *object = objects_find(value);
    if (object)
        return object->last_launch != NOT_FREED ||
               !object_is_reachable(object, launch->facts.device);
    return !launch->facts.graph_site && !platform->find_allocation(value, &(Extent){0});
}

void unguarded_judge(GpuLaunch *launch) {
    GpuKernel *kernel = launch->kernel;
    if (!checking(CHECK_BOUNDS) || !settings_select_kernel(kernel->kernel->name)) return;
    for (uint32_t i = 0; i < kernel->slot_count; i++) {
        uint64_t value = 0;
        if (kernel->slots[i].size == sizeof value)
            memcpy(&value, launch->arguments + kernel->slots[i].offset, sizeof value);
        if (is_doubtful(launch, value)) doubt(launch, value, i, 0, false);
    }
    if (map_get(&kernel->unguarded_sites, launch->facts.site)) return;
    map_put(&kernel->unguarded_sites, launch->facts.site, kernel);
    ARRAY_PUSH(&notices, (Notice){.launch = launch_hold(launch)});
}

void unguarded_judge_stale(GpuLaunch *launch) {
    const GpuKernel *kernel = launch->kernel;
    const KirSites *sites = program_analysis(kernel->module->program, kernel->function)->sites;
    for (size_t i = 0; i < sites->roots.count; i++) {
        const KirParameterRoot *root = &sites->roots.items[i];
        uint64_t pointer = kir_root_pointer(root, launch->arguments);
        if (launch->live_roots >> i & 1 && !objects_find_lasting(pointer))
            doubt(launch, pointer, root->parameter->index, root->offset, true);
    }
}

void unguarded_report(void) {
    while (notices.count > 0) {
        Notice notice = notices.items[0];
        memmove(notices.items, notices.items + 1, --notices.count * sizeof notice);
        bool has_ptx = notice.launch->kernel->has_own_ptx;
        KernelFault fault = fault_of_launch(FAULT_BAD_ARGUMENT, notice.launch);
        fault.access = notice.argument;
        engine_unlock();
        if (notice.argument.address) {
            observer->kernel_fault(&fault);
        } else {
            observer->unguarded_launch(&notice.launch->facts, has_ptx);
        }
        engine_lock();
        launch_release(notice.launch);
    }
}
