/* CUDA follows a dead handle without looking and often crashes, so such a call is withheld. A
 * handle that the ledger lacks may be a library's, and is blamed only once CUDA rejects it. */
#include "check/calls/handle_rules.h"

#include "check/calls/graphs.h"
#include "check/calls/rules.h"

#include <inttypes.h>

typedef struct HandleRule {
    ArgumentType argument, result;
    const char *noun, *creator;
} HandleRule;

static const HandleRule handle_types[] = {
    [HANDLE_STREAM] = {ARGUMENT_STREAM, ARGUMENT_NEW_STREAM, "stream", "cudaStreamCreate"},
    [HANDLE_EVENT] = {ARGUMENT_EVENT, ARGUMENT_NEW_EVENT, "event", "cudaEventCreate"},
    [HANDLE_GRAPH_EXEC] = {ARGUMENT_GRAPH_EXEC, ARGUMENT_NEW_GRAPH_EXEC, "executable graph",
                           "cudaGraphInstantiate"},
    [HANDLE_ARRAY] = {ARGUMENT_ARRAY, ARGUMENT_NEW_ARRAY, "array", "cudaMallocArray"},
};

static bool is_handle(const Argument *argument, HandleKind *kind) {
    for (*kind = 0; argument->type != ARGUMENT_OTHER && *kind < COUNT_OF(handle_types); ++*kind)
        if (handle_types[*kind].argument == argument->type) return true;
    return false;
}

static bool is_new_handle(const Argument *argument, HandleKind *kind) {
    for (*kind = 0; argument->type > ARGUMENT_NEW_POINTER && *kind < COUNT_OF(handle_types);
         ++*kind)
        if (handle_types[*kind].result == argument->type) return true;
    return false;
}

static bool is_default_stream(HandleKind kind, const void *value) {
    return kind == HANDLE_STREAM &&
           (!value || value == cudaStreamLegacy || value == cudaStreamPerThread);
}

static bool find_handle(HandleKind kind, const void *value, Handle *handle) {
    return !is_default_stream(kind, value) && handles_find(value, handle) && handle->kind == kind;
}

static const char *say_handle(Arena *arena, HandleKind kind, const char *parameter) {
    const char *text = argument_text(arena, parameter), *noun = handle_types[kind].noun;
    const Argument *argument = argument_named(parameter);
    if (!text || argument->type == ARGUMENT_OTHER) return arena_printf(arena, "its %s", noun);
    return arena_printf(arena, "the %s `%s`", noun, text);
}

void note_handle(Finding *finding, const void *value) {
    Handle handle;
    if (!handles_find(value, &handle)) return;
    finding_note(finding, handle.life.made.site, "%s created the %s on device %d",
                 step_name(&finding->arena, handle.life.made), handle_types[handle.kind].noun,
                 handle.life.device);
}

static FindingKind kind_of_dead_handle(const Handle *handle) {
    if (handle->life.ending.fate == FATE_RESET) return FINDING_USE_AFTER_RESET;
    if (handle->kind != HANDLE_ARRAY) return FINDING_INVALID_HANDLE;
    return invocation->entry == ENTRY_cudaFreeArray ? FINDING_DOUBLE_FREE : FINDING_USE_AFTER_FREE;
}

static void blame_dead_handle(const Handle *handle, const char *parameter) {
    Finding *f = blame(kind_of_dead_handle(handle), cause_of_late_use(&handle->life));
    if (!f) return;
    Arena *arena = &f->arena;
    finding_headline(f, "%s uses %s, which %s", call_name(arena),
                     say_handle(arena, handle->kind, parameter),
                     say_ending(arena, &handle->life, "destroyed"));
    finding_underline(f, argument_span(arena, parameter), "no longer exists");
    note_handle(f, handle->value);
    explain_ending(f, &handle->life, "destroyed",
                   arena_printf(arena, "destroy the %s once, after everything that uses it",
                                handle_types[handle->kind].noun));
    finding_note(f, STACK_NONE, "CUDA may crash on this, so Culprit fails the call instead");
}

static bool is_dead(HandleKind kind, const void *value, Handle *handle) {
    return find_handle(kind, value, handle) && life_is_over(&handle->life) && checking(CHECK_CALLS);
}

