/* The program's modules on the GPU.
 *
 * The module as it was built is always loaded: it answers for attributes and occupancy, and runs
 * the launches that need no guard. A kernel that shares no state gets guarded copies of its own, on
 * demand. All those that do are compiled together, with the variables, as the module's core.
 *
 * The engine's lock is held for all of these. */
#pragma once

#include "gpu/guard/unit.h"
#include "gpu/runtime/device.h"
#include "ptx/image.h"

/* The name of a core kernel's version with no guards of its own. */
#define PLAIN_SUFFIX "$plain"

typedef struct GpuModule {
    Module *module;
    GpuProgram *program; /* null if it has no PTX for this device */
    PtxLoadFailure failure;
    LoadedImage *original;
    ARRAY(LoadedImage *) guarded;

    bool core_is_decided;
    LoadedImage *core; /* null if the original keeps the variables */
    GuardedUnit *core_unit;
    uint32_t variables_known[CONTEXT_SLOTS]; /* as of this many resets, plus 1 */
} GpuModule;

cudaError_t module_open(Module *module, GpuModule **loaded);

/* Returns `error`, and says why if it is that the module does not suit the device. */
cudaError_t module_explain(const GpuModule *loaded, cudaError_t error);
void module_close(Module *module);
cudaError_t module_enumerate(Module *module);
cudaError_t module_compile_original(Module *module);

/* The kernel's PTX if it can be guarded, and what the original may use. Otherwise null. */
PtxFunction *module_guardable(GpuModule *loaded, const char *name, RegisterBudget *registers);

/* Null if the driver refuses the text. */
LoadedImage *module_compile(GpuModule *loaded, const GuardedUnit *unit,
                            const KernelVersion *versions, size_t count);
LoadedImage *module_core(GpuModule *loaded);

/* Each adds what it finds on the current device to the known objects. */
cudaError_t module_find_symbol(const Symbol *symbol, Extent *extent);
void module_learn_variables(GpuModule *loaded, const GpuDevice *device);
