/* The checked form of every CUDA call. */
#pragma once

#include "api/runtime.h"

extern const Runtime checked_calls;

/* Sets the site of the current call. This is the one place that captures a call's stack. */
void capture_call_site(void);

/* For a call that is mostly just history: its site is found once something asks for it. In a Python
 * program, one on a thread of the framework's own then has none, since those stacks are deep. */
void defer_call_site(void);

/* After that, for a call that turns out to matter. */
void complete_call_site(void);
