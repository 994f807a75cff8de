/* Instruments a unit and prints it, or finds its text in the cache. The driver keeps
 * the machine code of a text that it has compiled before. */
#include "gpu/guard/unit.h"

#include "base/cache.h"
#include "base/settings.h"
#include "gpu/guard/instrument.h"
#include "gpu/guard/support.h"
#include "ptx/print.h"

#include <string.h>

static bool looks_up(GpuProgram *program, PtxFunction *function) {
    const KirSites *sites = program_analysis(program, function)->sites;
    for (size_t i = 0; i < sites->list.count && !function->is_kernel; i++) {
        if (kir_site_looks_up(&sites->list.items[i])) return true;
    }
    return false;
}

static bool maps_addresses(const PtxFunction *function) {
    for (size_t i = 0; i < function->instructions.count; i++)
        if (function->instructions.items[i].opcode == PTX_OP_MAPA) return true;
    return false;
}

GuardedUnit *unit_new(GpuProgram *program, PtxFunctions functions, PtxVariables variables) {
    GuardedUnit *unit = ARENA_NEW(&program->arena, GuardedUnit);
    *unit = (GuardedUnit){.program = program, .functions = functions, .variables = variables};
    unit->first_site = ARENA_ARRAY(&program->arena, uint32_t, functions.count + 1);
    for (size_t i = 0; i < functions.count; i++) {
        const KirSites *sites = program_analysis(program, functions.items[i])->sites;
        unit->first_site[i + 1] = unit->first_site[i] + sites->list.count;
        unit->functions_look_up |= looks_up(program, functions.items[i]);
        for (size_t k = 0; k < sites->list.count; k++) {
            unit->uses_heap |= sites->list.items[k].kind == SITE_HEAP;
            unit->launches_kernels |= sites->list.items[k].kind == SITE_LAUNCH;
        }
        unit->calls_device_runtime |= kir_is_in_device_runtime(functions.items[i]);
        unit->maps_addresses |= maps_addresses(functions.items[i]);
    }
    unit->site_bits = 32 - __builtin_clz(unit->first_site[functions.count] | 1);
    program_trace_calls(program, &functions);
    return unit;
}

const KirSite *unit_site(const GuardedUnit *unit, uint32_t number, const PtxFunction **function) {
    for (size_t i = 0; i < unit->functions.count; i++) {
        if (number >= unit->first_site[i + 1]) continue;
        *function = unit->functions.items[i];
        const KirSites *sites = unit->program->functions[(*function)->index].sites;
        return &sites->list.items[number - unit->first_site[i]];
    }
    return NULL;
}

/* The outermost of a long chain may have lost some of its bits, and is left out. */
const KirSite *unit_next_caller(const GuardedUnit *unit, uint64_t *callers,
                                const PtxFunction **function) {
    *callers &= UINT64_MAX >> 64 % unit->site_bits;
    uint32_t caller = *callers & (((uint64_t)1 << unit->site_bits) - 1);
    *callers >>= unit->site_bits;
    return caller ? unit_site(unit, caller - 1, function) : NULL;
}

bool unit_can_guard_children(const GuardedUnit *unit) {
    for (uint32_t i = 0; unit->launches_kernels && i < unit->first_site[unit->functions.count];
         i++) {
        const PtxFunction *function;
        const KirSite *site = unit_site(unit, i, &function);
        if (site->kind == SITE_LAUNCH &&
            (!site->child ||
             program_guarded_size(unit->program, site->child) > SMALL_PARAMETER_LIMIT))
            return false;
    }
    return true;
}

static PtxFunction *make_version(Arena *arena, const GuardedUnit *unit,
                                 const KernelVersion *version) {
    size_t place = 0;
    while (unit->functions.items[place] != version->kernel) place++;
    PtxFunction *kernel =
        instrument(arena, unit, version->kernel, unit->first_site[place], version);
    kernel->unique_name = version->name;
    kernel->linkage = PTX_LINKAGE_VISIBLE;
    return kernel;
}

