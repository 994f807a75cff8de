/* data-race: two threads of one launch, or its threads and an asynchronous copy. Also stale-load.
 */
#include "base/cache.h"
#include "check/hazards/owners.h"
#include "check/hazards/parts.h"
#include "check/words/phrases.h"

#include <string.h>

/* ---- Where the two threads are ---- */

/* How many frames, from the kernel inwards, are at the same line in both. */
static uint32_t common_frames(const Hazard *hazard) {
    const DeviceStack *a = &hazard->access.thread.stack, *b = &hazard->other.thread.stack;
    uint32_t depth = 0;
    for (; depth < a->count && depth < b->count; depth++) {
        uint32_t line = a->frames[a->count - 1 - depth].line;
        if (!line || line != b->frames[b->count - 1 - depth].line) break;
    }
    return depth;
}

static bool is_in_one_statement(const Hazard *hazard) {
    uint32_t depth = common_frames(hazard);
    return depth == hazard->access.thread.stack.count && depth == hazard->other.thread.stack.count;
}

/* One thread is in a second call of a function, while the other is still in the first. */
static bool is_between_calls(const Hazard *hazard) {
    const DeviceStack *a = &hazard->access.thread.stack, *b = &hazard->other.thread.stack;
    uint32_t depth = common_frames(hazard) + 1;
    if (!is_shared(&hazard->object) || depth >= a->count || depth >= b->count) return false;
    const DeviceFrame *first = &a->frames[a->count - 1 - depth];
    const DeviceFrame *second = &b->frames[b->count - 1 - depth];
    return first->line && first->function && second->function &&
           strcmp(first->function, second->function) == 0;
}

/* In a library's function, the other thread's note is at the call already. */
static void note_other_call(Finding *finding, const Hazard *hazard) {
    const DeviceStack *other = &hazard->other.thread.stack;
    DeviceStack call = {.count = common_frames(hazard) + 1};
    memcpy(call.frames, other->frames + other->count - call.count,
           call.count * sizeof *call.frames);
    Arena *arena = &finding->arena;
    if (trace_of_device(arena, &call).where->line != trace_of_device(arena, other).where->line)
        finding_note_in_kernel(finding, &call, "that thread is still in the call");
}

/* A race within one call of the user's function, in its shared memory or by a lost update, is that
 * function's mistake, whichever kernel calls it. */
static Cause cause_of(const Hazard *hazard) {
    const DeviceStack *a = &hazard->access.thread.stack, *b = &hazard->other.thread.stack;
    if (!is_shared(&hazard->object) && !hazard->is_update) return NO_CAUSE;
    if (a->count < 2 || a->count != b->count || common_frames(hazard) < a->count - 1)
        return NO_CAUSE;
    Arena arena = {0};
    bool is_users = trace_of_device(&arena, a).frames[0].is_user;
    arena_release(&arena);
    if (!is_users || !a->frames[0].file) return NO_CAUSE;
    CacheKey key = {0};
    cache_key_add_string(&key, a->frames[0].file);
    cache_key_add(&key, &a->frames[0].line, sizeof a->frames[0].line);
    cache_key_add(&key, &b->frames[0].line, sizeof b->frames[0].line);
    return (Cause){CAUSE_HELPER, key.low};
}

/* ---- Words ---- */

static const char *say_gap(RaceGap gap) {
    switch (gap) {
    case GAP_VOTE:
        return "they are in one warp, with a shuffle or a vote between the two accesses, which "
               "does not order memory";
    case GAP_LOCKSTEP:
        return "they are in one warp and rely on running in step, which no GPU since Volta "
               "promises";
    case GAP_ACQUIRE:
        return "a flag or a lock puts them in order, but a thread sees it with no fence after "
               "that, or too narrow a one";
    case GAP_WARP_SYNC: return "they are in one warp, whose threads need not run in step";
    case GAP_BLOCK_SYNC: return "they are in one block, with no barrier between the two accesses";
    case GAP_GRID_SYNC: return "they are in different blocks, which may run in any order";
    case GAP_SCOPE: return "they are in different blocks, and one access is atomic only in its own";
    }
    return NULL;
}

