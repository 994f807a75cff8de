#include "libraries/call.h"

#include "base/fatal.h"
#include "base/text.h"
#include "check/calls/refusals.h"
#include "check/calls/rules.h"
#include "check/operations/operations.h"
#include "libraries/effects.h"
#include "libraries/prototypes.h"
#include "report/activity.h"

#include <string.h>

typedef struct LibraryCall {
    const LibraryExport *export;
    const CallFrame *frame;
    const PrototypeParameter *parameters;
    Invocation invocation;
    int failure;
    bool is_unchecked;
    bool is_passed_on, is_unknown, has_operation; /* these decide its effects on a GPU */
    bool is_decided; /* it was passed on or withheld, so `result` is the program's */
    CallResult result;
} LibraryCall;

_Thread_local bool library_is_calling_out;

static _Thread_local LibraryCall *current;
static _Atomic bool has_unseen_handles;

/* ---- Arguments ---- */

static const void *value_of(const PrototypeParameter *parameter) {
    const CallFrame *frame = current->frame;
    unsigned place = parameter->place;
    if (parameter->is_real) return &frame->vectors[place];
    return place < ARCH_CALL_REGISTERS ? &frame->registers[place]
                                       : &frame->stack->words[place - ARCH_CALL_REGISTERS];
}

static const PrototypeParameter *parameter_named(const char *name) {
    for (const PrototypeParameter *parameter = current->parameters; parameter->name; parameter++)
        if (parameter->start[0] == name[0] && parameter->start[1] == name[1] &&
            strcmp(parameter->name, name) == 0)
            return parameter;
    return NULL;
}

bool library_has(const char *parameter) {
    return parameter_named(parameter) != NULL;
}

static const PrototypeParameter *existing_parameter(const char *name) {
    const PrototypeParameter *parameter = parameter_named(name);
    if (!parameter) fatal(OUR_BUG "%s has no parameter `%s`", current->export->symbol, name);
    return parameter;
}

int64_t library_integer(const char *parameter) {
    const PrototypeParameter *found = existing_parameter(parameter);
    int64_t bits = *(const int64_t *)value_of(found);
    return found->is_narrow ? (int32_t)bits : bits;
}

double library_real(const char *parameter) {
    return *(const double *)value_of(existing_parameter(parameter));
}

void *library_pointer(const char *parameter) {
    return (void *)*(const uint64_t *)value_of(existing_parameter(parameter));
}

Pointee library_pointee(const char *parameter) {
    return existing_parameter(parameter)->pointee;
}

unsigned library_position(const char *parameter) {
    return (unsigned)(existing_parameter(parameter) - current->parameters);
}

const char *library_parameter(unsigned position) {
    return current->parameters[position].name;
}

const char *library_call_name(void) {
    return current->export->name;
}

const void *library_variant(void) {
    return current->export->prototype->routine->variant;
}

int library_major_version(void) {
    return current->export->major_version;
}

const Library *library_in_call(void) {
    return current->export->prototype->library;
}

/* ---- NVIDIA's library ---- */

bool library_is_real(void) {
    return !operations_are_computed();
}

int library_pass_on(void) {
    ASSERT(library_is_real());
    if (!current->is_decided) {
        current->is_decided = current->is_passed_on = library_is_calling_out = true;
        CallResult result = call_frame_invoke(current->export->real, current->frame);
        library_is_calling_out = false;
        current->result = result;
    }
    return (int)current->result.integer;
}

int library_withhold(int status) {
    current->is_decided = true;
    current->result.integer = (uint64_t)status;
    return library_fail(status);
}

bool library_has_unseen_handles(void) {
    return has_unseen_handles;
}

void library_note_unseen_handles(void) {
    has_unseen_handles = true;
}

/* Said once for each library, since a framework makes many such calls. */
static void remark_unchecked(void) {
    static _Thread_local const Library *last;
    current->is_unchecked = current->is_unknown = true;
    library_note_unseen_handles();
    if (last == library_in_call()) return;
    last = library_in_call();
    activity_remark("some calls went to %s unchecked; docs/supported.md lists the checked ones",
                    last->title);
}

bool library_went_unchecked(void) {
    return current->is_unchecked;
}

/* ---- Endings ---- */

/* Whatever NVIDIA's library makes of a call that its routine gives up, we do not know. */
int library_fail(int status) {
    current->is_unknown = true;
    return current->failure = status;
}

int library_failure(void) {
    return current->failure;
}

