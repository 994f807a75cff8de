#include "cpu/watch/host/pages.h"

#include "base/settings.h"
#include "cpu/watch/kernel/plan.h"

#include <string.h>
#include <sys/mman.h>

/* A kernel that follows pointers from memory may touch any ward. With more wards than this, only
 * those of its arguments are protected, since each costs two system calls. */
#define MOST_WARDS_FOR_ROAMER 64

/* An argument may point this far before the registered memory that it is for. */
#define SHIFTED_ROOT_REACH (64 * KIB)

/* The work with this number in a chain may touch the ward. */
typedef struct Claim {
    Ward *ward;
    size_t chain;
    uint64_t number;
    TAILQ_ENTRY(Claim) in_chain;
} Claim;

typedef TAILQ_HEAD(Claims, Claim) Claims;

static RangeMap wards;
static ARRAY(Claims *) claims_by_chain; /* oldest first */

/* A ward that work may touch is on one of these, unless it is sealed and has a second mapping. So a
 * call takes no time for the many that need nothing. */
typedef TAILQ_HEAD(Wards, Ward) Wards;
static Wards unsealed = TAILQ_HEAD_INITIALIZER(unsealed);
static Wards open_registered = TAILQ_HEAD_INITIALIZER(open_registered); /* the latest work's last */
static Wards sealed_registered = TAILQ_HEAD_INITIALIZER(sealed_registered);

static uint64_t last_roamer; /* the latest kernel that may touch a ward without a claim */
static bool has_given_up;
static _Atomic bool was_any_claimed;
static _Atomic size_t ward_count, protected_count;

/* ---- Protection ---- */

static bool protect(uint64_t start, uint64_t end, int protection) {
    return mprotect((void *)(uintptr_t)start, end - start, protection) == 0;
}

static void move_to(Wards *list, Ward *ward) {
    if (ward->list) TAILQ_REMOVE(ward->list, ward, listed);
    ward->list = list;
    if (list) TAILQ_INSERT_TAIL(list, ward, listed);
}

static void list(Ward *ward) {
    if (ward->claims && !ward->is_exempt)
        move_to(ward->is_registered ? &open_registered : &unsealed, ward);
}

static void seal(Ward *ward) {
    move_to(ward->is_registered ? &sealed_registered : NULL, ward);
    if (has_given_up || (ward->is_protected && !ward->has_openings)) return;
    protected_count += !ward->is_protected;
    ward->is_protected = ward->was_ever_protected = true;
    ward->has_openings = false;
    protect(ward->start, ward->end, PROT_NONE);
}

void pages_open_all(Ward *ward) {
    if (!ward->is_protected) return;
    protect(ward->start, ward->end, PROT_READ | PROT_WRITE);
    ward->is_protected = false;
    protected_count--;
    list(ward);
}

void pages_exempt(Ward *ward) {
    ward->is_exempt = true;
    pages_open_all(ward);
    move_to(NULL, ward);
}

void pages_give_up(void) {
    has_given_up = true;
    for (Range *range = range_map_at_or_above(&wards, 0); range;
         range = range_map_at_or_above(&wards, range->base + 1))
        pages_exempt((Ward *)range);
}

/* Each opening splits a mapping, and the system has a limit on those. */
bool pages_open(Ward *ward, uint64_t page, bool for_writing) {
    ward->has_openings = true;
    list(ward);
    int protection = PROT_READ | (for_writing ? PROT_WRITE : 0);
    if (protect(page, page + system_page_size(), protection)) return true;
    bool was_protected = ward->is_protected;
    pages_open_all(ward);
    return was_protected;
}

void pages_close(Ward *ward, uint64_t page) {
    if (ward->is_protected && page >= ward->start && page < ward->end)
        protect(page, page + system_page_size(), PROT_NONE);
}

bool pages_any_protected(void) {
    return protected_count != 0;
}

bool pages_were_wanted(void) {
    return was_any_claimed;
}

static void retire(Ward *ward) {
    pages_open_all(ward);
    move_to(NULL, ward);
    ward->start = ward->end = 0;
}

void pages_retire(size_t chain) {
    if (chain >= claims_by_chain.count) return;
    Claims *claims = claims_by_chain.items[chain];
    uint64_t known = clock_get(schedule_host_clock(), chain);
    for (Claim *claim = TAILQ_FIRST(claims), *next; claim && claim->number <= known; claim = next) {
        Ward *ward = claim->ward;
        next = TAILQ_NEXT(claim, in_chain);
        TAILQ_REMOVE(claims, claim, in_chain);
        if (ward->latest_claim == claim) ward->latest_claim = NULL;
        free(claim);
        if (--ward->claims > 0) continue;
        retire(ward);
        if (ward->is_removed) free(ward);
    }
}

void pages_update(void) {
    for (Ward *ward; (ward = TAILQ_FIRST(&open_registered)) &&
                     schedule_has_ended_until(max_u64(ward->last_sequence, last_roamer));)
        seal(ward);
}

bool watch_may_hold_host(void) {
    return ward_count > 0;
}

void watch_return_to_host(void) {
    if (!ward_count) return;
    schedule_lock();
    bool has_any = !TAILQ_EMPTY(&open_registered) || !TAILQ_EMPTY(&unsealed) || protected_count;
    schedule_unlock();
    if (!has_any) return;
    protection_listen();

    schedule_lock();
    for (Ward *ward; (ward = TAILQ_FIRST(&unsealed));) seal(ward);
    if (!TAILQ_EMPTY(&open_registered) && !has_given_up)
        schedule_wait_until(schedule_last_sequence());
    pages_update();
    schedule_unlock();
}

