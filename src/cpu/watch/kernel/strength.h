/* What a strong access is for, as far as the code around it tells.
 *
 * PTX gives `volatile` the strength of a relaxed atomic, but programs use it both for flags and for
 * data that should have had a barrier or a fence. We take a volatile load for a flag or a status
 * word if its value is tested, and for data if not. */
#pragma once

#include "cpu/watch/kernel/plan.h"
#include "ptx/cfg.h"

/* Refines the manner of a site that is described otherwise, and sets what it orders. */
void describe_strength(const WatchPlan *plan, const PtxCfg *cfg, WatchSite *site);

/* As the load in `total += x`: a store soon after it goes to its address. */
bool is_rewritten(const PtxCfg *cfg, const PtxInstruction *load);
