#include "gpu/runtime/describe.h"

#include "gpu/runtime/objects.h"
#include "kir/analysis/indices.h"

static const struct {
    FaultKind kind;
    cudaError_t error;
} outcomes[] = {
    [VERDICT_SUSPECT] = {FAULT_BOUNDS, cudaSuccess},
    [VERDICT_STRAYED] = {FAULT_BOUNDS, cudaSuccess},
    [VERDICT_WRAPPED] = {FAULT_INDEX_WRAP, cudaSuccess},
    [VERDICT_BARRIER] = {FAULT_BARRIER_MISMATCH, cudaSuccess},
    [VERDICT_MASK] = {FAULT_WARP_MASK, cudaSuccess},
    [VERDICT_BAD_FREE] = {FAULT_BAD_FREE, cudaSuccess},
    [VERDICT_OVERFLOW] = {FAULT_BOUNDS, cudaSuccess},
    [VERDICT_ASSERT] = {FAULT_ASSERT, cudaErrorAssert},
    [VERDICT_TRAP] = {FAULT_TRAP, cudaErrorLaunchFailure},
    [VERDICT_ILLEGAL] = {FAULT_BOUNDS, cudaErrorIllegalAddress},
    [VERDICT_MISALIGNED] = {FAULT_MISALIGNED, cudaErrorMisalignedAddress},
};

/* A full stack keeps its innermost frames and its outermost one. */
static void push(DeviceStack *stack, DeviceFrame frame) {
    if (stack->count < DEVICE_STACK_MAX_FRAMES) stack->count++;
    stack->frames[stack->count - 1] = frame;
}

void describe_frames(DeviceStack *stack, const PtxFunction *function,
                     const PtxInstruction *instruction) {
    const PtxLocation *at = instruction->location;
    if (!at) push(stack, (DeviceFrame){.function = function->name});
    for (; at; at = at->inlined_at) {
        push(stack, (DeviceFrame){at->function ? at->function : function->name, at->file, at->line,
                                  at->column});
    }
}

/* The record has room for the nearest few callers. */
static void push_callers(DeviceStack *stack, const GpuLaunch *launch, uint64_t callers,
                         const PtxFunction *function) {
    const GuardedUnit *unit = launch->kernel->unit;
    for (const KirSite *call;
         !function->is_kernel && (call = unit_next_caller(unit, &callers, &function));)
        describe_frames(stack, function, call->instruction);
    if (!function->is_kernel) push(stack, (DeviceFrame){.function = launch->facts.kernel->name});
}

static MemoryKind memory_of_space(PtxSpace space) {
    switch (space) {
    case PTX_SPACE_SHARED: return MEMORY_SHARED;
    case PTX_SPACE_LOCAL: return MEMORY_LOCAL;
    case PTX_SPACE_CONST: return MEMORY_CONSTANT;
    case PTX_SPACE_PARAM: return MEMORY_PARAMETER;
    default: return MEMORY_GLOBAL;
    }
}

static const PtxVariable *variable_of(const GuardedUnit *unit, uint32_t identity) {
    const PtxVariables *variables = &unit->program->module->variables;
    uint32_t index = identity - IDENTITY_VARIABLE;
    return identity >= IDENTITY_VARIABLE && index < variables->count ? variables->items[index]
                                                                     : NULL;
}

static void name_variable(ObjectFacts *object, const PtxVariable *variable) {
    object->memory =
        ptx_is_dynamic_shared(variable) ? MEMORY_DYNAMIC_SHARED : memory_of_space(variable->space);
    if (variable->space == PTX_SPACE_PARAM) object->parameter = (int)variable->index;
    if (!ptx_is_in_frame(variable)) object->variable = variable->name;
}

static bool is_in_heap(const Found *found) {
    return found->identity == IDENTITY_HEAP || found->identity == IDENTITY_FREED_HEAP;
}

static void describe_heap_block(const Found *block, ObjectFacts *object) {
    object->memory = MEMORY_DEVICE_HEAP;
    object->base = block->window.low;
    object->size = block->window.high - block->window.low;
    object->freed = block->identity == IDENTITY_FREED_HEAP;
}

