#include "gpu/guard/shuffles/flow.h"

#include "gpu/protocol.h"
#include "kir/analysis/certainty.h"
#include "kir/analysis/sites.h"
#include "kir/builder.h"

/* Each shuffle and each use needs cold code, which the driver takes its time to compile. */
#define MOST_STEPS 2048

/* ---- Instructions ---- */

static bool is_shuffle(const PtxInstruction *instruction) {
    return instruction->opcode == PTX_OP_SHFL && ptx_has(instruction, PTX_FLAG_SYNC);
}

static bool chooses_or_packs(const PtxInstruction *instruction) {
    PtxOpcode opcode = instruction->opcode;
    return opcode == PTX_OP_SELP || opcode == PTX_OP_SLCT || opcode == PTX_OP_PRMT ||
           opcode == PTX_OP_BFI || opcode == PTX_OP_SHF ||
           (opcode == PTX_OP_MOV && instruction->operands[1].kind == PTX_OPERAND_VECTOR);
}

/* A stash stands for a word. */
static bool reaches_array(const GarbageFlow *flow, const PtxInstruction *access) {
    return bits_of(access) >= 32 && shared_array_of(&flow->arrays, access) != NO_ARRAY &&
           access_has_words(flow->function, access);
}

size_t garbage_array_place(const GarbageFlow *flow, const PtxInstruction *access) {
    return flow->register_count + shared_array_of(&flow->arrays, access);
}

GarbageRole garbage_role(const GarbageFlow *flow, const PtxInstruction *instruction) {
    PtxOpcode opcode = instruction->opcode;
    if (!instruction->original) return GARBAGE_DROPPED;
    if (is_shuffle(instruction)) return GARBAGE_SHUFFLED;
    if (opcode == PTX_OP_ST && reaches_array(flow, instruction)) return GARBAGE_STASHED;
    if (instruction->predicate != PTX_NO_REGISTER) return GARBAGE_DROPPED;
    if (opcode == PTX_OP_LD && reaches_array(flow, instruction)) return GARBAGE_FETCHED;
    if (ptx_effects(instruction) & ~PTX_USES_CARRY || !ptx_has_destination(instruction) ||
        instruction->operands[0].type == PTX_PRED)
        return GARBAGE_DROPPED;
    return chooses_or_packs(instruction) ? GARBAGE_FROM_ALL : GARBAGE_FROM_ANY;
}

/* False unless each is a register. */
static bool add_registers(PtxRegisterList *list, const PtxOperand *operands, uint32_t count) {
    bool has_all = true;
    for (const PtxOperand *operand = operands; operand < operands + count; operand++) {
        if (operand->kind == PTX_OPERAND_VECTOR)
            has_all &= add_registers(list, operand->elements, operand->count);
        else if (operand->reg != PTX_NO_REGISTER)
            list->items[list->count++] = operand->reg;
        else
            has_all = false;
    }
    return has_all;
}

void garbage_sources(const GarbageFlow *flow, const PtxInstruction *instruction,
                     PtxRegisterList *list) {
    const PtxOperand *sources = instruction->operands + 1;
    list->count = 0;
    switch (garbage_role(flow, instruction)) {
    case GARBAGE_DROPPED: break;
    case GARBAGE_SHUFFLED:
    case GARBAGE_STASHED: add_registers(list, sources, 1); break;
    case GARBAGE_FROM_ANY: add_registers(list, sources, instruction->operand_count - 1); break;
    case GARBAGE_FROM_ALL:
        if (!add_registers(list, sources, min_u64(instruction->operand_count - 1, 2)))
            list->count = 0;
        break;
    case GARBAGE_FETCHED:
        list->items[list->count++] = garbage_array_place(flow, instruction);
        break;
    }
}

static void list_results(const GarbageFlow *flow, const PtxInstruction *instruction,
                         PtxRegisterList *list) {
    GarbageRole role = garbage_role(flow, instruction);
    list->count = 0;
    if (role == GARBAGE_STASHED)
        list->items[list->count++] = garbage_array_place(flow, instruction);
    else if (role != GARBAGE_DROPPED)
        add_registers(list, instruction->operands, 1);
}

uint32_t garbage_uses(const PtxInstruction *instruction, PtxRegisterList *list) {
    list->count = 0;
    bool is_copy = ptx_effects(instruction) & PTX_COPIES; /* it may read no byte */
    if (!instruction->original || !kir_is_plain_access(instruction) || is_copy) return 0;
    uint32_t at = ptx_has_destination(instruction);
    add_registers(list, &instruction->operands[at], 1);
    uint32_t addresses = list->count;
    bool only_moves =
        instruction->opcode == PTX_OP_ST || instruction->operation == PTX_OPERATION_EXCH;
    if (!only_moves || instruction->space == PTX_SPACE_GLOBAL ||
        instruction->space == PTX_SPACE_GENERIC || ptx_feeds_printf(instruction))
        add_registers(list, &instruction->operands[at + 1], instruction->operand_count - at - 1);
    return only_moves && instruction->space == PTX_SPACE_GENERIC ? addresses : list->count;
}

