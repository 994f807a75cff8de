/* Which context something belongs to. Each device has a primary context, and the driver API can
 * create more. */
#pragma once

#include "base/common.h"

/* Created contexts are numbered from 1, across devices. A number is used again after its end. */
typedef uint8_t ContextId;

#define MAX_DEVICES 64
#define PRIMARY_CONTEXT 0
#define CONTEXT_ID_COUNT (UINT8_MAX + 1)

typedef struct ContextRef {
    int device;
    ContextId id;
} ContextRef;

static inline bool context_is_same(ContextRef a, ContextRef b) {
    return a.device == b.device && a.id == b.id;
}

/* Where a thread in `current` makes things when it works on `device`. */
static inline ContextRef context_on_device(ContextRef current, int device) {
    return current.device == device ? current : (ContextRef){device, PRIMARY_CONTEXT};
}

/* For tables that have an entry for each context. A primary one's slot is its device's number. */
#define CONTEXT_SLOTS (MAX_DEVICES + CONTEXT_ID_COUNT)

static inline size_t context_slot(ContextRef context) {
    return context.id == PRIMARY_CONTEXT ? (size_t)context.device
                                         : (size_t)MAX_DEVICES + context.id;
}
