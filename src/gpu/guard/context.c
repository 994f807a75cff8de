/* What a check needs beside the address, and how that reaches it.
 *
 * A kernel's ticket gives the control block, the launch and the windows of its pointer parameters.
 * Calls pass on the first two, the list of shared, constant and local objects, and the chain of
 * callers. */
#include "gpu/guard/instrument.h"

#include <string.h>

enum { CONTROL, LAUNCH, OBJECTS, CALLERS, CONTEXT_SIZE };

static const struct {
    const char *name;
    PtxType type;
} passed_on[CONTEXT_SIZE] = {[CONTROL] = {"g_control", PTX_B64},
                             [LAUNCH] = {"g_launch", PTX_B32},
                             [OBJECTS] = {"g_objects", PTX_B64},
                             [CALLERS] = {"g_callers", PTX_B64}};

static void list_context(const Instrumented *f, PtxOperand *context) {
    context[CONTROL] = f->control;
    context[LAUNCH] = f->launch;
    context[OBJECTS] = f->objects;
    context[CALLERS] = f->callers;
}

void context_declare(Instrumented *f) {
    KirBuilder b = kir_rewrite(f->arena, f->function);
    f->control = kir_new_register(&b, passed_on[CONTROL].type);
    f->launch = kir_new_register(&b, passed_on[LAUNCH].type);
    f->objects = kir_new_register(&b, passed_on[OBJECTS].type);
    f->callers = kir_new_register(&b, passed_on[CALLERS].type);
    f->incident =
        kir_new_bytes(&b, PTX_SPACE_LOCAL, "g_incident", sizeof(Incident), _Alignof(Incident));
    if (f->function->is_kernel)
        f->ticket =
            kir_new_bytes(&b, PTX_SPACE_PARAM, "g_ticket",
                          ticket_size(f->sites->roots.count, f->tensors->count), _Alignof(Ticket));
    if (f->ticket && f->function->is_address_taken) {
        f->child_windows = ARENA_ARRAY(f->arena, WindowRegisters, f->sites->roots.count + 1);
        for (size_t i = 0; i < f->sites->roots.count; i++) {
            f->child_windows[i].low = kir_new_register(&b, PTX_B64);
            f->child_windows[i].high = kir_new_register(&b, PTX_B64);
        }
    }
    kir_finish(&b);
}

static void receive_ticket(KirBuilder *b, const Instrumented *f) {
    PtxOperand ticket = kir_variable(f->ticket);
    KIR_EMIT(b, "ld.param.b64", f->control, kir_address(ticket, offsetof(Ticket, control)));
    KIR_EMIT(b, "ld.param.b32", f->launch, kir_address(ticket, offsetof(Ticket, launch)));
    KIR_EMIT(b, "mov.b64", f->objects, kir_number(0));
    KIR_EMIT(b, "mov.b64", f->callers, kir_number(0));
    if (f->child_windows) child_receive(b, f);
}

static void receive_from_caller(KirBuilder *b, const Instrumented *f) {
    PtxOperand context[CONTEXT_SIZE];
    list_context(f, context);
    for (size_t i = 0; i < CONTEXT_SIZE; i++) {
        PtxType type = passed_on[i].type;
        PtxVariable *parameter = kir_new_variable(b, PTX_SPACE_PARAM, passed_on[i].name, type);
        KIR_EMIT(b, KIR_SPELL(b, "ld.param.%s", ptx_types[type].spelling), context[i],
                 kir_address(kir_variable(parameter), 0));
    }
}

/* The IR keeps an indirect call's prototype as it was written. */
static const char *extend_prototype(Arena *arena, const PtxCall *call) {
    const char *close = call->prototype ? strrchr(call->prototype, ')') : NULL;
    if (!close) return call->prototype;
    const char *list = arena_strndup(arena, call->prototype, close - call->prototype);
    for (size_t i = 0; i < CONTEXT_SIZE; i++)
        list = arena_printf(arena, "%s%s.param .%s _", list, call->argument_count + i ? ", " : "",
                            ptx_types[passed_on[i].type].spelling);
    return arena_printf(arena, "%s%s", list, close);
}

static PtxCall *extend_call(KirBuilder *b, const Instrumented *f, const KirSite *site) {
    const PtxCall *old = site->instruction->call;
    PtxCall *call = arena_copy(b->arena, old, sizeof *old);
    call->prototype = extend_prototype(b->arena, old);
    call->argument_count += CONTEXT_SIZE;
    call->arguments = ARENA_ARRAY(b->arena, PtxOperand, call->argument_count);
    for (uint32_t i = 0; i < old->argument_count; i++) call->arguments[i] = old->arguments[i];

    PtxOperand *context = &call->arguments[old->argument_count];
    list_context(f, context);
    PtxOperand earlier = KIR_VALUE(b, "shl.b64", f->callers, kir_number(f->unit->site_bits));
    context[CALLERS] = KIR_VALUE(b, "or.b64", earlier, kir_number(number_of(f, site) + 1));
    return call;
}

