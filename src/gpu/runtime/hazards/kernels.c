/* What a launch's footprint says for certain. */
#include "base/fatal.h"
#include "gpu/runtime/describe.h"
#include "gpu/runtime/hazards/hazards.h"
#include "kir/analysis/certainty.h"
#include "kir/analysis/dependency.h"

#define PROOFS_REMEMBERED 256

/* The sites that reach the object of one of a launch's buffers. */
typedef struct Reachers {
    const KirFunction *function;
    ARRAY(const KirSite *) loads, stores, atomics;
} Reachers;

static bool is_through_parameter(const KirSite *site) {
    return site->kind == SITE_ACCESS && site->provenance.kind == PTX_PROVENANCE_PARAMETER;
}

/* `counts` is as in KirLaunch. */
static Reachers find_reachers(const GpuLaunch *launch, const KirBuffer *buffer,
                              const bool *counts) {
    GpuProgram *program = launch->kernel->module->program;
    const KirSites *sites = program_analysis(program, launch->kernel->function)->sites;
    Reachers reachers = {.function = program_ssa(program, launch->kernel->function)};
    const KirRange *range = buffer->written.extent.size ? &buffer->written : &buffer->read;
    ObjectFacts object = describe_global(range->extent.base);
    for (const KirSite *site = sites->list.items; site < sites->list.items + sites->list.count;
         site++) {
        if (!is_through_parameter(site) || (counts && !counts[site->position])) continue;
        uint64_t root =
            kir_root_pointer(&sites->roots.items[site->parameter_root], launch->arguments);
        if (root - object.base > object.size) continue;
        if (!site->access.writes)
            ARRAY_PUSH(&reachers.loads, site);
        else if (!site->access.reads)
            ARRAY_PUSH(&reachers.stores, site);
        else
            ARRAY_PUSH(&reachers.atomics, site);
    }
    return reachers;
}

static void free_reachers(Reachers *reachers) {
    ARRAY_FREE(&reachers->loads);
    ARRAY_FREE(&reachers->stores);
    ARRAY_FREE(&reachers->atomics);
}

static const KirInstruction *instruction_of(const Reachers *reachers, const KirSite *site) {
    return &reachers->function->instructions[site->position];
}

/* The use of a range by the first of these sites. It is empty unless some of it is surely touched.
 */
static RangeUse use_by(const RangeUse *work, const Reachers *reachers, const KirSite *const *sites,
                       size_t count, KirRange range) {
    RangeUse use = *work;
    bool is_sure = count > 0 && range.is_exact;
    if (count == 1 && kir_is_plain_access(sites[0]->instruction) && !kir_source_size(sites[0]))
        is_sure |= kir_always_runs(reachers->function, instruction_of(reachers, sites[0]));
    if (!is_sure) return use;
    const PtxAccess *access = &sites[0]->access;
    use.kind = !access->writes ? ACCESS_READ : access->reads ? ACCESS_ATOMIC : ACCESS_WRITE;
    use.extent = range.extent;
    use.is_exact = range.is_exact;
    use.function = reachers->function->ptx;
    use.instruction = sites[0]->instruction;
    return use;
}

#define USE_BY(work, reachers, list, range)                                                        \
    use_by(work, reachers, (reachers)->list.items, (reachers)->list.count, range)

/* Each of the two is empty if there is no such use. */
static void find_uses(const GpuLaunch *launch, const RangeUse *work, const KirBuffer *buffer,
                      const bool *counts, RangeUse uses[2]) {
    Reachers reachers = find_reachers(launch, buffer, counts);
    uses[0] = uses[1] = (RangeUse){0};
    if (reachers.atomics.count > 0) {
        if (reachers.stores.count == 0) uses[0] = USE_BY(work, &reachers, atomics, buffer->written);
    } else {
        uses[0] = USE_BY(work, &reachers, loads, buffer->read);
        uses[1] = USE_BY(work, &reachers, stores, buffer->written);
    }
    free_reachers(&reachers);
}

/* Those of one proof, without the work that makes them. */
typedef struct ProvedUses {
    uint64_t proof;
    ARRAY(RangeUse) list;
} ProvedUses;

/* Finding them takes time in proportion to the kernel, and most launches repeat an earlier one. */
static const ProvedUses *uses_of(const Dispatch *dispatch) {
    static ProvedUses remembered[PROOFS_REMEMBERED];
    ProvedUses *proved = &remembered[dispatch->footprint.proof % PROOFS_REMEMBERED];
    if (proved->proof == dispatch->footprint.proof) return proved;
    proved->proof = dispatch->footprint.proof;
    proved->list.count = 0;
    for (uint32_t i = 0; i < dispatch->footprint.count; i++) {
        RangeUse uses[2];
        find_uses(dispatch->launch, &(RangeUse){0}, &dispatch->footprint.buffers[i], NULL, uses);
        for (size_t j = 0; j < COUNT_OF(uses); j++)
            if (uses[j].extent.size > 0) ARRAY_PUSH(&proved->list, uses[j]);
    }
    return proved;
}

void kernel_add_uses(const Dispatch *dispatch, const RangeUse *work, Hazards *found) {
    if (dispatch->footprint.count == 0) return;
    const ProvedUses *proved = uses_of(dispatch);
    for (size_t i = 0; i < proved->list.count; i++) {
        RangeUse use = proved->list.items[i];
        use.work = work->work;
        use.turn = work->turn;
        uses_add(&use, found);
    }
}

/* ---- Dependent launches ---- */

