/* Finds threads of a block that wait at different barriers, and lanes outside their own mask.
 *
 * Each barrier gets a code, all of them with as many ones. The barrier becomes one vote of the
 * block for each bit. Where two codes meet, each has a zero that the other's threads turn into a
 * one, so both sides report, and the host pairs them. This takes no shared memory. */
#include "gpu/guard/instrument.h"

/* The next larger number with as many ones. */
static uint32_t next_code(uint32_t code) {
    uint32_t next = code + 1;
    while (__builtin_popcount(next) != __builtin_popcount(code)) next++;
    return next;
}

static uint32_t first_code(unsigned width) {
    return (1U << width / 2) - 1;
}

static unsigned width_for(uint32_t count) {
    for (unsigned width = 2;; width++) {
        uint32_t last = first_code(width);
        for (uint32_t i = 1; i < count; i++) last = next_code(last);
        if (last >> width == 0) return width;
    }
}

static void vote(KirBuilder *b, const Instrumented *f, uint32_t code, unsigned width) {
    PtxOperand differs = KIR_VALUE(b, "mov.pred", kir_number(0));
    for (unsigned bit = 0; bit < width; bit++) {
        PtxOperand own = KIR_VALUE(b, "mov.pred", kir_number(code >> bit & 1));
        own.type = PTX_PRED;
        PtxOperand any = KIR_VALUE(b, "barrier.red.or.pred", kir_number(0), own);
        if (!(code >> bit & 1)) differs = KIR_VALUE(b, "or.pred", differs, any);
    }
    incident_report_if(b, f, differs, VERDICT_BARRIER, NULL);
}

bool check_barriers(Arena *arena, const KirFunction *function, const Instrumented *f) {
    KirBuilder b = kir_rewrite(arena, function->ptx);
    unsigned width = width_for(f->traits->barrier_count);
    uint32_t code = first_code(width);
    for (uint32_t i = 0; i < function->ptx->instructions.count; i++) {
        const PtxInstruction *instruction = function->instructions[i].ptx;
        kir_start(&b, i);
        if (ptx_effects(instruction) & PTX_BLOCK_WIDE) {
            vote(&b, f, code, width);
            code = next_code(code);
        }
        if (instruction->opcode != PTX_OP_BARRIER_SYNC) kir_append(&b, *instruction);
    }
    kir_finish(&b);
    return true;
}

bool check_masks(Arena *arena, const KirFunction *function, const Instrumented *f) {
    KirBuilder b = kir_rewrite(arena, function->ptx);
    for (uint32_t i = 0; i < function->ptx->instructions.count; i++) {
        const KirInstruction *instruction = &function->instructions[i];
        const PtxOperand *mask =
            kir_is_reachable(function, instruction->block) ? doubtful_mask(instruction) : NULL;
        kir_start(&b, i);
        if (mask) {
            PtxOperand own = KIR_VALUE(&b, "mov.u32", kir_special(PTX_SPECIAL_LANEMASK_EQ));
            own = KIR_VALUE(&b, "and.b32", own, *mask);
            PtxOperand fails = KIR_VALUE(&b, "setp.eq.u32", own, kir_number(0));
            if (instruction->ptx->predicate != PTX_NO_REGISTER)
                fails = KIR_VALUE(&b, "and.pred", fails, kir_predicate_of(instruction->ptx));
            incident_report_if(&b, f, fails, VERDICT_MASK, mask);
        }
        kir_append(&b, *instruction->ptx);
    }
    kir_finish(&b);
    return true;
}
