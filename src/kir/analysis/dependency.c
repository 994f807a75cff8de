#include "kir/analysis/dependency.h"

#include "kir/analysis/certainty.h"
#include "kir/analysis/ordering.h"

#include <string.h>

typedef struct Earliness {
    Arena *scratch;
    const KirFunction *kernel;
    bool *is_early;
    ARRAY(const KirInstruction *) waits;
} Earliness;

static bool callees_wait(Arena *scratch, const KirFunction *kernel) {
    PtxReach reach = ptx_reach(scratch, kernel->module, kernel->ptx);
    for (size_t i = 1; i < reach.functions.count; i++) {
        const PtxFunction *function = reach.functions.items[i];
        for (size_t at = 0; at < function->instructions.count; at++)
            if (function->instructions.items[at].opcode == PTX_OP_GRIDDEPCONTROL_WAIT) return true;
    }
    return false;
}

static bool is_meeting(const PtxInstruction *instruction) {
    return ptx_effects(instruction) & (PTX_BLOCK_WIDE | PTX_WARP_WIDE);
}

static bool may_hear_from_others(const PtxInstruction *instruction) {
    return is_meeting(instruction) || kir_waits_for_mbarrier(instruction) || instruction->call ||
           instruction->order > PTX_ORDER_WEAK || instruction->opcode == PTX_OP_ATOM ||
           instruction->opcode == PTX_OP_OPAQUE;
}

/* Each thread that meets there has yet to wait. */
static bool is_before_all_waits(const Earliness *e, const KirInstruction *instruction) {
    bool is_before = is_meeting(instruction->ptx);
    for (size_t i = 0; is_before && i < e->waits.count; i++)
        is_before = kir_comes_first(e->kernel, instruction, e->waits.items[i]);
    return is_before;
}

/* It, and all that can follow it. */
static void cover_from(Earliness *e, uint32_t first) {
    const PtxCfg *cfg = e->kernel->cfg;
    ARRAY(uint32_t) starts = {0};
    ARENA_PUSH(e->scratch, &starts, first);
    while (starts.count > 0) {
        uint32_t at = starts.items[--starts.count];
        if (!e->is_early[at]) continue;
        const PtxBlock *block = &cfg->blocks[cfg->block_of[at]];
        memset(e->is_early + at, false, block->end - at);
        for (size_t i = 0; i < block->successors.count; i++)
            ARENA_PUSH(e->scratch, &starts, cfg->blocks[block->successors.items[i]].first);
    }
}

const bool *kir_find_early(Arena *arena, const KirFunction *kernel) {
    Arena scratch = {0};
    size_t count = kernel->ptx->instructions.count;
    Earliness e = {&scratch, kernel,
                   .is_early = memset(ARENA_ARRAY(arena, bool, count), true, count)};
    const KirInstruction *first = kernel->instructions, *end = first + count;
    bool calls_wait = callees_wait(&scratch, kernel);
    for (const KirInstruction *at = first; at < end; at++) {
        if (at->ptx->opcode != PTX_OP_GRIDDEPCONTROL_WAIT && !(at->ptx->call && calls_wait))
            continue;
        ARENA_PUSH(&scratch, &e.waits, at);
        cover_from(&e, at->index);
    }
    for (const KirInstruction *at = first; at < end && e.waits.count > 0; at++)
        if (may_hear_from_others(at->ptx) && !is_before_all_waits(&e, at))
            cover_from(&e, at->index);
    arena_release(&scratch);
    return e.is_early;
}
