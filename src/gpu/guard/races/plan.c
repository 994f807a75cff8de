#include "gpu/guard/races/plan.h"

#include "gpu/guard/races/protocol.h"
#include "gpu/guard/races/stamped.h"
#include "kir/analysis/ordering.h"
#include "kir/analysis/phases.h"
#include "kir/analysis/sites.h"

#include <string.h>

typedef struct RaceSurvey {
    RacePlan plan;
    bool is_unclear, copies_are_unclear;
    bool has_called_atomics;
    bool polls; /* it has a strong load that may be from another block */
} RaceSurvey;

static bool is_strong(const PtxInstruction *instruction) {
    return instruction->order > PTX_ORDER_WEAK ||
           (can_be_stamped(instruction) && kir_bypasses_cache(instruction));
}

static bool releases(const PtxInstruction *instruction) {
    return kir_is_fence(instruction) || kir_releases(instruction);
}

static bool ends_epoch(const PtxInstruction *instruction) {
    return kir_is_block_barrier(instruction) && instruction->predicate == PTX_NO_REGISTER;
}

/* ---- The whole kernel ---- */

/* The spelling tells of instructions that the IR does not model. */
static bool orders_unclearly(const PtxInstruction *instruction, bool is_in_kernel) {
    if (instruction->opcode == PTX_OP_OPAQUE)
        return is_strong(instruction) || strstr(instruction->spelling, "bar") ||
               strstr(instruction->spelling, "fence");
    if (ptx_effects(instruction) & PTX_BLOCK_WIDE) return !is_in_kernel || !ends_epoch(instruction);
    return !is_in_kernel &&
           (is_strong(instruction) || releases(instruction) || kir_waits_for_mbarrier(instruction));
}

static void survey_copies(RaceSurvey *survey, const PtxInstruction *instruction,
                          bool is_in_kernel) {
    RacePlan *plan = &survey->plan;
    PtxOpcode opcode = instruction->opcode;
    if (opcode < PTX_OP_CP_ASYNC || opcode > PTX_OP_CP_ASYNC_MBARRIER_ARRIVE) return;
    survey->copies_are_unclear |= !is_in_kernel || opcode == PTX_OP_CP_ASYNC_MBARRIER_ARRIVE;
    plan->waits_for_copies |= opcode >= PTX_OP_CP_ASYNC_WAIT_GROUP;
    if (opcode != PTX_OP_CP_ASYNC) return;
    uint32_t size = instruction->operands[2].bits;
    if (!plan->copy_piece || size < plan->copy_piece) plan->copy_piece = size;
}

static void survey_function(RaceSurvey *survey, const PtxFunction *function, bool is_the_kernel) {
    RacePlan *plan = &survey->plan;

    /* The device heap hands one thread's memory to another, and so do buffers for launches. */
    survey->is_unclear |=
        strcmp(function->name, "malloc") == 0 || kir_is_in_device_runtime(function);
    for (size_t i = 0; i < function->instructions.count; i++) {
        const PtxInstruction *instruction = &function->instructions.items[i];
        survey->is_unclear |= orders_unclearly(instruction, is_the_kernel);
        survey->has_called_atomics |= !is_the_kernel && instruction->opcode == PTX_OP_ATOM;
        plan->has_collectives |= (ptx_effects(instruction) & PTX_WARP_WIDE) != 0;
        plan->has_fences |= releases(instruction);
        plan->has_mbarriers |= kir_waits_for_mbarrier(instruction);
        survey_copies(survey, instruction, is_the_kernel);
    }
}

/* ---- Its instructions ---- */

static bool is_strong_read(const PtxInstruction *instruction) {
    return instruction->opcode == PTX_OP_ATOM ||
           (instruction->opcode == PTX_OP_LD && is_strong(instruction));
}

static void find_flag_reads(Arena *arena, const PtxFunction *kernel, RacePlan *plan) {
    Arena scratch = {0};
    const bool *is_tested = find_tested_registers(&scratch, kernel);
    for (size_t i = 0; i < kernel->instructions.count; i++) {
        const PtxInstruction *instruction = &kernel->instructions.items[i];
        if (is_strong_read(instruction) && has_tested_result(instruction, is_tested))
            ARENA_PUSH(arena, &plan->flag_reads, instruction);
    }
    arena_release(&scratch);
}

