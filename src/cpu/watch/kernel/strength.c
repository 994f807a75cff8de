#include "cpu/watch/kernel/strength.h"

#include "cpu/watch/kernel/results.h"
#include "kir/analysis/ordering.h"

#define MAX_STEPS_TO_STORE 64

static bool result_has(const bool *flags, const PtxInstruction *instruction) {
    PtxRegisterList written;
    ptx_registers_written(instruction, &written);
    return ptx_registers_any_of(flags, &written);
}

void describe_strength(const WatchPlan *plan, const PtxCfg *cfg, WatchSite *site) {
    const PtxInstruction *instruction = site->instruction;
    if (!plan->checks_races || !(site->manner & MANNER_STRONG)) return;
    bool is_looked_at = result_has(site->uses->is_read, instruction);
    if (is_looked_at && instruction->opcode == PTX_OP_ATOM && !site->function->is_kernel)
        is_looked_at = result_is_used(plan->functions, site->function, instruction);
    if (instruction->order == PTX_ORDER_VOLATILE && !result_has(site->uses->is_tested, instruction))
        site->manner |= MANNER_VOLATILE;
    if (site->manner & MANNER_UPDATES)
        site->manner |= is_looked_at ? MANNER_RECHECKS : MANNER_BLIND;

    site->releases = kir_releases(instruction);
    site->acquires = site->only_orders || kir_read_acquires(cfg, instruction);
    site->takes_lock = kir_takes_lock(cfg, instruction);
    site->publishes = (plan->has_fences || plan->polls) && (site->manner & MANNER_WRITES);
    site->observes = is_looked_at && !(site->manner & MANNER_VOLATILE);
    site->is_system_wide = instruction->order == PTX_ORDER_VOLATILE ||
                           instruction->scope == PTX_SCOPE_SYS || plan->has_system_fences;
    site->point.acquire = site->observes || (plan->has_fences && ptx_has_destination(instruction));
}

bool is_rewritten(const PtxCfg *cfg, const PtxInstruction *load) {
    if (load->opcode != PTX_OP_LD) return false;
    const PtxOperand *from = &load->operands[1];
    const PtxInstruction *end = &cfg->function->instructions.items[ptx_block_of(cfg, load)->end];
    for (const PtxInstruction *next = load; next < end && next < load + MAX_STEPS_TO_STORE;
         next++) {
        const PtxOperand *to = next->operands;
        if (next->opcode == PTX_OP_ST && to->reg == from->reg && to->variable == from->variable &&
            to->offset == from->offset)
            return true;
        if (ptx_writes_register(next, from->reg)) return false;
    }
    return false;
}
