#include "gpu/guard/floats/flow.h"

#include "kir/analysis/float_operations.h"

static bool is_format(PtxType type) {
    return type == PTX_F32 || type == PTX_F64 || type == PTX_F16 || type == PTX_BF16;
}

uint32_t float_source_count(const PtxInstruction *instruction) {
    if (instruction->opcode == PTX_OP_SHFL) return 1;
    return instruction->opcode == PTX_OP_SELP ? 2 : instruction->operand_count - 1;
}

/* ---- Shared arrays ---- */

/* Null unless the load or the store is one of a whole element of an array that can be followed. */
static FloatArray *array_of(const FloatFlow *flow, const PtxInstruction *access) {
    size_t index = shared_array_of(&flow->shared, access);
    return index == NO_ARRAY ? NULL : &flow->arrays[index];
}

PtxType float_array_format(const FloatFlow *flow, const PtxInstruction *access) {
    const FloatArray *array = array_of(flow, access);
    return array ? array->format : PTX_NONE;
}

/* ---- Roles ---- */

static bool has_plain_sources(const FloatFlow *flow, const PtxInstruction *instruction) {
    uint32_t count = float_source_count(instruction);
    unsigned bits = ptx_types[float_source_format(instruction)].bits;
    for (uint32_t i = 1; i <= count; i++)
        if (!operand_is_word(flow->function, &instruction->operands[i], bits)) return false;
    return count <= FLOAT_MAX_OPERANDS && instruction->operands[0].kind == PTX_OPERAND_REGISTER &&
           operand_is_word(flow->function, &instruction->operands[0], bits_of(instruction));
}

static bool is_arithmetic(const PtxInstruction *instruction) {
    FloatOperation operation = float_operation(instruction);
    bool has_one_format = operation == FLOAT_CONVERT || instruction->types[1] == PTX_NONE;
    return operation != FLOAT_NONE && operation != FLOAT_MATRIX_PRODUCT && has_one_format &&
           is_format(instruction->types[0]) && is_format(float_source_format(instruction));
}

static FloatRole role_of_write(const FloatFlow *flow, const PtxInstruction *instruction) {
    bool is_store = instruction->opcode == PTX_OP_ST;
    if ((!is_store && instruction->operation != PTX_OPERATION_ADD) ||
        !access_has_words(flow->function, instruction))
        return ROLE_NONE;
    if (instruction->space == PTX_SPACE_SHARED) return is_store ? ROLE_STASHES : ROLE_NONE;
    bool may_be_global =
        instruction->space == PTX_SPACE_GLOBAL || instruction->space == PTX_SPACE_GENERIC;
    return may_be_global ? ROLE_ESCAPES : ROLE_NONE;
}

/* The role that it has if its values are followed. */
static FloatRole possible_role(const FloatFlow *flow, const PtxInstruction *instruction) {
    PtxOpcode opcode = instruction->opcode;
    if (!instruction->original) return ROLE_NONE;
    if (opcode == PTX_OP_ST || opcode == PTX_OP_RED || opcode == PTX_OP_ATOM)
        return role_of_write(flow, instruction);
    if (instruction->predicate != PTX_NO_REGISTER) return ROLE_NONE;
    if (opcode == PTX_OP_LD)
        return instruction->space == PTX_SPACE_SHARED && !instruction->reaches_cluster &&
                       access_has_words(flow->function, instruction)
                   ? ROLE_FETCHES
                   : ROLE_NONE;
    FloatRole role = opcode == PTX_OP_MOV || opcode == PTX_OP_SELP ? ROLE_MOVES
                     : opcode == PTX_OP_SHFL                       ? ROLE_SHUFFLES
                     : is_arithmetic(instruction)                  ? ROLE_COMPUTES
                                                                   : ROLE_NONE;
    return role && has_plain_sources(flow, instruction) ? role : ROLE_NONE;
}

static PtxType first_format(const FloatFlow *flow, const PtxOperand *operands, uint32_t count) {
    PtxType format = PTX_NONE;
    for (uint32_t i = 0; i < count && !format; i++) format = float_format_in(flow, &operands[i]);
    return format;
}

static PtxType stored_format(const FloatFlow *flow, const PtxInstruction *store) {
    uint32_t count;
    const PtxOperand *elements = access_elements(store, &count);
    return first_format(flow, elements, count);
}

/* The format of what the instruction gives or stores in this role. */
static PtxType format_of(const FloatFlow *flow, const PtxInstruction *instruction, FloatRole role) {
    switch (role) {
    case ROLE_COMPUTES: return instruction->types[0];
    case ROLE_MOVES:
    case ROLE_SHUFFLES:
        return first_format(flow, instruction->operands + 1, float_source_count(instruction));
    case ROLE_FETCHES:
    case ROLE_STASHES: return float_array_format(flow, instruction);
    case ROLE_ESCAPES: return stored_format(flow, instruction);
    default: return PTX_NONE;
    }
}

