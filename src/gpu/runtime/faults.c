/* A guard cannot ask the driver about memory that the table lacks, so it posts the access as a
 * suspect and makes it. If the hardware then fails the kernel, the suspect is why. If the access
 * reached the host's pageable memory, that is a warning. Otherwise it was memory that we did not
 * see allocated, such as the device heap, and no finding. */
#include "gpu/runtime/faults.h"

#include "api/errors.h"
#include "gpu/runtime/children.h"
#include "gpu/runtime/describe.h"
#include "gpu/runtime/float_origins.h"
#include "gpu/runtime/launch_log.h"
#include "gpu/runtime/objects.h"
#include "gpu/runtime/races.h"
#include "gpu/runtime/unguarded.h"

#include <pthread.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#define MOST_SUSPECTS 64

/* The first records may be read while other threads still post theirs. */
#define PATIENT_READINGS 16
#define PATIENCE_MICROSECONDS 500

typedef struct Report {
    FaultRecord record;
    GpuLaunch *launch; /* held */
    Tally tally;
} Report;

typedef ARRAY(Report) Reports;

static pthread_mutex_t reading = PTHREAD_MUTEX_INITIALIZER; /* taken before the engine's lock */
static _Thread_local bool is_reading; /* the checker makes calls while it explains */
static Reports suspects;
static unsigned readings;

static bool is_fatal(const FaultRecord *record) {
    return record->incident.verdict > VERDICT_OVERFLOW;
}

static int compare_threads(const FaultRecord *a, const FaultRecord *b) {
    const uint32_t *places[][2] = {{a->block, b->block}, {a->thread, b->thread}};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        for (int axis = 2; axis >= 0; axis--) {
            uint32_t left = places[i][0][axis], right = places[i][1][axis];
            if (left != right) return left < right ? -1 : 1;
        }
    }
    return 0;
}

/* By launch and then in the order of the code, with what ends the kernel last. */
static int by_precedence(const void *left, const void *right) {
    const FaultRecord *a = &((const Report *)left)->record, *b = &((const Report *)right)->record;
    if (a->incident.launch != b->incident.launch)
        return a->incident.launch < b->incident.launch ? -1 : 1;
    if (is_fatal(a) != is_fatal(b)) return is_fatal(a) ? 1 : -1;
    if (a->incident.site != b->incident.site) return a->incident.site < b->incident.site ? -1 : 1;
    return compare_threads(a, b);
}

static void file_record(Reports *reports, const FaultRecord *record) {
    for (size_t i = 0; i < reports->count; i++) {
        FaultRecord *known = &reports->items[i].record;
        if (known->incident.launch != record->incident.launch ||
            known->incident.site != record->incident.site || known->tally != record->tally) {
            continue;
        }
        if (compare_threads(record, known) < 0) *known = *record;
        return;
    }
    GpuLaunch *launch = launch_log_find(record->incident.launch);
    if (launch)
        ARRAY_PUSH(reports,
                   (Report){.record = *record, .launch = launch_of_record(record, launch)});
}

/* Clearing the tallies lets a graph's next run, which has the same launches, post again. */
static void take_tallies(GpuDevice *device, Reports *reports) {
    static const Tally cleared[TALLY_COUNT];
    static Tally tallies[TALLY_COUNT];
    void *on_device = pointer_to(device->control + offsetof(ControlBlock, tallies));
    if (device_copy(device, tallies, on_device, sizeof tallies) != cudaSuccess) return;
    for (size_t i = 0; i < reports->count; i++)
        reports->items[i].tally = tallies[reports->items[i].record.tally % TALLY_COUNT];
    device_copy(device, on_device, cleared, sizeof cleared);
}

static Reports empty_mailbox(GpuDevice *device) {
    Reports reports = {0};
    Mailbox *mailbox = device->mailbox;
    __atomic_store_n(&mailbox->has_news, 0, __ATOMIC_SEQ_CST);
    bool ends_context = false;
    for (size_t i = 0; i < RECORD_COUNT; i++) {
        if (__atomic_load_n(&mailbox->records[i].number, __ATOMIC_ACQUIRE) == 0) continue;
        FaultRecord record = mailbox->records[i];
        __atomic_store_n(&mailbox->records[i].number, 0, __ATOMIC_RELEASE);
        record.text[RECORD_TEXT_SIZE - 1] = '\0';
        ends_context |= is_fatal(&record);
        file_record(&reports, &record);
    }
    if (reports.count == 0) return reports;
    if (!ends_context && device->control) take_tallies(device, &reports);
    qsort(reports.items, reports.count, sizeof *reports.items, by_precedence);
    return reports;
}