static PtxFunctions instrument_all(Arena *arena, const GuardedUnit *unit,
                                   const KernelVersion *versions, size_t count) {
    PtxFunctions all = {0};
    for (size_t i = 0; i < unit->functions.count; i++) {
        PtxFunction *function = unit->functions.items[i];
        if (!function->is_kernel)
            ARENA_PUSH(arena, &all, instrument(arena, unit, function, unit->first_site[i], NULL));
    }
    for (size_t i = 0; i < count; i++)
        ARENA_PUSH(arena, &all, make_version(arena, unit, &versions[i]));
    return all;
}

uint64_t unit_gap_after(const PtxVariable *variable) {
    bool is_data = ptx_types[variable->type].class != PTX_CLASS_OTHER;
    bool is_defined = variable->linkage != PTX_LINKAGE_EXTERN;
    return variable->space == PTX_SPACE_GLOBAL && is_data && is_defined ? GAP_SIZE : 0;
}

/* Copies of the variables, each longer by its gap. Initial values point to the copies. */
static PtxVariables add_gaps(Arena *arena, const GuardedUnit *unit) {
    PtxVariable *copies = ARENA_ARRAY(arena, PtxVariable, unit->program->module->variables.count);
    PtxVariables padded = {0};
    for (size_t i = 0; i < unit->variables.count; i++) {
        const PtxVariable *variable = unit->variables.items[i];
        PtxVariable *copy = &copies[variable->index];
        *copy = *variable;
        copy->size += unit_gap_after(variable);
        copy->is_array |= copy->size > variable->size;
        copy->relocations.count = copy->relocations.capacity = 0;
        for (size_t j = 0; j < variable->relocations.count; j++) {
            PtxRelocation relocation = variable->relocations.items[j];
            if (relocation.variable) relocation.variable = &copies[relocation.variable->index];
            ARENA_PUSH(arena, &copy->relocations, relocation);
        }
        ARENA_PUSH(arena, &padded, copy);
    }
    return padded;
}

static char *print(const GuardedUnit *unit, const KernelVersion *versions, size_t count,
                   bool is_lenient) {
    Arena arena = {0};
    PtxModule part = *unit->program->module;
    part.functions = instrument_all(&arena, unit, versions, count);
    part.variables = add_gaps(&arena, unit);
    Text support = {0}, text = {0};
    support_write(&support, part.architecture, unit->uses_heap);

    /* A function whose address is taken gets the standard calling convention, and saves registers.
     */
    if (is_lenient)
        text_add(&support, ".visible .global .u64 culprit_calls[3] = "
                           "{culprit_check, culprit_check_batch, culprit_report};\n");
    ptx_print_module(&text, &part, text_string(&support));
    text_free(&support);
    arena_release(&arena);
    return text_take(&text);
}

static CacheKey key_of(const GuardedUnit *unit, const KernelVersion *versions, size_t count) {
    CacheKey key = {0};
    cache_key_add_string(&key, "guarded PTX");
    cache_key_add(&key, &settings()->checks, sizeof settings()->checks);
    cache_key_add(&key, unit->program->module->hash, sizeof unit->program->module->hash);
    for (size_t i = 0; i < count; i++) {
        const KirSites *sites = unit->program->functions[versions[i].kernel->index].sites;
        cache_key_add_string(&key, versions[i].name);
        cache_key_add(&key, &versions[i].registers, sizeof versions[i].registers);
        cache_key_add(&key, &versions[i].checks_indices, sizeof versions[i].checks_indices);
        if (versions[i].needs) cache_key_add(&key, versions[i].needs, sites->list.count);
    }
    return key;
}

char *unit_write(const GuardedUnit *unit, const KernelVersion *versions, size_t count,
                 bool is_lenient) {
    CacheKey key = key_of(unit, versions, count);
    cache_key_add(&key, &is_lenient, sizeof is_lenient);
    size_t size;
    char *text = cache_load(key, &size);
    if (text) return text;
    text = print(unit, versions, count, is_lenient);
    cache_store(key, text, strlen(text));
    return text;
}
