/* Freed memory stays allocated for a while, so that a stale pointer does not meet a new owner.
 * These take the engine's lock themselves. */
#pragma once

#include "gpu/runtime/objects.h"

bool quarantine_has_room_for(const GpuObject *object);

/* Takes over an object that is marked as freed. One from a pool is freed on `stream`. */
void quarantine_add(GpuObject *object, cudaStream_t stream);

/* Really frees all of it. False if there was nothing. */
bool quarantine_empty(void);

/* The same for what belongs to one context. */
void quarantine_end_context(size_t slot);