cudaError_t admit_handle(HandleKind kind, const void *value, const char *parameter) {
    Handle handle;
    if (!is_dead(kind, value, &handle)) return cudaSuccess;
    blame_dead_handle(&handle, parameter);
    return withhold(cudaErrorInvalidResourceHandle);
}

cudaError_t admit_handles(void) {
    for (unsigned i = 0; i < invocation->argument_count; i++) {
        const Argument *argument = &invocation->arguments[i];
        HandleKind kind;
        Handle handle;
        if (!is_handle(argument, &kind)) continue;
        if (!is_dead(kind, (const void *)argument_bits(argument), &handle)) continue;
        Arena arena = {0};
        cudaError_t error = admit_handle(kind, handle.value, parameter_at(&arena, i).name);
        arena_release(&arena);
        return error;
    }
    return cudaSuccess;
}

void record_new_handles(void) {
    for (unsigned i = 0; i < invocation->argument_count; i++) {
        HandleKind kind;
        if (!is_new_handle(&invocation->arguments[i], &kind)) continue;
        void *const *result = (void *const *)argument_bits(&invocation->arguments[i]);
        const Argument *flags = argument_named("flags");
        if (!result || !*result) continue;
        handles_add((Handle){
            .value = *result,
            .kind = kind,
            .flags = flags ? (unsigned)argument_bits(flags) : 0,
            .life = {.device = engine_current_device(), .made = this_step()},
        });
    }
}

static void blame_never_created(HandleKind kind, uint64_t value, unsigned index) {
    Finding *f = blame(FINDING_INVALID_HANDLE, NO_CAUSE);
    if (!f) return;
    Arena *arena = &f->arena;
    const char *parameter = parameter_at(arena, index).name;
    finding_headline(f, "%s uses %s, which was never created", call_name(arena),
                     say_handle(arena, kind, parameter));
    finding_underline(f, argument_span(arena, parameter), "holds %#" PRIx64, value);
    finding_help(f, "declaring the variable does not make the %s: call %s first",
                 handle_types[kind].noun, handle_types[kind].creator);
}

void blame_unknown_handle(void) {
    for (unsigned i = 0; i < invocation->argument_count; i++) {
        HandleKind kind;
        Handle handle;
        if (!is_handle(&invocation->arguments[i], &kind)) continue;
        const void *value = (const void *)argument_bits(&invocation->arguments[i]);
        bool may_be_default = invocation->entry != ENTRY_cudaStreamDestroy;
        if (!(may_be_default && is_default_stream(kind, value)) &&
            !find_handle(kind, value, &handle))
            blame_never_created(kind, (uintptr_t)value, i);
    }
}

int device_of_stream(cudaStream_t stream) {
    Handle handle;
    return find_handle(HANDLE_STREAM, stream, &handle) ? handle.life.device
                                                       : engine_current_device();
}

/* The record is found before the engine acts, as another thread may then get the same handle. */
static cudaError_t record_end(const Handle *handle, cudaError_t error) {
    if (error == cudaSuccess && handle->value) handles_end(handle, this_ending(FATE_RELEASED));
    return error;
}

static Handle record_of(HandleKind kind, const void *value) {
    Handle handle;
    return find_handle(kind, value, &handle) ? handle : (Handle){0};
}

cudaError_t check_cudaStreamDestroy(cudaStream_t stream) {
    Handle handle = record_of(HANDLE_STREAM, stream);
    return record_end(&handle, engine_calls.cudaStreamDestroy(stream));
}

cudaError_t check_cudaEventDestroy(cudaEvent_t event) {
    Handle handle = record_of(HANDLE_EVENT, event);
    return record_end(&handle, engine_calls.cudaEventDestroy(event));
}

cudaError_t check_cudaFreeArray(cudaArray_t array) {
    Handle handle = record_of(HANDLE_ARRAY, array);
    return record_end(&handle, engine_calls.cudaFreeArray(array));
}

cudaError_t check_cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
    Handle handle = record_of(HANDLE_GRAPH_EXEC, graphExec);
    graph_uses_forget(graphExec);
    return record_end(&handle, engine_calls.cudaGraphExecDestroy(graphExec));
}
