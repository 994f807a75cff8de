#include "gpu/guard/instrument.h"

#include "kir/pipeline.h"

/* What a pass puts at the function's start comes before that of earlier passes. Returns whether
 * a check beside that of bounds has added code. */
static bool run_passes(const Instrumented *f, const KernelVersion *version) {
    KirRunner runner = kir_runner(f->arena, f->unit->program->module, f->function);
    if (version && version->checks_indices)
        KIR_RUN(&runner, kir_check_indices, f->sites, report_wrap, f);
    if (version && traits_check_races(f->traits)) KIR_RUN(&runner, watch_races, f);
    if (version && traits_check_barriers(f->traits)) KIR_RUN(&runner, check_barriers, f);
    if (version && traits_check_masks(f->traits)) KIR_RUN(&runner, check_masks, f);
    if (version && f->traits->shuffle_risk) KIR_RUN(&runner, trace_shuffles, f);
    bool has_other_checks =
        (version && traits_check_floats(f->traits)) ||
        f->function->instructions.count > f->sites->function->instructions.count;
    KIR_RUN(&runner, guard_accesses, f);
    if (version && traits_check_floats(f->traits)) KIR_RUN(&runner, trace_floats, f);
    if (f->unit->uses_heap) KIR_RUN(&runner, track_heap, f);
    KIR_RUN(&runner, report_assertions, f);
    if (f->unit->launches_kernels) KIR_RUN(&runner, pass_tickets, f);
    KIR_RUN(&runner, pass_context, f);
    kir_runner_end(&runner);
    return has_other_checks;
}

PtxFunction *instrument(Arena *arena, const GuardedUnit *unit, PtxFunction *original,
                        uint32_t first_site, const KernelVersion *version) {
    GpuProgram *program = unit->program;
    const FunctionChecks *analysis = program_analysis(program, original);
    if (!version && !analysis->takes_context) return original;
    Instrumented f = {.arena = arena,
                      .unit = unit,
                      .function = kir_copy_function(arena, original),
                      .sites = analysis->sites,
                      .tensors = &analysis->tensors,
                      .needs = version && version->needs ? version->needs
                                                         : program_needs(program, original),
                      .first_site = first_site,
                      .traits = version ? program_traits(program, original) : NULL,
                      .most_spans = &(uint32_t){0}};
    context_declare(&f);
    bool has_other_checks = run_passes(&f, version);
    if (version && !original->max_registers)
        f.function->directives =
            arena_printf(arena, "%s\n.maxnreg %u", original->directives ? original->directives : "",
                         registers_limit(version->registers, *f.most_spans, has_other_checks));
    return f.function;
}
