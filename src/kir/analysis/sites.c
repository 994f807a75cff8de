#include "kir/analysis/sites.h"

#include "base/text.h"

#include <string.h>

typedef struct SiteFinder {
    Arena *arena;
    KirSites *sites;
    uint32_t root_limit;
} SiteFinder;

uint64_t kir_root_pointer(const KirParameterRoot *root, const uint8_t *arguments) {
    uint64_t pointer;
    memcpy(&pointer, arguments + root->parameter->offset + root->offset, sizeof pointer);
    return pointer;
}

bool kir_bypasses_cache(const PtxInstruction *instruction) {
    if (instruction->opcode != PTX_OP_LD && instruction->opcode != PTX_OP_ST) return false;
    const char *spelling = instruction->spelling;
    return strstr(spelling, ".cg.") || strstr(spelling, ".cv.") || strstr(spelling, ".wt.");
}

bool kir_is_plain_access(const PtxInstruction *instruction) {
    PtxOpcode opcode = instruction->opcode;
    return opcode == PTX_OP_LD || opcode == PTX_OP_LDU || opcode == PTX_OP_ST ||
           opcode == PTX_OP_ATOM || opcode == PTX_OP_RED || opcode == PTX_OP_CP_ASYNC;
}

bool kir_is_in_device_runtime(const PtxFunction *function) {
    return starts_with(function->name, "__cudaCDP2");
}

bool kir_may_be_global(const PtxAccess *access) {
    const PtxProvenance *provenance = access->address->provenance;
    if (access->space != PTX_SPACE_GENERIC) return access->space == PTX_SPACE_GLOBAL;
    return !provenance || provenance->kind != PTX_PROVENANCE_VARIABLE ||
           provenance->variable->space == PTX_SPACE_GLOBAL;
}

/* A constant place in a variable, as of nearly every ld.param. One in global memory is a site all
 * the same, since it belongs to the launch's footprint. */
static bool is_plainly_safe(const PtxAccess *access) {
    const PtxOperand *address = access->address;
    if (address->reg != PTX_NO_REGISTER || !address->variable || kir_may_be_global(access))
        return false;
    if (address->variable->space == PTX_SPACE_PARAM) return true;
    return address->offset >= 0 && address->offset % access->size == 0 &&
           (uint64_t)address->offset + access->size <= address->variable->size;
}

static bool find_root(SiteFinder *finder, KirSite *site) {
    KirSites *sites = finder->sites;
    KirParameterRoot root = {site->provenance.variable, site->provenance.offset,
                             site->provenance.wrap_scale};
    uint32_t i = 0;
    while (i < sites->roots.count && (sites->roots.items[i].parameter != root.parameter ||
                                      sites->roots.items[i].offset != root.offset)) {
        i++;
    }
    if (i == finder->root_limit) return false;
    if (i == sites->roots.count) ARENA_PUSH(finder->arena, &sites->roots, root);
    uint32_t *least = &sites->roots.items[i].wrap_scale;
    if (root.wrap_scale > 0 && (*least == 0 || root.wrap_scale < *least)) *least = root.wrap_scale;
    site->parameter_root = i;
    return true;
}

/* Whether the provenance's bounds can be compared with the address as it stands. */
static bool adopt_provenance(SiteFinder *finder, KirSite *site) {
    PtxSpace space = site->access.space;
    switch (site->provenance.kind) {
    case PTX_PROVENANCE_VARIABLE:
        if (space == PTX_SPACE_GENERIC) return site->provenance.variable->space != PTX_SPACE_PARAM;
        return space == site->provenance.variable->space;
    case PTX_PROVENANCE_PARAMETER:
        return (space == PTX_SPACE_GENERIC || space == PTX_SPACE_GLOBAL) && find_root(finder, site);
    default: return true;
    }
}

/* The address of any other parameter is that of a copy, whose place we do not know. */
static bool is_in_kernel_parameter(const KirSite *site) {
    return site->provenance.kind == PTX_PROVENANCE_VARIABLE &&
           site->provenance.variable->role == PTX_ROLE_KERNEL_PARAMETER;
}