static int reject_with(const char *parameter, const char *help, const char *sentence) {
    if (library_is_real() && library_pass_on() == 0) {
        remark_unchecked();
        return 0;
    }
    Finding *f = blame(FINDING_INVALID_CALL, NO_CAUSE);
    if (f) {
        finding_headline(f, "%s fails: %s", call_name(&f->arena), sentence);
        SourceSpan span = argument_span(&f->arena, parameter);
        if (span.text) finding_underline(f, span, "passed as `%s`", parameter);
        if (help) finding_help(f, "%s", help);
    }
    return library_fail(library_in_call()->invalid_value);
}

int library_reject(const char *parameter, const char *help, const char *format, ...) {
    Text sentence = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&sentence, format, args);
    va_end(args);
    int status = reject_with(parameter, help, text_string(&sentence));
    text_free(&sentence);
    return status;
}

/* Not every one of NVIDIA's calls looks before it follows a pointer. */
int library_reject_null(const char *parameter) {
    library_withhold(library_in_call()->invalid_value);
    return library_reject(parameter, "pass the address of a variable, with `&`",
                          "%s is a null pointer", parameter);
}

static int refuse(const char *feature) {
    Finding *f = blame(FINDING_UNSUPPORTED, NO_CAUSE);
    if (f) explain_unsupported(f, call_name(&f->arena), feature);
    return library_withhold(current->export->unsupported);
}

int library_unsupported(const char *format, ...) {
    if (library_is_real()) {
        remark_unchecked();
        return library_fail(library_pass_on());
    }
    Text feature = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&feature, format, args);
    va_end(args);
    int status = refuse(text_string(&feature));
    text_free(&feature);
    return status;
}

bool library_admit(const Operand *operand) {
    if (check_operand(operand) == cudaSuccess) return true;
    library_withhold(library_in_call()->invalid_value);
    return false;
}

int library_run(const StreamOperation *operation) {
    const Library *library = library_in_call();
    if (!library_is_real() && library->load && !library->load()) {
        if (operation->release) operation->release(operation->arguments);
        return library_fail(current->export->unsupported);
    }
    cudaError_t error = check_operation(operation);
    if (error != cudaSuccess)
        return library_withhold(error == cudaErrorInvalidValue ? library->invalid_value
                                                               : library->execution_failed);
    if (!library_is_real()) return 0;
    int status = library_pass_on();
    current->has_operation = true;
    current->is_unknown |= status != 0;
    if (!current->is_unknown) effects_of_operation(library, operation);
    if (status == library->invalid_value)
        reject_with(NULL, "compare the arguments with the call's reference",
                    "NVIDIA's library finds an invalid value");
    return status;
}

/* ---- The call ---- */

static void describe_arguments(LibraryCall *call, Argument *arguments) {
    unsigned count = 0;
    for (const PrototypeParameter *at = call->parameters; at->name; at++)
        arguments[count++] = (Argument){value_of(at), sizeof(uint64_t),
                                        at->is_stream ? ARGUMENT_STREAM : ARGUMENT_OTHER};
    call->invocation.parameters = call->export->prototype->parameters;
    call->invocation.arguments = arguments;
    call->invocation.argument_count = count;
}

static void tell_remaining_effects(const LibraryCall *call) {
    if (call->is_unknown)
        effects_of_unknown_call(library_in_call());
    else if (!call->has_operation)
        effects_of_other_call(library_in_call(), call->export->name);
}

CallResult library_call(const LibraryExport *export, const CallFrame *frame) {
    const Prototype *prototype = export->prototype;
    const Routine *routine = prototype ? prototype->routine : NULL;
    LibraryCall call = {.export = export, .frame = frame}, *outer = current;
    Argument arguments[FOREIGN_MAX_ARGUMENTS];
    current = &call;
    if (routine) {
        call.parameters = prototype_parameters(prototype);
        describe_arguments(&call, arguments);
    }
    foreign_call_begin(&call.invocation);

    CallResult own = {0};
    if (library_is_real() ? !export->real : !routine)
        refuse(prototype || !export->real ? NULL : export->vendor);
    else if (routine)
        own = call_frame_invoke(routine->function, frame);
    else
        remark_unchecked();
    if (library_is_real()) library_pass_on();
    if (call.is_passed_on) tell_remaining_effects(&call);

    foreign_call_end(&call.invocation);
    current = outer;
    return call.is_decided ? call.result : own;
}
