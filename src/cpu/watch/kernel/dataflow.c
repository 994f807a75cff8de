#include "cpu/watch/kernel/dataflow.h"

#include "cpu/watch/kernel/uses.h"
#include "kir/analysis/ordering.h"

static bool is_at(const PtxInstruction *instruction, const DeviceFrame *frame) {
    const PtxLocation *at = instruction->location;
    return at ? at->line == frame->line && at->column == frame->column : frame->line == 0;
}

static void flag_results(bool *flags, const PtxInstruction *instruction) {
    PtxRegisterList written;
    ptx_registers_written(instruction, &written);
    ptx_registers_set_all(flags, &written);
}

static bool reads_flagged(const bool *flags, const PtxInstruction *instruction) {
    PtxRegisterList read;
    ptx_registers_read(instruction, &read);
    return ptx_registers_any_of(flags, &read);
}

/* ---- From a load to an address ---- */

/* One pass suffices for a value that is used in the round of the loop that loaded it. */
static bool decides_in(const PtxFunction *function, const DeviceFrame *load,
                       const DeviceFrame *access) {
    bool *is_loaded = HEAP_ARRAY(bool, function->registers.count + 1), decides = false;
    for (size_t i = 0; i < function->instructions.count && !decides; i++) {
        const PtxInstruction *instruction = &function->instructions.items[i];
        if (uses_is_simple_access(instruction) && is_at(instruction, access)) {
            PtxRegister base = instruction->operands[ptx_has_destination(instruction)].reg;
            decides = base != PTX_NO_REGISTER && is_loaded[base];
        }
        if ((instruction->opcode == PTX_OP_LD && is_at(instruction, load)) ||
            reads_flagged(is_loaded, instruction))
            flag_results(is_loaded, instruction);
    }
    free(is_loaded);
    return decides;
}

bool load_decides_address(const KernelEntry *entry, PlaceId load, PlaceId access) {
    const DeviceFrame *from = place_stack(load)->frames, *to = place_stack(access)->frames;
    for (size_t i = 0; i < entry->reach.functions.count; i++)
        if (decides_in(entry->reach.functions.items[i], from, to)) return true;
    return false;
}

/* ---- Elected stores ---- */

static bool takes_more_than_thread_index(const PtxInstruction *instruction) {
    if (uses_is_simple_access(instruction)) return true;
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        const PtxOperand *operand = &instruction->operands[i];
        if (operand->kind == PTX_OPERAND_SPECIAL &&
            ptx_specials[operand->special].sharing != PTX_PER_THREAD)
            return true;
    }
    return false;
}

/* A compiler folds several tests for zero into one, so any test for equality may hold an election.
 */
static bool is_elected_in(const PtxFunction *function, const DeviceFrame *store) {
    size_t count = function->registers.count + 1;
    bool *has_data = HEAP_ARRAY(bool, 2 * count), *elects = has_data + count, is_elected = false;
    for (size_t i = 0; i < function->instructions.count && !is_elected; i++) {
        const PtxInstruction *instruction = &function->instructions.items[i];
        bool takes_data =
            takes_more_than_thread_index(instruction) || reads_flagged(has_data, instruction);
        if (takes_data) flag_results(has_data, instruction);
        if (instruction->opcode == PTX_OP_SETP
                ? !takes_data || instruction->compare == PTX_COMPARE_EQ
                : instruction->types[0] == PTX_PRED && reads_flagged(elects, instruction))
            flag_results(elects, instruction);
        is_elected = instruction->opcode == PTX_OP_ST && is_at(instruction, store) &&
                     instruction->predicate != PTX_NO_REGISTER && elects[instruction->predicate];
    }
    free(has_data);
    return is_elected;
}

bool store_is_elected(const KernelEntry *entry, PlaceId store) {
    for (size_t i = 0; i < entry->reach.functions.count; i++)
        if (is_elected_in(entry->reach.functions.items[i], place_stack(store)->frames)) return true;
    return false;
}

/* ---- Waits ---- */

bool waits_for_mbarrier(const KernelEntry *entry) {
    for (size_t i = 0; i < entry->reach.functions.count; i++) {
        const PtxFunction *function = entry->reach.functions.items[i];
        for (size_t at = 0; at < function->instructions.count; at++)
            if (kir_waits_for_mbarrier(&function->instructions.items[at])) return true;
    }
    return false;
}