static void tell_checker(const Report *report, cudaError_t suspected_of) {
    KernelFault fault;
    ThreadFacts other;
    engine_lock();
    bool is_known = describe_record(&report->record, report->launch, &fault, &other);
    engine_unlock();
    if (!is_known) return;
    if (suspected_of) fault.error = suspected_of;
    if (report->record.incident.verdict != VERDICT_SUSPECT && report->tally.count > 0) {
        fault.count = report->tally.count;
        fault.last_address = report->tally.last_address;
    }
    observer->kernel_fault(&fault);
}

static void tell_of_garbage(const Report *report) {
    Hazard hazard;
    engine_lock();
    bool is_known = describe_garbage(&report->record, report->launch, &hazard);
    engine_unlock();
    if (is_known) observer->hazard(&hazard);
}

/* Each side of a mismatch posts a record, and the two may come in different readings. */
static void tell_of_barrier(const Report *report) {
    static FaultRecord waiting;
    const FaultRecord *record = &report->record;
    if (waiting.incident.launch != record->incident.launch) waiting = *record;
    if (waiting.incident.site == record->incident.site) return;
    bool is_lower = compare_threads(record, &waiting) < 0;
    KernelFault fault, other;
    engine_lock();
    bool is_known = describe_record(is_lower ? record : &waiting, report->launch, &fault, NULL) &&
                    describe_record(is_lower ? &waiting : record, report->launch, &other, NULL);
    engine_unlock();
    fault.other = &other.at;
    if (is_known) observer->kernel_fault(&fault);
}

static bool is_pageable(uint64_t address) {
    char byte;
    struct iovec to = {&byte, 1}, from = {pointer_to(address), 1};
    Extent extent;
    return !platform->find_allocation(address, &extent) &&
           process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1;
}

static bool reaches_pageable_memory(int device) {
    int can = 0;
    cuda()->cudaDeviceGetAttribute(&can, cudaDevAttrPageableMemoryAccess, device);
    return can;
}

static void keep_suspect(const Report *report) {
    engine_lock();
    if (suspects.count == MOST_SUSPECTS) {
        launch_release(suspects.items[0].launch);
        memmove(suspects.items, suspects.items + 1, --suspects.count * sizeof *suspects.items);
    }
    ARRAY_PUSH(&suspects, *report);
    launch_hold(report->launch);
    engine_unlock();
}

/* Returns whether the device had not failed before. */
static bool mark_failed(const GpuDevice *device) {
    engine_lock();
    GpuDevice *primary = device_in_slot(device->number);
    bool is_first = !primary->has_failed;
    primary->has_failed = true;
    engine_unlock();
    return is_first;
}

static bool is_such(const Report *report, Verdict verdict,
                    bool (*holds)(const FaultRecord *, const GpuLaunch *)) {
    engine_lock();
    bool is_so =
        report->record.incident.verdict == verdict && holds(&report->record, report->launch);
    engine_unlock();
    return is_so;
}

static void handle(GpuDevice *device, const Report *report) {
    const FaultRecord *record = &report->record;
    if (is_such(report, VERDICT_STRAYED, record_is_exact_offset)) return;
    if (record->incident.verdict == VERDICT_RACE) {
        races_tell(record, report->launch);
    } else if (record->incident.verdict == VERDICT_GARBAGE) {
        tell_of_garbage(report);
    } else if (record->incident.verdict == VERDICT_NAN ||
               record->incident.verdict == VERDICT_INFINITY) {
        float_origins_tell(device, record, report->launch);
    } else if (record->incident.verdict == VERDICT_BARRIER) {
        tell_of_barrier(report);
    } else if (record->incident.verdict == VERDICT_MASK ||
               is_such(report, VERDICT_OVERFLOW, record_was_made_anyway)) {
        keep_suspect(report);
        tell_checker(report, cudaSuccess);
    } else if (record->incident.verdict == VERDICT_SUSPECT &&
               !(reaches_pageable_memory(device->number) &&
                 is_pageable(record->incident.address))) {
        keep_suspect(report);
    } else if (!is_fatal(record) || mark_failed(device)) {
        tell_checker(report, cudaSuccess);
    }
}