FloatRole float_role(const FloatFlow *flow, const PtxInstruction *instruction) {
    FloatRole role = possible_role(flow, instruction);
    PtxType format = format_of(flow, instruction, role);
    bool has_one_result = role == ROLE_COMPUTES || role == ROLE_MOVES || role == ROLE_SHUFFLES;
    if (has_one_result && float_format_in(flow, &instruction->operands[0]) != format)
        return ROLE_NONE;
    return format ? role : ROLE_NONE;
}

/* ---- The two directions. Each returns whether it has learnt something ---- */

static bool learn_format(PtxType *known, PtxType format) {
    if (*known || !format) return false;
    *known = format;
    return true;
}

static const PtxOperand *results_of(const PtxInstruction *instruction, uint32_t *count) {
    *count = 1;
    return instruction->opcode == PTX_OP_LD ? access_elements(instruction, count)
                                            : instruction->operands;
}

static bool spread_format(FloatFlow *flow, const PtxInstruction *instruction) {
    FloatRole role = possible_role(flow, instruction);
    if (role == ROLE_NONE || role == ROLE_ESCAPES) return false;
    if (role == ROLE_STASHES) {
        FloatArray *array = array_of(flow, instruction);
        return array && learn_format(&array->format, stored_format(flow, instruction));
    }
    uint32_t count;
    const PtxOperand *results = results_of(instruction, &count);
    bool has_learnt = false;
    for (uint32_t i = 0; i < count; i++)
        has_learnt |=
            learn_format(&flow->formats[results[i].reg], format_of(flow, instruction, role));
    return has_learnt;
}

static bool need(bool *is_needed, const PtxOperand *operands, uint32_t count) {
    bool has_learnt = false;
    for (uint32_t i = 0; i < count; i++) {
        if (operands[i].kind != PTX_OPERAND_REGISTER) continue;
        has_learnt |= !is_needed[operands[i].reg];
        is_needed[operands[i].reg] = true;
    }
    return has_learnt;
}

static bool spread_need(FloatFlow *flow, const PtxInstruction *instruction, bool *is_needed) {
    FloatRole role = float_role(flow, instruction);
    if (role == ROLE_NONE) return false;
    if (role != ROLE_FETCHES && role != ROLE_STASHES && role != ROLE_ESCAPES)
        return is_needed[instruction->operands[0].reg] &&
               need(is_needed, instruction->operands + 1, float_source_count(instruction));
    uint32_t count;
    const PtxOperand *elements = access_elements(instruction, &count);
    FloatArray *array = role == ROLE_ESCAPES ? NULL : array_of(flow, instruction);
    if (role != ROLE_FETCHES)
        return (!array || array->is_needed) && need(is_needed, elements, count);
    for (uint32_t i = 0; array && !array->is_needed && i < count; i++)
        if (is_needed[elements[i].reg]) return array->is_needed = true;
    return false;
}

static void note_results(FloatFlow *flow, const PtxInstruction *instruction) {
    if (!instruction->original || (instruction->opcode == PTX_OP_MOV &&
                                   instruction->operands[1].kind == PTX_OPERAND_IMMEDIATE))
        return;
    PtxRegisterList written;
    ptx_registers_written(instruction, &written);
    for (uint32_t i = 0; i < written.count; i++) flow->varies[written.items[i]] = true;
}

static void drop_needless(Arena *arena, FloatFlow *flow) {
    const PtxFunction *function = flow->function;
    bool *is_needed = ARENA_ARRAY(arena, bool, function->registers.count);
    for (bool has_learnt = true; has_learnt;) {
        has_learnt = false;
        for (size_t i = function->instructions.count; i-- > 0;)
            has_learnt |= spread_need(flow, &function->instructions.items[i], is_needed);
    }
    for (size_t i = 0; i < function->registers.count; i++)
        if (!is_needed[i]) flow->formats[i] = PTX_NONE;
    for (size_t i = 0; i < flow->shared.count; i++)
        if (!flow->arrays[i].is_needed) flow->arrays[i].format = PTX_NONE;
}

FloatFlow float_flow(Arena *arena, const PtxFunction *function) {
    FloatFlow flow = {function, ARENA_ARRAY(arena, PtxType, function->registers.count),
                      .varies = ARENA_ARRAY(arena, bool, function->registers.count)};
    const PtxInstruction *first = function->instructions.items;
    const PtxInstruction *end = first + function->instructions.count;
    flow.shared = shared_arrays_find(arena, function);
    flow.arrays = ARENA_ARRAY(arena, FloatArray, flow.shared.count);
    for (const PtxInstruction *at = first; at < end; at++) note_results(&flow, at);
    for (bool has_learnt = true; has_learnt;) {
        has_learnt = false;
        for (const PtxInstruction *at = first; at < end; at++)
            has_learnt |= spread_format(&flow, at);
    }
    drop_needless(arena, &flow);
    for (const PtxInstruction *at = first; at < end; at++)
        flow.step_count += float_role(&flow, at) != ROLE_NONE;
    return flow;
}
