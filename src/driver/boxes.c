/* The driver measures an array's width in bytes, and the runtime in elements. */
#include "driver/boxes.h"

#include "check/engine.h"
#include "driver/context.h"

typedef struct BoxSide {
    CUmemorytype type;
    const void *host;
    CUdeviceptr device;
    CUarray array;
    size_t x, y, z, pitch, height;
} BoxSide;

typedef struct DriverBox {
    BoxSide from, to;
    struct cudaExtent extent;
} DriverBox;

#define FLAT_SIDE(copy, side)                                                                      \
    .type = (copy)->side##MemoryType, .host = (copy)->side##Host, .device = (copy)->side##Device,  \
    .array = (copy)->side##Array, .x = (copy)->side##XInBytes, .y = (copy)->side##Y,               \
    .pitch = (copy)->side##Pitch

static DriverBox box_of_2d(const CUDA_MEMCPY2D *copy) {
    return (DriverBox){
        {FLAT_SIDE(copy, src)}, {FLAT_SIDE(copy, dst)}, {copy->WidthInBytes, copy->Height, 1}};
}

/* CUDA_MEMCPY3D and CUDA_MEMCPY3D_PEER name these members alike. */
#define BOX_OF_3D(copy)                                                                            \
    (DriverBox) {                                                                                  \
        {FLAT_SIDE(copy, src), .z = (copy)->srcZ, .height = (copy)->srcHeight},                    \
            {FLAT_SIDE(copy, dst), .z = (copy)->dstZ, .height = (copy)->dstHeight}, {              \
            (copy)->WidthInBytes, (copy)->Height, (copy)->Depth                                    \
        }                                                                                          \
    }

static CUresult check_side(const BoxSide *side) {
    if (side->type < CU_MEMORYTYPE_HOST || side->type > CU_MEMORYTYPE_UNIFIED)
        return driver_reject("pCopy", "its srcMemoryType and dstMemoryType must each be set");
    return CUDA_SUCCESS;
}

static enum cudaMemcpyKind kind_of(const DriverBox *box) {
    if (box->from.type == CU_MEMORYTYPE_UNIFIED || box->to.type == CU_MEMORYTYPE_UNIFIED)
        return cudaMemcpyDefault;
    bool to_host = box->to.type == CU_MEMORYTYPE_HOST;
    if (box->from.type == CU_MEMORYTYPE_HOST)
        return to_host ? cudaMemcpyHostToHost : cudaMemcpyHostToDevice;
    return to_host ? cudaMemcpyDeviceToHost : cudaMemcpyDeviceToDevice;
}

/* Leaves `size` alone if the side is no array. */
static CUresult find_element_size(const BoxSide *side, size_t *size) {
    if (side->type != CU_MEMORYTYPE_ARRAY) return CUDA_SUCCESS;
    struct cudaChannelFormatDesc format;
    TRY(RUN(cudaGetChannelDesc(&format, (cudaArray_t)side->array)));
    *size = max_u64((format.x + format.y + format.z + format.w) / 8, 1);
    return CUDA_SUCCESS;
}

/* A pitch or a height that does not matter may be left 0. */
static void convert_side(const BoxSide *side, const DriverBox *box, size_t element_size,
                         cudaArray_t *array, struct cudaPos *position,
                         struct cudaPitchedPtr *memory) {
    *position = (struct cudaPos){side->x, side->y, side->z};
    if (side->type == CU_MEMORYTYPE_ARRAY) {
        *array = (cudaArray_t)side->array;
        position->x /= element_size;
        return;
    }
    memory->ptr = side->type == CU_MEMORYTYPE_HOST ? (void *)side->host : pointer_of(side->device);
    memory->xsize = side->x + box->extent.width;
    memory->pitch = side->pitch ? side->pitch : memory->xsize;
    memory->ysize = side->height ? side->height : side->y + box->extent.height;
}

static CUresult convert(DriverBox box, struct cudaMemcpy3DParms *out) {
    size_t element_size = 1;
    TRY(check_side(&box.from));
    TRY(check_side(&box.to));
    TRY(find_element_size(&box.from, &element_size));
    TRY(find_element_size(&box.to, &element_size));
    if (box.extent.width % element_size != 0) {
        return driver_reject("WidthInBytes", "it is not a whole number of the array's elements");
    }
    *out = (struct cudaMemcpy3DParms){.extent = box.extent, .kind = kind_of(&box)};
    out->extent.width /= element_size;
    convert_side(&box.from, &box, element_size, &out->srcArray, &out->srcPos, &out->srcPtr);
    convert_side(&box.to, &box, element_size, &out->dstArray, &out->dstPos, &out->dstPtr);
    return CUDA_SUCCESS;
}

