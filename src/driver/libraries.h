/* Device code that is loaded at run time. A CUmodule, a CUlibrary and a cudaLibrary_t are all one
 * kind of record, which the rules for cudaLibrary* keep. Thread-safe. */
#pragma once

#include "driver/context.h"

#include <cuda_runtime_api.h>

/* Null if the handle is none of ours. An unloaded library keeps its record. */
const Life *library_life(const void *handle);

/* The module of a kernel that a compiler registered gets its record when it is first asked for. */
cudaLibrary_t library_of_kernel(const Kernel *kernel);

/* The context to visit for a module of another. Otherwise null. */
const Context *module_context(cudaLibrary_t handle);

/* Null unless the kernel is of a module. */
const Life *module_life(const Kernel *kernel);

void libraries_end_context(ContextRef context, Ending ending);
