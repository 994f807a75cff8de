/* The checked form of every CUDA call. */
#pragma once

#include "api/runtime.h"

extern const Runtime checked_calls;

/* Sets the site of the current call. This is the one place that captures a call's stack. */
void capture_call_site(void);

/* The same, once something asks for the site. */
void defer_call_site(void);