/* A null `stream` makes the copy synchronous. */
static CUresult copy_box(DriverBox box, const CUstream *stream) {
    struct cudaMemcpy3DParms copy;
    TRY(convert(box, &copy));
    return stream ? RUN(cudaMemcpy3DAsync(&copy, *stream)) : RUN(cudaMemcpy3D(&copy));
}

CUresult driver_cuMemcpy2D_v2(const CUDA_MEMCPY2D *pCopy) {
    REQUIRE_POINTER(pCopy);
    return copy_box(box_of_2d(pCopy), NULL);
}

CUresult driver_cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *pCopy, CUstream stream) {
    REQUIRE_POINTER(pCopy);
    return copy_box(box_of_2d(pCopy), &stream);
}

CUresult driver_cuMemcpy3D_v2(const CUDA_MEMCPY3D *pCopy) {
    REQUIRE_POINTER(pCopy);
    return copy_box(BOX_OF_3D(pCopy), NULL);
}

CUresult driver_cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D *pCopy, CUstream stream) {
    REQUIRE_POINTER(pCopy);
    return copy_box(BOX_OF_3D(pCopy), &stream);
}

static CUresult copy_between_peers(const CUDA_MEMCPY3D_PEER *pCopy, const CUstream *stream) {
    struct cudaMemcpy3DParms in;
    int from, to;
    REQUIRE_POINTER(pCopy);
    TRY(context_device(pCopy->srcContext, &from));
    TRY(context_device(pCopy->dstContext, &to));
    TRY(convert(BOX_OF_3D(pCopy), &in));
    if (in.kind != cudaMemcpyDeviceToDevice) return copy_box(BOX_OF_3D(pCopy), stream);
    struct cudaMemcpy3DPeerParms copy = {in.srcArray, in.srcPos, in.srcPtr, from,     in.dstArray,
                                         in.dstPos,   in.dstPtr, to,        in.extent};
    if (!stream) return RUN_AS(cudaMemcpy3DPeer(&copy), real_call, (uintptr_t)pCopy);
    return RUN_AS(cudaMemcpy3DPeerAsync(&copy, *stream), real_call, (uintptr_t)pCopy,
                  (uintptr_t)*stream);
}

CUresult driver_cuMemcpy3DPeer(const CUDA_MEMCPY3D_PEER *pCopy) {
    return copy_between_peers(pCopy, NULL);
}

CUresult driver_cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER *pCopy, CUstream stream) {
    return copy_between_peers(pCopy, &stream);
}

/* ---- For the nodes of graphs ---- */

CUresult box_to_runtime(const CUDA_MEMCPY3D *copy, struct cudaMemcpy3DParms *out) {
    REQUIRE_POINTER(copy);
    return convert(BOX_OF_3D(copy), out);
}

static CUmemorytype type_of(cudaArray_t array, const void *pointer) {
    struct cudaPointerAttributes attributes;
    if (array) return CU_MEMORYTYPE_ARRAY;
    bool is_known = engine_pointer_attributes((uintptr_t)pointer, &attributes);
    return is_known && attributes.type != cudaMemoryTypeHost ? CU_MEMORYTYPE_DEVICE
                                                             : CU_MEMORYTYPE_HOST;
}

#define SIDE_FROM_RUNTIME(copy, side, element_size)                                                \
    .side##MemoryType = type_of((copy)->side##Array, (copy)->side##Ptr.ptr),                       \
    .side##XInBytes = (copy)->side##Pos.x * ((copy)->side##Array ? (element_size) : 1),            \
    .side##Y = (copy)->side##Pos.y, .side##Z = (copy)->side##Pos.z,                                \
    .side##Host = (copy)->side##Ptr.ptr, .side##Device = (uintptr_t)(copy)->side##Ptr.ptr,         \
    .side##Array = (CUarray)(copy)->side##Array, .side##Pitch = (copy)->side##Ptr.pitch,           \
    .side##Height = (copy)->side##Ptr.ysize

CUDA_MEMCPY3D box_from_runtime(const struct cudaMemcpy3DParms *copy) {
    cudaArray_t array = copy->dstArray ? copy->dstArray : copy->srcArray;
    size_t element_size = array ? engine_array_element_size(array) : 1;
    return (CUDA_MEMCPY3D){SIDE_FROM_RUNTIME(copy, src, element_size),
                           SIDE_FROM_RUNTIME(copy, dst, element_size),
                           .WidthInBytes = copy->extent.width * element_size,
                           .Height = copy->extent.height, .Depth = copy->extent.depth};
}
