/* NCCL's calls that move data, its queries, and the table of all. */
#include "check/calls/rules.h"
#include "check/operations/operations.h"
#include "libraries/nccl/communicators.h"
#include "libraries/nccl/exchange.h"
#include "libraries/nccl/reduction.h"

/* ---- Collectives, sends and receives ---- */

typedef struct Collection {
    Exchange exchange;
    Operand output;
    cudaEvent_t last_work;
} Collection;

/* NCCL works on the communicator's device, whichever is current. Gives the one that was. */
static int switch_device(int device) {
    int before = engine_current_device();
    if (before != device) engine_calls.cudaSetDevice(device);
    return before;
}

static StreamOperation operation_of(Exchange *exchange, const Operand *operands, unsigned count,
                                    cudaError_t (*compute)(const Computation *computation)) {
    return (StreamOperation){.stream = exchange->waiter.stream,
                             .operands = operands,
                             .operand_count = count,
                             .compute = compute,
                             .arguments = exchange,
                             .arguments_size = sizeof *exchange,
                             .release = exchange->waiter.member ? exchange_release : NULL};
}

static int queue_collection(void *data) {
    Collection *collection = data;
    Exchange *exchange = &collection->exchange;
    int before = switch_device(exchange->waiter.member->device);
    bool is_in_graph = !exchange->is_due;
    StreamOperation operation = operation_of(exchange, &collection->output, 1, exchange_collect);
    int status = library_run(&operation);
    if (!status && !is_in_graph)
        engine_calls.cudaEventRecord(collection->last_work, operation.stream);
    switch_device(before);
    return status;
}

/* The calls of one communicator run in their order, even in different streams. */
static void keep_order(Communicator *communicator, Exchange *exchange) {
    Member *member = exchange->waiter.member;
    cudaStream_t stream = exchange->waiter.stream;
    enum cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    engine_calls.cudaStreamIsCapturing(stream, &capture);
    exchange->is_due = capture == cudaStreamCaptureStatusNone;
    if (!exchange->is_due) return;
    if (!communicator->last_work)
        engine_calls.cudaEventCreateWithFlags(&communicator->last_work, cudaEventDisableTiming);
    if (member->stream != stream) {
        member->in_this_stream = 0;
        engine_calls.cudaStreamWaitEvent(stream, communicator->last_work, 0);
    }
    member->thread = pthread_self();
    member->stream = stream;
    member->in_this_stream++;
    member->unposted++;
}

static int issue(Communicator *communicator, const Announcement *call, Operand *operands) {
    Member *member = communicator->member;
    Collection collection = {
        .exchange = {{member, NULL, call_site(), true, group_is_open(), library_pointer("stream"),
                      pthread_self()},
                     .call = *call},
        .output = operands[EXCHANGE_OUTPUT],
    };
    int before = switch_device(communicator->device);
    if (member) {
        member_retain(member);
        keep_order(communicator, &collection.exchange);

        /* The output is written later, but is judged now, while the call's text is at hand. */
        if (collection.output.use == OPERAND_WRITE) operands[EXCHANGE_OUTPUT].use = OPERAND_SCRATCH;
    }
    StreamOperation post =
        operation_of(&collection.exchange, operands, EXCHANGE_OPERAND_COUNT, exchange_post);
    int status = library_run(&post);
    switch_device(before);
    if (status || !member) return status;
    member_retain(member);
    collection.last_work = communicator->last_work;
    return group_defer(call->pattern == PATTERN_SEND ? PHASE_SEND : PHASE_COLLECT, queue_collection,
                       &collection, sizeof collection);
}

static int describe_reduction(const Communicator *communicator, Announcement *call,
                              Operand *factor_operand) {
    const NcclType *type = nccl_type(call->type);
    int op = (int)library_integer("op");
    size_t index = (size_t)op - ncclNumOps;
    const Factor *factor =
        index < communicator->factors.count ? &communicator->factors.items[index] : NULL;
    SUPPORTED_IF(op < ncclNumOps || !library_is_real(), "a sum with factors");
    EXPECT_CONSTANT(op, op >= 0 && (op < ncclNumOps || (factor && factor->is_live)));
    SUPPORTED_IF(type->kind != NCCL_ONLY_MOVED || library_is_real(), "a reduction of %s",
                 type->name);
    call->reduction = factor ? ncclNumOps : op;
    if (op == ncclAvg && type->kind == NCCL_FLOAT) call->factor = 1.0 / communicator->rank_count;
    if (!factor) return 0;
    EXPECT((int)factor->type == call->type, "datatype", "make an operation for each type",
           "datatype is %s, but op was made for %s", type->name, nccl_type(factor->type)->name);
    call->factor = factor->value;
    if (factor->on_device)
        *factor_operand =
            operand_element("the factor", OPERAND_READ, factor->on_device, type->size);
    return 0;
}