static void help_between_blocks(Finding *finding, const Hazard *hazard) {
    if (is_shared(&hazard->object)) {
        finding_help(finding, "`__syncthreads()` orders only one block: put `cluster.sync()` "
                              "between the two accesses");
        return;
    }
    finding_help(finding, "`__syncthreads()` orders only one block: write to a separate buffer, or "
                          "split the work into two kernels");
    if (hazard->has_fences)
        finding_help(finding,
                     "a fence does not wait: `__threadfence()` orders only what came before it, "
                     "and only for a thread that then sees an atomic flag written after it");
    else
        finding_help(finding, "to hand data to another block with an atomic flag or a lock, call "
                              "`__threadfence()` between writing the data and setting the flag");
}

static const char *say_barrier(RaceGap gap, Language language) {
    switch (language) {
    case LANGUAGE_TRITON: return "tl.debug_barrier()";
    case LANGUAGE_KOKKOS: return "team_barrier()";
    case LANGUAGE_NUMBA: return gap == GAP_WARP_SYNC ? "cuda.syncwarp()" : "cuda.syncthreads()";
    case LANGUAGE_CUDA: break;
    }
    return gap == GAP_WARP_SYNC ? "__syncwarp()" : "__syncthreads()";
}

static void help_with_race(Finding *finding, const Hazard *hazard, Language language) {
    AccessKind first = hazard->other.kind, second = hazard->access.kind;
    if (hazard->access.thread.stack.frames[0].file && race_is_inside_library(hazard)) {
        finding_help(finding, "the library's threads follow the indices and ranges that it was "
                              "given: check that no index repeats, and that the output does not "
                              "overlap an input");
        return;
    }
    if (hazard->gap == GAP_SCOPE) {
        finding_help(finding, "use the atomic without `_block`, or `cuda::thread_scope_device`");
        return;
    }
    if (hazard->is_peek) {
        finding_help(finding, "the plain read may find any earlier value. If it only saves "
                              "needless atomics, make it a relaxed load of a `cuda::atomic_ref`; "
                              "if the final value is wanted, read it after a barrier or in a later "
                              "kernel");
        return;
    }
    if (hazard->gap == GAP_ACQUIRE) {
        finding_help(finding, "call `__threadfence()` after taking the lock or seeing the flag, as "
                              "well as before releasing it; or use `cuda::memory_order_acquire`");
        return;
    }
    if (gap_is_in_step(hazard->gap)) {
        finding_help(finding, "put `__syncwarp()` between one lane's write and another's access");
        return;
    }
    if (hazard->is_volatile)
        finding_help(finding, "`volatile` neither makes an update atomic nor orders threads");
    const char *barrier = say_barrier(hazard->gap, language);
    if (is_between_calls(hazard) && !hazard->has_mbarriers) {
        finding_help(finding,
                     "both calls use the same shared memory: put `%s` between them, so that every "
                     "thread has finished the first",
                     barrier);
        return;
    }
    bool both_store = first == ACCESS_WRITE && second == ACCESS_WRITE;
    if (both_store)
        finding_help(finding, "the threads store different values, and any may be the last: give "
                              "each its own element, or combine them with an atomic");
    else if (hazard->is_update)
        finding_help(finding, "if several threads update one element, use an atomic such as "
                              "`atomicAdd`: a separate read and write loses updates");
    if ((both_store || hazard->is_update) && is_in_one_statement(hazard)) {
        if (hazard->gap == GAP_GRID_SYNC || hazard->has_flags)
            finding_help(finding, "if a lock is meant to guard this, call `__threadfence()` after "
                                  "taking it and before releasing it");
        else
            finding_help(finding,
                         "if they are meant to take turns in the rounds of a loop, put `%s` "
                         "between the rounds",
                         barrier);
        return;
    }
    if (hazard->gap == GAP_GRID_SYNC)
        help_between_blocks(finding, hazard);
    else if (hazard->has_mbarriers && hazard->gap == GAP_BLOCK_SYNC)
        finding_help(finding,
                     "if an mbarrier is meant to order them, check the wait's parity and the "
                     "count of arrivals: a wait for a phase that is over returns at once");
    else
        finding_help(finding, "if one access must come after the other, put `%s` between them%s",
                     barrier,
                     first == ACCESS_READ || second == ACCESS_READ
                         ? "; in a loop, also before the next round overwrites the data"
                         : "");
}

