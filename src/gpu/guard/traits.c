#include "gpu/guard/traits.h"

#include "base/settings.h"
#include "gpu/guard/floats/flow.h"
#include "gpu/guard/stamped.h"
#include "kir/analysis/divergence.h"
#include "kir/analysis/ordering.h"
#include "kir/analysis/phases.h"
#include "kir/analysis/sites.h"
#include "kir/builder.h"

#include <string.h>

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

/* The spelling also tells of instructions that the IR does not model. */
static bool may_order(const PtxInstruction *instruction) {
    if (instruction->opcode == PTX_OP_BAR_WARP_SYNC) return false;
    return instruction->order > PTX_ORDER_WEAK || strstr(instruction->spelling, "bar") ||
           (can_be_stamped(instruction) && kir_bypasses_cache(instruction)) ||
           strstr(instruction->spelling, "fence");
}

typedef struct TraitSurvey {
    KernelTraits traits;
    bool has_other_barriers, has_unaligned_barriers, has_masks, has_volatiles;
} TraitSurvey;

static void survey_function(TraitSurvey *survey, const PtxFunction *function, bool is_the_kernel) {
    KernelTraits *traits = &survey->traits;

    /* The device heap hands one thread's memory to another. */
    if (strcmp(function->name, "malloc") == 0) traits->is_plainly_ordered = false;
    for (size_t i = 0; i < function->instructions.count; i++) {
        const PtxInstruction *instruction = &function->instructions.items[i];
        if (is_the_kernel && is_syncthreads(instruction)) {
            traits->barrier_count++;
            survey->has_unaligned_barriers |= !ptx_has(instruction, PTX_FLAG_ALIGNED);
            continue;
        }
        survey->has_other_barriers |= (ptx_effects(instruction) & PTX_BLOCK_WIDE) != 0;
        survey->has_masks |= is_the_kernel && has_mask(instruction);
        if (is_the_kernel && instruction->order == PTX_ORDER_VOLATILE)
            survey->has_volatiles = true;
        else
            traits->is_plainly_ordered &= !may_order(instruction);
        traits->has_collectives |= (ptx_effects(instruction) & PTX_WARP_WIDE) != 0;
    }
}

static void plan_stamps(Arena *lasting, const PtxModule *module, PtxFunction *kernel,
                        KernelTraits *traits) {
    Arena scratch = {0};
    traits->phases = kir_find_phases(lasting, kir_build(&scratch, module, kernel));
    arena_release(&scratch);
    traits->is_calm = find_calm_loads(lasting, kernel, traits->phases);
    for (size_t i = 0; i < kernel->instructions.count; i++) {
        const PtxInstruction *store = &kernel->instructions.items[i];
        traits->stores_to_constant_places |= store->opcode == PTX_OP_ST && can_be_stamped(store) &&
                                             store->space != PTX_SPACE_GLOBAL &&
                                             store->operands[0].reg == PTX_NO_REGISTER;
    }
}

KernelTraits traits_of(Arena *lasting, const PtxModule *module, PtxFunction *kernel) {
    Arena arena = {0};
    TraitSurvey survey = {.traits.is_plainly_ordered = true};
    PtxReach reach = ptx_reach(&arena, module, kernel);
    for (size_t i = 0; i < reach.functions.count; i++)
        survey_function(&survey, reach.functions.items[i], i == 0);
    KernelTraits traits = survey.traits;
    if (survey.has_other_barriers) traits.barrier_count = 0;
    if (survey.has_volatiles && traits_check_races(&traits))
        traits.is_plainly_ordered = volatiles_are_data(kernel);
    if (traits_check_races(&traits)) plan_stamps(lasting, module, kernel, &traits);

    /* Threads may meet at different barriers that are not aligned. */
    bool can_compare = traits.barrier_count > 1 && !survey.has_unaligned_barriers &&
                       module->version >= FIRST_WITH_UNALIGNED_BARRIERS;
    const KirFunction *function =
        can_compare || survey.has_masks ? kir_build(&arena, module, kernel) : NULL;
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
    return traits->is_plainly_ordered && checking(CHECK_RACES);
}
