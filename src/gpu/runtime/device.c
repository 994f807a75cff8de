#include "gpu/runtime/device.h"

#include "base/settings.h"
#include "gpu/guard/races/protocol.h"
#include "gpu/runtime/objects.h"

#include <stdatomic.h>
#include <sys/mman.h>

#define SMALLEST_TABLE_BUFFER (512 * KIB)
#define STACK_GROWTH 8 /* guards make the frames of a small recursive function this much larger */
#define MOST_STACK_ADDED (8 * KIB)

static GpuDevice devices[CONTEXT_SLOTS];
static GpuDevice *_Atomic opened[CONTEXT_SLOTS + 1];
static _Thread_local ContextRef entered;

__attribute__((constructor)) static void number_devices(void) {
    for (int i = 0; i < MAX_DEVICES; i++) devices[i].number = i;
}

void device_enter_context(ContextRef context, void *handle) {
    entered = context;
    if (platform->enter_context) platform->enter_context(context, handle);
    if (context.id == PRIMARY_CONTEXT || !handle) return;
    engine_lock();
    GpuDevice *device = &devices[context_slot(context)];
    device->number = context.device;
    device->context = context.id;
    device->handle = handle;
    engine_unlock();
}

GpuDevice *device_numbered(int number) {
    return &devices[context_slot(context_on_device(entered, number))];
}

GpuDevice *device_in_use(void) {
    return device_numbered(current_device());
}

GpuDevice *device_in_slot(size_t slot) {
    return &devices[slot];
}

size_t device_slot(const GpuDevice *device) {
    return (size_t)(device - devices);
}

GpuDevice *device_opened(size_t index) {
    return opened[index];
}

cudaError_t device_copy(GpuDevice *device, void *to, const void *from, size_t size) {
    enum cudaStreamCaptureMode mode = own_calls_begin();
    cudaError_t error = cuda()->cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, device->stream);
    if (!error) error = cuda()->cudaStreamSynchronize(device->stream);
    own_calls_end(mode);
    return error;
}

/* The pages are ours and not CUDA's, so other threads can look at them across a reset. */
static cudaError_t share_mailbox(GpuDevice *device, void **on_device) {
    if (!device->mailbox) {
        void *pages =
            mmap(NULL, sizeof(Mailbox), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (pages == MAP_FAILED) return cudaErrorMemoryAllocation;
        device->mailbox = pages;
        size_t count = 0;
        while (opened[count]) count++;
        opened[count] = device;
    }
    cudaError_t error = cuda()->cudaHostRegister(device->mailbox, sizeof(Mailbox),
                                                 cudaHostRegisterMapped | cudaHostRegisterPortable);
    if (error && error != cudaErrorHostMemoryAlreadyRegistered) return error;
    return cuda()->cudaHostGetDevicePointer(on_device, device->mailbox, 0);
}

static cudaError_t make_control_block(GpuDevice *device) {
    void *mailbox, *memory;
    TRY(share_mailbox(device, &mailbox));
    if (!device->stream)
        TRY(cuda()->cudaStreamCreateWithFlags(&device->stream, cudaStreamNonBlocking));
    size_t extra = checking(CHECK_FLOATS | CHECK_INIT) ? sizeof(ControlAnnex) : 0;
    TRY(cuda()->cudaMalloc(&memory, sizeof(ControlBlock) + extra));
    ControlBlock *control = HEAP_NEW(ControlBlock);
    control->mailbox = (uintptr_t)mailbox;

    /* A kernel that --kernel leaves unguarded would free blocks and leave their records behind. */
    control->heap.size_limit = settings()->kernel ? 0 : HEAP_FREED;
    cudaError_t error = device_copy(device, memory, control, sizeof *control);
    free(control);
    if (!error) device->control = (uintptr_t)memory;
    return error;
}

cudaError_t device_open(GpuDevice *device) {
    if (device->control) return cudaSuccess;
    enum cudaStreamCaptureMode mode = own_calls_begin();
    cudaError_t error = make_control_block(device);
    own_calls_end(mode);
    return error;
}

cudaError_t device_make_race_table(GpuDevice *device) {
    if (device->race_table) return cudaSuccess;
    size_t size = sizeof(RaceTable);
    void *cells = NULL;
    enum cudaStreamCaptureMode mode = own_calls_begin();
    cudaError_t error = cuda()->cudaMalloc(&cells, size);
    if (!error) error = cuda()->cudaMemsetAsync(cells, 0, size, device->stream);
    if (!error) error = cuda()->cudaStreamSynchronize(device->stream);
    own_calls_end(mode);
    if (!error) device->race_table = (uintptr_t)cells;
    return error;
}

/* A buffer that has become too small stays until the reset, since kernels may still read it. */
static cudaError_t find_room(GpuDevice *device, size_t size, void **place) {
    size_t wanted = size * (TABLE_VERSIONS_KEPT + 2);
    if (wanted > device->table_room) {
        size_t room = max_u64(2 * wanted, SMALLEST_TABLE_BUFFER);
        enum cudaStreamCaptureMode mode = own_calls_begin();
        cudaError_t error = cuda()->cudaMalloc(place, room);
        own_calls_end(mode);
        if (error) return error;
        device->table_buffer = (uintptr_t)*place;
        device->table_room = room;
        device->table_used = 0;
    }
    if (device->table_used + size > device->table_room) device->table_used = 0;
    *place = pointer_to(device->table_buffer + device->table_used);
    device->table_used += size;
    return cudaSuccess;
}

/* If the table cannot be written the device gets an empty one, which raises no false alarm. */
void device_publish_table(GpuDevice *device) {
    if (device->objects_published == objects_version()) return;
    TableEntries table = objects_table(device->number);
    size_t size = table.count * sizeof *table.items;
    void *place = NULL;
    bool is_written = size > 0 && find_room(device, size, &place) == cudaSuccess &&
                      device_copy(device, place, table.items, size) == cudaSuccess;
    TableVersion version = {(uintptr_t)place, is_written ? table.count : 0,
                            ++device->table_generation};
    device_copy(device, pointer_to(device->control + offsetof(ControlBlock, table)), &version,
                sizeof version);
    static const WindowCache empty;
    device_copy(device, pointer_to(device->control + offsetof(ControlBlock, cache)), &empty,
                sizeof empty);
    device->objects_published = objects_version();
    ARRAY_FREE(&table);
}

void device_make_room_for_recursion(GpuDevice *device) {
    if (device->program_stack_size) return;
    enum cudaStreamCaptureMode mode = own_calls_begin();
    size_t size = 0;
    cuda()->cudaDeviceGetLimit(&size, cudaLimitStackSize);
    cuda()->cudaDeviceSetLimit(cudaLimitStackSize,
                               min_u64(size * STACK_GROWTH, size + MOST_STACK_ADDED));
    device->program_stack_size = size;
    own_calls_end(mode);
}

void device_forget(GpuDevice *device) {
    *device = (GpuDevice){
        .number = device->number, .resets = device->resets + 1, .mailbox = device->mailbox};
}

void devices_forget_in_child(void) {
    for (size_t i = 0; opened[i]; i++) {
        device_forget(opened[i]);
        opened[i]->mailbox = NULL;
        opened[i] = NULL;
    }
}
