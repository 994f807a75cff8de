#include "libraries/nccl/communicators.h"

#include "api/call.h"
#include "check/engine.h"
#include "libraries/nccl/waiting.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

static void end_communicator(void *state) {
    Communicator *communicator = state;
    if (communicator->last_work) engine_calls.cudaEventDestroy(communicator->last_work);
    member_release(communicator->member);
    ARRAY_FREE(&communicator->factors);
}

const ObjectType communicator_type = {"NCCL communicator", "ncclCommInitRank", sizeof(Communicator),
                                      .destroy = end_communicator};

/* ---- Joining ---- */

ncclResult_t communicator_new_id(ncclUniqueId *uniqueId) {
    EXPECT_POINTER(uniqueId);
    EXPECT_ELSE(library_is_real() || clique_new(uniqueId), ncclSystemError, NULL, NULL,
                "there is no memory to share with the other ranks: %s", strerror(errno));
    return ncclSuccess;
}

/* `what` follows "rank 0 and rank 1". */
static int blame_joining(const RankWaiter *waiter, int rank, const char *what, const char *help) {
    Finding *f = blame_ranks(waiter);
    if (f) {
        finding_headline(f, "%s fails: rank %d and rank %d %s", waiter->call->name,
                         waiter->member->rank, rank, what);
        note_rank(f, rank, "calls", &waiter->member->board->seats[rank].joining);
        finding_help(f, "%s", help);
        finding_report(f);
    }
    return ncclInvalidUsage;
}

static int meet_all(Member *member) {
    RankSeat *own = seat_of(member);
    RankWaiter waiter = {member, &own->joining, .site = call_site()};
    for (int rank = 0; rank < member->rank_count; rank++) {
        RankSeat *seat = &member->board->seats[rank];
        if (!wait_for_rank(&waiter, rank, &seat->has_joined, true)) return ncclRemoteError;
        if (seat->rank_count != member->rank_count)
            return blame_joining(&waiter, rank, "disagree on the number of ranks",
                                 "pass the same nranks on every rank");
        if (seat != own && memcmp(&seat->device, &own->device, sizeof own->device) == 0)
            return blame_joining(&waiter, rank, "are on the same device",
                                 "give each rank its own with cudaSetDevice first; `--gpus N` "
                                 "makes N virtual devices");
    }
    if (clique_id_is_ours(&member->id) && !atomic_exchange(&member->board->is_id_closed, true))
        clique_close_id(&member->id);
    return 0;
}

static int finish_joining(void *data) {
    Member *member = *(Member **)data;
    int status = meet_all(member);
    if (status) seat_of(member)->state = SEAT_FAILED;
    member_release(member);
    return status;
}

static int join(Communicator *communicator, const ncclUniqueId *id) {
    SUPPORTED_IF(communicator->rank_count <= MAX_RANKS, "more than %d ranks", MAX_RANKS);
    struct cudaDeviceProp properties;
    if (engine_calls.cudaGetDeviceProperties(&properties, communicator->device) != cudaSuccess)
        return ncclUnhandledCudaError;
    Member *member =
        member_new(id, communicator->rank, communicator->rank_count, communicator->device);
    EXPECT(member, "commId",
           "call ncclGetUniqueId on one rank, for each communicator, and pass its id to all; "
           "without a GPU they must be on one host",
           "the id is not one for which ranks are being awaited");
    Announcement call = announce_call();
    if (!member_take_seat(member, &call, properties.uuid)) {
        blame_joining(&(RankWaiter){member, &call, .site = call_site()}, member->rank,
                      "have the same number", "number the ranks from 0 to nranks - 1, each once");
        member_release(member);
        return ncclInvalidUsage;
    }
    communicator->member = member_retain(member);
    return group_defer(PHASE_JOIN, finish_joining, &member, sizeof member);
}

static int create(ncclComm_t *comm, Communicator place, const ncclUniqueId *id) {
    /* One that does not block is made although the call does not return success. */
    if (library_is_real() && library_pass_on() == ncclInProgress) library_note_unseen_handles();
    CREATE(Communicator, communicator, communicator_type, comm);
    *communicator = place;
    return library_is_real() ? 0 : join(communicator, id);
}

ncclResult_t communicator_join(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank) {
    EXPECT_AT_LEAST(nranks, 1);
    EXPECT(rank >= 0 && rank < nranks, "rank", "number the ranks from 0",
           "rank is %d, but nranks is %d", rank, nranks);
    return create(comm, (Communicator){rank, nranks, .device = engine_current_device()}, &commId);
}

