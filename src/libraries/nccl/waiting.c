#include "libraries/nccl/waiting.h"

#include "api/call.h"
#include "base/thread.h"
#include "check/verdict.h"

#include <stdio.h>
#include <unistd.h>

#define LOOK_NANOSECONDS 50000000u

/* A thread that drives several ranks gives them their calls in one go, so this is ample. */
#define SAME_THREAD_NANOSECONDS 2000000000u

Announcement announce_call(void) {
    const Frame *where = trace_of_host(call_site()).where;
    Announcement call = {.line = where->line, .factor = 1};
    snprintf(call.name, sizeof call.name, "%s", current_call.name);
    snprintf(call.file, sizeof call.file, "%s", where->file ? where->file : "");
    snprintf(call.function, sizeof call.function, "%s", where->function ? where->function : "");
    return call;
}

/* ---- Words ---- */

Finding *blame_ranks(const RankWaiter *waiter) {
    Cause cause = {CAUSE_POINTER, hash_u64(waiter->member->clique)};
    if (!verdict_wanted(FINDING_RANK_MISMATCH, SEVERITY_ERROR, waiter->site, cause)) return NULL;
    return finding_new(FINDING_RANK_MISMATCH, waiter->site, "%s", "");
}

void note_rank(Finding *f, int rank, const char *verb, const Announcement *call) {
    Frame at = {.line = call->line, .is_user = true};
    if (call->file[0]) at.file = arena_strdup(&f->arena, call->file);
    if (call->function[0]) at.function = at.signature = arena_strdup(&f->arena, call->function);
    finding_note_at(f, &at, "rank %d %s %s", rank, verb, call->name);
}

static Finding *blame_wait(const RankWaiter *waiter, int rank, const char *state) {
    Finding *f = blame_ranks(waiter);
    if (!f) return NULL;
    finding_headline(f, "%s on rank %d waits for rank %d, which %s", waiter->call->name,
                     waiter->member->rank, rank, state);
    finding_underline(f, (SourceSpan){0}, "would never finish");
    return f;
}

static void report_departure(const RankWaiter *waiter, int rank) {
    const RankSeat *seat = &waiter->member->board->seats[rank];
    SeatState state = seat->state;
    if (state == SEAT_FAILED && seat->process == getpid()) return; /* it has its finding */
    Finding *f = blame_wait(waiter, rank,
                            state == SEAT_FAILED ? "has failed"
                            : state == SEAT_LEFT ? "has ended its communicator"
                                                 : "has exited");
    if (!f) return;
    if (state == SEAT_LEFT) note_rank(f, rank, "called", &seat->leaving);
    finding_help(f, state == SEAT_FAILED
                        ? "mend that rank's own error first"
                        : "make the matching call on that rank too: look for a branch or a count "
                          "of steps that differs between ranks");
    finding_report(f);
}

static void report_omission(const RankWaiter *waiter, int rank) {
    Finding *f = blame_wait(waiter, rank, "was given no matching call");
    if (!f) return;
    finding_help(f, "a thread that drives several ranks makes the call for each of them, between "
                    "one ncclGroupStart and its ncclGroupEnd");
    finding_report(f);
}

static void report_deadlock(const RankWaiter *waiter, int rank) {
    Finding *f = blame_wait(waiter, rank, "is waiting too");
    if (!f) return;
    note_rank(f, rank, "waits in", &waiter->member->board->seats[rank].stall.call);
    finding_help(f, "give all ranks their calls in the same order, and put sends and receives that "
                    "need each other between ncclGroupStart and ncclGroupEnd");
    finding_report(f);
}

/* ---- Deadlocks ---- */

typedef struct Wait {
    const RankWaiter *waiter;
    RankStall stall;
    uint64_t token;
} Wait;

/* Calls on one communicator keep their order, and so do calls in one stream. */
static bool is_held_up(const Member *member, const RankWaiter *waiter) {
    uint64_t unposted = member->unposted;
    return member == waiter->member ||
           (unposted > 0 && unposted <= member->in_this_stream &&
            member->stream == waiter->stream && member->device == waiter->member->device &&
            pthread_equal(member->thread, waiter->thread));
}