/* ---- The findings ---- */

void explain_unawaited_copy(const Hazard *hazard) {
    Finding *finding = hazard_finding(hazard, FINDING_DATA_RACE, SEVERITY_ERROR, NO_CAUSE);
    if (!finding) return;
    Arena *arena = &finding->arena;
    finding_headline(finding, "%s starts an asynchronous copy into %s, and never waits for it",
                     say_work(arena, &hazard->access.work), say_object(arena, &hazard->object));
    note_launch(finding, hazard->launch, NULL);
    finding_help(finding, "`__syncthreads()` does not wait for the copy: before that, call "
                          "`__pipeline_commit()` and `__pipeline_wait_prior(0)`, or the `wait` of "
                          "the group or pipeline that started it");
    finding_report(finding);
}

void explain_data_race(const Hazard *hazard) {
    const ThreadFacts *thread = &hazard->access.thread, *other = &hazard->other.thread;
    Finding *finding =
        hazard_finding(hazard, FINDING_DATA_RACE, race_severity(hazard), cause_of(hazard));
    if (!finding) return;
    Arena *arena = &finding->arena;
    const char *element;
    Target target = hazard_target(finding, hazard, &element);
    const char *verb = say_verb(hazard->access.kind), *other_verb = say_verb(hazard->other.kind);
    finding_headline(finding, "a thread of %s %s %s while another %s it",
                     say_work(arena, &hazard->access.work), verb, element, other_verb);
    finding_underline(finding, target.use, "%s %s it here",
                      say_thread(arena, hazard->launch, thread), verb);
    finding_note_in_kernel(finding, &other->stack, "%s %s it",
                           say_thread(arena, hazard->launch, other), other_verb);
    if (is_between_calls(hazard)) note_other_call(finding, hazard);
    finding_note(finding, STACK_NONE, "%s", say_gap(hazard->gap));
    note_launch(finding, hazard->launch, &target);
    note_object(finding, &hazard->object);
    help_with_race(finding, hazard, description_of(arena, hazard->launch).language);
    finding_report(finding);
}

void explain_stale_load(const Hazard *hazard) {
    const ThreadFacts *thread = &hazard->access.thread, *other = &hazard->other.thread;
    Finding *finding = hazard_finding(hazard, FINDING_STALE_LOAD, SEVERITY_ERROR, NO_CAUSE);
    if (!finding) return;
    Arena *arena = &finding->arena;
    const char *element;
    Target target = hazard_target(finding, hazard, &element);
    finding_headline(finding, "%s reads %s through the read-only cache, after writing it",
                     say_work(arena, &hazard->access.work), element);
    finding_underline(finding, target.use, "%s may get the old value",
                      say_thread(arena, hazard->launch, thread));
    finding_note_in_kernel(finding, &other->stack, "%s wrote it",
                           say_thread(arena, hazard->launch, other));
    note_launch(finding, hazard->launch, &target);
    note_object(finding, &hazard->object);
    finding_help(finding, "no barrier or fence renews that cache during a launch: read this memory "
                          "without `__ldg`, and through no `const __restrict__` pointer");
    finding_report(finding);
}
