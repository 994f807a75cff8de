#include "gpu/runtime/hazards/pinned.h"

#include "base/heap.h"
#include "base/range_map.h"
#include "base/text.h"
#include "protection/protection.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#define MOST_CLAIMS 256 /* the oldest gives way */
#define MOST_LOANS 8    /* in one call; any more never end */
#define FREE_STEPS 2048 /* enough for two pages of words */

/* An allocation. */
typedef struct PinnedWard {
    Range range;
    uint64_t loans; /* to the system. It is not protected while there are any, and some never end */
    bool was_protected; /* or else a fault there is not of our making */
} PinnedWard;

typedef struct PinnedClaim {
    RangeUse use;
    PinnedWard *ward;
    Extent pages;     /* that may be protected for it */
    bool was_sealed;  /* so they must be opened when it ends */
    bool is_unsealed; /* some are more open than it wants */
} PinnedClaim;

static RangeMap wards;
static _Atomic uint64_t wards_start = UINT64_MAX, wards_end; /* around all that there have been */
static PinnedClaim claims[MOST_CLAIMS];                      /* oldest first */
static _Atomic size_t claim_count;
static _Thread_local uint64_t lent[MOST_LOANS]; /* the wards of this thread's system call */
static _Thread_local size_t lent_count;
static _Atomic bool was_any_claimed, has_given_up;

/* ---- The lock ---- */

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local volatile unsigned depth; /* a handler of the program's may interrupt us */

static void lock(void) {
    if (depth++ == 0) pthread_mutex_lock(&mutex);
}

static void unlock(void) {
    if (depth == 1) pthread_mutex_unlock(&mutex);
    depth--;
}

/* Most of the program's buffers get no further than this. */
static bool is_near_wards(Extent extent) {
    return extent.base < wards_end && extent.base + extent.size > wards_start;
}

/* ---- Protection ---- */

#define EACH_CLAIM(claim) for (PinnedClaim *claim = claims; claim < claims + claim_count; claim++)

static Extent pages_around(Extent extent) {
    uint64_t start = system_page_of(extent.base);
    return (Extent){start, align_up(extent.base + extent.size, system_page_size()) - start};
}

static Extent pages_inside(const Range *range) {
    uint64_t start = align_up(range->base, system_page_size());
    return (Extent){start, max_u64(start, system_page_of(range->base + range->size)) - start};
}

static int protection_for(const PinnedClaim *claim) {
    return claim->use.kind == ACCESS_READ ? PROT_READ : PROT_NONE;
}

static bool protect(Extent pages, int protection) {
    EACH_CLAIM(claim) {
        if ((protection & ~protection_for(claim)) && extent_overlap(claim->pages, pages).size)
            claim->is_unsealed = true;
    }
    int program_errno = errno;
    bool is_done = !pages.size || mprotect(pointer_to(pages.base), pages.size, protection) == 0;
    errno = program_errno;
    return is_done;
}

/* Each opening splits a mapping. The system has a limit on those, and cannot split huge pages. */
static bool open_pages(Extent pages) {
    if (protect(pages, PROT_READ | PROT_WRITE)) return true;
    bool is_open = false;
    EACH_CLAIM(claim) {
        if (extent_overlap(claim->pages, pages).size)
            is_open |= protect(claim->pages, PROT_READ | PROT_WRITE);
    }
    return is_open;
}

/* That of the strictest claim that was sealed there. */
static int protection_of(Extent pages) {
    int protection = PROT_READ | PROT_WRITE;
    EACH_CLAIM(claim) {
        if (claim->was_sealed && extent_overlap(claim->pages, pages).size)
            protection &= protection_for(claim);
    }
    return protection;
}

static void seal_those_with(int protection) {
    EACH_CLAIM(claim) {
        if (!claim->is_unsealed || claim->ward->loans || protection_for(claim) != protection)
            continue;
        protect(claim->pages, protection);
        claim->was_sealed = claim->ward->was_protected = true;
        claim->is_unsealed = false;
    }
}

void pinned_seal(void) {
    protection_listen();
    lock();
    seal_those_with(PROT_READ);
    seal_those_with(PROT_NONE);
    unlock();
}

static void lend(PinnedWard *ward) {
    if (!ward || ward->loans++ > 0) return;
    EACH_CLAIM(claim) {
        if (claim->ward != ward || !claim->was_sealed) continue;
        open_pages(claim->pages);
        claim->was_sealed = false;
    }
}

static void lend_for_call(PinnedWard *ward) {
    lend(ward);
    if (lent_count < MOST_LOANS) lent[lent_count++] = ward->range.base;
}

