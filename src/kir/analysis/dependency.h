/* What a kernel of a programmatic dependent launch does before it has waited for its predecessor.
 *
 * One thread's griddepcontrol.wait also covers the threads that then hear from it. So all that
 * follows a barrier or the like counts as covered, unless the threads meet there before any of them
 * waits. */
#pragma once

#include "kir/kir.h"

/* Code for an older architecture has no instruction to wait with. CUB asks for the overlap by the
 * device alone, and so also for such code. */
#define FIRST_WITH_DEPENDENCY_WAIT 90

/* By instruction: no wait can have come before it. The result lives in `arena`. */
const bool *kir_find_early(Arena *arena, const KirFunction *kernel);
