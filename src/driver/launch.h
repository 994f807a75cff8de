/* A launch in the runtime's form, which wants a pointer to each argument. */
#pragma once

#include "driver/context.h"
#include "driver/functions.h"

typedef ARRAY(void *) Pointers;

typedef struct ConvertedLaunch {
    struct cudaKernelNodeParams node;
    Pointers unpacked;
    const Context *context; /* to visit for a node, or null */
} ConvertedLaunch;

const void *function_of_node(const CUDA_KERNEL_NODE_PARAMS *node);
CUresult launch_convert_node(ConvertedLaunch *launch, const CUDA_KERNEL_NODE_PARAMS *nodeParams);

/* Returns `result`. */
CUresult converted_launch_release(ConvertedLaunch *launch, CUresult result);