static const char *count_parameter(void) {
    return library_has("count") ? "count" : library_has("sendcount") ? "sendcount" : "recvcount";
}

static Operand buffer(const char *name, OperandUse use, const Announcement *call, int blocks) {
    if (!library_has(name)) name = "buff";
    int64_t count = (int64_t)min_u64(call->count, INT64_MAX);
    Operand operand =
        operand_array(name, use, library_pointer(name), nccl_type(call->type)->size, count);
    operand.axes[0].count_name = count_parameter();
    operand.may_be_unwritten = !pattern_traits[call->pattern].reduces;
    return blocks > 1 ? operand_along(operand, (Axis){blocks, count, "nranks", NULL}) : operand;
}

static int communicate(void) {
    ncclComm_t comm = library_pointer("comm");
    FIND(Communicator, communicator, communicator_type, comm);
    const PatternTraits *traits = library_variant();
    int ranks = communicator->rank_count, datatype = (int)library_integer("datatype");
    if (!library_is_real() && !communicator->member) return ncclInvalidUsage;
    EXPECT_CONSTANT(datatype, nccl_type(datatype));

    Announcement call = library_is_real() ? (Announcement){0} : announce_call();
    call.pattern = (int)(traits - pattern_traits);
    call.type = datatype;
    call.count = library_integer(count_parameter());
    const char *other = library_has("root") ? "root" : library_has("peer") ? "peer" : NULL;
    call.root = other ? (int)library_integer(other) : 0;
    EXPECT(call.root >= 0 && call.root < ranks, other, "pass a rank of this communicator",
           "%s is %d, but the ranks are 0 to %d", other, call.root, ranks - 1);

    Operand operands[EXCHANGE_OPERAND_COUNT] = {0};
    if (traits->reduces)
        ENSURE(describe_reduction(communicator, &call, &operands[EXCHANGE_FACTOR]));
    if (call.count == 0) return 0; /* NCCL drops it, so it needs no counterpart */
    enum Senders role = call.root == communicator->rank ? THE_ROOT : EACH_RANK;
    if (traits->senders >= role) {
        operands[EXCHANGE_INPUT] =
            buffer("sendbuff", OPERAND_READ, &call, traits->splits ? ranks : 1);
        call.size = operand_span(&operands[EXCHANGE_INPUT]).size;
    }
    if (traits->receivers >= role)
        operands[EXCHANGE_OUTPUT] =
            buffer("recvbuff", OPERAND_WRITE, &call, traits->gathers ? ranks : 1);
    return issue(communicator, &call, operands);
}

static ncclResult_t create_factor(ncclRedOp_t *op, void *scalar, ncclDataType_t datatype,
                                  ncclScalarResidence_t residence, ncclComm_t comm) {
    FIND(Communicator, communicator, communicator_type, comm);
    EXPECT_POINTER(op);
    EXPECT_POINTER(scalar);
    EXPECT_CONSTANT(datatype, nccl_type(datatype));
    Factor factor = {true, datatype, .on_device = scalar};
    if (residence == ncclScalarHostImmediate)
        factor = (Factor){true, datatype, .value = reduction_factor(nccl_type(datatype), scalar)};
    size_t index = 0;
    while (index < communicator->factors.count && communicator->factors.items[index].is_live)
        index++;
    if (index == communicator->factors.count) ARRAY_PUSH(&communicator->factors, factor);
    communicator->factors.items[index] = factor;
    *op = ncclNumOps + index;
    return ncclSuccess;
}

static ncclResult_t destroy_factor(ncclRedOp_t op, ncclComm_t comm) {
    FIND(Communicator, communicator, communicator_type, comm);
    size_t index = (size_t)op - ncclNumOps;
    EXPECT(index < communicator->factors.count && communicator->factors.items[index].is_live, "op",
           "pass what ncclRedOpCreatePreMulSum gave for this communicator, once",
           "op is no operation that can be destroyed");
    communicator->factors.items[index].is_live = false;
    return ncclSuccess;
}

/* ---- The rest ---- */

/* A configuration only tunes NCCL, or lets it return before it is done. */
static ncclResult_t join_configured(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank,
                                    ncclConfig_t *config) {
    (void)config;
    return communicator_join(comm, nranks, commId, rank);
}

static int join_scalable(void) {
    const ncclUniqueId *commIds = library_pointer("commIds");
    EXPECT_POINTER(commIds);
    return communicator_join(library_pointer("newcomm"), (int)library_integer("nranks"), *commIds,
                             (int)library_integer("myrank"));
}

static ncclResult_t get_count(ncclComm_t comm, int *count) {
    FIND(Communicator, communicator, communicator_type, comm);
    return ANSWER(count, communicator->rank_count);
}

