#include "gpu/guard/races/stamped.h"

bool can_be_stamped(const PtxInstruction *instruction) {
    PtxSpace space = instruction->space;
    return (instruction->opcode == PTX_OP_LD || instruction->opcode == PTX_OP_ST) &&
           !instruction->reaches_cluster &&
           (space == PTX_SPACE_GLOBAL || space == PTX_SPACE_SHARED || space == PTX_SPACE_GENERIC);
}

bool have_one_address(const PtxInstruction *a, const PtxInstruction *b) {
    const PtxOperand *left = &a->operands[a->opcode == PTX_OP_LD];
    const PtxOperand *right = &b->operands[b->opcode == PTX_OP_LD];
    return left->reg == right->reg && left->variable == right->variable &&
           left->offset == right->offset;
}

/* Threads that all store one value may read it back, and only `volatile` keeps such a load. */
static bool reads_back(const PtxFunction *kernel, const uint32_t *phases, size_t load) {
    const PtxInstruction *all = kernel->instructions.items;
    for (size_t i = 0; all[load].order == PTX_ORDER_VOLATILE && i < load; i++)
        if (all[i].opcode == PTX_OP_ST && phases[i] == phases[load] &&
            have_one_address(&all[i], &all[load]))
            return true;
    return false;
}

const bool *find_calm_loads(Arena *arena, const PtxFunction *kernel, const uint32_t *phases) {
    const PtxInstruction *all = kernel->instructions.items;
    size_t count = kernel->instructions.count;
    bool *has_stores = HEAP_ARRAY(bool, count);
    bool *is_calm = ARENA_ARRAY(arena, bool, count);
    for (size_t i = 0; i < count; i++)
        has_stores[phases[i]] |= all[i].opcode == PTX_OP_ST && can_be_stamped(&all[i]) &&
                                 all[i].space != PTX_SPACE_GLOBAL;
    for (size_t i = 0; i < count; i++)
        is_calm[i] = all[i].opcode == PTX_OP_LD &&
                     ((all[i].space == PTX_SPACE_SHARED && !has_stores[phases[i]]) ||
                      reads_back(kernel, phases, i));
    free(has_stores);
    return is_calm;
}

/* ---- Volatile data ---- */

/* A value that goes into the thread's or the block's memory could come back and be tested. */
static bool takes_as_data(const PtxInstruction *instruction, const bool *is_seen) {
    if (instruction->call || instruction->opcode == PTX_OP_OPAQUE ||
        ptx_effects(instruction) & PTX_JUMPS)
        return false;
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        const PtxOperand *operand = &instruction->operands[i];
        if (operand->kind == PTX_OPERAND_ADDRESS && operand->reg != PTX_NO_REGISTER &&
            is_seen[operand->reg])
            return false;
    }
    return !(ptx_effects(instruction) & PTX_WRITES) || instruction->space == PTX_SPACE_GLOBAL ||
           instruction->order == PTX_ORDER_VOLATILE;
}

bool volatiles_are_data(const PtxFunction *kernel) {
    bool *is_seen = HEAP_ARRAY(bool, kernel->registers.count + 1);
    bool are_data = true;
    for (bool has_spread = true; has_spread && are_data;) {
        has_spread = false;
        for (size_t i = 0; i < kernel->instructions.count && are_data; i++) {
            const PtxInstruction *instruction = &kernel->instructions.items[i];
            PtxRegisterList read, written;
            ptx_registers_read(instruction, &read);
            if (ptx_registers_any_of(is_seen, &read))
                are_data = takes_as_data(instruction, is_seen);
            else if (instruction->order != PTX_ORDER_VOLATILE && instruction->opcode != PTX_OP_ATOM)
                continue;
            ptx_registers_written(instruction, &written);
            has_spread |= ptx_registers_set_all(is_seen, &written);
            for (uint32_t j = 0; j < written.count; j++)
                are_data &= kernel->registers.items[written.items[j]].type != PTX_PRED;
        }
    }
    free(is_seen);
    return are_data;
}
