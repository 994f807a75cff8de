/* The ledger of memory: each live allocation, and the most recent dead ones.
 *
 * It holds history for explanations, in host order; the bounds that guard kernels are the engine's.
 * Thread-safe: lookups give copies. */
#pragma once

#include "check/ledger/life.h"

#define LEDGER_MAX_DEAD 65536

typedef enum Allocator {
    ALLOCATOR_DEVICE,     /* cudaMalloc, and its pitched and stream-ordered kin */
    ALLOCATOR_MANAGED,    /* cudaMallocManaged */
    ALLOCATOR_PINNED,     /* cudaMallocHost, cudaHostAlloc */
    ALLOCATOR_REGISTERED, /* the program's own memory, after cudaHostRegister */
    ALLOCATOR_SYMBOL,     /* a variable, whose address the program asked for */
    ALLOCATOR_GRAPH,      /* a graph's allocation, which comes and goes with its launches */
    ALLOCATOR_MAPPED,     /* adjacent mappings of cuMemMap; a reset leaves them alone */
} Allocator;

/* What a piece's bytes were part of before it. Zeroed if they are new. */
typedef struct Reuse {
    uint64_t time; /* by clock_now */
    StackId handed_out, taken_back;
} Reuse;

typedef struct Allocation {
    uint64_t base, size;
    Allocator allocator;
    bool is_from_pool;           /* stream-ordered; a reset leaves it alone */
    size_t pitch;                /* 0 unless it is pitched */
    const Symbol *symbol;        /* for ALLOCATOR_SYMBOL */
    const char *label;           /* a constant by which the program has named it, or null */
    const struct UserPool *pool; /* that handed it out as a piece of a larger one, or null */
    Reuse reuse;
    Life life;
} Allocation;

/* Gives it a serial number. It replaces the records that it overlaps. */
void ledger_add(Allocation allocation);

/* Ends the live allocation or piece that `allocation` is a copy of, if it is still there. */
void ledger_end(const Allocation *allocation, Ending ending);
void ledger_end_device(int device, Ending ending);

/* A new mapping becomes one record with the live ones that it touches, and the lowest gives that
 * its life. Ending a part of such a record leaves the rest alive. */
void ledger_add_mapping(Allocation mapping);
void ledger_end_mapping(uint64_t base, uint64_t size, Ending ending);

/* The lowest live mapping that overlaps the range. */
bool ledger_find_mapping(uint64_t base, uint64_t size, Allocation *found);

void ledger_label(const Allocation *allocation, const char *label);

/* Drops a record whose address has come to mean something else. */
void ledger_forget(const Allocation *allocation);

/* False for most addresses at which no allocation starts. It takes no lock. */
bool ledger_may_start_at(uint64_t address);

/* The allocation, live or dead, that holds the address. */
bool ledger_find(uint64_t address, Allocation *found);

/* The piece, live or dead, that holds the address; and the lowest that overlaps the range. */
bool ledger_find_piece(uint64_t address, Allocation *found);
bool ledger_find_piece_in(uint64_t base, uint64_t size, Allocation *found);

/* The allocation, live or dead, with an edge nearest to the address and within `reach` of it. */
bool ledger_find_near(uint64_t address, uint64_t reach, Allocation *found);

/* Changes whenever an allocation ends. */
uint64_t ledger_endings(void);

/* `visit` must not use the ledger. */
void ledger_each_live(void (*visit)(const Allocation *allocation, void *context), void *context);

static inline bool allocation_ends_with_device(const Allocation *allocation, int device) {
    return allocation->life.device == device && !allocation->is_from_pool &&
           allocation->allocator != ALLOCATOR_MAPPED;
}

static inline bool allocation_is_host_visible(const Allocation *allocation) {
    Allocator allocator = allocation->allocator;
    return allocator == ALLOCATOR_MANAGED || allocator == ALLOCATOR_PINNED ||
           allocator == ALLOCATOR_REGISTERED;
}