static ncclResult_t get_device(ncclComm_t comm, int *device) {
    FIND(Communicator, communicator, communicator_type, comm);
    return ANSWER(device, communicator->device);
}

static ncclResult_t get_rank(ncclComm_t comm, int *rank) {
    FIND(Communicator, communicator, communicator_type, comm);
    return ANSWER(rank, communicator->rank);
}

static ncclResult_t get_async_error(ncclComm_t comm, ncclResult_t *asyncError) {
    FIND(Communicator, communicator, communicator_type, comm);
    bool has_failed = communicator->member && seat_of(communicator->member)->state == SEAT_FAILED;
    return ANSWER(asyncError, has_failed ? ncclRemoteError : ncclSuccess);
}

/* Registering a buffer only spares NCCL a copy. */
static ncclResult_t register_buffer(ncclComm_t comm, void *buff, size_t size, void **handle) {
    (void)size;
    EXPECT_LIVE(communicator_type, comm);
    return ANSWER(handle, buff);
}

static ncclResult_t deregister_buffer(ncclComm_t comm, void *handle) {
    (void)handle;
    EXPECT_LIVE(communicator_type, comm);
    return ncclSuccess;
}

static ncclResult_t allocate(void **ptr, size_t size) {
    EXPECT_POINTER(ptr);
    return library_is_real() || !check_cudaMalloc(ptr, size) ? ncclSuccess : ncclUnhandledCudaError;
}

static ncclResult_t deallocate(void *ptr) {
    return library_is_real() || !check_cudaFree(ptr) ? ncclSuccess : ncclUnhandledCudaError;
}

static ncclResult_t get_version(int *version) {
    return ANSWER(version, NCCL_VERSION_CODE);
}

static const char *get_error_string(ncclResult_t result) {
    static const char *const strings[] = {
        "no error",
        "unhandled cuda error",
        "unhandled system error",
        "internal error",
        "invalid argument",
        "invalid usage",
        "remote process exited or there was a network error",
        "NCCL operation in progress",
    };
    return (unsigned)result < COUNT_OF(strings) ? strings[result] : "unknown result code";
}

/* The finding has said it. */
static const char *get_last_error(ncclComm_t comm) {
    (void)comm;
    return "";
}

#define MOVES(name, pattern) ROUTINE_VARIANT(name, communicate, &pattern_traits[PATTERN_##pattern])

static const Routine routines[] = {
    MOVES(ncclAllReduce, ALL_REDUCE),
    MOVES(ncclReduce, REDUCE),
    MOVES(ncclReduceScatter, REDUCE_SCATTER),
    MOVES(ncclBroadcast, BROADCAST),
    MOVES(ncclBcast, BROADCAST),
    MOVES(ncclAllGather, ALL_GATHER),
    MOVES(ncclGather, GATHER),
    MOVES(ncclScatter, SCATTER),
    MOVES(ncclAlltoAll, ALL_TO_ALL),
    MOVES(ncclSend, SEND),
    MOVES(ncclRecv, RECEIVE),
    ROUTINE(ncclGroupStart, group_start),
    ROUTINE(ncclGroupEnd, group_end),
    ROUTINE(ncclGetUniqueId, communicator_new_id),
    ROUTINE(ncclCommInitRank, communicator_join),
    ROUTINE(ncclCommInitRankConfig, join_configured),
    ROUTINE_VARIANT(ncclCommInitRankScalable, join_scalable, NULL),
    ROUTINE(ncclCommInitAll, communicator_make_all),
    ROUTINE(ncclCommSplit, communicator_split),
    ROUTINE(ncclCommFinalize, communicator_finalize),
    ROUTINE(ncclCommDestroy, communicator_destroy),
    ROUTINE(ncclCommAbort, communicator_abort),
    ROUTINE(ncclCommCount, get_count),
    ROUTINE(ncclCommCuDevice, get_device),
    ROUTINE(ncclCommUserRank, get_rank),
    ROUTINE(ncclCommGetAsyncError, get_async_error),
    ROUTINE(ncclCommRegister, register_buffer),
    ROUTINE(ncclCommDeregister, deregister_buffer),
    ROUTINE(ncclRedOpCreatePreMulSum, create_factor),
    ROUTINE(ncclRedOpDestroy, destroy_factor),
    ROUTINE(ncclMemAlloc, allocate),
    ROUTINE(ncclMemFree, deallocate),
    ROUTINE(ncclGetVersion, get_version),
    ROUTINE(ncclGetErrorString, get_error_string),
    ROUTINE(ncclGetLastError, get_last_error),
};

const Library nccl_library = {
    "NCCL",
    routines,
    COUNT_OF(routines),
    .invalid_value = ncclInvalidArgument,
    .invalid_handle = ncclInvalidArgument,
    .execution_failed = ncclUnhandledCudaError,
    .unseen_effects = UNSEEN_MEETS,
};
