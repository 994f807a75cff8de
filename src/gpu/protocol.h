/* The memory that the host and the guards share. guard/support.ptx is the other half of this. */
#pragma once

#include "api/tensor_map.h"
#include "base/common.h"

/* Addresses from `low` up to `high`, which is excluded. Both are 0 for no object. */
typedef struct Window {
    uint64_t low, high;
} Window;

/* The blocks of a launch that are watched for races, by rank: all of the first period, the
 * one at `offset` in every period, and the last. Whatever the distance at which blocks race, two of
 * these are that far apart. */
typedef struct RaceSample {
    uint64_t table; /* the device's RaceTable; 0 if none are watched */
    uint32_t period_mask, offset, last_block;
    uint32_t steps; /* for each of their threads */
} RaceSample;

/* The one parameter that a guarded kernel gains. A Window for each parameter root follows it, and
 * then TensorBounds for each tensor map among the arguments. */
typedef struct Ticket {
    uint64_t control; /* the device's ControlBlock */
    uint32_t launch;
    uint32_t caller; /* 0 from the host; from a kernel, 1 more than the site that launches it */
    RaceSample races;
} Ticket;

typedef struct TensorBounds {
    Window object;
    uint64_t address;
    uint64_t strides[TENSOR_MAX_RANK]; /* in bytes, so the first is an element's size */
    uint64_t extents[TENSOR_MAX_RANK];
    uint64_t box[TENSOR_MAX_RANK]; /* how far a copy surely reaches from its coordinates */
    uint32_t box_size;             /* in bytes of shared memory */
} TensorBounds;

static inline size_t ticket_size(size_t roots, size_t tensors) {
    return sizeof(Ticket) + roots * sizeof(Window) + tensors * sizeof(TensorBounds);
}

/* An access as support.ptx is told of it: these flags, and two sizes of one byte each. */
typedef enum ShapeFlag {
    SHAPE_VARIABLE = 1 << 0, /* the window is that of a variable named in the code */
    SHAPE_ROUNDED = 1 << 1,
} ShapeFlag;

#define SHAPE_SIZE_SHIFT 8
#define SHAPE_USED_OFFSET_SHIFT 16

/* What an address belongs to. Any other identity is IDENTITY_VARIABLE plus a variable's index. */
typedef enum Identity {
    IDENTITY_NONE,
    IDENTITY_FREED,
    IDENTITY_FREED_HEAP,
    IDENTITY_LIVE, /* and so are all after it */
    IDENTITY_HEAP,
    IDENTITY_LASTING, /* live for every launch, so that its window may be cached */
    IDENTITY_LOCAL,
    IDENTITY_VARIABLE,
} Identity;

/* Shared, constant and local objects are in a list in each thread's local memory. */
typedef struct ListedObject {
    _Alignas(16) Window window;
    uint64_t next, identity;
} ListedObject;

/* The bounds table has one for each stretch of addresses, in rising order. */
typedef struct TableEntry {
    uint64_t start, end; /* with the gap that follows the object */
    Window object;
    uint64_t last_launch; /* that may use it: a later one comes after its free */
} TableEntry;

typedef enum Verdict {
    VERDICT_SUSPECT, /* in memory that the host has not told us of; the access is made */
    VERDICT_STRAYED, /* wholly in another object than its root; the access is made */
    VERDICT_WRAPPED, /* a 32-bit offset wrapped inside its object; the access is made */
    VERDICT_BARRIER, /* the site of these three is an instruction's position in the kernel */
    VERDICT_MASK,    /* the incident's shape is the mask */
    VERDICT_RACE,
    VERDICT_GARBAGE,  /* from an absent lane is used; the site is a position, the shape a tag */
    VERDICT_NAN,      /* these two reach global memory; the site is the position that made them, */
    VERDICT_INFINITY, /* and the shape that of the store */
    VERDICT_BAD_FREE, /* it is not made */
    VERDICT_OVERFLOW, /* the access is not made, and the kernel runs on */
    VERDICT_ASSERT,
    VERDICT_TRAP,
    VERDICT_ILLEGAL, /* this and the next make the hardware fail the kernel */
    VERDICT_MISALIGNED,
    VERDICT_COUNT
} Verdict;

/* Adds up the failures of one site in one launch. */
typedef struct Tally {
    uint64_t tag;           /* 0 while it is free */
    uint64_t lowest_thread; /* inverted, so that 0 is none */
    uint64_t count;
    uint64_t last_address;
    uint32_t is_posted, scrap;
} Tally;

#define TALLY_COUNT 256
#define TALLY_PROBES 8

typedef struct TableVersion {
    uint64_t entries;
    uint32_t count, generation;
} TableVersion;

/* A version's memory is not used again until this many newer ones have been published. */
#define TABLE_VERSIONS_KEPT 16

/* The guards remember the window that they found for a root, at each level under the root's
 * granule: 2 MiB, 32 KiB and 512 bytes. The first serves large objects, and the last small ones. */
#define CACHE_LEVELS 3
#define CACHE_SLOTS 1024
#define CACHE_FIRST_SHIFT 21
#define CACHE_SHIFT_STEP 6

typedef struct WindowCache {
    Window slots[CACHE_LEVELS][CACHE_SLOTS];
} WindowCache;

#define HEAP_SLOTS 32768
#define HEAP_ALIGNMENT_BITS 4
#define HEAP_ADDRESS_SHIFT 16
#define HEAP_FREED ((uint64_t)1 << (HEAP_ADDRESS_SHIFT + HEAP_ALIGNMENT_BITS - 1))
#define HEAP_QUARANTINE_SLOTS 256
#define HEAP_LARGEST_QUARANTINED 1024

