#include "check/calls/operands.h"

#include "api/call.h"
#include "base/text.h"
#include "check/engine.h"
#include "check/ledger/allocations.h"
#include "check/words/signature.h"

#include <string.h>

bool parameter_size(const void *function, size_t index, size_t *size) {
    Refusal kept = current_call.refusal;
    size_t offset;
    cudaError_t error = engine_calls.cudaFuncGetParamInfo(function, index, &offset, size);
    current_call.refusal = kept;
    return error == cudaSuccess;
}

/* PyTorch's elementwise kernels get their tensors in an array of pointers. One that has some place
 * without a good pointer may not have been filled in. */
static void add_argument(PointerUses *operands, const void *function, unsigned index,
                         const char *bytes, size_t size) {
    size_t first = operands->count;
    Allocation allocation;
    for (uint64_t at = 0, word; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        if (ledger_find(word, &allocation)) ARRAY_PUSH(operands, (PointerUse){.pointer = word});
    }
    if (operands->count == first) return;
    Arena arena = {0};
    const char *type = parameter_type(&arena, registry_find_kernel(function), index);
    bool is_full = (operands->count - first) * sizeof(uint64_t) == size;
    bool are_pointers = size == sizeof(uint64_t) || (is_full && is_pointer_array_type(type));
    for (size_t i = first; i < operands->count; i++) {
        operands->items[i].may_write = !type || !ends_with(type, " const*");
        operands->items[i].may_be_stray = !are_pointers;
    }
    arena_release(&arena);
}

PointerUses launch_operands(const void *function, void *const *arguments) {
    PointerUses operands = {0};
    size_t size;
    for (unsigned i = 0; arguments && parameter_size(function, i, &size); i++)
        if (arguments[i]) add_argument(&operands, function, i, arguments[i], size);
    return operands;
}