static void return_buffers(void) {
    if (lent_count == 0) return;
    lock();
    while (lent_count > 0) {
        PinnedWard *ward = (PinnedWard *)range_map_find(&wards, lent[--lent_count]);
        if (ward && ward->loans > 0) ward->loans--;
    }
    unlock();
}

void pinned_exempt(uint64_t address) {
    if (!is_near_wards((Extent){address, 1})) return;
    lock();
    lend((PinnedWard *)range_map_find(&wards, address));
    unlock();
}

/* ---- Claims ---- */

typedef bool ClaimTest(const RangeUse *use, const void *context);

static void drop_claims(ClaimTest *is_over, const void *context) {
    EACH_CLAIM(claim) {
        if (!is_over(&claim->use, context)) continue;
        if (claim->was_sealed) open_pages(claim->pages);
        *claim = (PinnedClaim){0};
    }
    size_t kept = 0;
    EACH_CLAIM(claim) {
        if (claim->use.extent.size > 0 && claim != &claims[kept++]) claims[kept - 1] = *claim;
    }
    claim_count = kept;
}

static bool touches(const RangeUse *use, const void *extent) {
    return extent_overlap(use->extent, *(const Extent *)extent).size > 0;
}

static bool is_awaited(const RangeUse *use, const void *unused) {
    (void)unused;
    return order_host_follows(use->turn);
}

static bool is_in_chain(const RangeUse *use, const void *turn) {
    return use->turn.chain == ((const StreamTurn *)turn)->chain;
}

static bool is_oldest(const RangeUse *use, const void *unused) {
    (void)unused;
    return use == &claims[0].use;
}

void pinned_forget(Extent extent) {
    if (claim_count == 0) return;
    lock();
    drop_claims(touches, &extent);
    unlock();
}

bool pinned_retire(void) {
    if (claim_count == 0) return false;
    lock();
    drop_claims(is_awaited, NULL);
    bool needs_sealing = false;
    EACH_CLAIM(claim) needs_sealing |= claim->is_unsealed;
    unlock();
    return needs_sealing;
}

/* A loop that repeats its work then makes no system call. */
static bool renew_claim(const RangeUse *use) {
    EACH_CLAIM(claim) {
        const RangeUse *old = &claim->use;
        if (old->kind != use->kind || !is_in_chain(old, &use->turn) ||
            old->extent.base != use->extent.base || old->extent.size != use->extent.size ||
            old->pitch != use->pitch)
            continue;
        claim->use = *use;
        return true;
    }
    return false;
}

void pinned_claim(const RangeUse *use) {
    if (!use->is_exact || !is_near_wards(use->extent)) return;
    lock();
    PinnedWard *ward = (PinnedWard *)range_map_find(&wards, use->extent.base);
    if (ward) was_any_claimed = true;
    if (ward && !has_given_up && !renew_claim(use)) {
        if (claim_count == MOST_CLAIMS) drop_claims(is_oldest, NULL);
        Extent pages = extent_overlap(pages_around(use->extent), pages_inside(&ward->range));
        claims[claim_count] = (PinnedClaim){*use, ward, pages, .is_unsealed = true};
        claim_count++;
    }
    unlock();
}

/* ---- Allocations ---- */

void pinned_add(Extent range, bool can_protect) {
    PinnedWard *ward = HEAP_NEW(PinnedWard);
    *ward = (PinnedWard){{.base = range.base, .size = range.size}, .loans = !can_protect};
    lock();
    bool is_new = !range_map_first_overlap(&wards, range.base, range.size);
    if (is_new) range_map_insert(&wards, &ward->range);
    wards_start = min_u64(wards_start, range.base);
    wards_end = max_u64(wards_end, range.base + range.size);
    unlock();
    if (!is_new) free(ward);
}

void pinned_remove(uint64_t base) {
    if (!is_near_wards((Extent){base, 1})) return;
    lock();
    Range *ward = range_map_find(&wards, base);
    if (ward) {
        drop_claims(touches, &(Extent){ward->base, ward->size});
        range_map_remove(&wards, ward);
    }
    unlock();
    free(ward);
}

/* ---- The host's accesses ---- */

static bool is_ours(const struct link_map *object) {
    struct dl_find_object ours;
    return _dl_find_object((void *)pinned_start, &ours) == 0 && object == ours.dlfo_link_map;
}

/* The driver and its mock use pinned memory within our calls, and on threads of their own. The
 * stack of a buffer's visit begins with our own frames. */
static bool is_the_programs(StackId stack, bool begins_with_ours) {
    StackFrames frames = stack_frames(stack);
    for (size_t i = 0; i < frames.count; i++) {
        struct dl_find_object found;
        bool is_found = _dl_find_object((void *)(frames.addresses[i] - 1), &found) == 0;
        bool in_ours = is_found && is_ours(found.dlfo_link_map);
        begins_with_ours &= in_ours;
        if (in_ours && !begins_with_ours) return false;
        if (is_found && starts_with(basename(found.dlfo_link_map->l_name), "libcuda.so"))
            return false;
    }
    return frames.count > 0 && !segv_own_work;
}