static void post_stall(Member *member, void *context) {
    const Wait *wait = context;
    RankSeat *seat = seat_of(member);
    if (seat->stall_token || !is_held_up(member, wait->waiter)) return;
    seat->stall = wait->stall;
    seat->stall_token = wait->token;
}

static void withdraw_stall(Member *member, void *context) {
    RankSeat *seat = seat_of(member);
    if (seat->stall_token == ((const Wait *)context)->token) seat->stall_token = 0;
}

/* One step along a chain of waits: from a stall to that of the rank that it waits for. */
typedef struct StallLink {
    RankStall stall;
    uint64_t token; /* 0 where the chain ends */
    bool is_followed;
} StallLink;

static void follow(Member *member, void *context) {
    StallLink *link = context;
    if (link->is_followed || member->clique != link->stall.clique) return;
    link->is_followed = true;
    const RankSeat *seat = &member->board->seats[link->stall.rank];
    uint64_t token = seat->stall_token;
    RankStall next = seat->stall;
    _Atomic uint64_t *counter = (void *)((char *)member->board + link->stall.counter_offset);
    if (*counter < link->stall.goal && seat->stall_token == token) link->token = token;
    link->stall = next;
}

/* A hash of the waits that lead back to this one, or 0 if none do. */
static uint64_t find_cycle(const Wait *wait) {
    StallLink link = {.stall = wait->stall};
    uint64_t hash = 1;
    for (int step = 0; step < MAX_RANKS; step++) {
        link = (StallLink){.stall = link.stall};
        members_visit(follow, &link);
        if (!link.token) break;
        hash = hash_u64(hash + link.token);
        if (link.token == wait->token) return hash;
    }
    return 0;
}

typedef struct Omission {
    const Wait *wait;
    bool is_found;
} Omission;

static void find_omission(Member *peer, void *context) {
    Omission *omission = context;
    const RankWaiter *waiter = omission->wait->waiter;
    if (peer->clique == waiter->member->clique && peer->rank == omission->wait->stall.rank)
        omission->is_found = pthread_equal(peer->thread, waiter->thread) && peer->references == 1 &&
                             (peer->in_this_stream > 0 || waiter->was_grouped);
}

/* ---- Waiting ---- */

static bool is_gone(const Member *member, int rank) {
    SeatState state = member->board->seats[rank].state;
    return state != SEAT_EMPTY && (state != SEAT_TAKEN || !clique_is_held_by(member, rank));
}

/* Reports why the wait cannot end, if so. A cycle counts once it is seen twice, since the ranks do
 * not stand still to be looked at. The counter is read last, for the same reason. */
static bool is_hopeless(Wait *wait, _Atomic uint64_t *counter, uint64_t waited, uint64_t *cycle) {
    const RankWaiter *waiter = wait->waiter;
    void (*report)(const RankWaiter *waiter, int rank) = NULL;
    if (is_gone(waiter->member, wait->stall.rank)) {
        report = report_departure;
    } else if (waiter->is_queued) {
        members_visit(post_stall, wait);
        uint64_t last = *cycle;
        *cycle = find_cycle(wait);
        Omission omission = {wait, false};
        if (waited > SAME_THREAD_NANOSECONDS) members_visit(find_omission, &omission);
        report = last && last == *cycle ? report_deadlock
                 : omission.is_found    ? report_omission
                                        : NULL;
    }
    if (!report || *counter >= wait->stall.goal) return false;
    report(waiter, wait->stall.rank);
    return true;
}

bool wait_for_rank(const RankWaiter *waiter, int rank, _Atomic uint64_t *counter, uint64_t goal) {
    static _Atomic uint32_t waits;
    if (*counter >= goal) return true;
    const Member *member = waiter->member;
    Wait wait = {
        waiter,
        {member->clique, (char *)counter - (char *)member->board, goal, rank, *waiter->call},
        (uint64_t)getpid() << 32 | ++waits};
    uint64_t start = clock_now(), looked = start, cycle = 0;
    for (uint32_t seen; seen = member->board->changes, *counter < goal && !member->is_aborted;) {
        uint64_t now = clock_now();
        if (now - looked >= LOOK_NANOSECONDS) {
            looked = now;
            if (is_hopeless(&wait, counter, now - start, &cycle)) break;
        }
        clique_sleep(member, seen);
    }
    if (looked != start) members_visit(withdraw_stall, &wait);
    return *counter >= goal;
}