static ObjectFacts describe_object(const Incident *incident, const GuardedUnit *unit,
                                   const KirSite *site) {
    const PtxProvenance *provenance = &site->provenance;
    bool is_parameter = provenance->kind == PTX_PROVENANCE_PARAMETER;
    ObjectFacts object = {
        .memory = memory_of_space(site->access.space),
        .root = incident->root || is_parameter ? incident->root : incident->address,
        .parameter = is_parameter ? (int)provenance->variable->index : -1,
        .parameter_offset = is_parameter ? provenance->offset : 0,
        .loaded = provenance->kind == PTX_PROVENANCE_REGISTER && provenance->loaded};
    if (is_in_heap(&incident->object)) describe_heap_block(&incident->object, &object);
    if (incident->object.identity < IDENTITY_LIVE || object.root < incident->object.window.low ||
        object.root > incident->object.window.high) {
        return object;
    }
    object.base = incident->object.window.low;
    object.size = incident->object.window.high - incident->object.window.low;
    const PtxVariable *variable = provenance->kind == PTX_PROVENANCE_VARIABLE
                                      ? provenance->variable
                                      : variable_of(unit, incident->object.identity);
    const GpuObject *known = objects_find(object.base);
    if (variable) {
        name_variable(&object, variable);
    } else if (incident->object.identity == IDENTITY_LOCAL) {
        object.memory = MEMORY_LOCAL;
    } else if (known) {
        object.variable = known->name;
    }
    return object;
}

static AccessFacts describe_access(const Incident *incident, const GuardedUnit *unit,
                                   const KirSite *site) {
    const PtxAccess *access = &site->access;
    bool is_whole = incident->verdict == VERDICT_MISALIGNED;
    uint32_t used_size = site->kind == SITE_BULK ? incident->used_size : access->used_size;
    AccessFacts facts = {.kind = !access->writes ? ACCESS_READ
                                 : access->reads ? ACCESS_ATOMIC
                                                 : ACCESS_WRITE,
                         .address = incident->address + (is_whole ? 0 : access->used_offset),
                         .size = is_whole ? access->size : used_size,
                         .is_vector = site->instruction->vector > 1 || site->kind == SITE_BULK,
                         .was_made = incident->verdict == VERDICT_STRAYED,
                         .object = describe_object(incident, unit, site)};
    if (incident->verdict == VERDICT_WRAPPED) return facts;
    const PtxVariable *neighbour = variable_of(unit, incident->other.identity);
    if (neighbour && neighbour->name != facts.object.variable) facts.neighbour = neighbour->name;
    return facts;
}

/* The arithmetic that wrapped, or that may have. Null if there is none. */
static const PtxInstruction *culprit_of(const Incident *incident, const PtxFunction *function,
                                        const KirSite *site) {
    if (incident->verdict != VERDICT_WRAPPED) return site->provenance.product;
    uint32_t index = incident->wrap.culprit - 1;
    return index < function->instructions.count ? &function->instructions.items[index]
                                                : site->instruction;
}

const PtxInstruction *kernel_instruction_at(const GpuLaunch *launch, uint64_t position) {
    const PtxFunction *kernel = launch->kernel->module->program ? launch->kernel->function : NULL;
    return kernel && position < kernel->instructions.count ? &kernel->instructions.items[position]
                                                           : NULL;
}

ThreadFacts thread_of_record(const FaultRecord *record) {
    return (ThreadFacts){.block = {record->block[0], record->block[1], record->block[2]},
                         .thread = {record->thread[0], record->thread[1], record->thread[2]}};
}

static bool describe_wait(const Incident *incident, const GpuLaunch *launch, KernelFault *fault) {
    const PtxInstruction *instruction = kernel_instruction_at(launch, incident->site);
    if (!instruction) return false;
    describe_frames(&fault->at.stack, launch->kernel->function, instruction);
    if (incident->verdict == VERDICT_MASK) {
        fault->text = instruction->spelling;
        fault->mask = incident->shape;
    }
    return true;
}

static const KirSite *site_of(const FaultRecord *record, const GpuLaunch *launch,
                              const PtxFunction **function) {
    const GpuKernel *kernel = launch->kernel;
    if (!kernel->unit || !kernel->module->program) return NULL;
    return unit_site(kernel->unit, record->incident.site, function);
}

static bool starts_allocation(uint64_t address, Window window) {
    const GpuObject *object = objects_find(address);
    return object && object->kind != OBJECT_VARIABLE && object->range.base == address &&
           window.high - address == object->size;
}

bool record_is_exact_offset(const FaultRecord *record, const GpuLaunch *launch) {
    const Incident *incident = &record->incident;
    const PtxFunction *function;
    const KirSite *site = site_of(record, launch, &function);
    if (!site || !starts_allocation(incident->root, incident->object.window) ||
        !starts_allocation(incident->address, incident->other.window))
        return false;

    /* With a gap between them, an index that just runs on fails there first. */
    const GpuObject *own = objects_find(incident->root);
    if (own->range.size == own->size) return false;
    const KirFunction *ssa = program_ssa(launch->kernel->module->program, (PtxFunction *)function);
    return kir_has_wide_offset(
        kir_read(&ssa->instructions[site->position], site->access.address->reg));
}

bool record_was_made_anyway(const FaultRecord *record, const GpuLaunch *launch) {
    const PtxFunction *function;
    const KirSite *site = site_of(record, launch, &function);
    return site && !kir_is_plain_access(site->instruction);
}

