#include "check/operations/operations.h"

#include "api/unseen.h"
#include "check/calls/failure.h"
#include "check/calls/graphs.h"
#include "check/calls/handle_rules.h"
#include "check/calls/rules.h"
#include "check/calls/settle.h"
#include "check/calls/table.h"
#include "check/ledger/recent.h"
#include "check/operations/operands.h"
#include "report/activity.h"

#include <errno.h>
#include <string.h>

void foreign_call_begin(Invocation *call) {
    call->entry = ENTRY_COUNT;
    call->saved_errno = errno;
    call->outer = invocation;
    invocation = call;
    current_call.refusal.cause = REFUSED_NOTHING;
    activity_count(TALLY_CALLS);
    defer_call_site();
}

void foreign_call_end(Invocation *call) {
    Finding *finding = call->finding;
    if (finding && settings()->api_errors_warn && finding->kind == FINDING_INVALID_CALL)
        finding->severity = SEVERITY_WARNING;
    for (unsigned i = 0; i < call->argument_count; i++)
        excuse_unwritten(argument_bits(&call->arguments[i]));
    if (finding) finding_report(finding);
    invocation = call->outer;
    errno = call->saved_errno;
}

bool operations_are_computed(void) {
    return engine_in_use()->run_operation != NULL;
}

/* ---- In the call ---- */

static cudaError_t admit_stream(const StreamOperation *operation, int *device) {
    int current = *device = engine_current_device();
    if (operation->is_outside_streams) return cudaSuccess;
    cudaError_t error = admit_handle(HANDLE_STREAM, operation->stream, "stream");
    *device = device_of_stream(operation->stream);
    if (error != cudaSuccess || *device == current || operation->is_for_any_device) return error;

    Finding *f = blame(FINDING_WRONG_DEVICE, NO_CAUSE);
    if (f) {
        finding_headline(f, "%s runs on device %d, but its stream belongs to device %d",
                         call_name(&f->arena), current, *device);
        note_handle(f, operation->stream);
        note_device_choice(f, recent_device_choice().step, current);
        finding_help(f, "call cudaSetDevice(%d) first, or make a stream for each device", *device);
    }
    return reject(cudaErrorInvalidResourceHandle);
}

/* With a scalar on the device, only the engine can tell; a null pointer then says so itself. */
static bool may_be_untouched(const StreamOperation *operation, const Operand *operand) {
    int index = operand_scalar_index(operation->operands, operation->operand_count, operand);
    if (index < 0 || operand->use != OPERAND_READ) return false;
    const Operand *scalar = &operation->operands[index];
    return scalar->space == SPACE_HOST ? scalar_is_zero(scalar, scalar->pointer)
                                       : !operand->pointer;
}

static cudaError_t admit_pointer(const Operand *operand, int64_t index, uint64_t pointer,
                                 int device) {
    SuspectOperand suspect = {operand, index, pointer, .device = device};
    OperandDiagnosis diagnosis = operand_diagnose(&suspect);
    if (!diagnosis.word) return cudaSuccess;
    Finding *f = blame(diagnosis.kind, diagnosis.cause);
    if (f) diagnosis.word(f, &suspect);
    return withhold(cudaErrorInvalidValue);
}

static cudaError_t admit_operand(const Operand *operand, int device) {
    Operand direct = operand->pointer_count ? operand_pointer_array(operand) : *operand;
    return admit_pointer(&direct, -1, (uintptr_t)direct.pointer, device);
}

/* An array of pointers has its values only once the stream's earlier work is done. False if that
 * cannot be awaited. */
static bool read_pointers(const Operand *operand, cudaStream_t stream, uint64_t *pointers) {
    if (any_capture_is_open()) return false;
    settle_later(stream);
    settle_kernels();
    return engine_calls.cudaStreamQuery(stream) == cudaSuccess &&
           engine_calls.cudaMemcpyAsync(pointers, operand->pointer,
                                        operand->pointer_count * sizeof *pointers,
                                        cudaMemcpyDefault, stream) == cudaSuccess &&
           engine_calls.cudaStreamSynchronize(stream) == cudaSuccess;
}

/* Where a real library does the work. Waiting would cost a GPU its speed, so this is done for the
 * first call from each place, and for each size of batch. */
static cudaError_t admit_pointees(const StreamOperation *operation, const Operand *operand,
                                  int device) {
    uint64_t place =
        hash_u64(call_site()) + hash_u64(operand->pointer_count) + (uintptr_t)operand->name;
    if (!cause_is_new((Cause){CAUSE_POINTER, hash_u64(place)})) return cudaSuccess;
    uint64_t *pointers = calloc(operand->pointer_count, sizeof *pointers);
    bool is_read = pointers && read_pointers(operand, call_stream(operation->stream), pointers);
    cudaError_t error = cudaSuccess;
    for (int64_t i = 0; is_read && i < operand->pointer_count && error == cudaSuccess; i++)
        error = admit_pointer(operand, i, pointers[i], device);
    free(pointers);
    return error;
}

cudaError_t check_operand(const Operand *operand) {
    return admit_operand(operand, engine_current_device());
}

/* Scalars come before what they scale, since that depends on their values. */
static cudaError_t admit_operands(const StreamOperation *operation, int device) {
    for (int scaled = false; scaled <= true; scaled++) {
        for (unsigned i = 0; i < operation->operand_count; i++) {
            const Operand *operand = &operation->operands[i];
            if ((operand->scaled_by != NULL) != scaled || operand_is_empty(operand)) continue;
            if (may_be_untouched(operation, operand)) continue;
            cudaError_t error = admit_operand(operand, device);
            if (error == cudaSuccess && operand->pointer_count && !operations_are_computed())
                error = admit_pointees(operation, operand, device);
            if (error != cudaSuccess) return error;
        }
    }
    return cudaSuccess;
}