/* ---- The two directions. Each returns whether it has learnt something ---- */

static uint32_t count_of(const bool *flags, const PtxRegisterList *list) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < list->count; i++) count += flags[list->items[i]];
    return count;
}

static bool spread_garbage(const GarbageFlow *flow, const PtxInstruction *instruction,
                           bool *may_hold) {
    GarbageRole role = garbage_role(flow, instruction);
    PtxRegisterList list;
    garbage_sources(flow, instruction, &list);
    uint32_t count = count_of(may_hold, &list);
    if (role != GARBAGE_SHUFFLED &&
        (count == 0 || (role == GARBAGE_FROM_ALL && count < list.count)))
        return false;
    list_results(flow, instruction, &list);
    return ptx_registers_set_all(may_hold, &list);
}

static bool follow_those(GarbageFlow *flow, const PtxRegisterList *list, const bool *may_hold) {
    uint32_t before = count_of(flow->is_followed, list);
    for (uint32_t i = 0; i < list->count; i++)
        flow->is_followed[list->items[i]] = may_hold[list->items[i]];
    return count_of(flow->is_followed, list) > before;
}

static bool spread_need(GarbageFlow *flow, const PtxInstruction *instruction,
                        const bool *may_hold) {
    PtxRegisterList list;
    garbage_uses(instruction, &list);
    bool has_learnt = follow_those(flow, &list, may_hold);
    list_results(flow, instruction, &list);
    if (!ptx_registers_any_of(flow->is_followed, &list)) return has_learnt;
    garbage_sources(flow, instruction, &list);
    return follow_those(flow, &list, may_hold) || has_learnt;
}

GarbageFlow garbage_flow(Arena *arena, const PtxFunction *function) {
    GarbageFlow flow = {function, function->registers.count,
                        .arrays = shared_arrays_find(arena, function)};
    flow.is_followed = ARENA_ARRAY(arena, bool, flow.register_count + flow.arrays.count);
    bool *may_hold = ARENA_ARRAY(arena, bool, flow.register_count + flow.arrays.count);
    const PtxInstruction *instructions = function->instructions.items;
    for (bool has_learnt = true; has_learnt;) {
        has_learnt = false;
        for (size_t i = 0; i < function->instructions.count; i++)
            has_learnt |= spread_garbage(&flow, &instructions[i], may_hold);
    }
    for (bool has_learnt = true; has_learnt;) {
        has_learnt = false;
        for (size_t i = function->instructions.count; i-- > 0;)
            has_learnt |= spread_need(&flow, &instructions[i], may_hold);
    }
    return flow;
}

/* ---- Which kernels need the check ---- */

static bool has_shuffles(const PtxFunction *function) {
    for (size_t i = 0; i < function->instructions.count; i++)
        if (is_shuffle(&function->instructions.items[i])) return true;
    return false;
}

static bool has_whole_warp(const KirFunction *function, const KirInstruction *shuffle) {
    return kir_is_all_ones(shuffle, &shuffle->ptx->operands[shuffle->ptx->operand_count - 1]) &&
           kir_always_runs(function, shuffle) && !function->cfg->blocks[shuffle->block].loop;
}

static ShuffleRisk risk_of(const KirFunction *function, const GarbageFlow *flow) {
    ShuffleRisk risk = RISK_NEVER;
    size_t steps = 0;
    for (size_t i = 0; i < function->ptx->instructions.count; i++) {
        const KirInstruction *instruction = &function->instructions[i];
        PtxRegisterList list;
        garbage_uses(instruction->ptx, &list);
        steps += is_shuffle(instruction->ptx) || ptx_registers_any_of(flow->is_followed, &list);
        if (!is_shuffle(instruction->ptx) || !kir_is_reachable(function, instruction->block))
            continue;
        list_results(flow, instruction->ptx, &list);
        if (ptx_registers_any_of(flow->is_followed, &list))
            risk = max_u64(risk, has_whole_warp(function, instruction) ? RISK_IN_PARTIAL_WARPS
                                                                       : RISK_ALWAYS);
    }
    return steps <= MOST_STEPS ? risk : RISK_NEVER;
}

/* Lanes may meet at different shuffles, so either all of them get code or none. */
ShuffleRisk shuffle_risk(const PtxModule *module, const PtxReach *reach) {
    const PtxFunction *kernel = reach->functions.items[0];
    if (!has_shuffles(kernel) || kernel->instructions.count >> GARBAGE_POSITION_BITS)
        return RISK_NEVER;
    for (size_t i = 1; i < reach->functions.count; i++)
        if (has_shuffles(reach->functions.items[i])) return RISK_NEVER;
    Arena arena = {0};
    PtxFunction *copy = kir_copy_function(&arena, kernel);
    GarbageFlow flow = garbage_flow(&arena, copy);
    ShuffleRisk risk = risk_of(kir_build(&arena, module, copy), &flow);
    arena_release(&arena);
    return risk;
}
