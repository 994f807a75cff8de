// Virtual memory management, and memory that may only be read.
// flags: -g -lineinfo -arch=compute_80 -lcuda
#include "driver.cuh"
#include "gate.cuh"

const size_t UNIT = 2 << 20;

static CUmemAllocationProp on_device() {
    CUmemAllocationProp prop = {};
    prop.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    prop.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    return prop;
}

static CUresult allow(CUdeviceptr at, size_t size, int flags,
                      CUmemLocation who = {CU_MEM_LOCATION_TYPE_DEVICE, 0}) {
    CUmemAccessDesc access = {who, (CUmemAccess_flags)flags};
    return cuMemSetAccess(at, size, &access, 1);
}

static CUmemGenericAllocationHandle physical(size_t size) {
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp prop = on_device();
    MUST(cudaFree(0));
    MUST(cuMemCreate(&handle, size, &prop, 0));
    return handle;
}

// Two adjacent mappings, zeroed, of which the second gets these flags.
static CUdeviceptr mapped_pair(int flags) {
    CUdeviceptr base;
    MUST(cudaFree(0));
    MUST(cuMemAddressReserve(&base, 4 * UNIT, 0, 0, 0));
    for (int i = 0; i < 2; i++) MUST(cuMemMap(base + i * UNIT, UNIT, 0, physical(UNIT), 0));
    MUST(allow(base, 2 * UNIT, CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
    MUST(cuMemsetD8(base, 0, 2 * UNIT));
    MUST(cuCtxSynchronize());
    MUST(allow(base + UNIT, UNIT, flags));
    return base;
}

static void creating() {
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp good = on_device(), prop;
    size_t size;
    int descriptor;
    MUST(cudaFree(0));
    D("size_0", cuMemCreate(&handle, 0, &good, 0));
    D("odd_size", cuMemCreate(&handle, 4096, &good, 0));
    D("flags", cuMemCreate(&handle, UNIT, &good, 1));
    D("too_large", cuMemCreate(&handle, (size_t)1 << 40, &good, 0));
    prop = good, prop.type = CU_MEM_ALLOCATION_TYPE_INVALID;
    D("no_type", cuMemCreate(&handle, UNIT, &prop, 0));
    D("granularity_no_type",
      cuMemGetAllocationGranularity(&size, &prop, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    prop = good, prop.location.id = 99;
    D("no_such_device", cuMemCreate(&handle, UNIT, &prop, 0));
    D("granularity_no_such_device",
      cuMemGetAllocationGranularity(&size, &prop, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    prop = good, prop.location.type = CU_MEM_LOCATION_TYPE_INVALID;
    D("no_location", cuMemCreate(&handle, UNIT, &prop, 0));
    D("granularity_no_location",
      cuMemGetAllocationGranularity(&size, &prop, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    prop = good, prop.requestedHandleTypes = CU_MEM_HANDLE_TYPE_WIN32;
    D("windows_handle", cuMemCreate(&handle, UNIT, &prop, 0));
    D("granularity_option",
      cuMemGetAllocationGranularity(&size, &good, (CUmemAllocationGranularity_flags)2));
    handle = physical(UNIT);
    D("export_unrequested", cuMemExportToShareableHandle(
                                &descriptor, handle, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
    D("export_no_type",
      cuMemExportToShareableHandle(&descriptor, handle, CU_MEM_HANDLE_TYPE_NONE, 0));
    D("import_other_file",
      cuMemImportFromShareableHandle(&handle, (void *)1, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
    D("import_closed_file", cuMemImportFromShareableHandle(
                                &handle, (void *)999, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
    D("import_no_type",
      cuMemImportFromShareableHandle(&handle, (void *)1, CU_MEM_HANDLE_TYPE_NONE));
    D("release_0", cuMemRelease(0));
}

static void reserving() {
    CUdeviceptr base, next;
    MUST(cudaFree(0));
    D("size_0", cuMemAddressReserve(&base, 0, 0, 0, 0));
    D("odd_size", cuMemAddressReserve(&base, 100, 0, 0, 0));
    D("one_page", cuMemAddressReserve(&base, 4096, 0, 0, 0));
    D("one_mib", cuMemAddressReserve(&base, 1 << 20, 0, 0, 0));
    D("odd_alignment", cuMemAddressReserve(&base, UNIT, 3 * UNIT, 0, 0));
    D("odd_hint", cuMemAddressReserve(&base, UNIT, 0, 100, 0));
    D("page_hint", cuMemAddressReserve(&base, UNIT, 0, 0x7000001000, 0));
    D("flags", cuMemAddressReserve(&base, UNIT, 0, 0, 1));
    D("too_large", cuMemAddressReserve(&base, (size_t)1 << 60, 0, 0, 0));
    MUST(cuMemAddressReserve(&base, 2 * UNIT, 0, 0, 0));
    D("free_part", cuMemAddressFree(base, UNIT));
    D("free_inside", cuMemAddressFree(base + UNIT, UNIT));
    D("free_null", cuMemAddressFree(0, UNIT));
    D("free", cuMemAddressFree(base, 2 * UNIT));
    D("free_again", cuMemAddressFree(base, 2 * UNIT));
    D("free_while_mapped", cuMemAddressFree(mapped_pair(3), 4 * UNIT));
}

static void mapping() {
    CUdeviceptr base;
    unsigned long long flags;
    CUmemLocation device = {CU_MEM_LOCATION_TYPE_DEVICE, 0},
                  absent = {CU_MEM_LOCATION_TYPE_DEVICE, 99};
    CUmemGenericAllocationHandle handle = physical(2 * UNIT), found;
    CUdeviceptr plain = (CUdeviceptr)device_ints(UNIT);
    MUST(cuMemAddressReserve(&base, 8 * UNIT, 0, 0, 0));
    D("size_0", cuMemMap(base, 0, 0, handle, 0));
    D("odd_size", cuMemMap(base, 4096, 0, handle, 0));
    D("part", cuMemMap(base, UNIT, 0, handle, 0));
    D("more", cuMemMap(base, 3 * UNIT, 0, handle, 0));
    D("offset", cuMemMap(base, UNIT, UNIT, handle, 0));
    D("odd_address", cuMemMap(base + 4096, 2 * UNIT, 0, handle, 0));
    D("unreserved", cuMemMap(plain, 2 * UNIT, 0, handle, 0));
    D("flags", cuMemMap(base, 2 * UNIT, 0, handle, 1));
    D("handle_0", cuMemMap(base, 2 * UNIT, 0, 0, 0));
    D("map", cuMemMap(base, 2 * UNIT, 0, handle, 0));
    D("overlap", cuMemMap(base + UNIT, 2 * UNIT, 0, handle, 0));
    D("access_part", allow(base, UNIT, 3));
    D("access_second_part", allow(base + UNIT, UNIT, 3));
    D("access_beyond", allow(base, 3 * UNIT, 3));
    D("access_unmapped", allow(base + 4 * UNIT, UNIT, 3));
    D("access_size_0", allow(base, 0, 3));
    D("access_plain", allow(plain, UNIT, 3));
    D("access_flags", allow(base, 2 * UNIT, 2));
    D("access_no_such_device", allow(base, 2 * UNIT, 3, absent));
    D("access_no_location", allow(base, 2 * UNIT, 3, {}));
    D("access_host", allow(base, 2 * UNIT, 3, {CU_MEM_LOCATION_TYPE_HOST, 0}));
    D("access_count_0", cuMemSetAccess(base, 2 * UNIT, (CUmemAccessDesc *)&device, 0));
    D("get_access_unmapped", cuMemGetAccess(&flags, &device, base + 4 * UNIT));
    D("get_access_plain", cuMemGetAccess(&flags, &device, plain));
    D("get_access_no_such_device", cuMemGetAccess(&flags, &absent, base));
    D("retain_plain", cuMemRetainAllocationHandle(&found, (void *)plain));
    D("free", cuMemFree(base));
    D("unmap_part", cuMemUnmap(base, UNIT));
    D("unmap_second_part", cuMemUnmap(base + UNIT, UNIT));
    D("unmap_size_0", cuMemUnmap(base, 0));
    D("unmap_plain", cuMemUnmap(plain, UNIT));
    D("unmap_unmapped", cuMemUnmap(base + 4 * UNIT, UNIT));
    D("unmap_beyond", cuMemUnmap(base, 3 * UNIT));
    D("still_mapped", cuMemGetAccess(&flags, &device, base));
    base = mapped_pair(3);
    MUST(cuMemUnmap(base, UNIT));
    D("unmap_from_hole", cuMemUnmap(base, 2 * UNIT));
    D("still_mapped_after_hole", cuMemGetAccess(&flags, &device, base + UNIT));
    base = mapped_pair(3);
    D("unmap_past_reservation", cuMemUnmap(base, 5 * UNIT));
}

// The driver lets this pass where it has other addresses behind the reservation.
static void past_reservation() {
    CUdeviceptr base;
    CUmemGenericAllocationHandle handle = physical(2 * UNIT);
    device_ints(UNIT);
    MUST(cuMemAddressReserve(&base, 8 * UNIT, 0, 0, 0));
    D("map", cuMemMap(base + 7 * UNIT, 2 * UNIT, 0, handle, 0));
}

static void unmap_under_work() {
    CUdeviceptr base = mapped_pair(3);
    cudaStream_t stream = new_stream();
    store<<<1, 1, 0, stream>>>((int *)base, 1);
    cudaStreamSynchronize(stream); // only the second launch may meet the unmapping
    Gate gate(stream);
    store<<<1, 1, 0, stream>>>((int *)base, 1);
    D("unmap", cuMemUnmap(base, UNIT));
    E("query", cudaStreamQuery(stream));
    gate.open();
    E("synchronize", cudaStreamSynchronize(stream));
}

static void no_access() {
    int *second = (int *)(mapped_pair(CU_MEM_ACCESS_FLAGS_PROT_NONE) + UNIT), value = 0;
    E("download", cudaMemcpy(&value, second, 4, cudaMemcpyDeviceToHost));
    E("upload", cudaMemcpy(second, &value, 4, cudaMemcpyHostToDevice));
    E("memset", cudaMemset(second, 0, 4));
    E("synchronize", cudaDeviceSynchronize());
}

static void mapped_for_reading() {
    int *second = (int *)(mapped_pair(CU_MEM_ACCESS_FLAGS_PROT_READ) + UNIT), *out = device_ints(1);
    V("download", peek(second));
    load<<<1, 1>>>(out, second);
    store<<<1, 1>>>(second - 1, 1);
    E("kernels_that_may", cudaDeviceSynchronize());
    store<<<1, 1>>>(second, 1);
    E("kernel_writes", cudaDeviceSynchronize());
}

static void upload_to_mapped() {
    int *second = (int *)(mapped_pair(CU_MEM_ACCESS_FLAGS_PROT_READ) + UNIT), value = 7;
    E("call", cudaMemcpy(second, &value, 4, cudaMemcpyHostToDevice));
    E("synchronize", cudaDeviceSynchronize());
    V("value", peek(second));
}

static void memset_on_mapped() {
    int *second = (int *)(mapped_pair(CU_MEM_ACCESS_FLAGS_PROT_READ) + UNIT);
    E("call", cudaMemset(second, 1, 4));
    E("synchronize", cudaDeviceSynchronize());
    V("value", peek(second));
}

static int *pages(int protection) {
    return (int *)mmap(nullptr, 8192, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void registering() {
    static const int constants[4096] = {1};
    int supported = -1, *out = device_ints(1);
    cudaDeviceGetAttribute(&supported, cudaDevAttrHostRegisterReadOnlySupported, 0);
    V("supported", supported);
    E("read_only_pages_without_flag", cudaHostRegister(pages(PROT_READ), 8192, 0));
    E("constants_without_flag", cudaHostRegister((void *)constants, sizeof constants, 0));
    E("forbidden_pages", cudaHostRegister(pages(PROT_NONE), 8192, 0));
    E("forbidden_pages_with_flag",
      cudaHostRegister(pages(PROT_NONE), 8192, cudaHostRegisterReadOnly));
    int *half = pages(PROT_READ | PROT_WRITE);
    mprotect(half + 1024, 4096, PROT_READ);
    E("half_read_only", cudaHostRegister(half, 8192, 0));
    E("constants", cudaHostRegister((void *)constants, sizeof constants, cudaHostRegisterReadOnly));
    E("upload", cudaMemcpy(out, constants, 4, cudaMemcpyHostToDevice));
    load<<<1, 1>>>(out, constants);
    V("kernel_reads", peek(out));
}

static int *registered_for_reading() {
    int *host = pages(PROT_READ | PROT_WRITE);
    *host = 5;
    MUST(cudaHostRegister(host, 8192, cudaHostRegisterReadOnly));
    return host;
}

static void kernel_on_registered() {
    int *host = registered_for_reading();
    store<<<1, 1>>>(host, 1);
    E("synchronize", cudaDeviceSynchronize());
    V("value", *host);
}

static void download_to_registered() {
    int *host = registered_for_reading();
    E("call", cudaMemcpy(host, device_ints(1), 4, cudaMemcpyDeviceToHost));
    E("synchronize", cudaDeviceSynchronize());
    V("value", *host);
}

static void memset_on_registered() {
    int *host = registered_for_reading(), other = 9;
    E("from_host", cudaMemcpy(host, &other, 4, cudaMemcpyHostToHost));
    V("value_from_host", *host);
    E("call", cudaMemset(host, 0, 4));
    E("synchronize", cudaDeviceSynchronize());
    V("value", *host);
}

int main() {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    RUN(creating);
    RUN(reserving);
    RUN(mapping);
    RUN(past_reservation);
    RUN(unmap_under_work);
    RUN(no_access);
    RUN(mapped_for_reading);
    RUN(upload_to_mapped);
    RUN(memset_on_mapped);
    RUN(registering);
    RUN(kernel_on_registered);
    RUN(download_to_registered);
    RUN(memset_on_registered);
}
