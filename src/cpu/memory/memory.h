/* The memory of the virtual devices: every object that a kernel may touch, by address.
 *
 * An object has the address that the program sees, and bytes that Culprit reaches at
 * `address + host_offset`. Device addresses fault when the host follows them. Allocations lie far
 * apart, and an address is slow to be handed out again.
 *
 * Everything here is thread-safe, and lookups take no lock. A record is never unmapped, but is used
 * for another object some time after its own was released. */
#pragma once

#include "api/context.h"
#include "cpu/memory/shared_file.h"

typedef uint64_t DeviceSet;

#define ALL_DEVICES (~(DeviceSet)0)
#define DEVICE_BIT(device) ((DeviceSet)1 << (device))

typedef enum ObjectKind {
    OBJECT_DEVICE,           /* cudaMalloc and its kin */
    OBJECT_POOLED,           /* stream-ordered: peers reach it through its pool, not peer access */
    OBJECT_MAPPED,           /* adjacent mappings of cuMemMap, which each have their own device */
    OBJECT_ARRAY,            /* the texels of a CUDA array */
    OBJECT_VARIABLE,         /* __device__ */
    OBJECT_CONSTANT,         /* __constant__ */
    OBJECT_HEAP,             /* malloc in a kernel */
    OBJECT_WORKSPACE,        /* the engine's own, such as the barrier of grid.sync() */
    OBJECT_PINNED,           /* this and the rest are reached by the host and by every device */
    OBJECT_MANAGED,          /* cudaMallocManaged */
    OBJECT_MANAGED_VARIABLE, /* __managed__; it outlives resets */
    OBJECT_REGISTERED,       /* the program's own pages: `host_offset` is always 0 */
} ObjectKind;

typedef struct MemoryObject {
    uint64_t base, size;
    uint64_t host_offset; /* added modulo 2^64 */
    ObjectKind kind;
    int device;                        /* that owns it, or was current when it was made */
    ContextId context;                 /* of that device, which it ends with */
    bool is_read_only;                 /* to devices */
    const char *name;                  /* mangled, if it is a variable */
    const _Atomic DeviceSet *visitors; /* the other devices that may reach it */
    _Atomic uint64_t pages_reached;    /* see density.h */
    void *_Atomic shadow;              /* the watchers' own */
    void *_Atomic details;             /* the runtime's own */
} MemoryObject;

typedef struct MemoryRequest {
    ObjectKind kind;
    int device;
    uint64_t size;
    uint64_t alignment;                /* a power of two up to 2 MiB; 0 for cudaMalloc's 512 */
    const char *name;                  /* not copied */
    const _Atomic DeviceSet *visitors; /* null to follow peer access */
    ContextId context;
    bool is_prepaid; /* its pool has charged the device already */
    bool zeroed;     /* otherwise the bytes are whatever they were */
} MemoryRequest;

/* ---- Objects ---- */

/* Null when the device or the host has no room. OBJECT_HEAP does not count against the device. */
MemoryObject *memory_allocate(const MemoryRequest *request);

/* Makes an OBJECT_REGISTERED. Null if the range overlaps one. */
MemoryObject *memory_register(uint64_t base, uint64_t size, int device, bool is_read_only);

void memory_release(const MemoryObject *object);

/* Calls `visit`, which may release it, for each of the device's objects. */
void memory_each(int device, void (*visit)(MemoryObject *object));

/* A hidden object keeps its address, but lookups miss it: a graph's allocation between runs. */
void memory_hide(const MemoryObject *object, bool hidden);

/* From now on a device object's bytes are the file's, which it owns. No work may be using it. */
void memory_use_file(MemoryObject *object, SharedFile *file);

/* Null unless it was given one. */
const SharedFile *memory_file(const MemoryObject *object);

/* ---- Mappings; the caller serialises these ---- */

/* As a `view`, this stands for what memory_find sees; a device stands for what it may write,
 * and READ_VIEW for what it may read. */
#define EVERY_MAPPING MAX_DEVICES
#define READ_VIEW(device) (EVERY_MAPPING + 1 + (device))
#define VIEW_COUNT READ_VIEW(MAX_DEVICES)

/* Each takes whole granules of a reservation. Shown granules that touch are one OBJECT_MAPPED,
 * which another replaces when its bounds change; lookups in the rest of it never miss meanwhile. */
void memory_show_mapped(int view, uint64_t base, uint64_t size, uint64_t host_offset);
void memory_hide_mapped(int view, uint64_t base, uint64_t size);

/* ---- Lookups: null if the address is in no live object ---- */

/* The whole object, whoever may reach it. */
MemoryObject *memory_find(uint64_t address);

/* The same, but null also if that device cannot reach it, or may only read it: that is left to a
 * guard's slow path. */
const MemoryObject *memory_reach(uint64_t address, int device);
const MemoryObject *memory_reach_to_read(uint64_t address, int device);

/* Whether the two are mapped in one reservation, which a pointer may cross from end to end whatever
 * holes it has. */
bool memory_share_reservation(uint64_t root, uint64_t address);

/* Whether the two are in different objects, too far apart for an overflow to lead from one to the
 * other. Pieces of one object never are. */
bool memory_lie_apart(uint64_t address, uint64_t other);

/* Whether the address is in a range that objects are allocated from. No host object is. */
bool memory_is_reserved(uint64_t address);

/* Whether the address is, or last was, part of the device heap. */
bool memory_was_heap(uint64_t address);

static inline void *memory_bytes(const MemoryObject *object, uint64_t address) {
    return (void *)(uintptr_t)(address + object->host_offset);
}

static inline bool memory_holds(const MemoryObject *object, uint64_t address, uint64_t size) {
    uint64_t offset = address - object->base;
    return offset <= object->size && size <= object->size - offset;
}

/* With the `races` check, pinned and managed objects have pages of their own and a second mapping,
 * so that the program's view can be protected. Otherwise their `host_offset` is 0. */
static inline bool memory_host_can_reach(const MemoryObject *object) {
    return object->kind >= OBJECT_PINNED;
}

/* ---- Devices ---- */

void memory_set_capacity(uint64_t bytes_per_device);
uint64_t memory_used(int device);
uint64_t memory_heap_used(int device);

/* For memory that is no object. False if the device has no room. */
bool memory_charge(int device, uint64_t size);
void memory_refund(int device, uint64_t size);

/* The devices that have peer access to `owner`'s memory. */
_Atomic DeviceSet *memory_peers(int owner);

/* Between these two, the bytes of a released object stay mapped: a kernel that races with a free
 * gets wrong values, not a crash. The runtime calls them around all the work that it runs. */
unsigned memory_begin_access(void);
void memory_end_access(unsigned ticket);

/* Calls `release`, which may call nothing here, once each access that has begun has ended. */
void memory_after_access(void (*release)(void *argument), void *argument);

/* ---- For the watchers ---- */

/* Told of each whole object, before lookups find it and after they stop. No lock is held. */
typedef struct MemoryListener {
    void (*allocated)(MemoryObject *object);
    void (*released)(MemoryObject *object);
} MemoryListener;

/* Call it before the first allocation. */
void memory_listen(const MemoryListener *listener);
