#include "cpu/machine/program.h"

#include "base/settings.h"
#include "cpu/machine/address.h"
#include "cpu/memory/memory.h"
#include "kir/pipeline.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

/* Room around each shared array, so that a pointer just outside one is not in the next. */
#define SHARED_GAP 256
#define SHARED_ALIGNMENT 128
#define SWIZZLE_PERIOD 1024
#define VARIABLE_ALIGNMENT 256

#define FUNCTION_SPACING 16
#define FUNCTION_INDEX_BITS 24

struct Program {
    PtxModule *module;
    pthread_mutex_t lock;
    Arena arena;
    KernelEntry **entries; /* by the function's index */
    uint64_t *managed;     /* by the variable's index; 0 for any other */
    uint64_t *_Atomic addresses[CONTEXT_SLOTS];
};

Program *program_create(PtxModule *module) {
    Program *program = HEAP_NEW(Program);
    program->module = module;
    pthread_mutex_init(&program->lock, NULL);
    program->entries = ARENA_ARRAY(&program->arena, KernelEntry *, module->functions.count);
    program->managed = ARENA_ARRAY(&program->arena, uint64_t, module->variables.count);
    return program;
}

static void release_at(uint64_t address) {
    const MemoryObject *object = address ? memory_find(address) : NULL;
    if (object) memory_release(object);
}

/* Releases all but the managed variables that earlier loads made. */
static void release_copies(Program *program, uint64_t *addresses) {
    for (size_t i = 0; i < program->module->variables.count; i++)
        if (!program->managed[i]) release_at(addresses[i]);
    free(addresses);
}

void entry_release_attachments(KernelEntry *entry) {
    for (size_t kind = 0; kind < ATTACHMENT_KINDS; kind++) {
        Attachment *attachment = entry->attachments[kind];
        if (attachment) attachment->release(attachment);
    }
}

void program_destroy(Program *program) {
    PtxModule *module = program->module;
    for (size_t slot = 0; slot < CONTEXT_SLOTS; slot++)
        if (program->addresses[slot]) release_copies(program, program->addresses[slot]);
    for (size_t i = 0; i < module->variables.count; i++) release_at(program->managed[i]);
    for (size_t i = 0; i < module->functions.count; i++)
        if (program->entries[i]) entry_release_attachments(program->entries[i]);
    pthread_mutex_destroy(&program->lock);
    arena_release(&program->arena);
    ptx_module_free(module);
    free(program);
}

const PtxModule *program_module(const Program *program) {
    return program->module;
}

/* ---- Kernels ---- */

/* Places an array after `previous`, which may be null. A swizzle goes by the low bits of an
 * address, so where one may be used, those are as on a GPU. */
static SharedArray place_after(const KernelEntry *entry, const SharedArray *previous,
                               const PtxVariable *variable, uint32_t alignment) {
    uint64_t size = previous ? previous->variable->size : 0;
    uint64_t end = previous ? previous->offset + size : 0;
    uint32_t packed_end = previous ? previous->packed_offset + size : 0;
    SharedArray array = {
        .variable = variable,
        .offset = align_up(end + SHARED_GAP, max_u64(alignment, SHARED_ALIGNMENT)),
        .packed_offset = align_up(packed_end, max_u64(alignment, 1)),
    };
    if (entry->uses_async_proxy &&
        (!variable || !variable->size || variable->size >= SWIZZLE_PERIOD))
        array.offset += (array.packed_offset - array.offset) % SWIZZLE_PERIOD;
    return array;
}

static bool reads_special(const PtxFunction *function, PtxSpecial special) {
    for (size_t i = 0; i < function->instructions.count; i++) {
        const PtxInstruction *instruction = &function->instructions.items[i];
        for (uint32_t j = 0; j < instruction->operand_count; j++) {
            const PtxOperand *operand = &instruction->operands[j];
            if (operand->kind == PTX_OPERAND_SPECIAL && operand->special == special) return true;
        }
    }
    return false;
}

static bool uses_reserved_shared(const KernelEntry *entry) {
    for (size_t i = 0; i < entry->reach.functions.count; i++)
        if (reads_special(entry->reach.functions.items[i], PTX_SPECIAL_RESERVED_SMEM_OFFSET_1))
            return true;
    return false;
}

