/* A module's PTX, with what is known about each function. Analyses are made at first use. */
#pragma once

#include "gpu/guard/tensors.h"
#include "gpu/guard/traits.h"
#include "kir/prover/prover.h"

#define SMALL_PARAMETER_LIMIT 4096 /* of old code, and of any launch from a kernel */

typedef struct FunctionChecks {
    const KirSites *sites;
    TensorParameters tensors;
    const KirSlice *slice;
    const KirFunction *ssa;
    const KernelTraits *traits;
    const bool *is_early; /* see kir/analysis/dependency.h */
    uint8_t *needs;       /* for any launch; see program_needs */
    bool takes_context;   /* of a device function: it or one that it calls has guards */
} FunctionChecks;

typedef struct GpuProgram {
    PtxModule *module;
    Arena arena;
    FunctionChecks *functions;
} GpuProgram;

/* Takes the module over. */
GpuProgram *program_new(PtxModule *module);
void program_free(GpuProgram *program);

FunctionChecks *program_analysis(GpuProgram *program, PtxFunction *function);
const KirSlice *program_slice(GpuProgram *program, PtxFunction *function);
const KirFunction *program_ssa(GpuProgram *program, PtxFunction *function);
const KernelTraits *program_traits(GpuProgram *program, PtxFunction *kernel);
const bool *program_early(GpuProgram *program, PtxFunction *kernel);

/* What must be checked whatever the launch. */
const uint8_t *program_needs(GpuProgram *program, PtxFunction *function);

/* Settles `takes_context` for functions among which are all that they call. */
void program_trace_calls(GpuProgram *program, const PtxFunctions *functions);
bool program_call_takes_context(const GpuProgram *program, const PtxCall *call);

/* Whether the kernel's parameters leave room for the one that guards add. */
bool program_can_guard(const GpuProgram *program, const PtxFunction *kernel);

/* The bytes of its parameters with that one. */
size_t program_guarded_size(GpuProgram *program, PtxFunction *kernel);

/* Whether the kernel uses something of which the module must have just one copy: a variable that
 * can change, or a function's address. Any other kernel can be compiled apart from the rest. */
bool program_shares_state(const PtxReach *reach);

/* Whether the kernel's stack has no bound that a compiler could know. */
bool program_may_recurse(GpuProgram *program, const PtxReach *reach);

/* Whether the kernel has the fences or the polling loads with which blocks wait for each other. */
bool program_may_wait(const GpuProgram *program, PtxFunction *kernel);