bool describe_record(const FaultRecord *record, const GpuLaunch *launch, KernelFault *fault,
                     ThreadFacts *other) {
    const Incident *incident = &record->incident;
    const GuardedUnit *unit = launch->kernel->unit;
    if (!unit || !launch->kernel->module->program || incident->verdict >= COUNT_OF(outcomes))
        return false;
    *fault = (KernelFault){.kind = outcomes[incident->verdict].kind,
                           .error = outcomes[incident->verdict].error,
                           .launch = &launch->facts,
                           .at = thread_of_record(record),
                           .count = 1};
    if (incident->verdict == VERDICT_BARRIER || incident->verdict == VERDICT_MASK)
        return describe_wait(incident, launch, fault);
    const PtxFunction *function;
    const KirSite *site = site_of(record, launch, &function);
    if (!site) return false;
    if (site->kind == SITE_ASSERT) fault->text = record->text;
    describe_frames(&fault->at.stack, function, site->instruction);
    push_callers(&fault->at.stack, launch, incident->callers, function);
    if (kir_site_has_address(site)) fault->access = describe_access(incident, unit, site);
    if (site->kind == SITE_HEAP) {
        fault->access = (AccessFacts){ACCESS_WRITE, .address = incident->address};
        if (is_in_heap(&incident->object))
            describe_heap_block(&incident->object, &fault->access.object);
    }
    if (incident->verdict == VERDICT_WRAPPED)
        fault->limit = incident->wrap.meant + site->access.used_offset;
    const PtxInstruction *culprit = culprit_of(incident, function, site);
    if (!culprit) return true;
    *other = (ThreadFacts){.block = fault->at.block, .thread = fault->at.thread};
    describe_frames(&other->stack, function, culprit);
    push_callers(&other->stack, launch, incident->callers, function);
    fault->other = other;
    return true;
}

/* ---- Hazards ---- */

ObjectFacts describe_global(uint64_t address) {
    ObjectFacts facts = {MEMORY_GLOBAL, .root = address, .parameter = -1};
    const GpuObject *object = objects_find(address);
    if (!object) return facts;
    facts.root = facts.base = object->range.base;
    facts.size = object->size;
    facts.variable = object->name;
    return facts;
}

ObjectFacts describe_reached(const GpuLaunch *launch, const PtxProvenance *provenance,
                             uint64_t address) {
    ObjectFacts facts = describe_global(address);
    if (!provenance || provenance->kind != PTX_PROVENANCE_PARAMETER) return facts;
    facts.root = kir_root_pointer(
        &(KirParameterRoot){provenance->variable, .offset = provenance->offset}, launch->arguments);
    facts.parameter = (int)provenance->variable->index;
    facts.parameter_offset = provenance->offset;
    return facts;
}

ObjectFacts describe_shared(const GpuLaunch *launch, const PtxProvenance *provenance,
                            uint64_t root) {
    ObjectFacts facts = {MEMORY_SHARED, .root = root, .parameter = -1};
    if (!provenance || provenance->kind != PTX_PROVENANCE_VARIABLE) return facts;
    name_variable(&facts, provenance->variable);
    facts.base = root;
    facts.size = ptx_is_dynamic_shared(provenance->variable) ? launch->facts.dynamic_shared
                                                             : provenance->variable->size;
    return facts;
}

uint3 indices_of_rank(dim3 size, uint64_t rank) {
    return (uint3){rank % size.x, rank / size.x % size.y, rank / size.x / size.y};
}

HazardAccess describe_side(const GpuLaunch *launch, const PtxInstruction *instruction,
                           ThreadFacts thread) {
    const LaunchFacts *facts = &launch->facts;
    describe_frames(&thread.stack, launch->kernel->function, instruction);
    return (HazardAccess){.kind =
                              ptx_effects(instruction) & PTX_WRITES ? ACCESS_WRITE : ACCESS_READ,
                          .work = {WORK_KERNEL, .site = facts->site, .stream = facts->stream,
                                   .device = facts->device, .kernel = facts->kernel},
                          .thread = thread};
}

bool describe_garbage(const FaultRecord *record, const GpuLaunch *launch, Hazard *hazard) {
    uint32_t tag = record->incident.shape, reader = tag >> GARBAGE_POSITION_BITS;
    const PtxInstruction *shuffle =
        kernel_instruction_at(launch, tag % (1U << GARBAGE_POSITION_BITS) - 1);
    if (!shuffle) return false;
    ThreadFacts thread = thread_of_record(record);
    thread.thread = indices_of_rank(launch->facts.block, reader / PTX_WARP_SIZE);
    *hazard = (Hazard){.kind = HAZARD_UNDEFINED_SHUFFLE,
                       .access = describe_side(launch, shuffle, thread),
                       .launch = &launch->facts,
                       .address = reader % PTX_WARP_SIZE,
                       .count = 1};
    return true;
}
