/* The host's races with queued work on pinned and registered memory.
 *
 * Work that surely touches such bytes claims them until the host has waited for it, and their pages
 * are protected meanwhile, which a GPU does not notice. Only pages that hold nothing but one
 * allocation are ever protected.
 *
 * The driver's own threads fault too, and its calls of libc come here, while a thread that waits
 * for them holds the engine's lock. So these records have a lock of their own, under which nothing
 * is allocated, awaited or asked of CUDA. */
#pragma once

#include "gpu/runtime/hazards/hazards.h"

void pinned_start(void);
void pinned_finish(void);

/* `range` has the gap too. Without `can_protect`, only buffers that libc is given are judged. */
void pinned_add(Extent range, bool can_protect);
void pinned_remove(uint64_t base);

/* Drops the claims there. */
void pinned_forget(Extent extent);

/* Others may reach the allocation through the system, so it is not protected again. */
void pinned_exempt(uint64_t address);

/* With the engine's lock held. The first does nothing for other memory. The second drops the claims
 * that the host has waited for, and returns whether `pinned_seal` has anything to do. */
void pinned_claim(const RangeUse *use);
bool pinned_retire(void);

/* Holding no lock: protects what is claimed. */
void pinned_seal(void);
