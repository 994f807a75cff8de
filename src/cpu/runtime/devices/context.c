#include "cpu/runtime/devices/context.h"

#include "base/heap.h"

static _Thread_local ContextRef entered;
static ContextSettings *settings[CONTEXT_SLOTS];

void context_enter(ContextRef context, void *handle) {
    (void)handle;
    entered = context;
}

ContextRef context_on(int device) {
    return context_on_device(entered, device);
}

ContextRef context_in_use(void) {
    return context_on(device_current()->index);
}

ContextSettings *context_settings(ContextRef context) {
    ContextSettings **slot = &settings[context_slot(context)];
    if (LIKELY(*slot)) return *slot;
    *slot = HEAP_NEW(ContextSettings);
    **slot = (ContextSettings){
        .context = context,
        .limits =
            {
                [cudaLimitStackSize] = DEFAULT_STACK_SIZE,
                [cudaLimitPrintfFifoSize] = 8 * MIB,
                [cudaLimitMallocHeapSize] = 8 * MIB,
                [cudaLimitDevRuntimeSyncDepth] = 2,
                [cudaLimitDevRuntimePendingLaunchCount] = 2048,
                [cudaLimitMaxL2FetchGranularity] = 64,
            },
    };
    return *slot;
}

void context_forget_settings(ContextRef context) {
    ContextSettings **slot = &settings[context_slot(context)];
    if (*slot) memory_refund(context.device, (*slot)->stack_memory);
    free(*slot);
    *slot = NULL;
}

ContextSettings *context_next_settings(size_t *cursor) {
    while (*cursor < CONTEXT_SLOTS)
        if (settings[(*cursor)++]) return settings[*cursor - 1];
    return NULL;
}

void contexts_update_peers(void) {
    for (int owner = 0; owner < device_count(); owner++) {
        DeviceSet visitors = 0;
        size_t cursor = 0;
        for (const ContextSettings *each; (each = context_next_settings(&cursor));)
            if (each->peers & DEVICE_BIT(owner)) visitors |= DEVICE_BIT(each->context.device);
        *memory_peers(owner) = visitors;
    }
}
