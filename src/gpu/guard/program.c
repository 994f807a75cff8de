#include "gpu/guard/program.h"

#include "base/text.h"
#include "gpu/protocol.h"
#include "kir/analysis/dependency.h"
#include "kir/analysis/ordering.h"
#include "kir/pipeline.h"

#define LARGE_PARAMETER_LIMIT 32764
#define LARGE_PARAMETER_VERSION 81
#define LARGE_PARAMETER_ARCHITECTURE 70

GpuProgram *program_new(PtxModule *module) {
    GpuProgram *program = HEAP_NEW(GpuProgram);
    program->module = module;
    program->functions = ARENA_ARRAY(&program->arena, FunctionChecks, module->functions.count);
    return program;
}

void program_free(GpuProgram *program) {
    ptx_module_free(program->module);
    arena_release(&program->arena);
    free(program);
}

/* In bytes, after the ticket; negative if that does not fit. */
static int64_t parameter_room(const GpuProgram *program, const PtxFunction *kernel) {
    const PtxModule *module = program->module;
    bool allows_large = module->version >= LARGE_PARAMETER_VERSION &&
                        module->architecture >= LARGE_PARAMETER_ARCHITECTURE;
    int64_t limit = allows_large ? LARGE_PARAMETER_LIMIT : SMALL_PARAMETER_LIMIT;
    return limit - (int64_t)(align_up(kernel->arguments_size, _Alignof(Ticket)) + sizeof(Ticket));
}

bool program_can_guard(const GpuProgram *program, const PtxFunction *kernel) {
    return parameter_room(program, kernel) >= 0;
}

static bool copies_tensors(const KirSites *sites) {
    for (size_t i = 0; i < sites->list.count; i++)
        if (kir_tensor_operand(sites->list.items[i].instruction)) return true;
    return false;
}

FunctionChecks *program_analysis(GpuProgram *program, PtxFunction *function) {
    FunctionChecks *analysis = &program->functions[function->index];
    if (analysis->sites) return analysis;
    kir_prepare(program->module, function);
    int64_t room = parameter_room(program, function) / (int64_t)sizeof(Window);
    uint32_t root_limit = room < 0 ? 0 : min_u64(room, MAX_PARAMETER_ROOTS);
    analysis->sites = kir_find_sites(&program->arena, function, root_limit);
    if (!function->is_kernel || room < 0 || !copies_tensors(analysis->sites)) return analysis;
    size_t left = (room - analysis->sites->roots.count) * sizeof(Window);
    analysis->tensors =
        tensors_find(&program->arena, program_ssa(program, function), left / sizeof(TensorBounds));
    return analysis;
}

size_t program_guarded_size(GpuProgram *program, PtxFunction *kernel) {
    const FunctionChecks *analysis = program_analysis(program, kernel);
    return align_up(kernel->arguments_size, _Alignof(Ticket)) +
           ticket_size(analysis->sites->roots.count, analysis->tensors.count);
}

const KirSlice *program_slice(GpuProgram *program, PtxFunction *function) {
    FunctionChecks *analysis = program_analysis(program, function);
    if (!analysis->slice)
        analysis->slice = kir_slice(&program->arena, program->module, analysis->sites);
    return analysis->slice;
}

const KirFunction *program_ssa(GpuProgram *program, PtxFunction *function) {
    FunctionChecks *analysis = program_analysis(program, function);
    if (!analysis->ssa) analysis->ssa = kir_build(&program->arena, program->module, function);
    return analysis->ssa;
}

const KernelTraits *program_traits(GpuProgram *program, PtxFunction *kernel) {
    FunctionChecks *analysis = program_analysis(program, kernel);
    if (analysis->traits) return analysis->traits;
    KernelTraits traits = traits_of(&program->arena, program->module, kernel);
    return analysis->traits = arena_copy(&program->arena, &traits, sizeof traits);
}

const bool *program_early(GpuProgram *program, PtxFunction *kernel) {
    FunctionChecks *analysis = program_analysis(program, kernel);
    if (!analysis->is_early)
        analysis->is_early = kir_find_early(&program->arena, program_ssa(program, kernel));
    return analysis->is_early;
}

