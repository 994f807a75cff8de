/* The shared arrays through which a check can follow a kernel's values: those that nothing but
 * plain stores of one size write. Any other write would leave an old tag on its value. */
#pragma once

#include "ptx/ir.h"

typedef struct WrittenArray {
    const PtxVariable *variable; /* null for dynamic shared memory, under any of its names */
    unsigned bits;               /* of each of its stores */
    bool is_unclear;
} WrittenArray;

typedef ARRAY(WrittenArray) WrittenArrays;

#define NO_ARRAY SIZE_MAX

/* The function is a kir_copy_function. The result lives in `arena`. */
WrittenArrays shared_arrays_find(Arena *arena, const PtxFunction *function);

/* NO_ARRAY unless this is a load or a store of whole elements of an array that can be followed. */
size_t shared_array_of(const WrittenArrays *arrays, const PtxInstruction *access);

/* The elements of what a load gives or a store takes. */
const PtxOperand *access_elements(const PtxInstruction *access, uint32_t *count);

/* Whether it is a constant, or a register of this width; and whether each element is that. */
bool operand_is_word(const PtxFunction *function, const PtxOperand *operand, unsigned bits);
bool access_has_words(const PtxFunction *function, const PtxInstruction *access);

static inline unsigned bits_of(const PtxInstruction *instruction) {
    return ptx_types[instruction->types[0]].bits;
}
