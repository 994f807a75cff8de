/* Pool allocators: each piece that one hands out of an allocation has its own bounds and lifetime.
 * These need `call_site()`, and may be called under the pool's own lock. */
#pragma once

#include "check/ledger/allocations.h"

/* A kind of pool, and the words for it. A help may be null. */
typedef struct UserPool {
    const char *name; /* as the subject of a sentence */

    /* It hands out all that is used of its memory, and promises nothing about the bytes. The user's
     * own pool may fill an allocation first, or copy all of it. */
    bool is_framework;

    const char *late_use_help, *unwritten_help, *race_help, *reuse_help;
} UserPool;

/* The pool of a program that describes it by hand. */
extern const UserPool users_pool;

/* False if the range is not inside one live allocation. `label` is a constant, or null. */
bool pool_hand_out(const UserPool *pool, uint64_t base, uint64_t size, const char *label);

/* Does nothing unless a live piece starts there. */
void pool_take_back(uint64_t base);

/* The allocation is set aside for graphs, which use its pieces also after they are taken back. */
void pool_note_graph_memory(uint64_t address);

/* The range is plain memory again. */
void pool_forget(uint64_t base, uint64_t size);

/* Replaces a live allocation by its piece, live or freed, that holds the address, if one does. */
void pool_narrow(uint64_t address, Allocation *allocation);