/* In most correct programs no early access so much as points into what the predecessor writes. */
static bool may_be_too_early(const KirSites *sites, const KirLaunch *known, StreamTurn overtaken) {
    uint64_t roots = 0;
    for (size_t i = 0; i < sites->list.count; i++) {
        const KirSite *site = &sites->list.items[i];
        if (is_through_parameter(site) && known->counts[site->position])
            roots |= (uint64_t)1 << site->parameter_root;
    }
    for (; roots; roots &= roots - 1)
        if (uses_kernel_writes(overtaken, known->objects[__builtin_ctzll(roots)])) return true;
    return false;
}

/* A proof of its own gives the footprint of the early accesses alone. */
void kernel_judge_early(const GpuLaunch *launch, const RangeUse *work, StreamTurn overtaken,
                        Hazards *found) {
    GpuProgram *program = launch->kernel->module->program;
    PtxFunction *function = launch->kernel->function;
    if (program->module->architecture < FIRST_WITH_DEPENDENCY_WAIT) return;
    const KirSites *sites = program_analysis(program, function)->sites;
    Extent objects[MAX_PARAMETER_ROOTS];
    for (size_t i = 0; i < sites->roots.count; i++) {
        bool is_exact;
        Window window = objects_window(kir_root_pointer(&sites->roots.items[i], launch->arguments),
                                       launch->facts.device, &is_exact);
        objects[i] = (Extent){window.low, window.high - window.low};
    }
    KirLaunch known = launch_for_prover(launch, objects);
    known.counts = program_early(program, function);
    if (!may_be_too_early(sites, &known, overtaken)) return;

    KirFootprint early;
    uint8_t *needs = HEAP_ARRAY(uint8_t, sites->list.count);
    kir_prove(program_slice(program, function), &known, needs, &early);
    free(needs);
    for (uint32_t i = 0; i < early.count; i++) {
        RangeUse uses[2];
        find_uses(launch, work, &early.buffers[i], known.counts, uses);
        for (size_t j = 0; j < COUNT_OF(uses); j++) uses_judge_early(&uses[j], overtaken, found);
    }
}

/* ---- Unwritten bytes ---- */

static bool share_line(const PtxInstruction *a, const PtxInstruction *b) {
    return a->location == b->location ||
           (a->location && b->location && a->location->line == b->location->line);
}

/* We do not know which load takes which bytes, so all must be on one line, and all be used. */
static bool loads_use_old_values(const Reachers *reachers, const KirBuffer *buffer, Extent run) {
    bool is_rewritten = extent_overlap(run, buffer->written.extent).size > 0;
    bool is_sure =
        reachers->loads.count > 0 && (!is_rewritten || buffer->sharing == KIR_PER_THREAD);
    Arena arena = {0};
    for (size_t i = 0; is_sure && i < reachers->loads.count; i++) {
        const KirInstruction *load = instruction_of(reachers, reachers->loads.items[i]);
        is_sure = share_line(load->ptx, reachers->loads.items[0]->instruction) &&
                  kir_load_is_used(&arena, reachers->function, load);
        for (size_t j = 0; is_sure && is_rewritten && j < reachers->stores.count; j++)
            is_sure = kir_comes_first(reachers->function, load,
                                      instruction_of(reachers, reachers->stores.items[j]));
    }
    arena_release(&arena);
    return is_sure;
}

static bool only_adds(const Reachers *reachers) {
    for (size_t i = 0; i < reachers->atomics.count; i++)
        if (reachers->atomics.items[i]->instruction->operation != PTX_OPERATION_ADD) return false;
    return reachers->loads.count + reachers->stores.count == 0;
}

static void judge_buffer(const GpuLaunch *launch, const RangeUse *work, const KirBuffer *buffer,
                         Extent run, Hazards *found) {
    Reachers reachers = find_reachers(launch, buffer, NULL);
    bool is_atomic = reachers.atomics.count > 0;
    RangeUse use = is_atomic ? USE_BY(work, &reachers, atomics, buffer->read)
                             : USE_BY(work, &reachers, loads, buffer->read);
    if (use.extent.size > 0 && use.is_exact &&
        (is_atomic ? only_adds(&reachers) : loads_use_old_values(&reachers, buffer, run))) {
        const KirSite *const *sites = is_atomic ? reachers.atomics.items : reachers.loads.items;
        ASSERT(sites);
        const KirSite *site = sites[0];
        ObjectFacts object = describe_reached(launch, &site->provenance, run.base);
        ARRAY_PUSH(found, (Hazard){.kind = HAZARD_UNWRITTEN_USE,
                                   .access = use_describe(&use),
                                   .launch = &launch->facts,
                                   .object = object,
                                   .address = align_down(run.base, site->access.size),
                                   .size = site->access.size,
                                   .count = 1,
                                   .object_is_blank =
                                       unwritten_covers((Extent){object.base, object.size})});
    }
    free_reachers(&reachers);
}

void kernel_judge_reads(const Dispatch *dispatch, const RangeUse *work, Hazards *found) {
    const KirFootprint *footprint = &dispatch->footprint;
    for (uint32_t i = 0; !footprint->writes_elsewhere && i < footprint->count; i++) {
        Extent run = unwritten_find(footprint->buffers[i].read.extent);
        if (run.size > 0) judge_buffer(dispatch->launch, work, &footprint->buffers[i], run, found);
    }
}

void kernel_mark_written(const Dispatch *dispatch) {
    const KirFootprint *footprint = &dispatch->footprint;
    if (footprint->writes_elsewhere) return unwritten_remove(ALL_MEMORY);
    for (uint32_t i = 0; i < footprint->count; i++)
        unwritten_remove_range(footprint->buffers[i].written);
}
