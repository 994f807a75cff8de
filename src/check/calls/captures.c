/* Work escapes a capture if the capturing thread gives it to a stream outside, with a pointer that
 * captured work has too, and one of the two may write. Equal pointers are asked for, and not just
 * one allocation, since that may be a pool. */
#include "check/calls/captures.h"

#include "base/lock.h"
#include "base/map.h"
#include "check/calls/captured_pieces.h"
#include "check/calls/rules.h"
#include "check/calls/settle.h"
#include "check/words/streams.h"

/* Past this, the captures of earlier calls are forgotten. */
#define MAX_CAPTURED_SITES 65536

/* One call's use of one pointer. */
typedef struct Usage {
    Step step;
    const Kernel *kernel;
    cudaStream_t stream;
    bool may_write;
} Usage;

typedef struct OpenCapture {
    unsigned long long id;
    cudaStream_t origin;
    pthread_t thread;
    Step began;
    uint64_t serial;
    Map inside, outside; /* by pointer: the first Usage, or the first that may write */
    Arena usages;
} OpenCapture;

typedef struct Escape {
    Usage inside, outside;
    bool inside_was_first;
    uint64_t pointer;
    cudaStream_t origin;
    Step began;
} Escape;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static ARRAY(OpenCapture) captures; /* oldest first */
static Map beginnings_by_site;

FORK_SAFE_LOCK(mutex)

/* ---- Asking the engine ---- */

/* The id is 0 for a stream that is not capturing. False if the stream cannot be used now. */
static bool find_capture_id(cudaStream_t stream, unsigned long long *id) {
    Refusal kept = current_call.refusal;
    enum cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    cudaError_t error =
        engine_calls.cudaStreamGetCaptureInfo(stream, &status, id, NULL, NULL, NULL, NULL);
    current_call.refusal = kept;
    if (status != cudaStreamCaptureStatusActive) *id = 0;
    return error == cudaSuccess && status != cudaStreamCaptureStatusInvalidated;
}

bool stream_is_capturing(cudaStream_t stream) {
    enum cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    if (any_capture_is_open()) engine_calls.cudaStreamIsCapturing(stream, &status);
    return status != cudaStreamCaptureStatusNone;
}

cudaStream_t stream_of_call(void) {
    for (unsigned i = 0; i < invocation->argument_count; i++)
        if (invocation->arguments[i].type == ARGUMENT_STREAM)
            return call_stream((cudaStream_t)argument_bits(&invocation->arguments[i]));
    return call_stream(NULL);
}

/* ---- Beginning and ending ---- */

static bool is_own(const OpenCapture *capture) {
    return pthread_equal(capture->thread, pthread_self());
}

static bool began_in(const OpenCapture *capture, cudaStream_t stream) {
    return capture->origin == stream && (stream != cudaStreamPerThread || is_own(capture));
}

static cudaError_t begin(cudaStream_t stream, cudaError_t error) {
    if (error != cudaSuccess) return error;
    OpenCapture capture = {.origin = call_stream(stream),
                           .thread = pthread_self(),
                           .began = this_step(),
                           .serial = life_next_serial()};
    find_capture_id(stream, &capture.id);
    settle_count_capture(+1);
    lock();
    ARRAY_PUSH(&captures, capture);
    unlock();
    return cudaSuccess;
}

static void end(cudaStream_t stream) {
    lock();
    size_t kept = 0;
    for (size_t i = 0; i < captures.count; i++) {
        OpenCapture *capture = &captures.items[i];
        if (!began_in(capture, call_stream(stream))) {
            captures.items[kept++] = *capture;
            continue;
        }
        map_free(&capture->inside);
        map_free(&capture->outside);
        arena_release(&capture->usages);
        settle_count_capture(-1);
    }
    captures.count = kept;
    unlock();
}

cudaError_t check_cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    return begin(stream, engine_calls.cudaStreamBeginCapture(stream, mode));
}

cudaError_t check_cudaStreamBeginCaptureToGraph(cudaStream_t stream, cudaGraph_t graph,
                                                const cudaGraphNode_t *dependencies,
                                                const cudaGraphEdgeData *dependencyData,
                                                size_t numDependencies,
                                                enum cudaStreamCaptureMode mode) {
    return begin(stream, engine_calls.cudaStreamBeginCaptureToGraph(
                             stream, graph, dependencies, dependencyData, numDependencies, mode));
}

/* The capture that the latest cudaStreamEndCapture of this thread was about. */
static _Thread_local Step ended;

/* The capture that began in the stream; or else the thread's latest, or anyone's. */
static Step beginning_near(cudaStream_t stream) {
    Step best = {0};
    int best_rank = 0;
    lock();
    for (size_t i = 0; i < captures.count; i++) {
        const OpenCapture *capture = &captures.items[i];
        int rank = 2 * began_in(capture, stream) + is_own(capture);
        if (rank >= best_rank) best = capture->began, best_rank = rank;
    }
    unlock();
    return best;
}

cudaError_t check_cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph) {
    ended = beginning_near(call_stream(stream));
    cudaError_t error = engine_calls.cudaStreamEndCapture(stream, pGraph);
    Refusal kept = current_call.refusal;
    if (!stream_is_capturing(stream)) end(stream);
    current_call.refusal = kept;
    return error;
}

/* ---- Notes ---- */

static void note_beginning(Finding *finding, StackId site) {
    if (site != STACK_NONE) finding_note(finding, site, "the capture began");
}

void note_open_capture(Finding *finding) {
    bool is_ending = invocation->entry == ENTRY_cudaStreamEndCapture;
    note_beginning(finding, (is_ending ? ended : beginning_near(stream_of_call())).site);
}