/* ---- Objects ---- */

static Range pages_of(const MemoryObject *object) {
    uint64_t start = object->base, end = start + object->size;
    if (object->kind == OBJECT_REGISTERED) {
        start = align_up(start, system_page_size());
        /* Those that devices only read may be read-only, and are not ours to make writable. */
        end = object->is_read_only ? start : max_u64(start, system_page_of(end));
    }
    return (Range){.base = system_page_of(start),
                   .size = align_up(end, system_page_size()) - system_page_of(start)};
}

Ward *pages_find(uint64_t address) {
    return (Ward *)range_map_find(&wards, address);
}

void pages_add(const MemoryObject *object) {
    Ward ward = {.pages = pages_of(object),
                 .host_offset = object->host_offset,
                 .is_registered = object->kind == OBJECT_REGISTERED};
    schedule_lock();
    if (ward.pages.size && !range_map_first_overlap(&wards, ward.pages.base, ward.pages.size)) {
        range_map_insert(&wards, heap_copy(&ward, sizeof ward));
        ward_count++;
    }
    schedule_unlock();
}

void pages_remove(const MemoryObject *object) {
    Range pages = pages_of(object);
    schedule_lock();
    Ward *ward = pages.size ? pages_find(pages.base) : NULL;
    if (ward) {
        retire(ward);
        range_map_remove(&wards, &ward->pages);
        ward_count--;
        ward->is_removed = true;
        if (!ward->claims) free(ward);
    }
    schedule_unlock();
}

/* ---- What work may touch ---- */

static void claim(Ward *ward, const Work *work) {
    while (claims_by_chain.count <= work->chain) {
        Claims *empty = HEAP_NEW(Claims);
        TAILQ_INIT(empty);
        ARRAY_PUSH(&claims_by_chain, empty);
    }
    Claims *claims = claims_by_chain.items[work->chain];
    if (ward->latest_claim && ward->latest_claim->chain == work->chain) {
        TAILQ_REMOVE(claims, ward->latest_claim, in_chain);
    } else {
        ward->latest_claim = HEAP_NEW(Claim);
        ward->claims++;
    }
    *ward->latest_claim = (Claim){.ward = ward, .chain = work->chain, .number = work->number};
    TAILQ_INSERT_TAIL(claims, ward->latest_claim, in_chain);
}

static void expect(Ward *ward, const Work *work, uint64_t start, uint64_t end) {
    start = max_u64(system_page_of(start), ward->pages.base);
    end = min_u64(align_up(end, system_page_size()), ward->pages.base + ward->pages.size);
    if (ward->is_registered) pages_open_all(ward);
    if (ward->start == ward->end) ward->start = start;
    ward->has_openings |= start < ward->start || end > ward->end;
    ward->start = min_u64(ward->start, start);
    ward->end = max_u64(ward->end, end);
    ward->last_sequence = max_u64(ward->last_sequence, work->sequence);
    was_any_claimed = true;
    claim(ward, work);
    list(ward);
}

static void expect_whole(Ward *ward, const Work *work) {
    if (ward) expect(ward, work, ward->pages.base, ward->pages.base + ward->pages.size);
}

void watch_expect_range(Work *work, uint64_t address, uint64_t size) {
    if (!work || !ward_count || !size) return;
    schedule_lock();
    Ward *ward = (Ward *)range_map_first_overlap(&wards, address, size);
    if (ward) expect(ward, work, address, address + size);
    schedule_unlock();
}

static void expect_object(const Work *work, uint64_t address) {
    const MemoryObject *object = memory_find(address);
    if (object && memory_host_can_reach(object))
        expect_whole(pages_find(pages_of(object).base), work);
    if (object) return;
    Ward *above = (Ward *)range_map_first_overlap(&wards, address, SHIFTED_ROOT_REACH);
    if (above && above->is_registered) expect_whole(above, work);
}

static void expect_roots(const Work *work, const LaunchRequest *request) {
    const KernelEntry *entry = request->entry;
    for (size_t at = 0; at + sizeof(uint64_t) <= entry->function->arguments_size;
         at += sizeof(uint64_t)) {
        uint64_t pointer;
        memcpy(&pointer, request->facts.arguments + at, sizeof pointer);
        expect_object(work, pointer);
    }
    const uint64_t *addresses = program_addresses(entry->program, launch_context(&request->facts));
    for (size_t i = 0; addresses && i < entry->reach.variables.count; i++) {
        const PtxVariable *variable = entry->reach.variables.items[i];
        if (variable->is_managed) expect_object(work, addresses[variable->index]);
    }
}

void watch_expect_launch(Work *work, const LaunchRequest *request) {
    if (!work || !ward_count) return;
    bool reaches_anywhere = plan_of(request->entry)->reaches_anywhere;
    schedule_lock();
    if (reaches_anywhere && ward_count <= MOST_WARDS_FOR_ROAMER) {
        for (Range *range = range_map_at_or_above(&wards, 0); range;
             range = range_map_at_or_above(&wards, range->base + 1))
            expect_whole((Ward *)range, work);
    } else {
        expect_roots(work, request);
    }
    if (reaches_anywhere) last_roamer = work->sequence;
    for (Ward *ward; reaches_anywhere && (ward = TAILQ_FIRST(&sealed_registered));) {
        pages_open_all(ward);
        move_to(&open_registered, ward);
    }
    schedule_unlock();
}