const uint8_t *program_needs(GpuProgram *program, PtxFunction *function) {
    FunctionChecks *analysis = program_analysis(program, function);
    if (analysis->needs) return analysis->needs;
    size_t count = analysis->sites->list.count;
    analysis->needs = ARENA_ARRAY(&program->arena, uint8_t, count);
    if (count > 0) kir_prove(program_slice(program, function), NULL, analysis->needs, NULL);
    bool checks_races =
        function->is_kernel && traits_check_races(program_traits(program, function));
    for (size_t i = 0; checks_races && i < count; i++)
        if (analysis->sites->list.items[i].kind == SITE_ACCESS)
            analysis->needs[i] |= NEED_RACE_CHECK;
    return analysis->needs;
}

/* Functions whose address is taken all take it, because a caller cannot tell them apart. */
bool program_call_takes_context(const GpuProgram *program, const PtxCall *call) {
    return call->target.kind != PTX_OPERAND_FUNCTION ||
           program->functions[call->target.function->index].takes_context;
}

static bool needs_context(GpuProgram *program, PtxFunction *function) {
    if (function->is_kernel || function->instructions.count == 0) return false;
    if (function->is_address_taken) return true;
    const uint8_t *needs = program_needs(program, function);
    const KirSites *sites = program->functions[function->index].sites;
    for (size_t i = 0; i < sites->list.count; i++) {
        const KirSite *site = &sites->list.items[i];
        if (site->kind == SITE_CALL ? program_call_takes_context(program, site->instruction->call)
                                    : needs[i] != 0) {
            return true;
        }
    }
    return false;
}

void program_trace_calls(GpuProgram *program, const PtxFunctions *functions) {
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = functions->count; i-- > 0;) {
            FunctionChecks *analysis = program_analysis(program, functions->items[i]);
            if (analysis->takes_context || !needs_context(program, functions->items[i])) continue;
            analysis->takes_context = changed = true;
        }
    }
}

/* Strings and tables that the compiler made, which nothing writes. */
static bool is_literal(const PtxVariable *variable) {
    static const char *const prefixes[] = {"$str",      "_$_str",    "__unnamed_",
                                           "__cudart_", "__const_$", "__PRETTY_FUNCTION__"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (starts_with(variable->name, prefixes[i])) return variable->relocations.count == 0;
    }
    return false;
}

bool program_shares_state(const PtxReach *reach) {
    for (size_t i = 0; i < reach->variables.count; i++) {
        const PtxVariable *variable = reach->variables.items[i];
        if (variable->space != PTX_SPACE_SHARED && !is_literal(variable)) return true;
    }
    for (size_t i = 0; i < reach->functions.count; i++) {
        if (reach->functions.items[i]->is_address_taken) return true;
    }
    return reach->has_indirect_call;
}

static bool calls_only(const KirSites *sites, const bool *is_allowed) {
    for (size_t i = 0; i < sites->list.count; i++) {
        const KirSite *site = &sites->list.items[i];
        if (site->kind == SITE_CALL && !is_allowed[site->instruction->call->target.function->index])
            return false;
    }
    return true;
}

/* Functions that call only finite ones are finite; what is left at the end is in a cycle. */
bool program_may_recurse(GpuProgram *program, const PtxReach *reach) {
    if (reach->has_indirect_call) return true;
    bool *is_finite = HEAP_ARRAY(bool, program->module->functions.count);
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = reach->functions.count; i-- > 0;) {
            PtxFunction *function = reach->functions.items[i];
            if (is_finite[function->index]) continue;
            is_finite[function->index] =
                calls_only(program_analysis(program, function)->sites, is_finite);
            changed |= is_finite[function->index];
        }
    }
    bool recurses = !is_finite[reach->functions.items[0]->index];
    free(is_finite);
    return recurses;
}

static bool has_ordering(const PtxFunction *function) {
    for (size_t i = 0; i < function->instructions.count; i++) {
        const PtxInstruction *instruction = &function->instructions.items[i];
        if (kir_is_fence(instruction) || instruction->scope == PTX_SCOPE_SYS ||
            (instruction->order > PTX_ORDER_WEAK && instruction->space != PTX_SPACE_SHARED)) {
            return true;
        }
    }
    return false;
}

bool program_may_wait(const GpuProgram *program, PtxFunction *kernel) {
    Arena scratch = {0};
    PtxReach reach = ptx_reach(&scratch, program->module, kernel);
    bool may_wait = false;
    for (size_t i = 0; i < reach.functions.count; i++)
        may_wait |= has_ordering(reach.functions.items[i]);
    arena_release(&scratch);
    return may_wait;
}
