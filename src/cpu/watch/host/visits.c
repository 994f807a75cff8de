#include "cpu/watch/host/visits.h"

#include "cpu/watch/host/pages.h"
#include "cpu/watch/report.h"

#include <errno.h>

#define MAX_PENDING 4096
#define FREE_STEPS 20000

typedef struct HostVisit {
    Racer racer;
    uint64_t address, end;
    void *context; /* of the fault, until the stack is known */
} HostVisit;

static ARRAY(HostVisit) pending;

/* ---- Judging; these need the schedule's lock ---- */

static const Racer *racer_with_stack(HostVisit *visit) {
    if (visit->racer.host_stack == STACK_NONE)
        visit->racer.host_stack =
            visit->context ? stack_capture_interrupted(visit->context) : stack_capture();
    return &visit->racer;
}

static void judge(HostVisit *visit, const Work *work, const Patch *patch, Races *races) {
    if (!((visit->racer.manner | patch->manner) & MANNER_WRITES)) return;
    Patch touched = {.page = patch->page};
    patch_add_range(&touched, visit->address, visit->end);
    uint64_t address = patch_overlap(&touched, patch);
    if (address)
        races_add(races,
                  (Race){*racer_with_stack(visit), racer_of(work, patch), .address = address});
}

static Stake judge_page(HostVisit *visit, uint64_t page, Races *races) {
    Stake stake = STAKE_NONE;
    for (ShelfKind kind = 0; kind < SHELF_COUNT; kind++) {
        bool cannot_race = kind == SHELF_LOADS && !(visit->racer.manner & MANNER_WRITES);
        for (const Patch *patch = history_of_page(page, kind);
             patch && !(cannot_race && stake != STAKE_NONE); patch = patch->next) {
            if (clock_knows(schedule_host_clock(), patch->work)) continue;
            judge(visit, patch->work, patch, races);
            stake = max_u64(stake, patch->manner & MANNER_WRITES ? STAKE_WRITES : STAKE_READS);
        }
    }
    return stake;
}

/* Work that is yet to end may follow a callback, and that may be what the host waits for. */
static bool keep_pending(HostVisit *visit) {
    if (pending.count == MAX_PENDING || schedule_is_in_callback()) return false;
    racer_with_stack(visit);
    for (Work *work = schedule_oldest_unended(); work && !work->has_rival; work = work->newer)
        work->has_rival = true;
    ARRAY_PUSH(&pending, *visit);
    return true;
}

static Stake judge_visit(HostVisit *visit, Races *races) {
    const Ward *ward = pages_find(visit->address);
    if (!ward || !ward->is_protected) return STAKE_NONE;
    visit->racer.sequence = schedule_last_sequence();
    bool is_settled = schedule_wait_until(ward->last_sequence);
    Stake stake = STAKE_NONE;
    uint64_t end = align_up(visit->end, system_page_size());
    for (uint64_t page = system_page_of(visit->address); page < end; page += WATCHED_PAGE_SIZE)
        stake = max_u64(stake, judge_page(visit, page, races));
    if (races->count) return STAKE_NONE;
    return !is_settled && keep_pending(visit) ? STAKE_WRITES : stake;
}

static bool is_relevant(const HostVisit *visit, const Work *work) {
    return visit->racer.sequence >= work->sequence && !clock_knows(schedule_host_clock(), work);
}

/* Work that talks to the host may have waited for what it did, and so has all that comes after. */
void visits_judge_pending(const Work *work, Races *races) {
    for (size_t i = 0; i < pending.count && !work->talks_to_host; i++) {
        HostVisit *visit = &pending.items[i];
        if (!is_relevant(visit, work)) continue;
        for (uint64_t page = page_of(visit->address); page < visit->end; page += WATCHED_PAGE_SIZE)
            for (const Patch *patch = map_get(&work->footprint.pages, page); patch;
                 patch = patch->next)
                judge(visit, work, patch, races);
    }
    if (work->talks_to_host || races->count || (!work->older && !work->newer)) pending.count = 0;
}

