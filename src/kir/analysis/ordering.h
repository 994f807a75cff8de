/* The part that an instruction has in ordering threads. The race checks of both engines go by this.
 */
#pragma once

#include "ptx/cfg.h"

/* A barrier with no count of threads, which therefore waits for all of its block. */
bool kir_is_block_barrier(const PtxInstruction *instruction);

bool kir_is_fence(const PtxInstruction *instruction);
bool kir_waits_for_mbarrier(const PtxInstruction *instruction);

/* It needs no fence before it to pass on what its thread has done. */
bool kir_releases(const PtxInstruction *instruction);

bool kir_has_acquire_order(const PtxInstruction *instruction);

/* Whether a strong read of the CFG's function needs no fence after it. */
bool kir_read_acquires(const PtxCfg *cfg, const PtxInstruction *read);

/* It is in a loop that only swaps at one address, as in `while (atomicCAS(lock, 0, 1));`. One that
 * computes a new value from the old is an update, and no lock. */
bool kir_takes_lock(const PtxCfg *cfg, const PtxInstruction *swap);