bool pass_context(Arena *arena, const KirFunction *function, const Instrumented *f) {
    KirBuilder b = kir_rewrite(arena, function->ptx);
    (f->ticket ? receive_ticket : receive_from_caller)(&b, f);
    for (uint32_t i = 0; i < function->ptx->instructions.count; i++) {
        PtxInstruction instruction = *function->instructions[i].ptx;
        kir_start(&b, i);
        KIR_FOR_EACH_SITE (site, f->sites, &instruction) {
            if (site->kind == SITE_CALL &&
                program_call_takes_context(f->unit->program, site->instruction->call))
                instruction.call = extend_call(&b, f, site);
        }
        kir_append(&b, instruction);
    }
    kir_finish(&b);
    return true;
}

WindowRegisters window_of_parameter(KirBuilder *b, const Instrumented *f, const KirSite *site) {
    return f->child_windows ? f->child_windows[site->parameter_root]
                            : window_in_ticket(b, f, site->parameter_root);
}

WindowRegisters window_in_ticket(KirBuilder *b, const Instrumented *f, uint32_t root) {
    PtxOperand ticket = kir_variable(f->ticket);
    uint32_t place = ticket_size(root, 0);
    PtxOperand low = kir_address(ticket, (uint32_t)(place + offsetof(Window, low)));
    PtxOperand high = kir_address(ticket, (uint32_t)(place + offsetof(Window, high)));
    low = KIR_VALUE(b, "ld.param.b64", low);
    return (WindowRegisters){low, KIR_VALUE(b, "ld.param.b64", high)};
}

PtxOperand rank_of(KirBuilder *b, PtxSpecial index, PtxSpecial size) {
    PtxOperand rank = KIR_VALUE(b, "mov.u64", kir_number(0));
    for (int axis = 2; axis >= 0; axis--) {
        PtxOperand step = KIR_VALUE(b, "mov.u32", kir_special(size + axis));
        step = KIR_VALUE(b, "cvt.u64.u32", step);
        PtxOperand own = KIR_VALUE(b, "mov.u32", kir_special(index + axis));
        rank = KIR_VALUE(b, "mad.lo.u64", rank, step, KIR_VALUE(b, "cvt.u64.u32", own));
    }
    return rank;
}

PtxOperand element_address(KirBuilder *b, const PtxInstruction *access, uint32_t element) {
    PtxAccess accesses[PTX_MAX_ACCESSES];
    ptx_accesses(access, accesses);
    int64_t offset = accesses[0].address->offset + element * ptx_type_size(access->types[0]);
    KirSite site = {.instruction = access, .access = accesses[0]};
    return KIR_VALUE(b, "mov.b64", generic_address(b, &site, offset));
}

void incident_begin(KirBuilder *b, const Instrumented *f) {
    KIR_EMIT(b, "st.local.b64", INCIDENT(f, control), f->control);
    KIR_EMIT(b, "st.local.b64", INCIDENT(f, objects), f->objects);
    KIR_EMIT(b, "st.local.b64", INCIDENT(f, callers), f->callers);
    KIR_EMIT(b, "st.local.b32", INCIDENT(f, launch), f->launch);
}

void incident_describe(KirBuilder *b, const Instrumented *f, PtxOperand address, PtxOperand root,
                       WindowRegisters object) {
    KIR_EMIT(b, "st.local.b64", INCIDENT(f, root), root);
    KIR_EMIT(b, "st.local.b64", INCIDENT(f, address), address);
    KIR_EMIT(b, "st.local.b64", INCIDENT(f, object.window.low), object.low);
    KIR_EMIT(b, "st.local.b64", INCIDENT(f, object.window.high), object.high);
}

void support_call(KirBuilder *b, const char *name, const PtxOperand *arguments, uint32_t count) {
    PtxFunction *callee = ARENA_NEW(b->arena, PtxFunction);
    callee->name = callee->unique_name = name;
    kir_call(b, callee, arguments, count);
}

static void submit(KirBuilder *b, const Instrumented *f, uint32_t site, const char *name) {
    KIR_EMIT(b, "st.local.b32", INCIDENT(f, site), kir_number(site));
    support_call(b, name, KIR_OPERANDS(KIR_VALUE(b, "mov.u64", kir_variable(f->incident))));
}

void incident_submit(KirBuilder *b, const Instrumented *f, const KirSite *site, const char *name) {
    submit(b, f, number_of(f, site), name);
}

void incident_report_instruction(KirBuilder *b, const Instrumented *f, Verdict verdict) {
    KIR_EMIT(b, "st.local.b32", INCIDENT(f, verdict), kir_number(verdict));
    submit(b, f, b->source->original - 1, "culprit_report");
}

void incident_report_if(KirBuilder *b, const Instrumented *f, PtxOperand fails, Verdict verdict,
                        const PtxOperand *shape) {
    PtxOperand resume = kir_new_label(b);
    kir_begin_cold(b, fails);
    incident_begin(b, f);
    if (shape) KIR_EMIT(b, "st.local.b32", INCIDENT(f, shape), *shape);
    incident_report_instruction(b, f, verdict);
    kir_end_cold(b, resume);
    kir_place(b, resume);
}
