/* The host's accesses to protected pages.
 *
 * One waits a little for the work that may touch the object, so that it can be judged against
 * footprints at once; if that work goes on, it is judged when the work ends. A page with nothing at
 * stake is then opened. On any other the instruction runs alone, and the next is looked at too. */
#pragma once

#include "cpu/watch/stream/history.h"

void visits_start(void);

/* Gives work that is still running its chance to end, if the host's accesses wait for that. */
void visits_finish(void);

/* With the schedule's lock held, for work that is ending. */
void visits_judge_pending(const Work *work, Races *races);
