/* Index arithmetic: the values that a 32-bit sum or product leads to, through further sums,
 * products and widenings. If it wraps, they are wrong. A mask, a division or a shift to the right
 * ends the chain, so hashes and ring buffers, which wrap on purpose, lead nowhere. */
#pragma once

#include "kir/kir.h"

#define KIR_WRAP ((uint64_t)1 << 32)

typedef struct KirIndex {
    uint32_t scale; /* a wrap moves it by a multiple of KIR_WRAP times this; 0 if none can */
    const PtxInstruction *product; /* the last 32-bit multiplication on the way, or null */
} KirIndex;

/* For each value. The result lives in `arena`. */
KirIndex *kir_analyze_indices(Arena *arena, const KirFunction *function);

/* How many operands, after the result, hand a wrap on to it. */
uint32_t kir_index_sources(const PtxInstruction *instruction);

/* Whether an instruction that has such sources may itself wrap. */
bool kir_may_wrap(const PtxInstruction *instruction);

/* Whether two loaded 64-bit numbers go into the address: a pointer, and so an offset of that width.
 */
bool kir_has_wide_offset(const KirValue *address);
