/* What we keep on each device: the guards' control block and mailbox, and the bounds table. The
 * engine's lock is held for all of these. */
#pragma once

#include "gpu/protocol.h"
#include "gpu/runtime/state.h"

typedef struct GpuDevice {
    int number;
    uint32_t resets, table_generation;
    bool has_failed; /* a kernel's failure has been reported, and no reset followed */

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

GpuDevice *device_numbered(int number);

/* No device from here on has been opened. */
int device_limit(void);

/* `device` is the current one for these four. */
cudaError_t device_open(GpuDevice *device);
cudaError_t device_make_race_table(GpuDevice *device);
void device_publish_table(GpuDevice *device);
void device_make_room_for_recursion(GpuDevice *device);

/* Waits for the copy, but for none of the program's work. */
cudaError_t device_copy(GpuDevice *device, void *to, const void *from, size_t size);

/* After a reset, or in a forked child, what we made on the device is gone. */
void device_forget(GpuDevice *device);
