/* A unit is a part of a program that is compiled on its own, with guards written in. Its sites are
 * numbered through all of its functions, and a guard reports that number. */
#pragma once

#include "gpu/guard/program.h"
#include "gpu/guard/registers.h"

typedef struct GuardedUnit {
    GpuProgram *program;
    PtxFunctions functions;
    PtxVariables variables;
    uint32_t *first_site;   /* by place in `functions`, and one more */
    uint32_t site_bits;     /* enough for any site's number plus 1 */
    bool functions_look_up; /* a device function's guard must find its object */
    bool uses_heap, launches_kernels;
    bool calls_device_runtime; /* NVIDIA's, which it must be linked with */
    bool maps_addresses;       /* into other blocks of a cluster */
} GuardedUnit;

/* One way to guard one of a unit's kernels. */
typedef struct KernelVersion {
    PtxFunction *kernel;
    const char *name;
    const uint8_t *needs; /* null for those of any launch */
    RegisterBudget registers;
    bool checks_indices;
} KernelVersion;

/* `functions` has all that they call, and `variables` all that they use. Lives with the program. */
GuardedUnit *unit_new(GpuProgram *program, PtxFunctions functions, PtxVariables variables);

/* The PTX of these versions and of the unit's device functions. The caller frees it. A compiler
 * that cannot fit its registers may manage when `is_lenient`, at some cost in speed. */
char *unit_write(const GuardedUnit *unit, const KernelVersion *versions, size_t count,
                 bool is_lenient);

/* The bytes that a unit adds to the end of a variable. */
uint64_t unit_gap_after(const PtxVariable *variable);

/* Null if there is no such site. */
const KirSite *unit_site(const GuardedUnit *unit, uint32_t number, const PtxFunction **function);

/* Whether each kernel that the unit launches is known, and can be given a ticket. */
bool unit_can_guard_children(const GuardedUnit *unit);

/* Takes the innermost site from an incident's `callers`. Null if none is left. */
const KirSite *unit_next_caller(const GuardedUnit *unit, uint64_t *callers,
                                const PtxFunction **function);
