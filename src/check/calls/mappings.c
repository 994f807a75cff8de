/* The driver's calls that map and unmap memory, on an engine that does so itself. */
#include "api/virtual_memory.h"
#include "check/calls/rules.h"
#include "report/activity.h"

#define VIRTUAL(name, parameters, arguments) cudaError_t check_##name parameters;
#include "api/virtual_memory.def"

/* -1 if nothing is mapped there. */
static int device_at(uint64_t address) {
    MappingFacts mapping;
    return engine_in_use()->virtual_memory->find_mapping(address, &mapping) ? mapping.device : -1;
}

static void note_event(TimelineEvent event) {
    event.site = call_site();
    event.name = current_call.name;
    activity_event(event);
}

cudaError_t check_cuMemMap(CUdeviceptr ptr, size_t size, size_t offset,
                           CUmemGenericAllocationHandle handle, unsigned long long flags) {
    cudaError_t error = engine_in_use()->virtual_memory->cuMemMap(ptr, size, offset, handle, flags);
    if (error != cudaSuccess) return error;
    int device = device_at(ptr);
    ledger_add_mapping((Allocation){.base = ptr,
                                    .size = size,
                                    .allocator = ALLOCATOR_MAPPED,
                                    .life = {.device = device, .made = this_step()}});
    note_event(
        (TimelineEvent){.kind = EVENT_ALLOCATE, .device = device, .address = ptr, .size = size});
    return cudaSuccess;
}

/* The range may have holes, and the ledger has a record for each run of mappings between them. */
cudaError_t check_cuMemUnmap(CUdeviceptr ptr, size_t size) {
    cudaError_t error = engine_in_use()->virtual_memory->cuMemUnmap(ptr, size);
    Allocation run;
    while (error == cudaSuccess && ledger_find_mapping(ptr, size, &run)) {
        uint64_t base = max_u64(ptr, run.base);
        uint64_t length = min_u64(ptr + size, run.base + run.size) - base;
        ledger_end_mapping(base, length, this_ending(FATE_RELEASED));
        note_event((TimelineEvent){
            .kind = EVENT_FREE, .device = run.life.device, .address = base, .size = length});
    }
    return error;
}
