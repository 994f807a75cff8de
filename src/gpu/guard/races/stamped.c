#include "gpu/guard/races/stamped.h"

#include "ptx/provenance.h"

bool can_be_stamped(const PtxInstruction *instruction) {
    PtxSpace space = instruction->space;
    return (instruction->opcode == PTX_OP_LD || instruction->opcode == PTX_OP_ST) &&
           !instruction->reaches_cluster &&
           (space == PTX_SPACE_GLOBAL || space == PTX_SPACE_SHARED || space == PTX_SPACE_GENERIC);
}

bool have_one_address(const PtxInstruction *a, const PtxInstruction *b) {
    const PtxOperand *left = address_operand(a), *right = address_operand(b);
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
static bool tests_all_it_reads(const PtxInstruction *instruction, const bool *is_tested) {
    uint32_t effects = ptx_effects(instruction);
    if (instruction->call || instruction->opcode == PTX_OP_OPAQUE || effects & PTX_JUMPS)
        return true;
    if (effects & PTX_WRITES && instruction->space != PTX_SPACE_GLOBAL &&
        instruction->order != PTX_ORDER_VOLATILE)
        return true;
    return has_tested_result(instruction, is_tested);
}

bool has_tested_result(const PtxInstruction *instruction, const bool *is_tested) {
    PtxRegisterList written;
    ptx_registers_written(instruction, &written);
    return ptx_registers_any_of(is_tested, &written);
}

const bool *find_tested_registers(Arena *arena, const PtxFunction *kernel) {
    bool *is_tested = ARENA_ARRAY(arena, bool, kernel->registers.count + 1);
    for (size_t i = 0; i < kernel->registers.count; i++)
        is_tested[i] = kernel->registers.items[i].type == PTX_PRED;
    for (bool has_spread = true; has_spread;) {
        has_spread = false;
        for (size_t i = kernel->instructions.count; i-- > 0;) {
            const PtxInstruction *instruction = &kernel->instructions.items[i];
            if (tests_all_it_reads(instruction, is_tested)) {
                PtxRegisterList read;
                ptx_registers_read(instruction, &read);
                has_spread |= ptx_registers_set_all(is_tested, &read);
            }
            for (uint32_t j = 0; j < instruction->operand_count; j++) {
                const PtxOperand *operand = &instruction->operands[j];
                if (operand->kind != PTX_OPERAND_ADDRESS || operand->reg == PTX_NO_REGISTER)
                    continue;
                has_spread |= !is_tested[operand->reg];
                is_tested[operand->reg] = true;
            }
        }
    }
    return is_tested;
}

static bool has_fixed_root(const PtxProvenance *provenance) {
    return provenance && (provenance->kind == PTX_PROVENANCE_VARIABLE ||
                          provenance->kind == PTX_PROVENANCE_PARAMETER);
}

bool may_have_one_root(const PtxInstruction *a, const PtxInstruction *b) {
    if (a->space != b->space && a->space != PTX_SPACE_GENERIC && b->space != PTX_SPACE_GENERIC)
        return false;
    const PtxProvenance *left = address_operand(a)->provenance;
    const PtxProvenance *right = address_operand(b)->provenance;
    if (!has_fixed_root(left) || !has_fixed_root(right)) return true;
    if (left->variable == right->variable) return left->offset == right->offset;
    return ptx_is_dynamic_shared(left->variable) && ptx_is_dynamic_shared(right->variable);
}
