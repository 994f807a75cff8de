#include "gpu/runtime/originals.h"

/* The two APIs number their errors alike, and a function ignores the words that it has no use for.
 */
cudaError_t original_make(const OriginalCall *call) {
    typedef cudaError_t Function(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);
    const uint64_t *w = call->words;
    return ((Function *)call->function)(w[0], w[1], w[2], w[3], w[4], w[5]);
}

/* The runtime fills with one byte, and names only primary contexts as peers. */

cudaError_t gpu_cudaMemset(void *to, int value, size_t size) {
    return ORIGINAL_OR(cudaMemset(to, value, size));
}

cudaError_t gpu_cudaMemsetAsync(void *to, int value, size_t size, cudaStream_t stream) {
    return ORIGINAL_OR(cudaMemsetAsync(to, value, size, stream));
}

cudaError_t gpu_cudaMemset2D(void *to, size_t pitch, int value, size_t width, size_t height) {
    return ORIGINAL_OR(cudaMemset2D(to, pitch, value, width, height));
}

cudaError_t gpu_cudaMemset2DAsync(void *to, size_t pitch, int value, size_t width, size_t height,
                                  cudaStream_t stream) {
    return ORIGINAL_OR(cudaMemset2DAsync(to, pitch, value, width, height, stream));
}

cudaError_t gpu_cudaMemcpyPeer(void *to, int to_device, const void *from, int from_device,
                               size_t size) {
    return ORIGINAL_OR(cudaMemcpyPeer(to, to_device, from, from_device, size));
}

cudaError_t gpu_cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device,
                                    size_t size, cudaStream_t stream) {
    return ORIGINAL_OR(cudaMemcpyPeerAsync(to, to_device, from, from_device, size, stream));
}

cudaError_t gpu_cudaMemcpy3DPeer(const struct cudaMemcpy3DPeerParms *copy) {
    return ORIGINAL_OR(cudaMemcpy3DPeer(copy));
}

cudaError_t gpu_cudaMemcpy3DPeerAsync(const struct cudaMemcpy3DPeerParms *copy,
                                      cudaStream_t stream) {
    return ORIGINAL_OR(cudaMemcpy3DPeerAsync(copy, stream));
}
