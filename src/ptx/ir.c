/* Questions about the IR: what an instruction reads, writes and accesses. */
#include "ptx/ir.h"

#include "ptx/provenance.h"

#include <string.h>

#define MBARRIER_SIZE 8
#define BULK_COPY_UNIT 16
#define MATRIX_ROW_SIZE 16 /* what one thread points ldmatrix or stmatrix to */

void ptx_module_free(PtxModule *module) {
    if (!module) return;
    name_map_free(&module->functions_by_name);
    name_map_free(&module->variables_by_name);
    arena_release(&module->arena);
    free(module);
}

PtxFunction *ptx_find_function(const PtxModule *module, const char *name) {
    return name_map_get(&module->functions_by_name, name, strlen(name));
}

PtxVariable *ptx_find_variable(const PtxModule *module, const char *name) {
    return name_map_get(&module->variables_by_name, name, strlen(name));
}

static void visit_each(PtxOperand *operands, uint32_t count, void (*visit)(void *, PtxOperand *),
                       void *context) {
    for (uint32_t i = 0; i < count; i++) {
        visit(context, &operands[i]);
        if (operands[i].count > 0)
            visit_each(operands[i].elements, operands[i].count, visit, context);
    }
}

void ptx_visit_operands(const PtxFunction *function, void (*visit)(void *context, PtxOperand *),
                        void *context) {
    for (size_t i = 0; i < function->instructions.count; i++) {
        const PtxInstruction *instruction = &function->instructions.items[i];
        visit_each(instruction->operands, instruction->operand_count, visit, context);
        PtxCall *call = instruction->call;
        if (!call) continue;
        visit_each(&call->target, 1, visit, context);
        visit_each(call->arguments, call->argument_count, visit, context);
        visit_each(call->results, call->result_count, visit, context);
    }
}

const char *ptx_unknown_part(const PtxInstruction *instruction) {
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        const PtxOperand *operand = &instruction->operands[i];
        if (operand->kind == PTX_OPERAND_UNKNOWN && operand->text[0] == '%') return operand->text;
    }
    return instruction->spelling;
}

bool ptx_has_destination(const PtxInstruction *instruction) {
    if (instruction->opcode == PTX_OP_OPAQUE) {
        return instruction->operand_count > 0 &&
               instruction->operands[0].kind != PTX_OPERAND_ADDRESS &&
               instruction->operands[0].kind != PTX_OPERAND_IMAGE;
    }
    char first = ptx_opcodes[instruction->opcode].operands[0];
    return first >= 'A' && first <= 'Z';
}

static void add_register(PtxRegisterList *list, PtxRegister reg) {
    if (reg != PTX_NO_REGISTER) list->items[list->count++] = reg;
}

static void add_operands(PtxRegisterList *list, const PtxOperand *operands, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        add_register(list, operands[i].reg);
        if (operands[i].provenance) add_register(list, operands[i].provenance->root);
        if (operands[i].count > 0) add_operands(list, operands[i].elements, operands[i].count);
    }
}

void ptx_registers_read(const PtxInstruction *instruction, PtxRegisterList *list) {
    list->count = 0;
    add_register(list, instruction->predicate);
    bool skips_first = instruction->opcode != PTX_OP_OPAQUE && ptx_has_destination(instruction) &&
                       !(ptx_effects(instruction) & PTX_ACCUMULATES);
    for (uint32_t i = skips_first; i < instruction->operand_count; i++) {
        add_operands(list, &instruction->operands[i], 1);
    }
    if (instruction->call) {
        add_register(list, instruction->call->target.reg);
        add_operands(list, instruction->call->arguments, instruction->call->argument_count);
    }
}

void ptx_registers_written(const PtxInstruction *instruction, PtxRegisterList *list) {
    list->count = 0;
    if (ptx_has_destination(instruction)) add_operands(list, instruction->operands, 1);
    add_register(list, instruction->paired);
    if (instruction->call) {
        add_operands(list, instruction->call->results, instruction->call->result_count);
    }
}

bool ptx_writes_register(const PtxInstruction *instruction, PtxRegister reg) {
    PtxRegisterList written;
    ptx_registers_written(instruction, &written);
    for (uint32_t i = 0; i < written.count; i++)
        if (written.items[i] == reg) return true;
    return false;
}

bool ptx_registers_any_of(const bool *flags, const PtxRegisterList *list) {
    for (uint32_t i = 0; i < list->count; i++)
        if (flags[list->items[i]]) return true;
    return false;
}

