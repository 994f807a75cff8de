#include "kir/analysis/ordering.h"

bool kir_is_block_barrier(const PtxInstruction *instruction) {
    return (instruction->opcode == PTX_OP_BARRIER_SYNC && instruction->operand_count == 1) ||
           (instruction->opcode == PTX_OP_BARRIER_RED && instruction->operand_count == 3);
}

bool kir_is_fence(const PtxInstruction *instruction) {
    return instruction->opcode == PTX_OP_FENCE || instruction->opcode == PTX_OP_MEMBAR;
}

bool kir_waits_for_mbarrier(const PtxInstruction *instruction) {
    return instruction->opcode == PTX_OP_MBARRIER_TEST_WAIT ||
           instruction->opcode == PTX_OP_MBARRIER_TRY_WAIT;
}

bool kir_releases(const PtxInstruction *instruction) {
    PtxOpcode opcode = instruction->opcode;
    return instruction->order == PTX_ORDER_RELEASE || instruction->order == PTX_ORDER_ACQ_REL ||
           opcode == PTX_OP_MBARRIER_ARRIVE || opcode == PTX_OP_MBARRIER_ARRIVE_DROP ||
           opcode == PTX_OP_CP_ASYNC_MBARRIER_ARRIVE || opcode == PTX_OP_ST_ASYNC ||
           opcode == PTX_OP_RED_ASYNC ||
           (opcode >= PTX_OP_CP_ASYNC_BULK && opcode <= PTX_OP_CP_ASYNC_TENSOR);
}

bool kir_has_acquire_order(const PtxInstruction *instruction) {
    return instruction->order == PTX_ORDER_ACQUIRE || instruction->order >= PTX_ORDER_ACQ_REL;
}

static bool draws_ticket(const PtxInstruction *instruction) {
    if (instruction->opcode != PTX_OP_ATOM) return false;
    const PtxOperand *amount = &instruction->operands[2];
    return instruction->operation == PTX_OPERATION_INC ||
           instruction->operation == PTX_OPERATION_DEC ||
           (instruction->operation == PTX_OPERATION_ADD &&
            (amount->kind != PTX_OPERAND_IMMEDIATE || amount->bits));
}

/* CUDA's programming guide has the last block to count itself in read the others' results with no
 * fence of its own. So one is demanded only after a wait, or where the program says `relaxed`. */
bool kir_read_acquires(const PtxCfg *cfg, const PtxInstruction *read) {
    if (kir_has_acquire_order(read)) return true;
    if (read->order == PTX_ORDER_RELAXED) return false;
    return !ptx_block_of(cfg, read)->loop || draws_ticket(read);
}

static bool is_made_of_constants(const PtxInstruction *instruction) {
    return instruction->opcode == PTX_OP_MOV &&
           (instruction->operands[1].kind == PTX_OPERAND_VARIABLE ||
            instruction->operands[1].kind == PTX_OPERAND_IMMEDIATE);
}

bool kir_takes_lock(const PtxCfg *cfg, const PtxInstruction *swap) {
    const PtxLoop *loop = ptx_block_of(cfg, swap)->loop;
    if (!loop || swap->opcode != PTX_OP_ATOM || kir_has_acquire_order(swap) ||
        (swap->operation != PTX_OPERATION_CAS && swap->operation != PTX_OPERATION_EXCH))
        return false;
    for (uint32_t b = loop->first; b < loop->first + loop->count; b++) {
        const PtxBlock *block = &cfg->blocks[cfg->order.items[b]];
        for (uint32_t i = block->first; i < block->end; i++) {
            const PtxInstruction *other = &cfg->function->instructions.items[i];
            if (other == swap || is_made_of_constants(other)) continue;
            if (ptx_effects(other) & PTX_WRITES ||
                ptx_writes_register(other, swap->operands[1].reg) ||
                ptx_writes_register(other, swap->operands[2].reg))
                return false;
        }
    }
    return true;
}
