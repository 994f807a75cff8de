/* What the runtime's calls do to contexts. The driver API keeps those, and is told through this. */
#pragma once

#include "api/runtime.h"
#include "check/ledger/life.h"

typedef struct ContextKeeper {
    /* Before a runtime call that needs a context. Starts the primary one if none is current. */
    cudaError_t (*need)(void);

    /* Before a driver call on a default stream, which is the current context's. */
    cudaError_t (*need_current)(void);

    /* The runtime starts this device's primary context, and perhaps makes it current. */
    void (*start)(int device, bool is_chosen);

    /* Whether another context lives on its device. */
    bool (*has_neighbours)(ContextRef context);
    void (*end)(ContextRef context, Ending ending);
} ContextKeeper;

/* Call it before the first call is checked. */
void devices_adopt_keeper(const ContextKeeper *keeper);

/* Before each call. Returns the error with which it is kept from the engine. */
cudaError_t devices_admit_call(Entry entry);

/* Makes this thread's calls on its device that context's, for the ledger and the engine. */
void devices_enter_context(ContextRef context, void *handle);