static void lay_out_shared(Arena *arena, KernelEntry *entry) {
    const PtxVariables *variables = &entry->reach.variables;
    SharedArray *arrays = ARENA_ARRAY(arena, SharedArray, variables->count + 1);
    SharedArray *last = NULL;
    if (uses_reserved_shared(entry)) {
        static const PtxVariable reserved = {.name = "reserved shared memory",
                                             .size = RESERVED_SHARED_SIZE};
        last = &arrays[entry->shared_array_count++];
        *last = place_after(entry, NULL, &reserved, 1);
        last->packed_offset = -RESERVED_SHARED_SIZE; /* it is not the kernel's to count */
        entry->reserved_shared = last->offset;
    }
    const PtxVariable *dynamic = NULL;
    uint32_t dynamic_alignment = 1;
    for (size_t i = 0; i < variables->count; i++) {
        const PtxVariable *variable = variables->items[i];
        if (ptx_is_dynamic_shared(variable)) {
            if (!dynamic) dynamic = variable;
            dynamic_alignment = max_u64(dynamic_alignment, variable->alignment);
        } else if (variable->space == PTX_SPACE_SHARED) {
            arrays[entry->shared_array_count] =
                place_after(entry, last, variable, variable->alignment);
            last = &arrays[entry->shared_array_count++];
        }
    }
    entry->shared_arrays = arrays;
    entry->dynamic_shared = place_after(entry, last, dynamic, dynamic_alignment);
    entry->static_shared_size = entry->dynamic_shared.packed_offset;
}

static void list_slots(Arena *arena, KernelEntry *entry) {
    const PtxVariables *parameters = &entry->function->parameters;
    ParameterSlot *slots = ARENA_ARRAY(arena, ParameterSlot, parameters->count);
    for (size_t i = 0; i < parameters->count; i++)
        slots[i] = (ParameterSlot){parameters->items[i]->offset, parameters->items[i]->size};
    entry->slots = slots;
    entry->slot_count = parameters->count;
}

uint32_t size_in_space(const PtxVariables *variables, PtxSpace space) {
    uint32_t size = 0;
    for (size_t i = 0; i < variables->count; i++)
        if (variables->items[i]->space == space) size += variables->items[i]->size;
    return size;
}

/* A kernel that never waits for its cp.async has a finding of its own, and needs no tracking. */
static void find_async_work(KernelEntry *entry, const PtxFunction *function) {
    for (size_t i = 0; i < function->instructions.count; i++) {
        switch (function->instructions.items[i].opcode) {
        case PTX_OP_CLUSTER_WAIT: entry->waits_for_cluster = entry->has_async_work = true; break;
        case PTX_OP_WGMMA:
        case PTX_OP_CP_ASYNC_BULK ... PTX_OP_CP_REDUCE_TENSOR:
            entry->uses_async_proxy = entry->has_async_work = true;
            break;
        case PTX_OP_CP_ASYNC_WAIT_GROUP ... PTX_OP_CP_ASYNC_MBARRIER_ARRIVE:
        case PTX_OP_ST_ASYNC ... PTX_OP_RED_ASYNC:
        case PTX_OP_MBARRIER_INIT ... PTX_OP_MBARRIER_TRY_WAIT: entry->has_async_work = true; break;
        default: break;
        }
    }
}

static KernelEntry *prepare_entry(Program *program, PtxFunction *kernel) {
    PtxModule *module = program->module;
    KernelEntry *entry = ARENA_NEW(&program->arena, KernelEntry);
    entry->program = program;
    entry->module = module;
    entry->function = kernel;
    entry->reach = ptx_reach(&program->arena, module, kernel);
    for (size_t i = 0; i < entry->reach.functions.count; i++) {
        PtxFunction *function = entry->reach.functions.items[i];
        kir_prepare(module, function);
        find_async_work(entry, function);
        entry->uses_printf |= strcmp(function->name, "vprintf") == 0;
        entry->uses_heap |= strcmp(function->name, "malloc") == 0;
    }
    list_slots(&program->arena, entry);
    lay_out_shared(&program->arena, entry);
    entry->local_size = size_in_space(&kernel->locals, PTX_SPACE_LOCAL);
    entry->constant_size = size_in_space(&module->variables, PTX_SPACE_CONST);
    entry->is_selected = settings_select_kernel(kernel->name);
    return entry;
}

KernelEntry *program_entry(Program *program, const char *name) {
    PtxFunction *kernel = ptx_find_function(program->module, name);
    if (!kernel || !kernel->is_kernel || kernel->linkage == PTX_LINKAGE_EXTERN) return NULL;
    pthread_mutex_lock(&program->lock);
    KernelEntry **entry = &program->entries[kernel->index];
    if (!*entry) *entry = prepare_entry(program, kernel);
    pthread_mutex_unlock(&program->lock);
    return *entry;
}

Attachment *entry_attachment(KernelEntry *entry, AttachmentKind kind,
                             Attachment *(*create)(const KernelEntry *entry)) {
    Attachment *attachment = entry->attachments[kind];
    if (LIKELY(attachment)) return attachment;
    Attachment *fresh = create(entry);
    if (atomic_compare_exchange_strong(&entry->attachments[kind], &attachment, fresh)) return fresh;
    fresh->release(fresh);
    return attachment;
}

