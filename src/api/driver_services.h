/* The table of an engine that answers for the driver as well. */
#pragma once

#include "api/driver_types.h"
#include "api/runtime.h"

typedef struct PointerFacts {
    cudaMemPool_t pool;       /* or null */
    unsigned handle_types;    /* that it can be exported as */
    CUmemAccess_flags access; /* of the current device */
    bool has_ipc_handle, syncs_memops;
} PointerFacts;

typedef struct DriverServices {
#define SERVICE(name, parameters, arguments) cudaError_t(*name) parameters;
#include "api/driver_services.def"
} DriverServices;