/* A block of the device heap is known by its start. Its record is one word, so that it needs no
 * lock: the shifted address, HEAP_FREED while it is in quarantine, and the size. A block whose slot
 * another has taken has no bounds. */
typedef struct HeapRecords {
    uint64_t slots[HEAP_SLOTS];
    uint64_t quarantine[HEAP_QUARANTINE_SLOTS];
    uint64_t size_limit; /* of blocks that get a record */
    uint32_t next_place; /* in the quarantine */
} HeapRecords;

/* In device memory. */
typedef struct ControlBlock {
    WindowCache cache;
    TableVersion table;
    uint64_t mailbox;
    uint64_t zero; /* one that the compiler cannot see through */
    uint32_t records_posted;
    Tally tallies[TALLY_COUNT];
    HeapRecords heap;
} ControlBlock;

typedef enum RaceFlaw {
    FLAW_NONE,
    FLAW_UNORDERED,
    FLAW_UNACQUIRED, /* a flag was seen, and no fence followed */
    FLAW_STALE,
    FLAW_IN_FLIGHT, /* the rival is a cp.async */
} RaceFlaw;

/* How many groups of cp.async a thread has committed, had at its last wait, and has waited for. */
typedef struct CopyGroups {
    _Alignas(8) uint16_t committed;
    uint16_t awaited, retired;
} CopyGroups;

/* A step of the `floats` check: these flags, and an instruction's position. */
typedef enum StepFlag {
    STEP_MAY_ORIGINATE = 1 << 0,
    STEP_HAS_CONSTANTS = 1 << 1, /* in all operands but the first */
} StepFlag;

#define STEP_POSITION_SHIFT 2

/* One thread's operation that made a NaN or an infinity. */
typedef struct FloatRecord {
    double operands[3], result;
    uint64_t block;
    uint32_t thread, step;
    uint64_t cause; /* the tag of an infinite operand, or 0 */
} FloatRecord;

#define SCRAMBLE 0x61c88647 /* these two are odd, with well-mixed bits */
#define WIDE_SCRAMBLE 0x61c8864680b583eb
#define FLOAT_RECORDS 32768
#define FLOAT_STASHES 65536

/* A record is kept at its tag, which is its hash, so one that was replaced or torn does not count.
 * A value in shared memory has its tag in a stash, beside a key made of the launch, the block and
 * the address. */
typedef struct FloatRecords {
    FloatRecord origins[FLOAT_RECORDS];
    uint64_t stashes[FLOAT_STASHES];
} FloatRecords;

/* The tag of what a shuffle took from an absent lane has 1 + the shuffle's position in these bits,
 * then that lane, and then the rank of the thread that read it. */
#define GARBAGE_POSITION_BITS 17

/* More than a block has words of shared memory, so that no two of them share a stash. */
#define GARBAGE_STASHES 65536

/* This follows the ControlBlock if `floats` or `init` is checked, and needs no clearing. */
typedef struct ControlAnnex {
    FloatRecords floats;
    uint64_t garbage_stashes[GARBAGE_STASHES]; /* a tag, below a key of the launch and the block */
} ControlAnnex;

typedef struct Found {
    Window window;
    uint64_t identity;
} Found;

/* A failed quick test. The cold path works on this in local memory and not in registers, which the
 * compiler would take from the kernel's own loops. */
typedef struct Incident {
    uint64_t control, objects;
    uint64_t callers; /* call sites, the innermost in the lowest bits */
    union {
        struct {
            uint64_t address, root;
            Found object; /* the root's */
            union {
                Found other; /* the address's */
                struct {
                    uint64_t meant;
                    uint32_t culprit;
                } wrap; /* see KirWrap */
                struct {
                    uint64_t rival;    /* a stamp */
                    CopyGroups groups; /* of its thread */
                    uint32_t is_shared, flaw;
                } race;
            };
        };
        struct {
            FloatRecord record;
            uint32_t tag;
        } floats;
    };
    uint32_t launch, site;
    uint32_t shape, verdict;
    uint32_t used_size;
} Incident;

#define BATCH_SIZE 16
#define BATCH_SITE_BITS 8

/* Accesses of one shape. The incident describes the first, and each member tells how far its
 * address is from that one's, and in its lowest bits how far its site. */
typedef struct AccessBatch {
    Incident incident;
    uint64_t address; /* these three keep what judging a member changes */
    Window window;
    uint32_t site;
    uint32_t count, next;
    uint32_t refused; /* a bit for each member */
    int32_t members[BATCH_SIZE];
} AccessBatch;

#define RECORD_TEXT_SIZE 256

/* One thread's failure. A thread posts one only if it is the lowest of its tally so far. */
typedef struct FaultRecord {
    uint32_t number; /* from 1; written last, and 0 again once the host has read the rest */
    Incident incident;
    uint32_t tally;
    uint32_t block[3], thread[3];
    uint32_t grid[3], block_size[3], dynamic_shared; /* the host cannot know those of a child */
    char text[RECORD_TEXT_SIZE];                     /* of an assertion */
} FaultRecord;

#define RECORD_COUNT 1024

/* In host memory, so that it outlives a context that the kernel's failure ends. */
typedef struct Mailbox {
    uint64_t has_news;
    FaultRecord records[RECORD_COUNT];
} Mailbox;

/* Unused bytes after an object keep a pointer to its end from being the start of the next. */
#define GAP_SIZE 256

/* Nothing is ever mapped below this. */
#define NULL_PAGE_SIZE 65536
