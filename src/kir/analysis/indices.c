#include "kir/analysis/indices.h"

#define LARGEST_SCALE (1 << 16)
#define MOST_VALUES_SEARCHED 64

static bool is_word(PtxType type) {
    const PtxTypeInfo *info = &ptx_types[type];
    return (info->bits == 32 || info->bits == 64) && info->element == type && !ptx_is_float(type);
}

static bool has_plain_operands(const PtxInstruction *instruction) {
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        PtxOperandKind kind = instruction->operands[i].kind;
        if (kind != PTX_OPERAND_REGISTER && kind != PTX_OPERAND_IMMEDIATE) return false;
    }
    return instruction->predicate == PTX_NO_REGISTER && !ptx_has(instruction, PTX_FLAG_HI) &&
           !ptx_has(instruction, PTX_FLAG_SAT) && !ptx_has(instruction, PTX_FLAG_CC);
}

uint32_t kir_index_sources(const PtxInstruction *instruction) {
    if (!is_word(instruction->types[0]) || !has_plain_operands(instruction)) return 0;
    switch (instruction->opcode) {
    case PTX_OP_MAD: return 3;
    case PTX_OP_ADD:
    case PTX_OP_SUB:
    case PTX_OP_MUL:
    case PTX_OP_OR: /* as a compiler adds to a multiple of a power of two */
    case PTX_OP_SELP: return 2;
    case PTX_OP_MOV: return 1;
    case PTX_OP_CVTA: return instruction->space == PTX_SPACE_GLOBAL;
    case PTX_OP_SHL: return instruction->operands[2].kind == PTX_OPERAND_IMMEDIATE;
    case PTX_OP_CVT:
        return ptx_types[instruction->types[0]].bits == 64 && is_word(instruction->types[1]);
    default: return 0;
    }
}

static bool multiplies(const PtxInstruction *instruction) {
    PtxOpcode opcode = instruction->opcode;
    return opcode == PTX_OP_MUL || opcode == PTX_OP_MAD || opcode == PTX_OP_SHL;
}

bool kir_may_wrap(const PtxInstruction *instruction) {
    return ptx_types[instruction->operands[0].type].bits == 32 &&
           (multiplies(instruction) || instruction->opcode == PTX_OP_ADD);
}

/* 1 if it is not known. */
static uint64_t factor_of(const PtxInstruction *instruction, uint32_t source) {
    if (!multiplies(instruction) || source != 1) return 1;
    const PtxOperand *by = &instruction->operands[2];
    if (by->kind != PTX_OPERAND_IMMEDIATE || by->offset <= 0) return 1;
    uint64_t factor =
        instruction->opcode == PTX_OP_SHL ? (uint64_t)1 << min_u64(by->bits, 32) : by->bits;
    return min_u64(factor, LARGEST_SCALE);
}

static void take(KirIndex *index, KirIndex from, uint64_t factor) {
    uint32_t scale = min_u64(from.scale * factor, LARGEST_SCALE);
    if (scale && (!index->scale || scale < index->scale)) index->scale = scale;
    if (!index->product) index->product = from.product;
}

static bool update(void *context, const KirValue *value) {
    KirIndex *indices = context;
    KirIndex *index = &indices[value->number], before = *index;
    for (size_t i = 0; i < value->inputs.count; i++)
        take(index, indices[value->inputs.items[i]->number], 1);
    const PtxInstruction *instruction = value->definer ? value->definer->ptx : NULL;
    uint32_t sources = instruction ? kir_index_sources(instruction) : 0;
    if (sources && kir_may_wrap(instruction))
        take(index, (KirIndex){1, multiplies(instruction) ? instruction : NULL}, 1);
    for (uint32_t i = 1; i <= sources; i++) {
        const KirValue *source = kir_source(value->definer, i);
        if (source) take(index, indices[source->number], factor_of(instruction, i));
    }
    return index->scale != before.scale || index->product != before.product;
}

KirIndex *kir_analyze_indices(Arena *arena, const KirFunction *function) {
    KirIndex *indices = ARENA_ARRAY(arena, KirIndex, function->values.count);
    kir_propagate(function, update, indices);
    return indices;
}

bool kir_has_wide_offset(const KirValue *address) {
    const KirValue *seen[MOST_VALUES_SEARCHED] = {address};
    uint32_t count = address != NULL, loads = 0;
    for (uint32_t i = 0; i < count; i++) {
        const KirInstruction *definer = seen[i]->definer;
        loads += definer && definer->ptx->opcode == PTX_OP_LD &&
                 ptx_types[definer->ptx->types[0]].bits == 64;
        if (definer && !kir_index_sources(definer->ptx)) continue;
        const KirValues *sources = definer ? &definer->reads : &seen[i]->inputs;
        for (size_t j = 0; j < sources->count && count < MOST_VALUES_SEARCHED; j++) {
            uint32_t place = 0;
            while (place < count && seen[place] != sources->items[j]) place++;
            if (place == count) seen[count++] = sources->items[j];
        }
    }
    return loads > 1;
}
