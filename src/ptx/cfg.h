/* The control-flow graph of a function, with its dominators, post-dominators and loops.
 *
 * Blocks are numbered in the order of the text, so block 0 is the entry. A block ends at a jump or
 * before a jump's target; calls and barriers do not end one. */
#pragma once

#include "ptx/ir.h"

#define PTX_NO_BLOCK UINT32_MAX

typedef ARRAY(uint32_t) PtxBlockList;

/* A natural loop: its header dominates its blocks. */
typedef struct PtxLoop {
    uint32_t header;
    uint32_t depth;        /* 1 for an outermost loop */
    uint32_t first, count; /* its blocks, inner loops included, as a stretch of the CFG's `order` */
    struct PtxLoop *parent;
} PtxLoop;

typedef struct PtxBlock {
    uint32_t first, end;       /* its instructions; `end` is one past the last */
    PtxBlockList successors;   /* without repeats; a branch's target comes before the next block */
    PtxBlockList predecessors; /* the reachable ones */
    uint32_t position;         /* in `order`, or PTX_NO_BLOCK if it is unreachable */
    uint32_t dominator;        /* the immediate one, or PTX_NO_BLOCK */
    uint32_t post_dominator;   /* the immediate one, or PTX_NO_BLOCK if only the exit is */
    uint32_t tree_first, tree_size; /* the blocks that it dominates, in a walk of their tree */
    PtxLoop *loop;                  /* the innermost that holds it, or null */
} PtxBlock;

typedef struct PtxCfg {
    const PtxFunction *function;
    PtxBlock *blocks;
    uint32_t block_count;
    uint32_t *block_of; /* for each instruction */

    /* The reachable blocks, each loop contiguous and led by its header. In a reducible graph every
     * edge leads forward in this order, but for those back to a header. */
    PtxBlockList order;
    ARRAY(PtxLoop *) loops; /* an outer loop before its inner ones */
    bool is_reducible;
} PtxCfg;

/* The function has a body. The result lives in `arena`. */
PtxCfg *ptx_cfg_build(Arena *arena, const PtxFunction *function);

/* A block dominates itself. */
bool ptx_dominates(const PtxCfg *cfg, uint32_t dominator, uint32_t block);

static inline bool ptx_loop_holds(const PtxCfg *cfg, const PtxLoop *loop, uint32_t block) {
    return cfg->blocks[block].position - loop->first < loop->count;
}

static inline const PtxBlock *ptx_block_of(const PtxCfg *cfg, const PtxInstruction *instruction) {
    return &cfg->blocks[cfg->block_of[instruction - cfg->function->instructions.items]];
}
