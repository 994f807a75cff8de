/* Running one instruction of the program. */
#pragma once

#include "base/common.h"

typedef void AfterStep(uint64_t argument);

/* From a signal handler, given its ucontext_t: calls `after` on this thread once the interrupted
 * instruction has run. It does nothing where a trap would go to a debugger, or end the process. */
void step_once(void *context, AfterStep *after, uint64_t argument);