uint64_t entry_variable_address(const KernelEntry *entry, const PtxVariable *variable) {
    if (variable->space != PTX_SPACE_SHARED) return variable->offset;
    for (uint32_t i = 0; i < entry->shared_array_count; i++)
        if (entry->shared_arrays[i].variable == variable) return entry->shared_arrays[i].offset;
    return entry->dynamic_shared.offset;
}

/* ---- Function pointers ---- */

/* Part of the module's hash keeps another module's pointers from naming one of our functions. */
static uint64_t code_base(const PtxModule *module) {
    uint64_t tag = (uint8_t)module->hash[0];
    return CODE_WINDOW + (tag << FUNCTION_INDEX_BITS) * FUNCTION_SPACING;
}

uint64_t function_address(const PtxModule *module, const PtxFunction *function) {
    return code_base(module) + (uint64_t)function->index * FUNCTION_SPACING;
}

const PtxFunction *function_or_kernel_at(const PtxModule *module, uint64_t address) {
    uint64_t offset = address - code_base(module);
    uint64_t index = offset / FUNCTION_SPACING;
    if (offset % FUNCTION_SPACING || index >= module->functions.count) return NULL;
    return module->functions.items[index];
}

const PtxFunction *function_at(const PtxModule *module, uint64_t address) {
    const PtxFunction *function = function_or_kernel_at(module, address);
    return function && function->is_address_taken && !function->is_kernel ? function : NULL;
}

/* ---- Variables ---- */

static ObjectKind kind_of(const PtxVariable *variable) {
    if (variable->is_managed) return OBJECT_MANAGED_VARIABLE;
    return variable->space == PTX_SPACE_CONST ? OBJECT_CONSTANT : OBJECT_VARIABLE;
}

/* 0 if there is no room. */
static uint64_t allocate_variable(const PtxVariable *variable, ContextRef context) {
    const MemoryObject *object = memory_allocate(&(MemoryRequest){
        .kind = kind_of(variable),
        .device = context.device,
        .context = context.id,
        .size = max_u64(variable->size, 1),
        .alignment = max_u64(variable->alignment, VARIABLE_ALIGNMENT),
        .name = variable->name,
        .zeroed = true,
    });
    return object ? object->base : 0;
}

static void initialize(const Program *program, const PtxVariable *variable,
                       const uint64_t *addresses) {
    uint64_t address = addresses[variable->index];
    uint8_t *bytes = memory_bytes(memory_find(address), address);
    if (variable->initial_size) memcpy(bytes, variable->initial, variable->initial_size);
    for (size_t i = 0; i < variable->relocations.count; i++) {
        const PtxRelocation *relocation = &variable->relocations.items[i];
        uint64_t target = relocation->variable
                              ? addresses[relocation->variable->index]
                              : function_address(program->module, relocation->function);
        uint64_t value = (target + relocation->addend) >> relocation->shift;
        memcpy(bytes + relocation->offset, &value, relocation->size);
    }
}

static uint64_t *make_copies(Program *program, ContextRef context) {
    const PtxVariables *variables = &program->module->variables;
    uint64_t *addresses = HEAP_ARRAY(uint64_t, variables->count + 1);
    for (size_t i = 0; i < variables->count; i++) {
        if (variables->items[i]->space == PTX_SPACE_SHARED) continue;
        addresses[i] = program->managed[i];
        if (!addresses[i]) addresses[i] = allocate_variable(variables->items[i], context);
        if (addresses[i]) continue;
        release_copies(program, addresses);
        return NULL;
    }
    for (size_t i = 0; i < variables->count; i++) {
        if (!addresses[i] || program->managed[i]) continue;
        initialize(program, variables->items[i], addresses);
        if (variables->items[i]->is_managed) program->managed[i] = addresses[i];
    }
    return addresses;
}

bool program_load(Program *program, ContextRef context) {
    if (program_addresses(program, context)) return true;
    pthread_mutex_lock(&program->lock);
    if (!program->addresses[context_slot(context)])
        program->addresses[context_slot(context)] = make_copies(program, context);
    bool loaded = program->addresses[context_slot(context)] != NULL;
    pthread_mutex_unlock(&program->lock);
    return loaded;
}

void program_unload(Program *program, ContextRef context) {
    pthread_mutex_lock(&program->lock);
    uint64_t *addresses = atomic_exchange(&program->addresses[context_slot(context)], NULL);
    if (addresses) release_copies(program, addresses);
    pthread_mutex_unlock(&program->lock);
}

const uint64_t *program_addresses(const Program *program, ContextRef context) {
    return atomic_load_explicit(&program->addresses[context_slot(context)], memory_order_acquire);
}

MemoryObject *program_variable(Program *program, ContextRef context, const char *name) {
    const PtxVariable *variable = ptx_find_variable(program->module, name);
    const uint64_t *addresses = program_addresses(program, context);
    return variable && addresses ? memory_find(addresses[variable->index]) : NULL;
}