bool ptx_registers_set_all(bool *flags, const PtxRegisterList *list) {
    bool changed = false;
    for (uint32_t i = 0; i < list->count; i++) {
        changed |= !flags[list->items[i]];
        flags[list->items[i]] = true;
    }
    return changed;
}

static uint32_t access_size(const PtxInstruction *instruction) {
    switch (instruction->opcode) {
    case PTX_OP_CP_ASYNC: return instruction->operands[2].bits;
    case PTX_OP_CP_ASYNC_BULK ... PTX_OP_CP_REDUCE_TENSOR:
    case PTX_OP_TENSORMAP_REPLACE:
    case PTX_OP_TENSORMAP_COPY: return BULK_COPY_UNIT;
    case PTX_OP_CP_ASYNC_MBARRIER_ARRIVE: return MBARRIER_SIZE;
    case PTX_OP_LDMATRIX:
    case PTX_OP_STMATRIX: return MATRIX_ROW_SIZE;
    default: return ptx_type_size(instruction->types[0]) * instruction->vector;
    }
}

static void narrow_to_used_bytes(PtxAccess *access, uint32_t mask) {
    if (access->size < 32) mask &= (1u << access->size) - 1;
    if (mask == 0) return;
    access->used_offset = __builtin_ctz(mask);
    access->used_size = 32 - __builtin_clz(mask) - access->used_offset;
}

static const PtxOperand in_tensor = {
    .kind = PTX_OPERAND_ADDRESS,
    .type = PTX_U64,
    .reg = PTX_NO_REGISTER,
    .provenance = &(const PtxProvenance){.kind = PTX_PROVENANCE_UNCLEAR, .root = PTX_NO_REGISTER}};

uint32_t ptx_accesses(const PtxInstruction *instruction, PtxAccess accesses[PTX_MAX_ACCESSES]) {
    uint32_t effects = ptx_effects(instruction);
    if (!(effects & (PTX_READS | PTX_WRITES)) || instruction->opcode == PTX_OP_OPAQUE) return 0;

    uint32_t count = 0;
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        const PtxOperand *address = &instruction->operands[i];
        if (address->kind == PTX_OPERAND_IMAGE && effects & PTX_COPIES) address = &in_tensor;
        if (address->kind != PTX_OPERAND_ADDRESS) continue;
        uint32_t size = access_size(instruction);
        accesses[count++] = (PtxAccess){.address = address,
                                        .space = instruction->space,
                                        .size = size,
                                        .reads = effects & PTX_READS,
                                        .writes = effects & PTX_WRITES,
                                        .used_size = size};
    }
    if (effects & PTX_ASYNC && count == (effects & PTX_COPIES ? 3 : 2)) {
        PtxAccess *signal = &accesses[count - 1];
        signal->is_signal = true;
        signal->space = effects & PTX_COPIES ? PTX_SPACE_SHARED : instruction->space;
        signal->size = signal->used_size = MBARRIER_SIZE;
    }
    if (effects & PTX_ASYNC || effects & PTX_COPIES)
        accesses[0].reads = instruction->operation != PTX_OPERATION_NONE;
    if (effects & PTX_COPIES) {
        accesses[1].writes = false;
        accesses[1].space = instruction->source_space;
    } else if (instruction->opcode == PTX_OP_LD && count > 0) {
        narrow_to_used_bytes(&accesses[0], instruction->used_bytes);
    }
    return count;
}

PtxDepotPart ptx_depot_part(const PtxVariable *variable, uint64_t offset) {
    uint32_t end = variable->size;
    for (size_t i = variable->parts.count; i-- > 0; end = variable->parts.items[i].offset) {
        PtxDepotPart part = variable->parts.items[i];
        part.size = end - part.offset;
        if (offset >= part.offset) return part;
    }
    return (PtxDepotPart){.size = end};
}

#define MAX_STEPS_TO_PRINTF 64

bool ptx_feeds_printf(const PtxInstruction *instruction) {
    if (instruction->opcode != PTX_OP_ST || instruction->space != PTX_SPACE_LOCAL) return false;
    const PtxInstruction *next = instruction;
    while (next->opcode != PTX_OP_CALL)
        if (ptx_effects(next) & PTX_JUMPS || ++next - instruction > MAX_STEPS_TO_PRINTF)
            return false;
    const PtxOperand *callee = &next->call->target;
    return callee->kind == PTX_OPERAND_FUNCTION && strcmp(callee->function->name, "vprintf") == 0;
}
