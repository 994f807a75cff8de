/* How the `races` check works in a kernel, and the memory that it works on. It can miss a race, but
 * does not invent one.
 *
 * Each access leaves a stamp in the RaceCell of its address, and looks at the stamps that are
 * there. The table has no locks, and cells replace each other. A stamp of another block, or of
 * another thread since the last barrier, is a race, unless threads may order each other through
 * memory. For such a kernel, each block and the grid have a clock that ticks before each release. A
 * stamp has its time by both. A block's horizon is the time at which any of its threads last read a
 * flag or passed an mbarrier, and nothing that is stamped later can come before that thread.
 *
 * Clocks only rise, and none is ever cleared. Blocks or launches that share one hide some of each
 * other's races. */
#pragma once

#include "gpu/protocol.h"
#include "ptx/isa.h"

/* A stamp says who made an access, after how many barriers, where, and a hash of what it stored. */
#define STAMP_THREAD_SHIFT 0
#define STAMP_THREAD_BITS 10
#define STAMP_BLOCK_SHIFT 10
#define STAMP_BLOCK_BITS 19
#define STAMP_EPOCH_SHIFT 29
#define STAMP_EPOCH_BITS 12
#define STAMP_VALUE_SHIFT 41
#define STAMP_VALUE_BITS 6
#define STAMP_POSITION_SHIFT 47
#define STAMP_POSITION_BITS 17

/* That of a cp.async has its group, from 0, in place of the epoch and the value. */
#define STAMP_GROUP_SHIFT STAMP_EPOCH_SHIFT
#define STAMP_GROUP_BITS (STAMP_EPOCH_BITS + STAMP_VALUE_BITS)

#define STAMP_MASK(name) ((((uint64_t)1 << STAMP_##name##_BITS) - 1) << STAMP_##name##_SHIFT)
#define STAMP_THREAD_MASK STAMP_MASK(THREAD)
#define STAMP_WARP_MASK (STAMP_THREAD_MASK & -(uint64_t)PTX_WARP_SIZE)
#define STAMP_BLOCK_MASK STAMP_MASK(BLOCK)
#define STAMP_EPOCH_MASK STAMP_MASK(EPOCH)
#define STAMP_VALUE_MASK STAMP_MASK(VALUE)
#define STAMP_ONE_EPOCH ((uint64_t)1 << STAMP_EPOCH_SHIFT)
#define STAMP_PART(stamp, name) (((stamp)&STAMP_MASK(name)) >> STAMP_##name##_SHIFT)

/* What a thread tells the table costs it steps. It has too few for an epoch or a group to wrap. */
#define STEPS_PER_BARRIER 8
#define MOST_RACE_STEPS (STEPS_PER_BARRIER * ((1 << STAMP_EPOCH_BITS) - 1))

/* An access as the cold code is told of it: the logarithm of its size, these, and its position. */
typedef enum StampedFlag {
    STAMPED_SHIFT_MASK = 7,
    STAMPED_STORE = 1 << 3,
    STAMPED_READ_ONLY = 1 << 4,     /* it leaves no stamp, and any store makes it stale */
    STAMPED_MAY_BE_CACHED = 1 << 5, /* so it needs a fence after the flag that was seen */
    STAMPED_BY_WARP = 1 << 6,       /* a collective may order it with other lanes */
} StampedFlag;

#define STAMPED_POSITION_SHIFT 7

/* Each has its own keys in each launch, and all but the first in each block. */
typedef enum RaceKeys { KEYS_GLOBAL, KEYS_SHARED, KEYS_COPIES, KEYS_GROUPS, KEYS_COUNT } RaceKeys;

/* The seal is the stamp XOR the address's key, XOR a hash of the times if there are any. So the
 * mark of another address, or one that two threads wrote at once, does not count. */
typedef struct RaceMark {
    _Alignas(16) uint64_t seal;
    uint64_t stamp;
} RaceMark;

/* A kernel with clocks takes two, and has each mark's times at the same place in the second. */
typedef struct RaceCell {
    RaceMark store, load; /* the latest of each */
} RaceCell;

/* A load has its value once its thread has passed a barrier, so a flag that is set then needs no
 * fence. To allow for that, a load is stamped half a tick before a store, and reading a flag puts
 * a horizon half a tick ahead. */
#define CLOCK_HALF_TICK 4
#define CLOCK_TICK 8

/* Below that, in a time: the thread has taken a spin lock, and has had no fence of that clock's
 * scope since. Either of two threads may get a lock first, so a fence that one lacks counts against
 * both. */
#define TIME_LOCKED 1
#define TIME_UNFENCED 2

typedef struct RaceTimes {
    _Alignas(16) uint64_t in_block;
    uint64_t in_grid;
} RaceTimes;

typedef struct ClockHorizon {
    uint64_t seen, acquired;
} ClockHorizon;

typedef struct BlockClock {
    _Alignas(64) uint64_t now;
    ClockHorizon in_block, in_grid; /* by its own clock, and by the grid's */
    uint32_t last_deserted;         /* the latest launch in which a thread used up its steps */
} BlockClock;

#define RACE_CELLS (1 << 21)
#define BLOCK_CLOCKS (1 << 14)

/* In device memory. */
typedef struct RaceTable {
    RaceCell cells[RACE_CELLS];
    BlockClock blocks[BLOCK_CLOCKS];
    uint64_t now; /* the grid's clock */
} RaceTable;

/* In the local memory of a thread that is watched. */
typedef struct RaceWatch {
    Incident incident;
    RaceTimes locks; /* the flags that its times get */
    uint64_t table;
    uint64_t clock; /* its block's; 0 in a kernel without clocks */
    uint64_t self;  /* the thread, the block and the epoch of its stamps */
    CopyGroups groups;
    int32_t steps_left;

    /* Of the access in hand. */
    RaceMark mark;
    RaceTimes times;
    uint64_t cell, key;
    uint32_t access, scrap;
} RaceWatch;
