/* Gives a ticket to each kernel that a kernel launches.
 *
 * The child's name stands for its version with every guard, whose buffer of arguments so has room
 * for one. It gets the host's launch, and the site that launches it as its first caller. Its
 * windows are empty, and it looks them up. No race is watched in it. */
#include "gpu/guard/instrument.h"

static void write_ticket(KirBuilder *b, const Instrumented *f, const KirSite *site,
                         PtxOperand buffer) {
    int64_t start = (int64_t)align_up(site->child->arguments_size, _Alignof(Ticket));
    int64_t end = (int64_t)program_guarded_size(f->unit->program, site->child);
    PtxOperand done = kir_new_label(b);
    kir_branch(b, KIR_VALUE(b, "setp.eq.u64", buffer, kir_number(0)), done);
    for (int64_t at = start; at < end; at += sizeof(uint64_t))
        KIR_EMIT(b, "st.b64", kir_address(buffer, at), kir_number(0));
    PtxOperand ticket = KIR_VALUE(b, "add.u64", buffer, kir_number(start));
    KIR_EMIT(b, "st.b64", kir_address(ticket, offsetof(Ticket, control)), f->control);
    KIR_EMIT(b, "st.b32", kir_address(ticket, offsetof(Ticket, launch)), f->launch);
    KIR_EMIT(b, "st.b32", kir_address(ticket, offsetof(Ticket, caller)),
             kir_number(number_of(f, site) + 1));
    kir_place(b, done);
}

bool pass_tickets(Arena *arena, const KirFunction *function, const Instrumented *f) {
    KirBuilder b = kir_rewrite(arena, function->ptx);
    for (uint32_t i = 0; i < function->ptx->instructions.count; i++) {
        const PtxInstruction *instruction = function->instructions[i].ptx;
        kir_start(&b, i);
        kir_append(&b, *instruction);
        KIR_FOR_EACH_SITE (site, f->sites, instruction) {
            if (site->kind == SITE_LAUNCH) write_ticket(&b, f, site, instruction->operands[0]);
        }
    }
    kir_finish(&b);
    return true;
}

/* A block of the device heap may be freed while the child runs, so that is left to the guards. */
static void look_up_window(KirBuilder *b, const Instrumented *f, const KirParameterRoot *root,
                           WindowRegisters window) {
    PtxOperand incident = KIR_VALUE(b, "mov.u64", kir_variable(f->incident));
    PtxOperand found = KIR_VALUE(b, "add.u64", incident, kir_number(offsetof(Incident, object)));
    PtxOperand parameter = kir_variable((PtxVariable *)root->parameter);
    PtxOperand pointer = KIR_VALUE(b, "ld.param.b64", kir_address(parameter, root->offset));
    support_call(b, "culprit_find", KIR_OPERANDS(incident, found, pointer));
    PtxOperand identity = KIR_VALUE(b, "ld.local.b32", INCIDENT(f, object.identity));
    PtxOperand stays = KIR_VALUE(b, "setp.eq.u32", identity, kir_number(IDENTITY_LIVE));
    stays = KIR_VALUE(b, "setp.eq.or.u32", identity, kir_number(IDENTITY_LASTING), stays);
    kir_when(stays, KIR_EMIT(b, "ld.local.b64", window.low, INCIDENT(f, object.window.low)));
    kir_when(stays, KIR_EMIT(b, "ld.local.b64", window.high, INCIDENT(f, object.window.high)));
}

void child_receive(KirBuilder *b, const Instrumented *f) {
    KIR_EMIT(b, "ld.param.u32", f->callers,
             kir_address(kir_variable(f->ticket), offsetof(Ticket, caller)));
    for (uint32_t i = 0; i < f->sites->roots.count; i++) {
        WindowRegisters given = window_in_ticket(b, f, i);
        KIR_EMIT(b, "mov.b64", f->child_windows[i].low, given.low);
        KIR_EMIT(b, "mov.b64", f->child_windows[i].high, given.high);
    }
    PtxOperand done = kir_new_label(b);
    kir_branch(b, KIR_VALUE(b, "setp.eq.u64", f->callers, kir_number(0)), done);
    incident_begin(b, f);
    for (uint32_t i = 0; i < f->sites->roots.count; i++)
        look_up_window(b, f, &f->sites->roots.items[i], f->child_windows[i]);
    kir_place(b, done);
}