static void read_mailbox(GpuDevice *device) {
    engine_lock();
    Reports reports = empty_mailbox(device);
    engine_unlock();
    for (size_t i = 0; i < reports.count; i++) handle(device, &reports.items[i]);
    engine_lock();
    for (size_t i = 0; i < reports.count; i++) launch_release(reports.items[i].launch);
    engine_unlock();
    ARRAY_FREE(&reports);
}

/* The driver knows another device's memory too, but so do we. */
static bool is_surely_bad(uint64_t address) {
    engine_lock();
    bool is_ours = objects_find(address) != NULL;
    engine_unlock();
    return is_ours || is_pageable(address);
}

/* A GPU may take a lane outside its mask for an illegal instruction, and fails an overflow that had
 * to be made in several ways. */
static const Report *likeliest_suspect(int device, cudaError_t error) {
    const Report *likeliest = NULL;
    for (size_t i = 0; i < suspects.count; i++) {
        const Report *suspect = &suspects.items[i];
        Extent extent;
        if (suspect->launch->facts.device != device) continue;
        bool is_mask = suspect->record.incident.verdict == VERDICT_MASK;
        if (suspect->record.incident.verdict == VERDICT_OVERFLOW) return suspect;
        if (is_mask && error == cudaErrorIllegalInstruction) return suspect;
        if (is_mask || error != cudaErrorIllegalAddress) continue;
        if (is_surely_bad(suspect->record.incident.address)) return suspect;
        if (platform->find_allocation(suspect->record.incident.address, &extent)) continue;
        if (!likeliest || likeliest->launch != suspect->launch) likeliest = suspect;
    }
    return likeliest;
}

static void blame_unguarded(int device, cudaError_t error) {
    GpuLaunch *launches[UNGUARDED_REMEMBERED];
    const LaunchFacts *facts[UNGUARDED_REMEMBERED];
    engine_lock();
    size_t count = launch_log_unguarded(device, launches);
    engine_unlock();
    if (count == 0) return;
    for (size_t i = 0; i < count; i++) facts[i] = &launches[i]->facts;
    KernelFault fault = fault_of_launch(FAULT_HARDWARE, launches[0]);
    fault.error = error;
    fault.candidates = facts;
    fault.limit = count;
    observer->kernel_fault(&fault);
    engine_lock();
    for (size_t i = 0; i < count; i++) launch_release(launches[i]);
    engine_unlock();
}

static void explain_failure(GpuDevice *device, cudaError_t error) {
    if (!mark_failed(device)) return;
    const Report *suspect = likeliest_suspect(device->number, error);
    if (suspect) {
        tell_checker(suspect, error);
    } else {
        blame_unguarded(device->number, error);
    }
}

static bool has_news(void) {
    const GpuDevice *device;
    for (size_t i = 0; (device = device_opened(i)); i++) {
        if (__atomic_load_n(&device->mailbox->has_news, __ATOMIC_ACQUIRE)) return true;
    }
    return false;
}

void faults_collect(cudaError_t result) {
    bool has_failed = result != cudaSuccess && error_is_sticky(result);
    if (LIKELY(!has_failed && !has_news()) || is_reading) return;
    pthread_mutex_lock(&reading);
    is_reading = true;
    if (!has_failed && readings++ < PATIENT_READINGS) usleep(PATIENCE_MICROSECONDS);
    for (size_t i = 0; device_opened(i); i++) read_mailbox(device_opened(i));
    if (has_failed) explain_failure(device_in_use(), result);
    is_reading = false;
    pthread_mutex_unlock(&reading);
}

void faults_clear_suspects(int device, uint32_t up_to) {
    if (is_reading) return;
    pthread_mutex_lock(&reading);
    engine_lock();
    objects_end_lookups(up_to);
    launch_log_end_device(device, up_to);
    size_t kept = 0;
    for (size_t i = 0; i < suspects.count; i++) {
        GpuLaunch *launch = suspects.items[i].launch;
        if (launch->facts.device == device && launch->number <= up_to) {
            launch_release(launch);
        } else {
            suspects.items[kept++] = suspects.items[i];
        }
    }
    suspects.count = kept;
    engine_unlock();
    pthread_mutex_unlock(&reading);
}
