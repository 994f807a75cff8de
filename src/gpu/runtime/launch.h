/* A launch as we remember it, and as CUDA gets it. The engine's lock is held for these. */
#pragma once

#include "gpu/runtime/kernels.h"

typedef struct GpuLaunch {
    LaunchFacts facts;
    GpuKernel *kernel;
    uint32_t number; /* from 1; a guard's fault record names it */
    uint32_t holders;
    bool is_checked; /* by guards or by a proof */
    bool has_guards; /* that may post fault records */
    bool reads_table;
    uint64_t place_in_stream;
    uint64_t live_roots;   /* a bit for each that was in an object when it was made */
    uint64_t objects_hash; /* of those that its pointers were in when it was made */
    void **argument_list;  /* into `arguments`, with a last place for the ticket */
    _Alignas(max_align_t) uint8_t arguments[];
} GpuLaunch;

/* What to hand to CUDA in place of the program's kernel and arguments. */
typedef struct Dispatch {
    GpuLaunch *launch; /* held; null if the function is not one of the program's kernels */
    const void *function;
    void **arguments;
    bool is_guarded;
    KirFootprint footprint; /* if nothing is known, it has no buffers and writes elsewhere */
    struct {
        Ticket ticket;
        Window windows[MAX_PARAMETER_ROOTS];
        TensorBounds room[MAX_TENSOR_PARAMETERS]; /* they follow the windows that are used */
    } extra;
} Dispatch;

typedef struct DispatchRequest {
    const void *function;
    dim3 grid, block;
    size_t dynamic_shared;
    cudaStream_t stream;
    void **arguments;
    const void *packed_arguments;     /* in their place */
    bool runs_once;                   /* so its number tells its accesses from all others */
    const cudaLaunchConfig_t *config; /* null unless the program gave one */
} DispatchRequest;

/* The caller releases the launch, also after an error. */
cudaError_t dispatch_make(Dispatch *dispatch, const DispatchRequest *request);
void dispatch_without_guards(Dispatch *dispatch);

KirLaunch launch_for_prover(const GpuLaunch *launch, const Extent *objects);

/* Whether an object that its proof or its bounds rest on has ended since. */
bool launch_is_stale(const GpuLaunch *launch);

GpuLaunch *launch_hold(GpuLaunch *launch);
void launch_release(GpuLaunch *launch);

/* The launch goes to the device now, alone or in a graph. */
void launch_count(GpuLaunch *launch);

/* Null if there was none. */
GpuLaunch *launch_latest(void);

/* This needs no lock. */
uint32_t launches_so_far(void);
