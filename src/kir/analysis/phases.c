#include "kir/analysis/phases.h"

#include "kir/analysis/divergence.h"
#include "kir/analysis/ordering.h"

/* Each instruction leads, through its parents, to one that stands for its phase. */
static uint32_t phase_of(uint32_t *parents, uint32_t instruction) {
    while (parents[instruction] != instruction) {
        parents[instruction] = parents[parents[instruction]];
        instruction = parents[instruction];
    }
    return instruction;
}

/* Threads may meet from different barriers that are not aligned, as cooperative groups' are. */
static bool meet_at_one_instruction(Arena *arena, const KirFunction *kernel) {
    bool has_unaligned = false;
    for (size_t i = 0; i < kernel->ptx->instructions.count; i++) {
        const PtxInstruction *instruction = &kernel->ptx->instructions.items[i];
        if (!kir_is_block_barrier(instruction) || ptx_has(instruction, PTX_FLAG_ALIGNED)) continue;
        if (instruction->predicate != PTX_NO_REGISTER) return false;
        has_unaligned = true;
    }
    return has_unaligned && !kir_barrier_may_diverge(arena, kernel);
}

static void join(const PtxCfg *cfg, bool are_aligned, uint32_t *parents, uint32_t from,
                 uint32_t to) {
    const PtxInstruction *instruction = &cfg->function->instructions.items[from];
    if (kir_is_block_barrier(instruction) && instruction->predicate == PTX_NO_REGISTER &&
        (are_aligned || ptx_has(instruction, PTX_FLAG_ALIGNED)))
        return;
    uint32_t phase = phase_of(parents, from);
    parents[phase_of(parents, to)] = phase;
}

const uint32_t *kir_find_phases(Arena *arena, const KirFunction *kernel) {
    const PtxCfg *cfg = kernel->cfg;
    bool are_aligned = meet_at_one_instruction(arena, kernel);
    uint32_t *parents = ARENA_ARRAY(arena, uint32_t, cfg->function->instructions.count);
    for (uint32_t i = 0; i < cfg->function->instructions.count; i++) parents[i] = i;
    for (uint32_t b = 0; b < cfg->block_count; b++) {
        const PtxBlock *block = &cfg->blocks[b];
        for (uint32_t i = block->first; i + 1 < block->end; i++)
            join(cfg, are_aligned, parents, i, i + 1);
        for (size_t i = 0; i < block->successors.count; i++)
            join(cfg, are_aligned, parents, block->end - 1,
                 cfg->blocks[block->successors.items[i]].first);
    }
    for (uint32_t i = 0; i < cfg->function->instructions.count; i++)
        parents[i] = phase_of(parents, i);
    return parents;
}
