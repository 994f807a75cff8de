/* A variable's size comes from debug information or the symbol table, which are slow to ask, so
 * each thread remembers what it learned at each site. A site is a whole call stack, so a variable
 * on the stack is found at the same distance from this function's frame each time. */
#include "check/address/host_buffer.h"

#include "base/object.h"
#include "check/address/heap_block.h"
#include "check/address/mappings.h"
#include "report/variables.h"

#include <elf.h>

#define REMEMBERED_SITES 32

typedef struct KnownRoom {
    StackId site;
    uint64_t start, size; /* `start` is relative to the frame for a variable on the stack */
} KnownRoom;

static _Thread_local KnownRoom known_rooms[REMEMBERED_SITES];

static bool holds(uint64_t base, uint64_t room, uint64_t address, uint64_t size) {
    return address - base <= room && size <= room - (address - base);
}

static HostBuffer find_variable(uint64_t address, uint64_t size, bool is_on_stack) {
    Arena arena = {0};
    HostVariable variable;
    StackExtent frame;
    HostBuffer buffer = {HOST_FITS, address, size};
    if (host_variable_at(&arena, address, &variable))
        buffer = (HostBuffer){HOST_VARIABLE_END, variable.base, variable.size};
    else if (is_on_stack && host_frame_around(address, &frame))
        buffer = (HostBuffer){HOST_FRAME_END, frame.low, frame.high - frame.low};
    arena_release(&arena);
    return buffer;
}

static HostBuffer measure_variable(StackId site, uint64_t address, uint64_t size,
                                   bool is_on_stack) {
    uint64_t origin = is_on_stack ? (uintptr_t)__builtin_frame_address(0) : 0;
    KnownRoom *known = &known_rooms[hash_u64(site) % REMEMBERED_SITES];
    if (known->site == site && holds(origin + known->start, known->size, address, size))
        return (HostBuffer){.limit = HOST_FITS};

    HostBuffer buffer = find_variable(address, size, is_on_stack);
    *known = (KnownRoom){site, buffer.base - origin, buffer.size};
    if (holds(buffer.base, buffer.size, address, size)) buffer.limit = HOST_FITS;
    return buffer;
}

static bool is_writable(const LoadedObject *object, uint64_t address) {
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        bool is_inside = address - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz;
        if (segment->p_type == PT_LOAD && is_inside) return segment->p_flags & PF_W;
    }
    return true;
}

static HostBuffer measure_object(StackId site, uint64_t address, uint64_t size, bool is_written) {
    LoadedObject object;
    HeapBlock block;
    if (is_on_own_stack(address)) return measure_variable(site, address, size, true);
    if (object_find(address, &object)) {
        if (is_written && !is_writable(&object, address))
            return (HostBuffer){.limit = HOST_READ_ONLY};
        return measure_variable(site, address, size, false);
    }
    if (heap_block_overrun(address, size, &block))
        return (HostBuffer){HOST_BLOCK_END, block.base, block.size};
    return (HostBuffer){.limit = HOST_FITS};
}

HostBuffer host_buffer_measure(StackId site, uint64_t address, uint64_t size, bool is_written) {
    HostBuffer buffer = measure_object(site, address, size, is_written);
    bool is_on_stack =
        is_on_own_stack(address) && size < INT32_MAX && is_on_own_stack(address + size);
    if (buffer.limit == HOST_FITS && !is_on_stack && !mappings_cover(address, size))
        buffer.limit = HOST_NOT_MAPPED;
    return buffer;
}
