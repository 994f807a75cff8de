#include "check/address/loans.h"

#include "api/call.h"
#include "base/heap.h"
#include "base/lock.h"
#include "base/range_map.h"
#include "check/address/mappings.h"
#include "check/ledger/life.h"
#include "report/variables.h"

/* Further loans are not followed. */
#define MAX_LOANS 65536

typedef struct LoanRecord {
    Range first_byte;
    Loan loan;
    bool is_freed;
    pthread_t thread;
    StackExtent frame;
    StackId seen_from; /* a stack on which the frame was last found */
} LoanRecord;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static RangeMap records;

/* These let most calls of free go by without the lock. */
static _Atomic size_t heap_loans;
static _Atomic uint64_t lowest = UINT64_MAX, highest;

FORK_SAFE_LOCK(mutex)

static LoanRecord *record_at(uint64_t address) {
    return (LoanRecord *)range_map_find(&records, address);
}

static bool is_live_on_heap(const LoanRecord *record) {
    return !record->loan.is_on_stack && !record->is_freed;
}

static LoanRecord *renew(uint64_t address, uint64_t serial) {
    LoanRecord *record = record_at(address);
    if (record) {
        heap_loans -= is_live_on_heap(record);
    } else if (records.count < MAX_LOANS) {
        record = HEAP_NEW(LoanRecord);
        *record = (LoanRecord){.first_byte = {.base = address, .size = 1}, .is_freed = true};
        range_map_insert(&records, &record->first_byte);
    }
    if (record && record->is_freed) record->loan.serial = serial;
    return record;
}

void loan_begin(uint64_t address, bool is_written) {
    StackExtent frame = {0};
    bool is_on_stack = is_on_own_stack(address) && host_frame_around(address, &frame);
    uint64_t serial = life_next_serial();
    lock();
    LoanRecord *record = renew(address, serial);
    if (record) {
        Loan loan = {record->loan.serial, is_on_stack, is_written, call_site(),
                     .frame_code = frame.return_address};
        *record = (LoanRecord){record->first_byte, loan, .thread = pthread_self(), .frame = frame};
    }
    if (record && !is_on_stack) {
        heap_loans++;
        lowest = min_u64(lowest, address);
        highest = max_u64(highest, address);
    }
    unlock();
}

uint64_t loan_serial(uint64_t address) {
    lock();
    const LoanRecord *record = record_at(address);
    uint64_t serial = record ? record->loan.serial : 0;
    unlock();
    return serial;
}

/* A function that is entered again at the same depth has its variables where they were. */
static bool frame_is_gone(const LoanRecord *record) {
    uint64_t address = record->first_byte.base, here = (uintptr_t)__builtin_frame_address(0);
    if (!pthread_equal(record->thread, pthread_self()) || !is_on_own_stack(here)) return false;
    StackExtent now, then = record->frame;
    if (!host_frame_around(address, &now)) return address < here;
    return now.high != then.high || (now.function != then.function && now.caller != then.caller);
}

bool loan_has_ended(uint64_t address, uint64_t serial, Loan *loan) {
    lock();
    LoanRecord *record = record_at(address), seen = record ? *record : (LoanRecord){0};
    unlock();
    *loan = seen.loan;
    if (loan->serial != serial) return false;
    if (!loan->is_on_stack) return seen.is_freed;
    if (seen.seen_from != STACK_NONE && seen.seen_from == call_site()) return false;
    if (frame_is_gone(&seen)) return true;
    lock();
    record_at(address)->seen_from = call_site();
    unlock();
    return false;
}

bool any_heap_loan(void) {
    return heap_loans > 0;
}

static LoanRecord *live_record_in(uint64_t start, uint64_t end) {
    for (Range *range; (range = range_map_at_or_above(&records, start)) && range->base < end;
         start = range->base + 1)
        if (is_live_on_heap((LoanRecord *)range)) return (LoanRecord *)range;
    return NULL;
}

void loans_end_in(uint64_t block, uint64_t size) {
    uint64_t end = block + size;
    if (block > highest || end <= lowest) return;
    lock();
    bool holds_loan = live_record_in(block, end) != NULL;
    unlock();
    if (!holds_loan) return;

    StackId site = stack_capture(); /* the unwinder may call free */
    lock();
    for (LoanRecord *record; (record = live_record_in(block, end));
         block = record->first_byte.base) {
        record->is_freed = true;
        record->loan.freed_at = site;
        heap_loans--;
    }
    unlock();
}
