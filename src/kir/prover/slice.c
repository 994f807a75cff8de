/* What can be said before any launch: the values that matter, and the arguments that they read. */
#include "kir/prover/internal.h"

#include <string.h>

static void include(KirSlice *slice, KirValues *work, KirValue *value) {
    if (!value || slice->has_value[value->number]) return;
    slice->has_value[value->number] = true;
    ARRAY_PUSH(work, value);
}

static void include_addresses_and_branches(KirSlice *slice, KirValues *work) {
    const KirFunction *function = slice->function;
    for (size_t i = 0; i < slice->sites->list.count; i++) {
        const KirSite *site = &slice->sites->list.items[i];
        if (site->kind != SITE_ACCESS) continue;
        const KirInstruction *access = &function->instructions[site->position];
        include(slice, work, kir_read(access, site->access.address->reg));
        include(slice, work, kir_read(access, site->instruction->predicate));
    }
    for (uint32_t i = 0; i < function->cfg->block_count; i++) {
        const KirInstruction *last = &function->instructions[function->cfg->blocks[i].end - 1];
        if (ptx_effects(last->ptx) & PTX_JUMPS)
            include(slice, work, kir_read(last, last->ptx->predicate));
    }
}

static void mark_argument(KirSlice *slice, const PtxInstruction *load) {
    const PtxProvenance *provenance = load->operands[1].provenance;
    if (provenance->kind != PTX_PROVENANCE_VARIABLE) return;
    const PtxVariable *parameter = provenance->variable;
    if (parameter->role == PTX_ROLE_KERNEL_PARAMETER)
        memset(slice->argument_mask + parameter->offset, UINT8_MAX, parameter->size);
}

static void include_sources(KirSlice *slice, KirValues *work) {
    while (work->count > 0) {
        const KirValue *value = work->items[--work->count];
        const KirInstruction *definer = value->definer;
        if (definer && definer->ptx->opcode == PTX_OP_LD) mark_argument(slice, definer->ptx);
        const KirValues *sources =
            definer && follows_operands(definer->ptx) ? &definer->reads : &value->inputs;
        for (size_t i = 0; i < sources->count; i++) include(slice, work, sources->items[i]);
    }
}

/* Whether a site, if it has one, tells all that the instruction does to global memory. */
static bool is_told_by_sites(const PtxInstruction *instruction, bool has_sites) {
    PtxAccess accesses[PTX_MAX_ACCESSES];
    uint32_t count = ptx_accesses(instruction, accesses);
    bool may_be_global = count == 0;
    for (uint32_t i = 0; i < count; i++) may_be_global |= kir_may_be_global(&accesses[i]);
    return !may_be_global || (has_sites && kir_is_plain_access(instruction));
}

static void find_other_accesses(KirSlice *slice, const PtxFunction *function) {
    for (size_t i = 0; i < function->instructions.count; i++) {
        const PtxInstruction *instruction = &function->instructions.items[i];
        uint32_t effects = ptx_effects(instruction);
        if (!(effects & (PTX_READS | PTX_WRITES)) || instruction->call ||
            is_told_by_sites(instruction, function == slice->sites->function))
            continue;
        slice->reads_elsewhere |= (effects & PTX_READS) != 0;
        slice->writes_elsewhere |= (effects & PTX_WRITES) != 0;
        PtxAccess accesses[PTX_MAX_ACCESSES];
        if (!ptx_accesses(instruction, accesses)) continue;
        slice->loads_elsewhere |= (effects & PTX_READS) != 0;
        slice->stores_elsewhere |= (effects & PTX_WRITES) != 0;
    }
}

KirSlice *kir_slice(Arena *arena, const PtxModule *module, const KirSites *sites) {
    KirSlice *slice = ARENA_NEW(arena, KirSlice);
    slice->sites = sites;
    slice->function = kir_build(arena, module, sites->function);
    slice->has_value = ARENA_ARRAY(arena, bool, slice->function->values.count);
    slice->argument_mask = ARENA_ARRAY(arena, uint8_t, sites->function->arguments_size);
    KirValues work = {0};
    include_addresses_and_branches(slice, &work);
    include_sources(slice, &work);
    ARRAY_FREE(&work);
    if (!sites->function->is_kernel) return slice;

    PtxReach reach = ptx_reach(arena, module, sites->function);
    for (size_t i = 0; i < reach.functions.count; i++)
        find_other_accesses(slice, reach.functions.items[i]);
    return slice;
}

/* A copy of a constant size is one load. */
static uint64_t word_at(const uint8_t *bytes, size_t left) {
    uint64_t word = 0;
    if (left >= sizeof word)
        memcpy(&word, bytes, sizeof word);
    else
        while (left-- > 0) word = word << 8 | bytes[left];
    return word;
}

static uint64_t hash_words(uint64_t hash, const void *bytes, const uint8_t *mask, size_t size) {
    for (size_t i = 0; i < size; i += sizeof(uint64_t)) {
        uint64_t kept = mask ? word_at(mask + i, size - i) : UINT64_MAX;
        if (kept)
            hash = hash_u64(hash + (word_at((const uint8_t *)bytes + i, size - i) & kept)) + i;
    }
    return hash;
}

uint64_t kir_hash_launch(const KirSlice *slice, const KirLaunch *launch) {
    const KirSites *sites = slice->sites;
    uint64_t hash = hash_u64(launch->dynamic_shared + 1);
    hash = hash_words(hash, launch->grid, NULL, sizeof launch->grid);
    hash = hash_words(hash, launch->block, NULL, sizeof launch->block);
    hash = hash_words(hash, launch->objects, NULL, sites->roots.count * sizeof(Extent));
    size_t size = sites->function->arguments_size;
    if (!launch->is_open) return hash_words(hash, launch->arguments, slice->argument_mask, size);
    for (size_t i = 0; i < size; i++) {
        unsigned byte = launch->is_open[i] ? UINT8_MAX + 1 : launch->arguments[i];
        if (slice->argument_mask[i]) hash = hash_u64(hash + byte);
    }
    return hash;
}
