#include "gpu/runtime/children.h"

#include "gpu/runtime/describe.h"

#include <string.h>

/* It lives where a launch has its arguments. */
typedef struct ChildFacts {
    GpuKernel kernel;
    ThreadFacts issuer;
} ChildFacts;

/* Null if it is not among the callers that the record has room for. */
static const KirSite *find_launching_site(const GuardedUnit *unit, uint64_t callers,
                                          const PtxFunction **function) {
    for (const KirSite *site; (site = unit_next_caller(unit, &callers, function));)
        if (site->kind == SITE_LAUNCH) return site;
    return NULL;
}

/* No host code need name the child. */
static const Kernel *register_child(Module *module, const char *name) {
    for (size_t i = 0; i < module->kernels.count; i++)
        if (strcmp(module->kernels.items[i]->name, name) == 0) return module->kernels.items[i];
    return registry_add_kernel(module, NULL, name);
}

GpuLaunch *launch_of_record(const FaultRecord *record, GpuLaunch *of_host) {
    const GpuKernel *parent = of_host->kernel;
    const PtxFunction *launcher;
    const KirSite *site =
        parent->unit && parent->module->program
            ? find_launching_site(parent->unit, record->incident.callers, &launcher)
            : NULL;
    if (!site) return launch_hold(of_host);

    GpuLaunch *launch = heap_alloc(1, sizeof *launch + sizeof(ChildFacts));
    ChildFacts *child = (ChildFacts *)launch->arguments;
    child->kernel = (GpuKernel){.kernel = register_child(parent->kernel->module, site->child->name),
                                .module = parent->module,
                                .function = site->child,
                                .unit = parent->unit};
    describe_frames(&child->issuer.stack, launcher, site->instruction);
    *launch = (GpuLaunch){of_host->facts, &child->kernel, of_host->number, .holders = 1};
    LaunchFacts *facts = &launch->facts;
    facts->kernel = child->kernel.kernel;
    facts->issuer = &child->issuer;
    facts->grid = (dim3){record->grid[0], record->grid[1], record->grid[2]};
    facts->block = (dim3){record->block_size[0], record->block_size[1], record->block_size[2]};
    facts->dynamic_shared = record->dynamic_shared;
    facts->description = 0;
    facts->arguments = NULL;
    facts->slot_count = 0;
    return launch;
}
