/* Turns a guard's fault record into the facts that the checker takes. The engine's lock is held. */
#pragma once

#include "api/hazard.h"
#include "gpu/runtime/launch.h"

/* False if the launch's module has been unloaded. The facts point into `record`, `launch` and
 * `other`. */
bool describe_record(const FaultRecord *record, const GpuLaunch *launch, KernelFault *fault,
                     ThreadFacts *other);

/* Whether a VERDICT_STRAYED is `a + (b - a)`: a 64-bit offset led from the start of one allocation,
 * which has a gap, exactly to the start of another. */
bool record_is_exact_offset(const FaultRecord *record, const GpuLaunch *launch);

/* Whether the access of a VERDICT_OVERFLOW was made, since other threads wait for it. */
bool record_was_made_anyway(const FaultRecord *record, const GpuLaunch *launch);

/* The same as describe_record, for a VERDICT_GARBAGE. */
bool describe_garbage(const FaultRecord *record, const GpuLaunch *launch, Hazard *hazard);

/* One side of a hazard: this thread, whose stack is still empty, at an instruction of the kernel.
 */
HazardAccess describe_side(const GpuLaunch *launch, const PtxInstruction *instruction,
                           ThreadFacts thread);

/* Of a verdict whose site is a position. Null if the module has been unloaded. */
const PtxInstruction *kernel_instruction_at(const GpuLaunch *launch, uint64_t position);

ThreadFacts thread_of_record(const FaultRecord *record);
uint3 indices_of_rank(dim3 size, uint64_t rank);

void describe_frames(DeviceStack *stack, const PtxFunction *function,
                     const PtxInstruction *instruction);

/* The object at an address in global memory; and that with the parameter that led there. */
ObjectFacts describe_global(uint64_t address);
ObjectFacts describe_reached(const GpuLaunch *launch, const PtxProvenance *provenance,
                             uint64_t address);

/* The same in shared memory, where `root` is the start of the provenance's variable if it has one.
 */
ObjectFacts describe_shared(const GpuLaunch *launch, const PtxProvenance *provenance,
                            uint64_t root);
