/* Keeps the program's view of pinned, managed and registered memory protected while work that may
 * touch it has not been waited for, so that the host's accesses fault and can be judged.
 *
 * Kernels and copies reach pinned and managed memory through a second mapping. Registered memory
 * has none, so it is protected only once the work that may touch it has ended, and only its whole
 * pages are. */
#pragma once

#include "base/range_map.h"
#include "cpu/watch/stream/schedule.h"
#include "protection/protection.h"

#include <sys/queue.h>

/* An object that the host can reach. */
typedef struct Ward {
    Range pages;
    uint64_t host_offset;
    bool is_registered;

    size_t claims; /* of work that may touch it, and that the host has not waited for */
    struct Claim *latest_claim;
    uint64_t last_sequence;  /* of that work */
    uint64_t start, end;     /* the pages that it may touch; equal if there is no such work */
    bool is_protected;       /* some of those are */
    bool was_ever_protected; /* or else a fault there is not of our making */
    bool has_openings;       /* some are not, although they should be for the latest work */
    bool is_exempt;          /* it is never protected again */
    bool is_removed;
    struct Wards *list; /* that it is on, or null */
    TAILQ_ENTRY(Ward) listed;
} Ward;

void pages_add(const MemoryObject *object);
void pages_remove(const MemoryObject *object);

/* These take no lock. The second says whether any work has claimed a ward. */
bool pages_any_protected(void);
bool pages_were_wanted(void);

/* ---- With the schedule's lock held ---- */

Ward *pages_find(uint64_t address);

/* The host has learnt of more work in this chain. */
void pages_retire(size_t chain);

/* After the host has learnt something, or work has begun. */
void pages_update(void);

/* Lets the host at a page until more work is issued. False if the system refuses. */
bool pages_open(Ward *ward, uint64_t page, bool for_writing);

void pages_close(Ward *ward, uint64_t page);
void pages_open_all(Ward *ward);

/* Each opens for good. The second is for every ward. */
void pages_exempt(Ward *ward);
void pages_give_up(void);