static bool find_rival(const RangeUse *visit, RangeUse *rival) {
    for (size_t i = claim_count; i-- > 0;) {
        if (!uses_clash(visit, &claims[i].use)) continue;
        *rival = claims[i].use;
        return true;
    }
    return false;
}

/* The wait that is missing would have ended all of that stream's claims. `context` is a fault's. */
static void report(const RangeUse *visit, const RangeUse *rival, void *context) {
    if (unseen_work_is_expected()) return pinned_forget(ALL_MEMORY);
    int program_errno = errno;
    StackId stack = context ? stack_capture_interrupted(context) : stack_capture();
    if (is_the_programs(stack, !context)) {
        lock();
        drop_claims(is_in_chain, &rival->turn);
        unlock();
        engine_lock();
        Hazard race = uses_describe_race(visit, rival, hash_u64(stack) + rival->work.site);
        engine_unlock();
        race.access.host_stack = stack;
        observer->hazard(&race);
    }
    errno = program_errno;
}

static void judge(Extent extent, bool writes, void *context) {
    RangeUse rival, visit = {.work.kind = WORK_HOST,
                             .extent = extent,
                             .kind = writes ? ACCESS_WRITE : ACCESS_READ,
                             .is_exact = true};
    lock();
    bool has_rival = find_rival(&visit, &rival);
    unlock();
    if (has_rival) report(&visit, &rival, context);
}

static void close_after_step(uint64_t page) {
    Extent pages = {page, system_page_size()};
    lock();
    int protection = protection_of(pages);
    if (!(protection & PROT_WRITE)) protect(pages, protection);
    unlock();
}

static bool on_fault(const Segv *fault) {
    Extent page = {system_page_of(fault->address), system_page_size()};
    if (!is_near_wards(page)) return false;
    lock();
    const PinnedWard *ward = (PinnedWard *)range_map_find(&wards, fault->address);
    bool is_in_ward =
        ward && ward->was_protected && range_holds(&ward->range, page.base, page.size);
    bool follows_page = is_in_ward && ward->range.base < page.base;
    unlock();
    if (!is_in_ward) return false;

    judge((Extent){fault->address, fault_width(fault, follows_page)}, fault->is_write,
          fault->context);
    lock();
    bool is_claimed = !(protection_of(page) & PROT_WRITE) && !segv_own_work;
    fault_admit(fault, is_claimed ? STAKE_WRITES : STAKE_NONE, close_after_step);
    bool is_open = open_pages(page);
    unlock();
    return is_open;
}

static void *visit_buffer(const void *buffer, size_t size, BufferUse use) {
    Extent extent = {(uintptr_t)buffer, min_u64(size, UINT64_MAX - (uintptr_t)buffer)};
    bool may_matter = (use & BUFFER_FOR_SYSTEM) || claim_count > 0;
    if (!may_matter || size == 0 || !is_near_wards(extent)) return (void *)buffer;
    judge(extent, use & BUFFER_WRITTEN, NULL);
    int needed = use & BUFFER_WRITTEN ? PROT_WRITE : PROT_READ;
    lock();
    uint64_t end = extent.base + extent.size;
    for (Range *ward; extent.base < end &&
                      (ward = range_map_first_overlap(&wards, extent.base, end - extent.base));
         extent.base = ward->base + ward->size) {
        Extent pages = extent_overlap(pages_around((Extent){extent.base, end - extent.base}),
                                      pages_inside(ward));
        if (use & BUFFER_FOR_SYSTEM)
            lend_for_call((PinnedWard *)ward);
        else if (!(protection_of(pages) & needed))
            open_pages(pages);
    }
    unlock();
    return (void *)buffer;
}

/* ---- Start and end ---- */

static void give_up(void) {
    lock();
    has_given_up = true;
    unlock();
    pinned_forget(ALL_MEMORY);
}

/* The parent's work is nothing to the child. */
static void forget_in_child(void) {
    was_any_claimed = false;
    pinned_forget(ALL_MEMORY);
    unlock();
}

void pinned_start(void) {
    static const Warden ours = {.on_fault = on_fault,
                                .visit_buffer = visit_buffer,
                                .return_buffers = return_buffers,
                                .visit_unknown_use = pinned_exempt,
                                .give_up = give_up,
                                .free_steps = FREE_STEPS};
    pthread_atfork(lock, unlock, forget_in_child);
    protection_start(&ours);
}

void pinned_finish(void) {
    if (was_any_claimed) protection_finish(observer);
}
