/* The calls that change what we know about a whole context. */
#include "api/call.h"
#include "gpu/runtime/device.h"
#include "gpu/runtime/faults.h"
#include "gpu/runtime/launch_log.h"
#include "gpu/runtime/objects.h"
#include "gpu/runtime/originals.h"
#include "gpu/runtime/quarantine.h"

static bool ends_with_context(const GpuObject *object, const void *device) {
    return object->context == device_slot(device);
}

static uint64_t bit_of(int device) {
    return (uint64_t)1 << (device % MAX_DEVICES);
}

/* Guards let a device reach the peers that any of its contexts was given access to. */
static void update_peers(void) {
    uint64_t peers[MAX_DEVICES] = {0};
    for (size_t slot = 0; slot < CONTEXT_SLOTS; slot++)
        peers[device_in_slot(slot)->number] |= device_in_slot(slot)->peers;
    objects_set_peers(peers);
}

static void forget_context(GpuDevice *device) {
    objects_remove_all(ends_with_context, device);
    for (size_t slot = 0; device->context == PRIMARY_CONTEXT && slot < MAX_DEVICES; slot++)
        device_in_slot(slot)->peers &= ~bit_of(device->number);
    device_forget(device);
    update_peers();
}

cudaError_t gpu_cudaDeviceReset(void) {
    int number = current_device();
    engine_lock();
    GpuDevice *device = device_numbered(number);
    bool ran_guards = device->control != 0;
    engine_unlock();
    if (ran_guards) faults_collect(cuda()->cudaDeviceSynchronize());
    quarantine_end_context(device_slot(device)); /* a pool's memory outlives it */

    engine_lock();
    cudaError_t error = ORIGINAL_OR(cudaDeviceReset());
    if (!error) forget_context(device);
    engine_unlock();
    if (!error) faults_clear_suspects(number, launches_so_far());
    return error;
}

cudaError_t gpu_cudaDeviceSynchronize(void) {
    uint32_t launches = launches_so_far();
    cudaError_t error = cuda()->cudaDeviceSynchronize();
    faults_collect(error);
    if (!error) faults_clear_suspects(current_device(), launches);
    return error;
}

cudaError_t gpu_cudaStreamSynchronize(cudaStream_t stream) {
    uint32_t launches = launches_so_far();
    TRY(cuda()->cudaStreamSynchronize(stream));
    int device = current_device();
    engine_lock();
    launch_log_end_stream(device, call_stream(stream), launches);
    engine_unlock();
    return cudaSuccess;
}

cudaError_t gpu_cudaDeviceGetLimit(size_t *value, enum cudaLimit limit) {
    TRY(cuda()->cudaDeviceGetLimit(value, limit));
    if (limit != cudaLimitStackSize) return cudaSuccess;
    engine_lock();
    size_t believed = device_in_use()->program_stack_size;
    engine_unlock();
    if (believed) *value = believed;
    return cudaSuccess;
}

cudaError_t gpu_cudaDeviceSetLimit(enum cudaLimit limit, size_t value) {
    TRY(cuda()->cudaDeviceSetLimit(limit, value));
    engine_lock();
    if (limit == cudaLimitStackSize) device_in_use()->program_stack_size = 0;
    engine_unlock();
    return cudaSuccess;
}

static cudaError_t note_peer(cudaError_t result, int peer, bool can_reach) {
    if (result != cudaSuccess && result != cudaErrorPeerAccessAlreadyEnabled) return result;
    engine_lock();
    GpuDevice *device = device_in_use();
    device->peers = can_reach ? device->peers | bit_of(peer) : device->peers & ~bit_of(peer);
    update_peers();
    engine_unlock();
    return result;
}

cudaError_t gpu_cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
    return note_peer(ORIGINAL_OR(cudaDeviceEnablePeerAccess(peer, flags)), peer, true);
}

cudaError_t gpu_cudaDeviceDisablePeerAccess(int peer) {
    return note_peer(ORIGINAL_OR(cudaDeviceDisablePeerAccess(peer)), peer, false);
}
