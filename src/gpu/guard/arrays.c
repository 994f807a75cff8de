#include "gpu/guard/arrays.h"

#include "base/fatal.h"
#include "ptx/provenance.h"

bool operand_is_word(const PtxFunction *function, const PtxOperand *operand, unsigned bits) {
    return operand->kind == PTX_OPERAND_IMMEDIATE ||
           (operand->kind == PTX_OPERAND_REGISTER &&
            ptx_types[function->registers.items[operand->reg].type].bits == bits);
}

const PtxOperand *access_elements(const PtxInstruction *access, uint32_t *count) {
    unsigned place = access->opcode == PTX_OP_LD ? 0 : access->opcode == PTX_OP_ATOM ? 2 : 1;
    const PtxOperand *operand = &access->operands[place];
    *count = operand->kind == PTX_OPERAND_VECTOR ? operand->count : 1;
    return operand->kind == PTX_OPERAND_VECTOR ? operand->elements : operand;
}

bool access_has_words(const PtxFunction *function, const PtxInstruction *access) {
    uint32_t count;
    const PtxOperand *elements = access_elements(access, &count);
    for (uint32_t i = 0; i < count; i++)
        if (!operand_is_word(function, &elements[i], bits_of(access))) return false;
    return true;
}

static const PtxVariable *array_name(const PtxVariable *variable) {
    return ptx_is_dynamic_shared(variable) ? NULL : variable;
}

static size_t array_at(const WrittenArrays *arrays, const PtxOperand *address) {
    const PtxProvenance *provenance = address->provenance;
    if (!provenance || provenance->kind != PTX_PROVENANCE_VARIABLE) return NO_ARRAY;
    for (size_t i = 0; i < arrays->count; i++)
        if (arrays->items[i].variable == array_name(provenance->variable)) return i;
    return NO_ARRAY;
}

size_t shared_array_of(const WrittenArrays *arrays, const PtxInstruction *access) {
    if (access->space != PTX_SPACE_SHARED || access->reaches_cluster) return NO_ARRAY;
    size_t index = array_at(arrays, &access->operands[access->opcode == PTX_OP_LD]);
    const WrittenArray *array = index == NO_ARRAY ? NULL : &arrays->items[index];
    return array && !array->is_unclear && array->bits == bits_of(access) ? index : NO_ARRAY;
}

typedef struct ArraySurvey {
    Arena *arena;
    const PtxFunction *function;
    WrittenArrays arrays;
} ArraySurvey;

/* False if it may be to any array. */
static bool note_write(ArraySurvey *s, const PtxInstruction *instruction, const PtxAccess *access) {
    const PtxProvenance *provenance = access->address->provenance;
    if (!provenance || instruction->reaches_cluster) return false;
    if (provenance->kind == PTX_PROVENANCE_PARAMETER) return access->space == PTX_SPACE_GENERIC;
    if (provenance->kind != PTX_PROVENANCE_VARIABLE) return false;
    if (provenance->variable->space != PTX_SPACE_SHARED) return true;
    size_t index = array_at(&s->arrays, access->address);
    if (index == NO_ARRAY) {
        index = s->arrays.count;
        ARENA_PUSH(
            s->arena, &s->arrays,
            ((WrittenArray){array_name(provenance->variable), .bits = bits_of(instruction)}));
    }
    ASSERT(s->arrays.items);
    WrittenArray *array = &s->arrays.items[index];
    array->is_unclear |= instruction->opcode != PTX_OP_ST || access->space != PTX_SPACE_SHARED ||
                         array->bits != bits_of(instruction) ||
                         !access_has_words(s->function, instruction);
    return true;
}

static bool note_writes(ArraySurvey *s, const PtxInstruction *instruction) {
    if (instruction->call)
        return instruction->call->target.kind == PTX_OPERAND_FUNCTION &&
               instruction->call->target.function->instructions.count == 0;
    if (instruction->opcode == PTX_OP_OPAQUE) return false;
    PtxAccess accesses[PTX_MAX_ACCESSES];
    uint32_t count = ptx_accesses(instruction, accesses);
    for (const PtxAccess *access = accesses; access < accesses + count; access++) {
        bool may_be_shared =
            access->space == PTX_SPACE_SHARED || access->space == PTX_SPACE_GENERIC;
        if (access->writes && may_be_shared && !note_write(s, instruction, access)) return false;
    }
    return true;
}

WrittenArrays shared_arrays_find(Arena *arena, const PtxFunction *function) {
    ArraySurvey survey = {arena, function, {0}};
    for (size_t i = 0; i < function->instructions.count; i++) {
        const PtxInstruction *instruction = &function->instructions.items[i];
        if (instruction->original && !note_writes(&survey, instruction)) return (WrittenArrays){0};
    }
    return survey.arrays;
}
