/* Programs that run under CPython. We never link against it: its functions are found if it is
 * there. Thread-safe. */
#pragma once

#include "base/stack.h"

/* The user's Python lines on the calling thread, or STACK_NONE. Lines of the standard library and
 * of installed packages are left out. */
StackId python_stack(void);

static inline StackId python_or_native_stack(void) {
    StackId script = python_stack();
    return script != STACK_NONE ? script : stack_capture();
}

/* Of a version whose stacks we can read. */
bool python_is_running(void);

bool python_has_pytorch(void);