const PtxOperand *kir_source_size(const KirSite *site) {
    const PtxInstruction *copy = site->instruction;
    if (copy->opcode != PTX_OP_CP_ASYNC || !site->access.reads) return NULL;
    uint32_t count = copy->operand_count - ptx_has(copy, PTX_FLAG_CACHE_HINT);
    if (count < 4) return NULL;
    const PtxOperand *size = &copy->operands[3];
    return size->kind == PTX_OPERAND_IMMEDIATE && size->bits == site->access.size ? NULL : size;
}

/* Of a size that only the running kernel knows, the first byte is checked. */
static uint32_t bytes_surely_read(const PtxOperand *size, uint32_t most) {
    bool is_known = size->kind == PTX_OPERAND_IMMEDIATE && size->bits > 0;
    return is_known ? min_u64(size->bits, most) : 1;
}

const PtxOperand *kir_tensor_operand(const PtxInstruction *instruction) {
    if (instruction->opcode != PTX_OP_CP_ASYNC_TENSOR &&
        instruction->opcode != PTX_OP_CP_REDUCE_TENSOR)
        return NULL;
    const PtxOperand *tensor = &instruction->operands[instruction->space == PTX_SPACE_SHARED];
    return tensor->kind == PTX_OPERAND_IMAGE && tensor->count == 2 ? tensor : NULL;
}

static void add_accesses(SiteFinder *finder, const PtxInstruction *instruction, uint32_t position) {
    PtxOpcode opcode = instruction->opcode;
    if (opcode == PTX_OP_TENSORMAP_REPLACE || opcode == PTX_OP_TENSORMAP_COPY) return;
    bool is_bulk = opcode >= PTX_OP_CP_ASYNC_BULK && opcode <= PTX_OP_CP_REDUCE_TENSOR;
    PtxAccess accesses[PTX_MAX_ACCESSES];
    uint32_t count = ptx_accesses(instruction, accesses);
    for (uint32_t i = 0; i < count; i++) {
        if (is_bulk ? accesses[i].is_signal
                    : accesses[i].size == 0 || is_plainly_safe(&accesses[i]))
            continue;
        KirSite site = {.kind = is_bulk ? SITE_BULK : SITE_ACCESS,
                        .instruction = instruction,
                        .position = position,
                        .access = accesses[i],
                        .provenance = *accesses[i].address->provenance};
        if (site.access.space == PTX_SPACE_GLOBAL && kir_tensor_operand(instruction))
            site.access.size = 1; /* a tensor's elements have any alignment */
        const PtxOperand *source_size = kir_source_size(&site);
        if (source_size) site.access.used_size = bytes_surely_read(source_size, site.access.size);
        if (!adopt_provenance(finder, &site)) site.provenance.kind = PTX_PROVENANCE_UNCLEAR;
        if (site.access.space == PTX_SPACE_PARAM && !is_in_kernel_parameter(&site)) continue;
        ARENA_PUSH(finder->arena, &finder->sites->list, site);
    }
}

static bool stores_to(const PtxInstruction *instruction, const PtxVariable *variable) {
    return instruction->opcode == PTX_OP_ST && instruction->operands[0].variable == variable;
}

/* Where the call at this position passes its first argument, if that is through a variable. */
static bool find_first_argument(const PtxFunction *function, uint32_t *position) {
    const PtxInstruction *instructions = function->instructions.items;
    const PtxOperand *argument = &instructions[*position].call->arguments[0];
    if (argument->kind != PTX_OPERAND_VARIABLE) return true;
    while (*position > 0 && !stores_to(&instructions[*position], argument->variable)) --*position;
    return stores_to(&instructions[*position], argument->variable);
}

/* An assertion's guard stands where its first argument, the condition's text, is passed. */
static void add_assertion(SiteFinder *finder, const PtxInstruction *call, uint32_t position) {
    if (!find_first_argument(finder->sites->function, &position)) return;
    const KirSites *sites = finder->sites;
    if (sites->list.count > 0 && sites->list.items[sites->list.count - 1].position > position)
        return;
    ARENA_PUSH(finder->arena, &finder->sites->list,
               (KirSite){.kind = SITE_ASSERT, .instruction = call, .position = position});
}