static void show_to_captures(const StreamOperation *operation) {
    Arena arena = {0};
    uint64_t *pointers = ARENA_ARRAY(&arena, uint64_t, operation->operand_count);
    bool *may_write = ARENA_ARRAY(&arena, bool, operation->operand_count);
    size_t count = 0;
    for (unsigned i = 0; i < operation->operand_count; i++) {
        const Operand *operand = &operation->operands[i];
        if (operand_is_empty(operand) || operand->space != SPACE_DEVICE ||
            may_be_untouched(operation, operand))
            continue;
        pointers[count] = (uintptr_t)operand->pointer;
        may_write[count++] = operand->use != OPERAND_READ && !operand->pointer_count;
    }
    graph_remember_operation(call_stream(operation->stream), pointers, may_write, count);
    arena_release(&arena);
}

static void record(const StreamOperation *operation, int device) {
    if (!operation->is_outside_streams) settle_later(operation->stream);
    activity_event((TimelineEvent){
        .kind = EVENT_LAUNCH,
        .device = device,
        .site = call_site(),
        .name = this_step().call,
    });
}

void check_operation_was_issued(const StreamOperation *operation, unsigned effects) {
    StreamOperation described = *operation;
    described.parameters = invocation->parameters;
    unseen_work_tell(&described, effects);
}

cudaError_t check_operation(const StreamOperation *operation) {
    int device = 0;
    cudaError_t error = cudaSuccess;
    complete_call_site();
    if (operations_are_computed() || checking(CHECK_CALLS)) {
        error = admit_stream(operation, &device);
        if (error == cudaSuccess) error = admit_operands(operation, device);
    }
    if (error == cudaSuccess && any_capture_is_open() && !operation->is_outside_streams &&
        checking(CHECK_CALLS))
        show_to_captures(operation);
    if (error == cudaSuccess && operations_are_computed()) {
        StreamOperation described = *operation;
        described.parameters = invocation->parameters;
        error = engine_in_use()->run_operation(&described);
    } else if (operation->release) {
        operation->release(operation->arguments);
    }
    if (error == cudaSuccess) {
        if (operation->is_outside_streams) check_operation_was_issued(operation, 0);
        record(operation, device);
        return error;
    }
    judge_failure(error);
    for (unsigned i = 0; i < operation->operand_count; i++)
        if (operation->operands[i].use > OPERAND_READ)
            excuse_unwritten((uintptr_t)operation->operands[i].pointer);
    return error;
}

void check_operation_await(Pending *pending) {
    if (pending) engine_in_use()->await_operation(pending);
}

void check_written_from_outside(const void *base, size_t size) {
    engine_in_use()->mark_initialized(base, size);
}

/* ---- When the work runs ---- */

static void warn_of_non_finite(const OperandFault *fault) {
    FindingKind kind = fault->made == HOLDS_NAN ? FINDING_NAN_ORIGIN : FINDING_FLOAT_OVERFLOW;
    if (!verdict_wanted(kind, SEVERITY_WARNING, fault->work->site, NO_CAUSE)) return;
    Finding *f = finding_new(kind, fault->work->site, "%s", "");
    f->severity = SEVERITY_WARNING;
    word_non_finite_operand(f, &(SuspectOperand){fault->operand, .index = -1}, fault->made,
                            fault->given);
    finding_report(f);
}

static void report_fault(const OperandFault *fault) {
    const WorkFacts *work = fault->work;
    SuspectOperand suspect = {fault->operand, fault->index, fault->pointer, .device = work->device};
    OperandDiagnosis diagnosis = {
        FINDING_UNINITIALIZED_READ, {CAUSE_UNWRITTEN, fault->pointer}, NULL};
    Allocation allocation;
    if (fault->unwritten) {
        if (ledger_find_piece(fault->pointer, &allocation) ||
            ledger_find(fault->pointer, &allocation))
            diagnosis.cause.id = allocation.base;
    } else {
        settle_kernel_failed();
        diagnosis = operand_diagnose(&suspect);
        if (!diagnosis.word)
            diagnosis =
                (OperandDiagnosis){FINDING_OUT_OF_BOUNDS, NO_CAUSE, word_unreachable_operand};
    }
    if (!verdict_wanted(diagnosis.kind, SEVERITY_ERROR, work->site, diagnosis.cause)) return;

    Finding *f = finding_new(diagnosis.kind, work->site, "%s", "");
    if (diagnosis.word) {
        diagnosis.word(f, &suspect);
        f->error = cudaErrorIllegalAddress;
    } else {
        word_unwritten_operand(f, &suspect, fault->unwritten);
    }
    if (work->graph_site)
        finding_note(f, work->graph_site,
                     "a graph keeps the pointers that it was given, and was launched");
    finding_report(f);
}

/* The words need the call that issued the work, and this thread may be waiting in another. */
void explain_operand_fault(const OperandFault *fault) {
    static const Argument forgotten[FOREIGN_MAX_ARGUMENTS];
    Invocation issuer = {ENTRY_COUNT, fault->parameters, forgotten, .outer = invocation};
    for (const char *at = fault->parameters; at; at = strchr(at + 1, ',')) issuer.argument_count++;
    Call waiting = current_call;
    current_call = (Call){.name = fault->work->call, .site = fault->work->site};
    invocation = &issuer;
    (fault->made ? warn_of_non_finite : report_fault)(fault);
    invocation = issuer.outer;
    current_call = waiting;
}