static bool is_data(const RacePlan *plan, const PtxInstruction *instruction) {
    if (!can_be_stamped(instruction)) return false;
    if (instruction->order != PTX_ORDER_VOLATILE) return !is_strong(instruction);
    for (size_t i = 0; i < plan->flag_reads.count; i++)
        if (may_have_one_root(instruction, plan->flag_reads.items[i])) return false;
    return true;
}

static bool is_looked_at(const KirInstruction *instruction) {
    for (size_t i = 0; i < instruction->results.count; i++)
        if (instruction->results.items[i]->uses.count > 0) return true;
    return false;
}

static uint8_t role_in_ordering(const KirFunction *kernel, const KirInstruction *instruction) {
    const PtxInstruction *ptx = instruction->ptx;
    if (ends_epoch(ptx)) return RACE_ENDS_EPOCH;
    if (kir_is_fence(ptx)) return RACE_ACQUIRES | RACE_RELEASES;
    if (kir_waits_for_mbarrier(ptx)) return RACE_AWAITS;
    uint8_t role = kir_releases(ptx) ? RACE_RELEASES : 0;
    if (!is_strong_read(ptx) || !(is_looked_at(instruction) || kir_has_acquire_order(ptx)))
        return role;
    if (kir_takes_lock(kernel->cfg, ptx)) role |= RACE_TAKES_LOCK;
    return role | RACE_POLLS | (kir_read_acquires(kernel->cfg, ptx) ? RACE_ACQUIRES : 0);
}

/* With fewer than four matrices, some lanes' addresses are not used. A widened load may race in
 * bytes that it does not use. */
static bool may_meet_copy(const PtxInstruction *instruction) {
    bool is_access = can_be_stamped(instruction) || instruction->opcode == PTX_OP_WMMA_LOAD ||
                     (instruction->opcode == PTX_OP_LDMATRIX && ptx_has(instruction, PTX_FLAG_X4));
    return is_access && instruction->space != PTX_SPACE_GLOBAL && !instruction->used_bytes;
}

static void give_roles(RaceSurvey *survey, const KirFunction *kernel) {
    RacePlan *plan = &survey->plan;
    Arena scratch = {0};
    const bool *is_calm = find_calm_loads(&scratch, kernel->ptx, plan->phases);
    for (size_t i = 0; i < kernel->ptx->instructions.count; i++) {
        const PtxInstruction *instruction = kernel->instructions[i].ptx;
        uint8_t role = 0;
        if (!is_data(plan, instruction))
            role = role_in_ordering(kernel, &kernel->instructions[i]);
        else if (!is_calm[i] && !instruction->used_bytes)
            role = RACE_STAMPED;
        if (plan->copy_piece && may_meet_copy(instruction)) role |= RACE_MAY_MEET_COPY;
        plan->roles[i] = role;
        survey->polls |= role & RACE_POLLS && instruction->opcode == PTX_OP_LD &&
                         instruction->space != PTX_SPACE_SHARED;
        plan->has_clocks |= (role & (RACE_POLLS | RACE_AWAITS)) != 0;

        /* A constant place in shared memory is no site. */
        plan->is_beyond_proofs |=
            role & RACE_MAY_MEET_COPY || (role & RACE_STAMPED && instruction->opcode == PTX_OP_ST &&
                                          instruction->space != PTX_SPACE_GLOBAL &&
                                          instruction->operands[0].reg == PTX_NO_REGISTER);
    }
    arena_release(&scratch);
}

const RacePlan *race_plan(Arena *arena, const KirFunction *kernel, const PtxReach *reach) {
    size_t count = kernel->ptx->instructions.count;
    RaceSurvey survey = {.is_unclear = count > 1 << STAMP_POSITION_BITS};
    RacePlan *plan = &survey.plan;
    for (size_t i = 0; i < reach->functions.count; i++)
        survey_function(&survey, reach->functions.items[i], i == 0);
    if (survey.is_unclear || (survey.has_called_atomics && plan->has_fences)) return NULL;
    if (survey.copies_are_unclear) plan->copy_piece = 0;
    plan->phases = kir_find_phases(arena, kernel);
    plan->roles = ARENA_ARRAY(arena, uint8_t, count);
    find_flag_reads(arena, kernel->ptx, plan);
    give_roles(&survey, kernel);

    /* Atomics alone order nothing. */
    plan->has_clocks &= plan->has_fences || survey.polls;
    for (size_t i = 0; i < count && !plan->has_clocks; i++)
        plan->roles[i] &= RACE_STAMPED | RACE_MAY_MEET_COPY | RACE_ENDS_EPOCH;
    return arena_copy(arena, plan, sizeof *plan);
}
