#include "gpu/guard/traits.h"

#include "base/settings.h"
#include "gpu/guard/floats/flow.h"
#include "kir/analysis/divergence.h"
#include "kir/analysis/ordering.h"
#include "kir/builder.h"

#define FIRST_WITH_UNALIGNED_BARRIERS 60 /* of the ISA's versions */

static bool has_mask(const PtxInstruction *instruction) {
    PtxOpcode opcode = instruction->opcode;
    if (opcode == PTX_OP_SHFL || opcode == PTX_OP_VOTE) return ptx_has(instruction, PTX_FLAG_SYNC);
    return opcode == PTX_OP_MATCH || opcode == PTX_OP_REDUX || opcode == PTX_OP_BAR_WARP_SYNC;
}

const PtxOperand *doubtful_mask(const KirInstruction *instruction) {
    if (!has_mask(instruction->ptx)) return NULL;
    const PtxOperand *mask = &instruction->ptx->operands[instruction->ptx->operand_count - 1];
    const PtxInstruction *origin = kir_origin(instruction, mask);
    bool is_active = origin && origin->opcode == PTX_OP_ACTIVEMASK;
    return is_active || kir_is_all_ones(instruction, mask) ? NULL : mask;
}

static bool is_syncthreads(const PtxInstruction *instruction) {
    if (!kir_is_block_barrier(instruction)) return false;
    const PtxOperand *number = &instruction->operands[instruction->opcode == PTX_OP_BARRIER_RED];
    return number->kind == PTX_OPERAND_IMMEDIATE && number->bits == 0 &&
           instruction->predicate == PTX_NO_REGISTER;
}

typedef struct TraitSurvey {
    KernelTraits traits;
    bool has_other_barriers, has_unaligned_barriers, has_masks;
} TraitSurvey;

static void survey_function(TraitSurvey *survey, const PtxFunction *function, bool is_the_kernel) {
    KernelTraits *traits = &survey->traits;
    for (size_t i = 0; i < function->instructions.count; i++) {
        const PtxInstruction *instruction = &function->instructions.items[i];
        if (is_the_kernel && is_syncthreads(instruction)) {
            traits->barrier_count++;
            survey->has_unaligned_barriers |= !ptx_has(instruction, PTX_FLAG_ALIGNED);
            continue;
        }
        survey->has_other_barriers |= (ptx_effects(instruction) & PTX_BLOCK_WIDE) != 0;
        survey->has_masks |= is_the_kernel && has_mask(instruction);
    }
}

KernelTraits traits_of(Arena *lasting, const PtxModule *module, PtxFunction *kernel) {
    Arena arena = {0};
    TraitSurvey survey = {0};
    PtxReach reach = ptx_reach(&arena, module, kernel);
    for (size_t i = 0; i < reach.functions.count; i++)
        survey_function(&survey, reach.functions.items[i], i == 0);
    KernelTraits traits = survey.traits;
    if (survey.has_other_barriers) traits.barrier_count = 0;

    /* Threads may meet at different barriers that are not aligned. */
    bool can_compare = traits.barrier_count > 1 && !survey.has_unaligned_barriers &&
                       module->version >= FIRST_WITH_UNALIGNED_BARRIERS;
    const KirFunction *function = can_compare || survey.has_masks || checking(CHECK_RACES)
                                      ? kir_build(&arena, module, kernel)
                                      : NULL;
    if (checking(CHECK_RACES)) traits.races = race_plan(lasting, function, &reach);
    traits.barriers_may_mismatch = can_compare && kir_barrier_may_diverge(&arena, function);
    for (size_t i = 0; survey.has_masks && i < kernel->instructions.count; i++) {
        const KirInstruction *instruction = &function->instructions[i];
        traits.has_doubtful_masks |=
            kir_is_reachable(function, instruction->block) && doubtful_mask(instruction);
    }
    if (checking(CHECK_INIT)) traits.shuffle_risk = shuffle_risk(module, &reach);
    if (checking(CHECK_FLOATS))
        traits.float_steps = float_flow(&arena, kir_copy_function(&arena, kernel)).step_count;
    arena_release(&arena);
    return traits;
}

bool traits_check_barriers(const KernelTraits *traits) {
    return traits->barriers_may_mismatch && checking(CHECK_SYNC);
}

bool traits_check_masks(const KernelTraits *traits) {
    return traits->has_doubtful_masks && checking(CHECK_SYNC);
}

bool traits_check_floats(const KernelTraits *traits) {
    return traits->float_steps > 0 && traits->float_steps <= MOST_FLOAT_STEPS;
}

bool traits_check_races(const KernelTraits *traits) {
    return traits->races != NULL;
}
