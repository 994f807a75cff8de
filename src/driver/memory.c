/* Allocating, and asking what an address is. */
#include "api/virtual_memory.h"
#include "check/engine.h"
#include "check/ledger/allocations.h"
#include "driver/context.h"
#include "driver/services.h"

#include <string.h>

/* The runtime gives a null pointer for no bytes, and the driver an error. */
static CUresult check_size(size_t bytesize) {
    return bytesize > 0 ? CUDA_SUCCESS : driver_reject("bytesize", "it must not be 0");
}

CUresult driver_cuMemAlloc_v2(CUdeviceptr *address, size_t size) {
    TRY(check_size(size));
    return RUN(cudaMalloc((void **)address, size));
}

CUresult driver_cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                                   unsigned element_size) {
    if (element_size != 4 && element_size != 8 && element_size != 16) {
        return driver_reject("ElementSizeBytes", "it must be 4, 8 or 16");
    }
    if (width == 0 || height == 0) {
        return driver_reject(width == 0 ? "WidthInBytes" : "Height", "it must not be 0");
    }
    return RUN(cudaMallocPitch((void **)address, pitch, width, height));
}

CUresult driver_cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags) {
    TRY(check_size(size));
    return RUN(cudaMallocManaged((void **)address, size, flags));
}

/* Any other allocation than cuMemMap's is one mapping, which fills its range of addresses. */
typedef struct PointerTarget {
    Allocation allocation;
    MappingFacts mapping;
    PointerFacts facts;
} PointerTarget;

static bool find_live(CUdeviceptr address, PointerTarget *found) {
    Allocation *allocation = &found->allocation;
    if (!ledger_find(address, allocation) || life_is_over(&allocation->life)) return false;
    const DriverServices *services = engine_in_use()->driver_services;
    found->facts = (PointerFacts){0};
    if (services) services->describe_pointer(address, &found->facts);
    if (allocation->allocator == ALLOCATOR_MAPPED)
        return engine_in_use()->virtual_memory->find_mapping(address, &found->mapping);
    found->mapping = (MappingFacts){.base = allocation->base,
                                    .size = allocation->size,
                                    .reserved_base = allocation->base,
                                    .reserved_size = allocation->size,
                                    .device = allocation->life.device};
    return true;
}

CUresult driver_cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *size, CUdeviceptr address) {
    PointerTarget pointee;
    if (!find_live(address, &pointee)) {
        return real_driver ? PASS_ON(cuMemGetAddressRange)(base, size, address)
                           : CUDA_ERROR_NOT_FOUND;
    }
    if (base) *base = pointee.mapping.base;
    if (size) *size = pointee.mapping.size;
    return CUDA_SUCCESS;
}

typedef struct AttributeValue {
    uint64_t value;
    size_t size; /* 0 for an attribute that we lack */
} AttributeValue;

static AttributeValue wide(uint64_t value) {
    return (AttributeValue){value, sizeof(uint64_t)};
}

static AttributeValue narrow(uint32_t value) {
    return (AttributeValue){value, sizeof(uint32_t)};
}

static CUcontext context_holding(const Allocation *allocation) {
    Context *context = NULL;
    if (allocation->size > 0 && allocation_ends_with_device(allocation, allocation->life.device))
        context_of(&allocation->life, &context);
    return context ? context->handle : NULL;
}

/* For an address that CUDA does not know, `pointee` is zeroed. */
static AttributeValue answer_for(CUpointer_attribute attribute, CUdeviceptr address,
                                 const PointerTarget *pointee) {
    const Allocation *allocation = &pointee->allocation;
    const MappingFacts *mapping = &pointee->mapping;
    const PointerFacts *facts = &pointee->facts;
    bool is_known = allocation->size > 0;
    bool is_managed = is_known && allocation->allocator == ALLOCATOR_MANAGED;
    bool host_sees = allocation_is_host_visible(allocation);
    CUmemorytype type = host_sees && !is_managed ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: return wide((uintptr_t)context_holding(allocation));
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: return narrow(is_known ? type : 0);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return wide(is_known ? address : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER: return wide(host_sees || !is_known ? address : 0);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: return narrow(facts->syncs_memops);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE: return narrow(facts->has_ipc_handle);
    case CU_POINTER_ATTRIBUTE_MAPPED: return narrow(is_known);
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES: return wide(facts->handle_types);
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS: return narrow(facts->access);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE: return wide((uintptr_t)facts->pool);
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
    case CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE: return narrow(false);
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID:
    case CU_POINTER_ATTRIBUTE_BUFFER_ID: return wide(allocation->life.serial);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return narrow(is_managed);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return wide(mapping->reserved_base);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return wide(mapping->reserved_size);
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR: return wide(mapping->base);
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE: return wide(mapping->size);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return narrow(is_known ? mapping->device : CU_DEVICE_INVALID);
    default: return (AttributeValue){0};
    }
}

static CUresult store(void *data, CUpointer_attribute attribute, AttributeValue answer) {
    REQUIRE_POINTER(data);
    if (attribute == CU_POINTER_ATTRIBUTE_P2P_TOKENS) return driver_lacks("peer-to-peer tokens");
    if (answer.size == 0) return driver_reject("attribute", "it is no CUpointer_attribute");
    memcpy(data, &answer.value, answer.size);
    return CUDA_SUCCESS;
}

/* The real driver sees the GPU engine's padding, not what the program made. */
static bool is_for_real_driver(CUpointer_attribute attribute, CUdeviceptr address) {
    PointerTarget pointee;
    bool is_ours = attribute == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR ||
                   attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE;
    return real_driver && !(is_ours && find_live(address, &pointee));
}

/* Programs ask this of any pointer, to learn whether it is CUDA's. */
CUresult driver_cuPointerGetAttribute(void *data, CUpointer_attribute attribute,
                                      CUdeviceptr address) {
    if (is_for_real_driver(attribute, address))
        return PASS_ON(cuPointerGetAttribute)(data, attribute, address);
    PointerTarget pointee;
    if (!find_live(address, &pointee)) return CUDA_ERROR_INVALID_VALUE;
    AttributeValue answer = answer_for(attribute, address, &pointee);
    if (attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER && answer.value == 0) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    return store(data, attribute, answer);
}

CUresult driver_cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **data,
                                       CUdeviceptr address) {
    REQUIRE_POINTER(attributes);
    REQUIRE_POINTER(data);
    if (real_driver) TRY(PASS_ON(cuPointerGetAttributes)(count, attributes, data, address));
    PointerTarget pointee;
    if (!find_live(address, &pointee)) pointee = (PointerTarget){0};
    for (unsigned i = 0; i < count; i++) {
        if (is_for_real_driver(attributes[i], address)) continue;
        TRY(store(data[i], attributes[i], answer_for(attributes[i], address, &pointee)));
    }
    return CUDA_SUCCESS;
}

CUresult driver_cuPointerSetAttribute(const void *value, CUpointer_attribute attribute,
                                      CUdeviceptr address) {
    REQUIRE_POINTER(value);
    if (attribute != CU_POINTER_ATTRIBUTE_SYNC_MEMOPS)
        return driver_reject("attribute", "only CU_POINTER_ATTRIBUTE_SYNC_MEMOPS can be set");
    return SERVE(set_sync_memops(address, *(const unsigned *)value != 0));
}
