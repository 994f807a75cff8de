/* The host's part in the `races` check of kernels: which blocks a launch watches, and the facts of
 * what they find. */
#pragma once

#include "gpu/runtime/launch.h"

/* `table` is the RaceTable of the launch's device. */
RaceSample races_sample(const GpuLaunch *launch, uint64_t table);

/* Of a VERDICT_RACE. The engine's lock is not held. */
void races_tell(const FaultRecord *record, const GpuLaunch *launch);
