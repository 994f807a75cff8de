/* The program's own driver call, where the runtime's would not do the same: see Call.original. */
#pragma once

#include "api/call.h"
#include "gpu/runtime/state.h"

cudaError_t original_make(const OriginalCall *call);

#define ORIGINAL_OR(call)                                                                          \
    (current_call.original ? original_make(current_call.original) : cuda()->call)
