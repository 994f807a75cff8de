/* What we keep on a device, for each of its contexts: the guards' control block and mailbox, and
 * the bounds table. The engine's lock is held for all that change these. */
#pragma once

#include "gpu/protocol.h"
#include "gpu/runtime/state.h"

typedef struct GpuDevice {
    void *handle;   /* of a created context, while it lives */
    uint64_t peers; /* a bit for each device that it was given access to */
    int number;
    uint32_t resets, table_generation;
    ContextId context;
    bool has_failed; /* of the primary context, for all: a kernel's failure has been reported */
    _Atomic bool has_launched;

    /* From the first guarded launch until a reset. */
    uint64_t control;
    Mailbox *mailbox;    /* read without the lock */
    cudaStream_t stream; /* for our own copies */
    uint64_t race_table; /* from the first launch that is watched for races */

    /* Successive tables are written around one buffer. */
    uint64_t table_buffer, table_room, table_used;
    uint64_t objects_published;

    size_t program_stack_size; /* what the program believes the limit is, if we raised it */
} GpuDevice;

/* As Engine.enter_context. It takes the lock itself. */
void device_enter_context(ContextRef context, void *handle);

/* For the context that this thread uses on that device, or on the current one. */
GpuDevice *device_numbered(int number);
GpuDevice *device_in_use(void);

/* A slot is a context_slot. */
GpuDevice *device_in_slot(size_t slot);
size_t device_slot(const GpuDevice *device);

/* Each that has a mailbox, then null. */
GpuDevice *device_opened(size_t index);

/* `device` is the current one for these four. */
cudaError_t device_open(GpuDevice *device);
cudaError_t device_make_race_table(GpuDevice *device);
void device_publish_table(GpuDevice *device);
void device_make_room_for_recursion(GpuDevice *device);

/* Waits for the copy, but for none of the program's work. */
cudaError_t device_copy(GpuDevice *device, void *to, const void *from, size_t size);

/* When a context has ended, what we made in it is gone. */
void device_forget(GpuDevice *device);
void devices_forget_in_child(void);
