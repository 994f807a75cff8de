/* The copies that are more than one runtime call with the same arguments. */
#include "driver/context.h"

CUresult driver_cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    return RUN(cudaMemcpyAsync(pointer_of(to), pointer_of(from), size, cudaMemcpyDefault, stream));
}

CUresult driver_cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size,
                                     CUstream stream) {
    return RUN(cudaMemcpyAsync(pointer_of(to), from, size, cudaMemcpyHostToDevice, stream));
}

CUresult driver_cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream) {
    return RUN(cudaMemcpyAsync(to, pointer_of(from), size, cudaMemcpyDeviceToHost, stream));
}

CUresult driver_cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size,
                                     CUstream stream) {
    return RUN(
        cudaMemcpyAsync(pointer_of(to), pointer_of(from), size, cudaMemcpyDeviceToDevice, stream));
}

CUresult driver_cuMemcpyPeer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                             CUcontext from_context, size_t size) {
    int to_device, from_device;
    TRY(context_device(to_context, &to_device));
    TRY(context_device(from_context, &from_device));
    return RUN_AS(cudaMemcpyPeer(pointer_of(to), to_device, pointer_of(from), from_device, size),
                  real_call, to, (uintptr_t)to_context, from, (uintptr_t)from_context, size);
}

CUresult driver_cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                                  CUcontext from_context, size_t size, CUstream stream) {
    int to_device, from_device;
    TRY(context_device(to_context, &to_device));
    TRY(context_device(from_context, &from_device));
    return RUN_AS(
        cudaMemcpyPeerAsync(pointer_of(to), to_device, pointer_of(from), from_device, size, stream),
        real_call, to, (uintptr_t)to_context, from, (uintptr_t)from_context, size,
        (uintptr_t)stream);
}

/* ---- Arrays, of which these reach the first row ---- */

CUresult driver_cuMemcpyHtoA_v2(CUarray to, size_t offset, const void *from, size_t size) {
    return RUN(cudaMemcpy2DToArray((cudaArray_t)to, offset, 0, from, size, size, 1,
                                   cudaMemcpyHostToDevice));
}

CUresult driver_cuMemcpyHtoAAsync_v2(CUarray to, size_t offset, const void *from, size_t size,
                                     CUstream stream) {
    return RUN(cudaMemcpy2DToArrayAsync((cudaArray_t)to, offset, 0, from, size, size, 1,
                                        cudaMemcpyHostToDevice, stream));
}

CUresult driver_cuMemcpyDtoA_v2(CUarray to, size_t offset, CUdeviceptr from, size_t size) {
    return RUN(cudaMemcpy2DToArray((cudaArray_t)to, offset, 0, pointer_of(from), size, size, 1,
                                   cudaMemcpyDeviceToDevice));
}

CUresult driver_cuMemcpyAtoH_v2(void *to, CUarray from, size_t offset, size_t size) {
    return RUN(cudaMemcpy2DFromArray(to, size, (cudaArray_t)from, offset, 0, size, 1,
                                     cudaMemcpyDeviceToHost));
}

CUresult driver_cuMemcpyAtoHAsync_v2(void *to, CUarray from, size_t offset, size_t size,
                                     CUstream stream) {
    return RUN(cudaMemcpy2DFromArrayAsync(to, size, (cudaArray_t)from, offset, 0, size, 1,
                                          cudaMemcpyDeviceToHost, stream));
}

CUresult driver_cuMemcpyAtoD_v2(CUdeviceptr to, CUarray from, size_t offset, size_t size) {
    return RUN(cudaMemcpy2DFromArray(pointer_of(to), size, (cudaArray_t)from, offset, 0, size, 1,
                                     cudaMemcpyDeviceToDevice));
}

CUresult driver_cuMemcpyAtoA_v2(CUarray to, size_t to_offset, CUarray from, size_t from_offset,
                                size_t size) {
    return RUN(cudaMemcpy2DArrayToArray((cudaArray_t)to, to_offset, 0, (cudaArray_t)from,
                                        from_offset, 0, size, 1, cudaMemcpyDeviceToDevice));
}
