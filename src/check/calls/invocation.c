/* Blame, and the way from a parameter's name to its value and its text in the source. */
#include "check/calls/invocation.h"

#include "base/settings.h"
#include "base/text.h"
#include "check/calls/settle.h"
#include "check/calls/table.h"
#include "check/engine.h"
#include "check/ledger/recent.h"
#include "check/words/history.h"
#include "check/words/phrases.h"

#include <string.h>

_Thread_local Invocation *invocation;

static Finding *blame_with(FindingKind kind, Severity severity, Cause cause) {
    if (invocation->is_judged) return NULL;
    invocation->is_judged = true;
    if (!checking(CHECK_CALLS) && !kind_is_about_coverage(kind)) return NULL;

    complete_call_site();
    settle_kernels();
    if (engine_sticky_error() != cudaSuccess && kernel_has_failed()) return NULL;
    invocation->has_verdict = true;
    if (!verdict_wanted(kind, severity, call_site(), cause)) return NULL;
    invocation->finding = finding_new(kind, call_site(), "%s", kind_summary(kind));
    invocation->finding->severity = severity;
    return invocation->finding;
}

Finding *blame(FindingKind kind, Cause cause) {
    return blame_with(kind, SEVERITY_ERROR, cause);
}

Finding *blame_lightly(FindingKind kind, Cause cause) {
    return blame_with(kind, SEVERITY_WARNING, cause);
}

void excuse_unwritten(uint64_t pointer) {
    Allocation allocation;
    if (!invocation->has_verdict || !checking(CHECK_INIT)) return;
    if (ledger_find_piece(pointer, &allocation) || ledger_find(pointer, &allocation))
        cause_claim((Cause){CAUSE_UNWRITTEN, allocation.base});
}

void report_blame_early(void) {
    if (invocation->finding) finding_report(invocation->finding);
    invocation->finding = NULL;
    invocation->is_judged = invocation->has_verdict = false;
}

cudaError_t reject(cudaError_t error) {
    cudaError_t sticky = engine_sticky_error();
    return sticky == cudaSuccess ? error : sticky;
}

cudaError_t withhold(cudaError_t error) {
    invocation->is_withheld = true;
    return reject(error);
}

static const char *program_call(void) {
    return current_call.name ? current_call.name : entry_name(invocation->entry);
}

Step this_step(void) {
    return (Step){program_call(), call_site()};
}

Ending this_ending(Fate fate) {
    return (Ending){
        .fate = fate,
        .serial = life_next_serial(),
        .step = this_step(),
        .last_launch = recent_launch(),
    };
}

const char *call_name(Arena *arena) {
    return strcmp(program_call(), "<<<>>>") == 0 ? "the launch" : step_name(arena, this_step());
}

/* A declaration runs up to a comma or the closing bracket, and ends in the parameter's name. */
static const char *declaration_at(unsigned index, const char **name, size_t *name_length) {
    const char *start = invocation->parameters + 1;
    for (; index > 0; index--) start += strcspn(start, ",") + 1;
    const char *end = start + strcspn(start, ",)");
    for (*name = end; *name > start && !strchr(" *", (*name)[-1]);) (*name)--;
    *name_length = (size_t)(end - *name);
    return start;
}

Parameter parameter_at(Arena *arena, unsigned index) {
    const char *name;
    size_t length;
    const char *declaration = declaration_at(index, &name, &length);
    return (Parameter){
        .name = arena_strndup(arena, name, length),
        .is_pointer = memchr(declaration, '*', (size_t)(name - declaration)) != NULL,
    };
}

const Argument *argument_named(const char *parameter) {
    for (unsigned i = 0; parameter && i < invocation->argument_count; i++) {
        const char *name;
        size_t length;
        declaration_at(i, &name, &length);
        if (strncmp(parameter, name, length) == 0 && !parameter[length])
            return &invocation->arguments[i];
    }
    return NULL;
}

static SourceSpan configuration_span(Arena *arena, const Frame *at, const char *parameter) {
    static const char *const configuration[] = {"gridDim", "blockDim", "sharedMem", "stream"};
    for (unsigned i = 0; i < COUNT_OF(configuration); i++)
        if (strcmp(parameter, configuration[i]) == 0)
            return source_launch_configuration(arena, at, i);
    return (SourceSpan){0};
}

/* A call of the driver API has its arguments in an order of its own. */
static SourceSpan driver_span(Arena *arena, const Frame *at, const char *parameter) {
    const char *list = current_call.driver_parameters;
    for (unsigned index = 0; *list; index++) {
        size_t length = strcspn(list, ",");
        if (strncmp(list, parameter, length) == 0 && !parameter[length])
            return source_argument(arena, at, program_call(), index);
        list += length + (list[length] == ',');
    }
    return (SourceSpan){0};
}

SourceSpan argument_span(Arena *arena, const char *parameter) {
    const Argument *argument = argument_named(parameter);
    const Frame *at = trace_of_host(call_site()).where;
    if (!argument) return (SourceSpan){0};
    if (strcmp(program_call(), "<<<>>>") == 0) return configuration_span(arena, at, parameter);
    const char *order = current_call.driver_parameters;
    if (order && strcmp(order, CALL_SAME_PARAMETERS) != 0) return driver_span(arena, at, parameter);
    return source_argument(arena, at, call_name(arena),
                           (unsigned)(argument - invocation->arguments));
}

const char *argument_text(Arena *arena, const char *parameter) {
    return without_casts(argument_span(arena, parameter).text);
}

const char *say_argument(Arena *arena, const char *parameter, const char *otherwise) {
    return say_code(arena, argument_text(arena, parameter), otherwise);
}

uint64_t argument_bits(const Argument *argument) {
    uint64_t bits = 0;
    if (argument->size >= sizeof bits)
        memcpy(&bits, argument->value, sizeof bits); /* one load */
    else
        memcpy(&bits, argument->value, argument->size);
    return bits;
}
