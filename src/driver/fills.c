/* Fills of 16 and 32 bits: a memset of the same bytes, which is told how wide its value is. */
#include "driver/calls.h"

static CUresult check_alignment(CUdeviceptr to, size_t pitch, size_t height, size_t element_size) {
    if (to % element_size != 0)
        return driver_reject("dstDevice", "it is not aligned to the size of an element");
    if (height > 1 && pitch % element_size != 0)
        return driver_reject("dstPitch", "it is not a whole number of elements");
    return CUDA_SUCCESS;
}

static size_t row_size(size_t width) {
    size_t bytes;
    return __builtin_mul_overflow(width, current_call.fill_size, &bytes) ? SIZE_MAX : bytes;
}

static CUresult end_fill(CUresult result) {
    current_call.fill_size = 0;
    return result;
}

/* Here and below a width is in elements, and a null stream makes the fill synchronous. */
static CUresult fill_line(CUdeviceptr to, unsigned value, uint32_t element_size, size_t width,
                          const CUstream *stream) {
    TRY(check_alignment(to, 0, 1, element_size));
    current_call.fill_size = element_size;
    size_t bytes = row_size(width);
    return end_fill(stream ? RUN_AS(cudaMemsetAsync(pointer_of(to), (int)value, bytes, *stream),
                                    real_call, to, value, width, (uintptr_t)*stream)
                           : RUN_AS(cudaMemset(pointer_of(to), (int)value, bytes), real_call, to,
                                    value, width));
}

static CUresult fill_rows(CUdeviceptr to, size_t pitch, unsigned value, uint32_t element_size,
                          size_t width, size_t height, const CUstream *stream) {
    TRY(check_alignment(to, pitch, height, element_size));
    current_call.fill_size = element_size;
    size_t bytes = row_size(width), step = height == 1 ? bytes : pitch;
    return end_fill(
        stream ? RUN_AS(cudaMemset2DAsync(pointer_of(to), step, (int)value, bytes, height, *stream),
                        real_call, to, pitch, value, width, height, (uintptr_t)*stream)
               : RUN_AS(cudaMemset2D(pointer_of(to), step, (int)value, bytes, height), real_call,
                        to, pitch, value, width, height));
}

CUresult driver_cuMemsetD16_v2(CUdeviceptr to, unsigned short value, size_t count) {
    return fill_line(to, value, sizeof value, count, NULL);
}

CUresult driver_cuMemsetD32_v2(CUdeviceptr to, unsigned value, size_t count) {
    return fill_line(to, value, sizeof value, count, NULL);
}

CUresult driver_cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count,
                                 CUstream stream) {
    return fill_line(to, value, sizeof value, count, &stream);
}

CUresult driver_cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
    return fill_line(to, value, sizeof value, count, &stream);
}

CUresult driver_cuMemsetD2D16_v2(CUdeviceptr to, size_t pitch, unsigned short value, size_t width,
                                 size_t height) {
    return fill_rows(to, pitch, value, sizeof value, width, height, NULL);
}

CUresult driver_cuMemsetD2D32_v2(CUdeviceptr to, size_t pitch, unsigned value, size_t width,
                                 size_t height) {
    return fill_rows(to, pitch, value, sizeof value, width, height, NULL);
}

CUresult driver_cuMemsetD2D16Async(CUdeviceptr to, size_t pitch, unsigned short value, size_t width,
                                   size_t height, CUstream stream) {
    return fill_rows(to, pitch, value, sizeof value, width, height, &stream);
}

CUresult driver_cuMemsetD2D32Async(CUdeviceptr to, size_t pitch, unsigned value, size_t width,
                                   size_t height, CUstream stream) {
    return fill_rows(to, pitch, value, sizeof value, width, height, &stream);
}
