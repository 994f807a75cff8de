/* Redirects the program's imports of free and realloc; operator delete ends there too. */
#include "check/host/libc_free.h"

#include "base/imports.h"
#include "base/settings.h"
#include "check/address/heap_block.h"
#include "check/address/loans.h"
#include "check/words/history.h"
#include "check/words/phrases.h"

#include <errno.h>
#include <pthread.h>

/* CUDA aligns every allocation to this, and malloc few of its own, so most frees skip the ledger.
 */
#define CUDA_ALIGNMENT 256

Finding *explain_libc_free(const Allocation *allocation, StackId site) {
    Cause cause = {CAUSE_FREE, allocation->base};
    if (!verdict_wanted(FINDING_INVALID_FREE, SEVERITY_ERROR, site, cause)) return NULL;
    Finding *f = finding_new(FINDING_INVALID_FREE, site, "%s", "");
    Place place = {.kind = PLACE_ALLOCATION, .allocation = *allocation};
    finding_headline(f, "free or delete is given %s, which is %s and not malloc's",
                     say_code(&f->arena, allocation_name(&f->arena, allocation), "a pointer"),
                     say_place(&f->arena, &place));
    note_allocation(f, allocation);
    finding_help(f, "release it with %s: each allocator has its own way to free",
                 say_releaser(allocation));
    return f;
}

static bool is_cuda_allocation(uint64_t address, Allocation *allocation) {
    return address && address % CUDA_ALIGNMENT == 0 && ledger_may_start_at(address) &&
           ledger_find(address, allocation) && allocation->base == address &&
           allocation->allocator != ALLOCATOR_REGISTERED && !life_is_over(&allocation->life);
}

static void end_loans(uint64_t block, uint64_t size) {
    int saved_errno = errno;
    loans_end_in(block, size);
    errno = saved_errno;
}

static void *watched_realloc(void *pointer, size_t size) {
    volatile uint64_t block = (uintptr_t)pointer; /* or gcc sees a use after free */
    uint64_t old_size = pointer && any_heap_loan() ? heap_block_size(pointer) : 0;
    void *moved = realloc(pointer, size);
    if (old_size && moved && (uintptr_t)moved != block) end_loans(block, old_size);
    return moved;
}

static void watched_free(void *pointer) {
    Allocation allocation;
    if (is_cuda_allocation((uintptr_t)pointer, &allocation)) {
        int saved_errno = errno;
        Finding *finding = explain_libc_free(&allocation, stack_capture());
        if (finding) finding_report(finding);
        errno = saved_errno;
    } else if (pointer && any_heap_loan()) {
        end_loans((uintptr_t)pointer, heap_block_size(pointer));
    }
    free(pointer);
}

static void redirect(void) {
    if (!checking(CHECK_CALLS)) return;
    imports_redirect("free", (AnyFunction)watched_free);
    imports_redirect("realloc", (AnyFunction)watched_realloc);
}

void libc_free_watch(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, redirect);
}