ncclResult_t communicator_make_all(ncclComm_t *comm, int ndev, const int *devlist) {
    EXPECT_POINTER(comm);
    EXPECT_AT_LEAST(ndev, 0);
    for (int rank = 0; rank < ndev; rank++) {
        int device = devlist ? devlist[rank] : rank;
        EXPECT(device >= 0 && device < engine_device_count(), devlist ? "devlist" : "ndev",
               "ask cudaGetDeviceCount; without a GPU, `--gpus N` makes N devices",
               "it names device %d, but the count of devices is %d", device, engine_device_count());
    }
    ncclUniqueId id;
    ENSURE(communicator_new_id(&id));
    int status = group_start();
    for (int rank = 0; rank < ndev && !status; rank++)
        status = create(&comm[rank],
                        (Communicator){rank, ndev, .device = devlist ? devlist[rank] : rank}, &id);
    int ending = group_end();
    return status ? status : ending;
}

/* ---- Splitting ---- */

typedef struct Split {
    Member *parent;
    ncclComm_t *result;
    uint64_t number; /* of the parent's splits, from 1 */
} Split;

static int join_part(const Split *split) {
    Member *parent = split->parent;
    Announcement call = announce_call();
    const SplitWish *own = &seat_of(parent)->wishes[split->number % 2], *leader = NULL;
    Communicator place = {.device = parent->device};
    for (int rank = 0; rank < parent->rank_count; rank++) {
        RankSeat *seat = &parent->board->seats[rank];
        if (!wait_for_rank(&(RankWaiter){parent, &call, .site = call_site()}, rank, &seat->splits,
                           split->number))
            return ncclRemoteError;
        const SplitWish *wish = &seat->wishes[split->number % 2];
        if (wish->color != own->color) continue;
        if (!leader) leader = wish;
        place.rank_count++;
        place.rank += wish->key < own->key || (wish->key == own->key && rank < parent->rank);
    }
    bool takes_part = leader && own->color != NCCL_SPLIT_NOCOLOR;
    if (!takes_part || leader != own) clique_close_id(&own->id);
    return takes_part ? create(split->result, place, &leader->id) : 0;
}

static int finish_split(void *split) {
    int status = join_part(split);
    member_release(((Split *)split)->parent);
    return status;
}

/* On a GPU only NVIDIA's library learns the new ranks, so the new communicator has no shadow. */
ncclResult_t communicator_split(ncclComm_t comm, int color, int key, ncclComm_t *newcomm,
                                ncclConfig_t *config) {
    (void)config;
    FIND(Communicator, parent, communicator_type, comm);
    SUPPORTED_IF(parent->member, "a communicator that could not be made");
    ENSURE(ANSWER(newcomm, NULL));
    RankSeat *seat = seat_of(parent->member);
    SplitWish *wish = &seat->wishes[(seat->splits + 1) % 2];
    *wish = (SplitWish){color, .key = key};
    ENSURE(communicator_new_id(&wish->id));
    Split split = {member_retain(parent->member), newcomm, ++seat->splits};
    clique_wake(parent->member);
    return group_defer(PHASE_SPLIT, finish_split, &split, sizeof split);
}

/* ---- Leaving ---- */

ncclResult_t communicator_finalize(ncclComm_t comm) {
    FIND(Communicator, communicator, communicator_type, comm);
    if (communicator->last_work) engine_calls.cudaEventSynchronize(communicator->last_work);
    return ncclSuccess;
}

static int leave(ncclComm_t comm, bool is_abrupt) {
    if (!comm) return 0;
    FIND(Communicator, communicator, communicator_type, comm);
    Member *member = communicator->member;
    if (member) {
        member->is_aborted = is_abrupt;
        if (!is_abrupt) communicator_finalize(comm);
        RankSeat *seat = seat_of(member);
        seat->leaving = announce_call();
        if (seat->state == SEAT_TAKEN) seat->state = SEAT_LEFT;
        clique_wake(member);
    }
    return library_destroy(&communicator_type, comm, "comm");
}

ncclResult_t communicator_destroy(ncclComm_t comm) {
    return leave(comm, false);
}

ncclResult_t communicator_abort(ncclComm_t comm) {
    return leave(comm, true);
}
