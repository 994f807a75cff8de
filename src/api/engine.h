/* What runs the program's CUDA calls: our own runtime on the CPU, or NVIDIA's on a GPU.
 *
 * An engine answers each call as CUDA does, sticky errors included; the thread's last error is the
 * checker's. It knows the bounds of what it allocated, guards kernels with them, leaves gaps
 * between allocations, and is slow to hand out a freed address again. */
#pragma once

#include "api/context.h"
#include "api/facts.h"

struct DriverServices;
struct FloatEscape;
struct Hazard;
struct OperandFault;
struct StreamOperation;
struct Pending;
struct TensorMap;
struct VirtualMemory;

/* How the program leaves its process. */
typedef enum Departure {
    DEPARTURE_EXIT,
    DEPARTURE_ABRUPT, /* _exit or quick_exit */
    DEPARTURE_EXEC,
} Departure;

/* The checker's side. Any thread may call these, holding no lock that a CUDA call takes. */
typedef struct Observer {
    void (*kernel_fault)(const KernelFault *fault);

    /* A race or a read of unwritten memory: see api/hazard.h. */
    void (*hazard)(const struct Hazard *hazard);

    /* A NaN or an infinity that a kernel made: see api/float_origin.h. */
    void (*float_escape)(const struct FloatEscape *escape);

    /* An operation cannot have one of its operands: see api/operation.h. */
    void (*operand_fault)(const struct OperandFault *fault);

    /* About once a second while one kernel runs for long. `at` is a running thread, or null. */
    void (*progress)(const LaunchFacts *launch, const ThreadFacts *at, uint64_t blocks_done,
                     uint64_t nanoseconds);

    /* A kernel that should be checked runs as it was built. Said once for each place at least. */
    void (*unguarded_launch)(const LaunchFacts *launch, bool has_ptx);

    /* The host was not watched while work used its memory. `reason` completes "since ...". */
    void (*unwatched_host)(const char *reason);

    /* A sentence for the summary. */
    void (*remark)(const char *format, ...) PRINTF_LIKE(1, 2);

    /* Called from the engine's `finish`, once for each kernel that ran. */
    void (*kernel_totals)(const KernelTotals *totals);
} Observer;

#define HOST_MARGIN 512

typedef struct Engine {
    const char *name; /* "cpu" or "gpu" */
    const Runtime *calls;

    /* Both are null where those calls go to a real driver. */
    const struct VirtualMemory *virtual_memory;
    const struct DriverServices *driver_services;

    /* From now on this thread's calls on that device are that context's, and cudaDeviceReset ends
     * it. `handle` is null if it has ended. On a GPU the caller makes that current. */
    void (*enter_context)(ContextRef context, void *handle);

    /* Gives the module's __managed__ variables their addresses. */
    cudaError_t (*init_module)(Module *module);
    void (*unload_module)(Module *module);

    /* For modules loaded at run time: adds the image's kernels and variables to the registry. */
    cudaError_t (*list_module)(Module *module);

    /* Compiles such a module for the current context. Null where listing has done so. */
    cudaError_t (*compile_module)(Module *module);

    /* A pool allocator's piece of an allocation gets bounds of its own. Once it is released, later
     * launches may not use it. Work that is queued already keeps the bounds that it had. */
    void (*carve)(const void *base, size_t size);
    void (*release_carved)(const void *base);
    void (*forget_carved)(const void *base, size_t size);

    void (*mark_initialized)(const void *base, size_t size);

    /* It waits a while for queued work first, and does nothing if that goes on. May be null. */
    void (*mark_uninitialized)(const void *base, size_t size);

    /* Work that is no kernel. Both are null where the real libraries do that work. */
    cudaError_t (*run_operation)(const struct StreamOperation *operation);
    void (*await_operation)(struct Pending *pending);

    /* The HOST_MARGIN bytes behind this pinned or managed allocation, which nothing uses, at an
     * address that never faults; null if it has none. The member may be null. */
    void *(*host_margin)(uint64_t base, uint64_t size);

    /* Where a tensor map's bytes are opaque to the engine: tells it what they describe, and asks
     * whether it knows. Both may be null. */
    void (*note_tensor_map)(const void *encoded, const struct TensorMap *map);
    bool (*recall_tensor_map)(const void *encoded, struct TensorMap *map);

    /* Whether malloc in a kernel gave out the address. It takes no lock, and may be null. */
    bool (*is_device_heap)(uint64_t address);

    /* The process is about to end: runs the queued work, for as long as it can still end, and
     * reports what is pending. False if a launch was left unfinished. Calls may still arrive, and
     * after an exec that fails they must work: then `is_final` is false. */
    bool (*finish)(bool is_final);

    /* Whether a launch is not known to have ended. Safe in a signal handler. */
    bool (*is_busy)(void);
} Engine;