/* ---- Faults ---- */

static void close_after_step(uint64_t page) {
    schedule_lock();
    Ward *ward = pages_find(page);
    if (ward) pages_close(ward, page);
    schedule_unlock();
}

static bool let_through(const Segv *fault, Stake stake) {
    Ward *ward = pages_find(fault->address);
    return ward && pages_open(ward, system_page_of(fault->address),
                              fault_admit(fault, stake, close_after_step));
}

static HostVisit visit_of(uint64_t address, uint64_t size, bool writes) {
    return (HostVisit){.racer = {.work.kind = WORK_HOST, .manner = writes ? MANNER_WRITES : 0},
                       .address = address,
                       .end = address + size};
}

static bool on_fault(const Segv *fault) {
    schedule_lock();
    const Ward *ward = pages_find(fault->address);
    if (!ward || !ward->was_ever_protected) {
        schedule_unlock();
        return false;
    }

    unsigned width = fault_width(fault, ward->is_registered || fault->address != ward->pages.base);
    HostVisit visit = visit_of(fault->address, width, fault->is_write);
    visit.context = fault->context;
    Races races = {0};
    bool is_repaired = let_through(fault, judge_visit(&visit, &races));
    schedule_unlock();
    races_report(&races);
    return is_repaired;
}

/* ---- Buffers ---- */

/* Registered memory has no second mapping. A system call on it may last while more work is issued,
 * so it is never protected again. */
static void *reach_buffer(const MemoryObject *object, HostVisit *visit, BufferUse use,
                          Races *races) {
    uint64_t address = visit->address;
    if (object->kind != OBJECT_REGISTERED) {
        judge_visit(visit, races);
        return memory_bytes(object, address);
    }
    if (!pages_find(address)) visit->address = align_up(address, system_page_size());
    if (visit->address < visit->end) judge_visit(visit, races);
    Ward *ward = pages_find(visit->address);
    if (ward) (use & BUFFER_FOR_SYSTEM ? pages_exempt : pages_open_all)(ward);
    return (void *)(uintptr_t)address;
}

static void *visit_buffer(const void *buffer, size_t size, BufferUse use) {
    uint64_t address = (uintptr_t)buffer;
    bool may_matter = size && ((use & BUFFER_FOR_SYSTEM) || pages_any_protected());
    const MemoryObject *object = may_matter ? memory_find(address) : NULL;
    if (!object || !memory_host_can_reach(object)) return (void *)buffer;

    int program_errno = errno;
    HostVisit visit = visit_of(address, min_u64(size, object->base + object->size - address),
                               use & BUFFER_WRITTEN);
    Races races = {0};
    schedule_lock();
    void *bytes = reach_buffer(object, &visit, use, &races);
    schedule_unlock();
    races_report(&races);
    errno = program_errno;
    return bytes;
}

static void visit_unknown_use(uint64_t address) {
    const MemoryObject *object = memory_find(address);
    if (!object || !memory_host_can_reach(object)) return;
    int program_errno = errno;
    schedule_lock();
    Ward *ward = pages_find(address);
    if (!ward) ward = pages_find(align_up(address, system_page_size()));
    if (ward) pages_exempt(ward);
    schedule_unlock();
    errno = program_errno;
}

/* ---- Start and end ---- */

static void give_up(void) {
    schedule_lock();
    pages_give_up();
    schedule_unlock();
}

void visits_start(void) {
    static const Warden ours = {.on_fault = on_fault,
                                .visit_buffer = visit_buffer,
                                .visit_unknown_use = visit_unknown_use,
                                .give_up = give_up,
                                .free_steps = FREE_STEPS};
    protection_start(&ours);
}

void visits_finish(void) {
    if (pages_were_wanted()) hazards_report_unwatched_host();
    schedule_lock();
    if (pending.count) schedule_wait_for_long(schedule_last_sequence());
    schedule_unlock();
}
