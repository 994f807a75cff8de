#include "protection/protection.h"

#include "arch/faults.h"
#include "base/imports.h"
#include "base/thread.h"
#include "protection/libc.h"
#include "protection/masks.h"

#include <gnu/libc-version.h>
#include <stdatomic.h>

#define NANOSECONDS_PER_STEP 50000

const Warden *warden;

static LoadedObject libc;
static _Atomic bool has_ring, has_deaf_thread; /* the reasons to watch nothing */

/* ---- Faults ---- */

static bool on_fault(const Segv *fault) {
    uintptr_t instruction = (uintptr_t)arch_next_instruction(fault->context);
    return system_page_of(instruction) != system_page_of(fault->address) && warden->on_fault(fault);
}

/* An access that straddles two pages faults at the start of the second. */
unsigned fault_width(const Segv *fault, bool follows_page) {
    bool may_straddle = follows_page && fault->address == system_page_of(fault->address);
    return may_straddle ? 1 : arch_access_width(arch_next_instruction(fault->context));
}

static bool can_afford_step(void) {
    static uint64_t paid_until;
    uint64_t now = clock_now();
    if (paid_until > now + warden->free_steps * NANOSECONDS_PER_STEP) return false;
    paid_until = max_u64(paid_until, now) + NANOSECONDS_PER_STEP;
    return true;
}

/* libc follows its own access to a mutex or to a file's buffer with a system call on it. */
static bool is_in_libc(const Segv *fault) {
    return object_holds(&libc, (uintptr_t)arch_next_instruction(fault->context));
}

bool fault_admit(const Segv *fault, Stake stake, AfterStep *after_step) {
    if (stake == STAKE_NONE || is_in_libc(fault)) return true;
    if (stake == STAKE_READS && !fault->is_write) return false;
    if (can_afford_step()) step_once(fault->context, after_step, system_page_of(fault->address));
    return true;
}

/* ---- Start and end ---- */

static void give_up(_Atomic bool *reason) {
    if (!atomic_exchange(reason, true)) warden->give_up();
}

void protection_note_ring(void) {
    give_up(&has_ring);
}

void protection_start(const Warden *chosen) {
    warden = chosen;
    masks_keep_faults_open();
    libc_redirect_system_calls();
    imports_refresh();
}

static void start_listening(void) {
    object_find((uintptr_t)gnu_get_libc_version(), &libc);
    segv_listen(on_fault);
    libc_redirect_copies();
    if (masks_any_thread_blocks_faults()) give_up(&has_deaf_thread);
}

void protection_listen(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_listening);
    imports_refresh();
}

/* Many libraries have a thread that blocks all signals, and so does any thread as it starts. */
void protection_finish(const Observer *observer) {
    if (has_ring)
        observer->unwatched_host("the program uses io_uring");
    else if (has_deaf_thread)
        observer->remark("the host's accesses to pinned and managed memory were not all checked "
                         "for races, since a thread blocks SIGSEGV");
}