/* The kernel whose address is all that the register is ever given; or null. */
static PtxFunction *kernel_in(const PtxFunction *function, PtxRegister reg) {
    PtxFunction *kernel = NULL;
    for (size_t i = 0; i < function->instructions.count; i++) {
        const PtxInstruction *writer = &function->instructions.items[i];
        if (!ptx_writes_register(writer, reg)) continue;
        if (kernel || writer->opcode != PTX_OP_MOV ||
            writer->operands[1].kind != PTX_OPERAND_FUNCTION)
            return NULL;
        kernel = writer->operands[1].function;
    }
    return kernel && kernel->is_kernel ? kernel : NULL;
}

/* Under -G the device runtime's function is called through one of NVIDIA's header. */
static bool gives_launch_buffer(const PtxFunction *function) {
    return strstr(function->name, "cudaGetParameterBuffer") ||
           strstr(function->name, "cudaCDP2GetParameterBuffer");
}

/* `<<<>>>` names the kernel when it asks for the buffer. Any other way to launch tells none. */
static void add_launch(SiteFinder *finder, const PtxInstruction *call, uint32_t position) {
    const PtxFunction *function = finder->sites->function;
    const PtxInstruction *load = call + 1;
    KirSite site = {.kind = SITE_LAUNCH, .instruction = call, .position = position};
    if (strstr(call->call->target.function->name, "BufferV2") && call->call->argument_count > 0 &&
        call->call->result_count == 1 && load->opcode == PTX_OP_LD &&
        load->space == PTX_SPACE_PARAM &&
        load->operands[1].variable == call->call->results[0].variable &&
        find_first_argument(function, &position) && position < site.position) {
        site.child = kernel_in(function, function->instructions.items[position].operands[1].reg);
        site.position++;
    }
    ARENA_PUSH(finder->arena, &finder->sites->list, site);
}

static bool uses_heap(const PtxCall *call) {
    const char *name = call->target.function->name;
    return call->argument_count == 1 && (strcmp(name, "malloc") == 0 || strcmp(name, "free") == 0);
}

static void add_call(SiteFinder *finder, const PtxInstruction *instruction, uint32_t position) {
    const PtxCall *call = instruction->call;
    bool is_direct = call->target.kind == PTX_OPERAND_FUNCTION;
    if (!is_direct || call->target.function->instructions.count > 0) {
        ARENA_PUSH(finder->arena, &finder->sites->list,
                   (KirSite){.kind = SITE_CALL, .instruction = instruction, .position = position});
    } else if (uses_heap(call)) {
        ARENA_PUSH(finder->arena, &finder->sites->list,
                   (KirSite){.kind = SITE_HEAP, .instruction = instruction, .position = position});
    } else if (strcmp(call->target.function->name, "__assertfail") == 0 &&
               call->argument_count > 0) {
        add_assertion(finder, instruction, position);
    }
    if (is_direct && gives_launch_buffer(call->target.function) &&
        !gives_launch_buffer(finder->sites->function))
        add_launch(finder, instruction, position);
}

static void index_by_position(Arena *arena, KirSites *sites) {
    size_t positions = sites->function->instructions.count + 1;
    sites->first = ARENA_ARRAY(arena, uint32_t, positions);
    uint32_t next = 0;
    for (size_t position = 0; position < positions; position++) {
        while (next < sites->list.count && sites->list.items[next].position < position) next++;
        sites->first[position] = next;
    }
}

KirSites *kir_find_sites(Arena *arena, PtxFunction *function, uint32_t root_limit) {
    KirSites *sites = ARENA_NEW(arena, KirSites);
    sites->function = function;
    SiteFinder finder = {arena, sites, root_limit};
    for (uint32_t i = 0; i < function->instructions.count; i++) {
        const PtxInstruction *instruction = &function->instructions.items[i];
        if (instruction->call) {
            add_call(&finder, instruction, i);
        } else if (instruction->opcode == PTX_OP_TRAP) {
            ARENA_PUSH(arena, &sites->list,
                       (KirSite){.kind = SITE_TRAP, .instruction = instruction, .position = i});
        } else {
            add_accesses(&finder, instruction, i);
        }
    }
    index_by_position(arena, sites);
    return sites;
}