void note_capture_of(Finding *finding, StackId site) {
    lock();
    StackId beginning = (StackId)(uintptr_t)map_get(&beginnings_by_site, site);
    unlock();
    note_beginning(finding, beginning);
}

void help_with_stale_graph(Finding *finding) {
    finding_help(finding, "a graph keeps the pointers that it was given: after the memory has "
                          "moved, capture again, or update the graph with cudaGraphExecUpdate");
}

/* ---- Escapes ---- */

static const char *say_usage(Arena *arena, const Usage *usage) {
    return usage->kernel ? arena_printf(arena, "kernel `%s`", say_kernel(arena, usage->kernel))
                         : step_name(arena, usage->step);
}

static void word_escape(Finding *f, const Escape *escape, const Allocation *allocation) {
    Arena *arena = &f->arena;
    const char *origin = say_stream(arena, escape->origin);
    finding_headline(f, "%s goes into %s while %s is being captured, so no replay will have it",
                     say_usage(arena, &escape->outside),
                     say_stream_beside(arena, escape->outside.stream, escape->origin),
                     say_stream_beside(arena, escape->origin, escape->outside.stream));
    finding_underline(f, (SourceSpan){0}, "runs once, now, before any of the captured work");
    note_beginning(f, escape->began.site);
    finding_note(f, escape->inside.step.site, "%s, which is given %s too, was captured",
                 say_usage(arena, &escape->inside),
                 say_code(arena, allocation_name(arena, allocation), "that memory"));
    note_allocation(f, allocation);
    if (!stream_is_default(escape->outside.stream))
        finding_help(f,
                     "put it into %s; or have its stream join the capture, by waiting with "
                     "cudaStreamWaitEvent for an event recorded in that one",
                     origin);
    else if (escape->outside.kernel)
        finding_help(f, "launch it into %s: `<<<grid, block, 0, stream>>>`", origin);
    else
        finding_help(f, "use the call's Async form, and give it %s", origin);
    finding_help(f, "if it is meant to run only once, move it out of the capture");
}

/* Work that names a stream of its own, and takes nothing from the captured work, may be set-up. */
static void report_escape(const Escape *escape) {
    bool is_sure = stream_is_default(escape->outside.stream) ||
                   (escape->inside_was_first && escape->inside.may_write);
    Severity severity = is_sure ? SEVERITY_ERROR : SEVERITY_WARNING;
    StackId site = escape->outside.step.site;
    Allocation allocation;
    if (!ledger_find(escape->pointer, &allocation) ||
        !verdict_wanted(FINDING_ESCAPED_CAPTURE, severity, site, NO_CAUSE))
        return;
    Finding *f = finding_new(FINDING_ESCAPED_CAPTURE, site, "%s", "");
    f->severity = severity;
    word_escape(f, escape, &allocation);
    finding_report(f);
    cause_claim((Cause){CAUSE_UNWRITTEN, allocation.base});
}

/* Memory that is allocated during a capture and then filled at once is being made on first use. */
static bool is_initialisation(const OpenCapture *capture, uint64_t pointer) {
    Allocation allocation;
    return ledger_find(pointer, &allocation) && allocation.life.serial > capture->serial;
}

/* Fills in `escape` if this shows one. */
static void add_usage(OpenCapture *capture, bool is_inside, uint64_t pointer, Usage usage,
                      Escape *escape) {
    Map *own = is_inside ? &capture->inside : &capture->outside;
    const Usage *other = map_get(is_inside ? &capture->outside : &capture->inside, pointer);
    const Usage *known = map_get(own, pointer);
    bool is_news = !known || (usage.may_write && !known->may_write);
    if (is_news) map_put(own, pointer, arena_copy(&capture->usages, &usage, sizeof usage));
    if (escape->pointer || !other || !(usage.may_write || other->may_write)) return;
    if (is_inside && (!is_news || is_initialisation(capture, pointer))) return;
    *escape = (Escape){is_inside ? usage : *other,
                       is_inside ? *other : usage,
                       !is_inside,
                       pointer,
                       capture->origin,
                       capture->began};
}

static void remember_site(const OpenCapture *capture) {
    if (capture->began.site == STACK_NONE) return;
    if (beginnings_by_site.count >= MAX_CAPTURED_SITES) map_free(&beginnings_by_site);
    map_put(&beginnings_by_site, call_site(), (void *)(uintptr_t)capture->began.site);
}

/* Destroying its stream ends a capture too. */
static bool is_still_open(cudaStream_t origin) {
    Handle handle;
    if (!handles_find(origin, &handle) || !life_is_over(&handle.life)) return true;
    end(origin);
    return false;
}

void judge_work_beside_captures(cudaStream_t stream, const Kernel *kernel,
                                const PointerUse *operands, size_t count) {
    unsigned long long id;
    if (!any_capture_is_open() || !find_capture_id(stream, &id)) return;
    if (id) captured_pieces_add(stream, operands, count);
    Escape escape = {0};
    lock();
    for (size_t i = 0; i < captures.count; i++) {
        OpenCapture *capture = &captures.items[i];
        if (id ? capture->id != id : !is_own(capture)) continue;
        if (id) remember_site(capture);
        for (size_t j = 0; j < count; j++) {
            Usage usage = {this_step(), kernel, call_stream(stream), operands[j].may_write};
            if (operands[j].pointer) add_usage(capture, id, operands[j].pointer, usage, &escape);
        }
    }
    unlock();
    if (escape.pointer && is_still_open(escape.origin)) report_escape(&escape);
}
