/* Contexts. Each has its own settings, streams, events, allocations and copies of the variables.
 * Those of one device share its memory, their kernels' attributes, and a kernel's failure. */
#pragma once

#include "cpu/memory/memory.h"
#include "cpu/runtime/devices/device.h"

#define LIMIT_COUNT (cudaLimitPersistingL2CacheSize + 1)
#define DEFAULT_STACK_SIZE (1 * KIB)

/* What a context's end puts back. */
typedef struct ContextSettings {
    ContextRef context;
    unsigned flags;
    size_t limits[LIMIT_COUNT];
    uint64_t stack_memory; /* that the device is charged for stacks beyond the default size */
    enum cudaFuncCache cache_config;
    bool has_used_printf, has_used_heap; /* their limits can no longer be set */
    DeviceSet peers;                     /* that it was given access to */
} ContextSettings;

/* As in api/engine.h. This needs no lock. */
void context_enter(ContextRef context, void *handle);

/* The one that this thread's calls use on that device, or on the current one. */
ContextRef context_on(int device);
ContextRef context_in_use(void);

ContextSettings *context_settings(ContextRef context);
void context_forget_settings(ContextRef context);

/* Each that has any in turn, then null. `*cursor` starts at 0. */
ContextSettings *context_next_settings(size_t *cursor);

/* Raises the limit of each thread's stack for a kernel that needs more. As on a GPU, that takes
 * memory for as many threads as the device can hold. */
cudaError_t context_fit_stack(ContextRef context, size_t size);

/* Lets each device reach the peers that any of its contexts was given access to. */
void contexts_update_peers(void);
