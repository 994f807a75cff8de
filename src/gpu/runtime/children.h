/* A kernel that a kernel launches posts its faults under the number of the host's launch. */
#pragma once

#include "gpu/runtime/launch.h"

/* The launch that the record's thread is of: that of the host, or one that is made up from the
 * record, whose arguments are not known. It is held for the caller. The engine's lock is held. */
GpuLaunch *launch_of_record(const FaultRecord *record, GpuLaunch *of_host);
