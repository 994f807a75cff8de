#include "cpu/watch/kernel/uses.h"

#include <limits.h>

static bool has_constant(const PtxInstruction *instruction, unsigned operand) {
    return instruction->operands[operand].kind == PTX_OPERAND_IMMEDIATE;
}

static bool only_resizes(const PtxInstruction *convert) {
    return !ptx_is_float(convert->types[0]) && !ptx_is_float(convert->types[1]) &&
           !ptx_has(convert, PTX_FLAG_SAT);
}

/* A short one to the left is a multiplication. */
static Handling handling_of_shift(const PtxInstruction *shift) {
    if (!has_constant(shift, 2)) return HANDLING_MASKS;
    uint64_t bits = shift->operands[2].bits;
    if (bits % CHAR_BIT == 0) return HANDLING_COPIES;
    return shift->opcode == PTX_OP_SHL && bits < CHAR_BIT ? HANDLING_COMPUTES : HANDLING_MASKS;
}

Handling uses_handling(const PtxInstruction *instruction) {
    switch (instruction->opcode) {
    case PTX_OP_MOV:
    case PTX_OP_CVTA:
    case PTX_OP_SELP: return HANDLING_COPIES;
    case PTX_OP_CVT: return only_resizes(instruction) ? HANDLING_COPIES : HANDLING_COMPUTES;
    case PTX_OP_AND: return has_constant(instruction, 2) ? HANDLING_COPIES : HANDLING_SHUFFLES;
    case PTX_OP_SHL:
    case PTX_OP_SHR: return handling_of_shift(instruction);
    case PTX_OP_PRMT: return has_constant(instruction, 3) ? HANDLING_COPIES : HANDLING_SHUFFLES;
    case PTX_OP_OR:
    case PTX_OP_XOR:
    case PTX_OP_NOT:
    case PTX_OP_BFE: return HANDLING_MASKS;
    case PTX_OP_BFI:
    case PTX_OP_SHF:
    case PTX_OP_LOP3:
    case PTX_OP_SLCT: return HANDLING_SHUFFLES;
    default: break;
    }
    if (uses_is_simple_access(instruction)) return HANDLING_ACCESSES;
    return ptx_effects(instruction) & PTX_WARP_WIDE ? HANDLING_SHUFFLES : HANDLING_COMPUTES;
}

bool uses_passes_garbage_on(const PtxInstruction *instruction) {
    return !(ptx_effects(instruction) & ~PTX_USES_CARRY) && ptx_has_destination(instruction) &&
           instruction->operands[0].type != PTX_PRED && instruction->predicate == PTX_NO_REGISTER;
}

static bool loads_data(const PtxInstruction *instruction) {
    if (instruction->opcode != PTX_OP_LD && instruction->opcode != PTX_OP_LDU) return false;
    const PtxVariable *variable = instruction->operands[1].variable;
    return instruction->space != PTX_SPACE_CONST &&
           !(variable && variable->role == PTX_ROLE_KERNEL_PARAMETER);
}

static bool spread_unwritten(ValueUses *uses, const PtxInstruction *instruction) {
    PtxRegisterList list;
    if (!loads_data(instruction) && instruction->opcode != PTX_OP_SHFL) {
        if (!uses_passes_garbage_on(instruction)) return false;
        ptx_registers_read(instruction, &list);
        if (!ptx_registers_any_of(uses->may_be_unwritten, &list)) return false;
    }
    ptx_registers_written(instruction, &list);
    return ptx_registers_set_all(uses->may_be_unwritten, &list);
}

static bool joins_conditions(const PtxInstruction *instruction) {
    return (instruction->opcode == PTX_OP_AND || instruction->opcode == PTX_OP_OR) &&
           instruction->types[0] == PTX_PRED;
}

static bool spread_mattering(ValueUses *uses, const PtxInstruction *instruction) {
    const uint32_t acts = PTX_READS | PTX_WRITES | PTX_ACTS | PTX_JUMPS | PTX_BLOCK_WIDE;
    PtxRegisterList list;
    ptx_registers_written(instruction, &list);
    if (!(ptx_effects(instruction) & acts) && !ptx_registers_any_of(uses->matters, &list))
        return false;
    if (joins_conditions(instruction)) return false;
    ptx_registers_read(instruction, &list);
    if (instruction->opcode == PTX_OP_SELP) {
        list.items[0] = instruction->operands[3].reg;
        list.count = list.items[0] != PTX_NO_REGISTER;
    }
    return ptx_registers_set_all(uses->matters, &list);
}

static bool spread_testing(ValueUses *uses, const PtxInstruction *instruction) {
    PtxRegisterList list;
    if (instruction->opcode == PTX_OP_ST) {
        if (instruction->space != PTX_SPACE_PARAM && instruction->space != PTX_SPACE_LOCAL)
            return false;
    } else if (instruction->opcode != PTX_OP_SETP) {
        ptx_registers_written(instruction, &list);
        if (uses_is_simple_access(instruction) || !ptx_registers_any_of(uses->is_tested, &list))
            return false;
    }
    ptx_registers_read(instruction, &list);
    return ptx_registers_set_all(uses->is_tested, &list);
}

const ValueUses *uses_analyze(Arena *arena, const PtxFunction *function) {
    ValueUses *uses = ARENA_NEW(arena, ValueUses);
    uses->may_be_unwritten = ARENA_ARRAY(arena, bool, function->registers.count);
    uses->matters = ARENA_ARRAY(arena, bool, function->registers.count);
    uses->is_tested = ARENA_ARRAY(arena, bool, function->registers.count);
    const PtxInstruction *instructions = function->instructions.items;
    size_t count = function->instructions.count;
    uses->is_read = ARENA_ARRAY(arena, bool, function->registers.count);
    for (size_t i = 0; i < count; i++) {
        PtxRegisterList list;
        ptx_registers_read(&instructions[i], &list);
        ptx_registers_set_all(uses->is_read, &list);
    }
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 0; i < count; i++) {
            changed |= spread_unwritten(uses, &instructions[i]);
            changed |= spread_testing(uses, &instructions[count - 1 - i]);
            changed |= spread_mattering(uses, &instructions[count - 1 - i]);
        }
    }
    return uses;
}

bool uses_may_involve(const ValueUses *uses, const PtxInstruction *instruction) {
    if (instruction->opcode == PTX_OP_CALL) return true;
    if (instruction->opcode == PTX_OP_ST && instruction->space == PTX_SPACE_PARAM) return true;
    PtxRegisterList list;
    ptx_registers_read(instruction, &list);
    if (ptx_registers_any_of(uses->may_be_unwritten, &list)) return true;
    ptx_registers_written(instruction, &list);
    return ptx_registers_any_of(uses->may_be_unwritten, &list);
}
