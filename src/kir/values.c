/* Questions about values, and data flow along their uses. */
#include "kir/kir.h"

#include <string.h>

static KirValue **find(const KirValues *values, PtxRegister reg) {
    for (size_t i = values->count; i-- > 0;) {
        if (values->items[i]->reg == reg) return &values->items[i];
    }
    return NULL;
}

KirValue *kir_read(const KirInstruction *instruction, PtxRegister reg) {
    KirValue **found = find(&instruction->reads, reg);
    return found ? *found : NULL;
}

KirValue *kir_result(const KirInstruction *instruction, PtxRegister reg) {
    KirValue **found = find(&instruction->results, reg);
    return found ? *found : NULL;
}

KirValues kir_merged(const KirValue *value) {
    if (value->kind != KIR_RESULT || value->definer->ptx->predicate == PTX_NO_REGISTER)
        return value->inputs;
    KirValue **kept = find(&value->definer->reads, value->reg);
    return (KirValues){.items = kept, .count = kept != NULL};
}

const PtxInstruction *kir_origin(const KirInstruction *instruction, const PtxOperand *operand) {
    while (operand->kind == PTX_OPERAND_REGISTER) {
        const KirValue *value = kir_read(instruction, operand->reg);
        instruction = value ? value->definer : NULL;
        if (!instruction || instruction->ptx->predicate != PTX_NO_REGISTER) return NULL;
        const PtxInstruction *ptx = instruction->ptx;
        if (ptx->opcode != PTX_OP_MOV || ptx->operands[1].kind != PTX_OPERAND_REGISTER) return ptx;
        operand = &ptx->operands[1];
    }
    return NULL;
}

bool kir_is_all_ones(const KirInstruction *instruction, const PtxOperand *operand) {
    const PtxInstruction *origin = kir_origin(instruction, operand);
    if (origin && origin->opcode == PTX_OP_MOV) operand = &origin->operands[1];
    return operand->kind == PTX_OPERAND_IMMEDIATE && (uint32_t)operand->bits == UINT32_MAX;
}

static void mark_users(const KirValue *value, bool *is_stale) {
    for (size_t i = 0; i < value->uses.count; i++) {
        KirUse use = value->uses.items[i];
        if (use.phi) {
            is_stale[use.phi->number] = true;
            continue;
        }
        for (size_t j = 0; j < use.instruction->results.count; j++)
            is_stale[use.instruction->results.items[j]->number] = true;
    }
}

/* Sweeps in order, so that a value mostly sees its sources settled. */
void kir_propagate(const KirFunction *function, bool (*update)(void *context, const KirValue *),
                   void *context) {
    size_t count = function->values.count;
    bool *is_stale = memset(HEAP_ARRAY(bool, count + 1), true, count);
    for (bool *next = memchr(is_stale, true, count); next;) {
        const KirValue *value = function->values.items[next - is_stale];
        *next = false;
        if (update(context, value)) mark_users(value, is_stale);
        next = memchr(next, true, is_stale + count - next);
        if (!next) next = memchr(is_stale, true, count);
    }
    free(is_stale);
}
