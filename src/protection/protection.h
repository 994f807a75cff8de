/* Watching the host's accesses by protecting pages, without the program noticing.
 *
 * An engine, as the warden, protects the pages that its work uses and judges each access to them.
 * This folder brings it those accesses: the faults, and the buffers that are handed to libc. */
#pragma once

#include "api/engine.h"
#include "base/segv.h"
#include "protection/step.h"

#include <unistd.h>

static inline uint64_t system_page_size(void) {
    return getpagesize();
}

static inline uint64_t system_page_of(uint64_t address) {
    return align_down(address, system_page_size());
}

typedef enum BufferUse {
    BUFFER_READ = 0,
    BUFFER_WRITTEN = 1 << 0,
    BUFFER_FOR_SYSTEM = 1 << 1, /* a system call fails on a protected page, and takes any time */
} BufferUse;

/* Any thread may call these, and none may change errno. */
typedef struct Warden {
    SegvListener *on_fault;

    /* The program hands a buffer to libc. Returns an address at which its bytes can be reached. */
    void *(*visit_buffer)(const void *buffer, size_t size, BufferUse use);

    /* The system is done with the buffers that this thread has handed it. May be null. */
    void (*return_buffers)(void);

    /* The system may be given this address, for all we know. Its object is not protected again. */
    void (*visit_unknown_use)(uint64_t address);

    /* No object is. */
    void (*give_up)(void);

    /* A single step costs microseconds, so after this many the host gets only a share of its time
     * for them. */
    uint64_t free_steps;
} Warden;

/* The one that was started. */
extern const Warden *warden;

/* Early: a thread may block signals, or wait in a system call, long before it matters. */
void protection_start(const Warden *chosen);

/* Before pages are protected. The caller holds no lock. */
void protection_listen(void);

/* Gives up, since the program uses io_uring. The caller holds no lock. */
void protection_note_ring(void);

/* At the end of a run in which the warden had something to protect: says if it had to give up. */
void protection_finish(const Observer *observer);

/* ---- For the warden's `on_fault` ---- */

/* How many bytes are surely touched. `follows_page` if the page before may be the program's. */
unsigned fault_width(const Segv *fault, bool follows_page);

/* What may still race with a later access to a page. */
typedef enum Stake { STAKE_NONE, STAKE_READS, STAKE_WRITES } Stake;

/* The warden opens the fault's page next: for writing too, if this returns true. Where something
 * is at stake the instruction may run alone, and `after_step` is then given the page. The warden
 * makes one call at a time. */
bool fault_admit(const Segv *fault, Stake stake, AfterStep *after_step);
