/* Who is calling the driver, by the object that the call came from. Thread-safe. */
#pragma once

#include "base/common.h"

typedef enum Caller {
    CALLER_PROGRAM,
    CALLER_NVIDIA,          /* our own GPU engine and its runtime, or a tool such as NVRTC */
    CALLER_PRIVATE_RUNTIME, /* a library such as cuBLAS, or a program whose runtime is stripped */
    CALLER_HIDDEN_RUNTIME, /* a stripped runtime without kernels, which attaching does not notice */
} Caller;

Caller caller_at(uintptr_t return_address);

/* Whether it is in one of NVIDIA's libraries, such as cuBLAS. */
bool caller_is_vendors(uintptr_t return_address);
