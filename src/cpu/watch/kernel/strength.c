#include "cpu/watch/kernel/strength.h"

#include "cpu/watch/kernel/results.h"
#include "kir/analysis/ordering.h"

#define MAX_STEPS_TO_STORE 64

static const PtxBlock *block_of(const PtxCfg *cfg, const PtxInstruction *instruction) {
    return &cfg->blocks[cfg->block_of[instruction - cfg->function->instructions.items]];
}

static bool result_has(const bool *flags, const PtxInstruction *instruction) {
    PtxRegisterList written;
    ptx_registers_written(instruction, &written);
    return ptx_registers_any_of(flags, &written);
}

static bool changes(const PtxInstruction *instruction, PtxRegister reg) {
    PtxRegisterList written;
    ptx_registers_written(instruction, &written);
    for (uint32_t i = 0; i < written.count; i++)
        if (written.items[i] == reg) return true;
    return false;
}

static bool is_made_of_constants(const PtxInstruction *instruction) {
    return instruction->opcode == PTX_OP_MOV &&
           (instruction->operands[1].kind == PTX_OPERAND_VARIABLE ||
            instruction->operands[1].kind == PTX_OPERAND_IMMEDIATE);
}

/* A loop that only swaps at one address, as in `while (atomicCAS(lock, 0, 1));`. One that computes
 * a new value from the old is an update, and no lock. */
static bool takes_lock(const PtxCfg *cfg, const PtxInstruction *swap) {
    const PtxLoop *loop = block_of(cfg, swap)->loop;
    if (!loop || swap->opcode != PTX_OP_ATOM || kir_has_acquire_order(swap) ||
        (swap->operation != PTX_OPERATION_CAS && swap->operation != PTX_OPERATION_EXCH))
        return false;
    for (uint32_t b = loop->first; b < loop->first + loop->count; b++) {
        const PtxBlock *block = &cfg->blocks[cfg->order.items[b]];
        for (uint32_t i = block->first; i < block->end; i++) {
            const PtxInstruction *other = &cfg->function->instructions.items[i];
            if (other == swap || is_made_of_constants(other)) continue;
            if (ptx_effects(other) & PTX_WRITES || changes(other, swap->operands[1].reg) ||
                changes(other, swap->operands[2].reg))
                return false;
        }
    }
    return true;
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
    site->takes_lock = takes_lock(cfg, instruction);
    site->publishes = (plan->has_fences || plan->polls) && (site->manner & MANNER_WRITES);
    site->observes = is_looked_at && !(site->manner & MANNER_VOLATILE);
    site->is_system_wide = instruction->order == PTX_ORDER_VOLATILE ||
                           instruction->scope == PTX_SCOPE_SYS || plan->has_system_fences;
    site->point.acquire = site->observes || (plan->has_fences && ptx_has_destination(instruction));
}

bool is_rewritten(const PtxCfg *cfg, const PtxInstruction *load) {
    if (load->opcode != PTX_OP_LD) return false;
    const PtxOperand *from = &load->operands[1];
    const PtxInstruction *end = &cfg->function->instructions.items[block_of(cfg, load)->end];
    for (const PtxInstruction *next = load; next < end && next < load + MAX_STEPS_TO_STORE;
         next++) {
        const PtxOperand *to = next->operands;
        if (next->opcode == PTX_OP_ST && to->reg == from->reg && to->variable == from->variable &&
            to->offset == from->offset)
            return true;
        if (changes(next, from->reg)) return false;
    }
    return false;
}
