/* For the files that follow CUDA's calls. */
#pragma once

#include "gpu/runtime/hazards/hazards.h"

/* Runs the statements under the engine's lock, and then reports what they have `found`. */
#define FOLLOW(...)                                                                                \
    do {                                                                                           \
        if (!follow_begin()) break;                                                                \
        Hazards found = {0};                                                                       \
        __VA_ARGS__;                                                                               \
        follow_end(&found);                                                                        \
    } while (0)

bool follow_begin(void);
void follow_end(Hazards *found);

/* ---- Among those statements ---- */

bool follow_can_judge(void);

/* The current call's work, as the next of its stream. */
RangeUse follow_issue(WorkKind kind, cudaStream_t stream);

/* All that a copy, a fill or an allocation touches on one side. */
typedef struct RowSet {
    const void *pointer;
    size_t width, count, pitch;
} RowSet;

static inline RowSet one_row(const void *pointer, size_t size) {
    return (RowSet){pointer, size, 1, size};
}

RangeUse follow_touch(RangeUse work, AccessKind kind, RowSet rows, Hazards *found);

/* Null for pageable memory, and for any that we did not see allocated. */
static inline const GpuObject *object_at(const void *pointer) {
    return objects_find((uintptr_t)pointer);
}

static inline bool object_is_on_host(const GpuObject *object) {
    return object->kind == OBJECT_PINNED || object->kind == OBJECT_REGISTERED;
}
