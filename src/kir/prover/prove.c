/* Runs the prover, and judges each site by how it was reached. */
#include "kir/prover/internal.h"

/* Compiling one guard for a GPU takes some milliseconds. With no launch to go by, less can be
 * proved and less is tried. */
#define EFFORT_FOR_A_LAUNCH 400000
#define EFFORT_FOR_ANY_LAUNCH 40000
#define EFFORT_PER_SITE 2000

Linear offset_in_object(Prover *prover, uint32_t number, uint64_t *object_size) {
    const KirLaunch *launch = prover->launch;
    const KirSite *site = &prover->slice->sites->list.items[number];
    const Linear *address = prover->arrivals[number].address;
    *object_size = 0;
    if (site->provenance.kind == PTX_PROVENANCE_PARAMETER && launch) {
        Extent object = launch->objects[site->parameter_root];
        *object_size = object.size;
        return address ? linear_plus(*address, -(int64_t)object.base) : LINEAR_LOST;
    }
    if (site->provenance.kind != PTX_PROVENANCE_VARIABLE) return LINEAR_LOST;
    const PtxVariable *variable = site->provenance.variable;
    *object_size =
        ptx_is_dynamic_shared(variable) && launch ? launch->dynamic_shared : variable->size;
    Linear start = variable_address(prover, variable);
    if (site->access.space == PTX_SPACE_GENERIC)
        start = linear_add(start, space_window(prover, variable->space));
    return address ? linear_subtract(*address, start) : LINEAR_LOST;
}

static uint8_t judge(Prover *prover, uint32_t number) {
    const KirSite *site = &prover->slice->sites->list.items[number];
    const SiteArrival *arrival = &prover->arrivals[number];
    if (!arrival->happens) return 0;
    if (site->kind != SITE_ACCESS || !arrival->address) return NEED_GUARD;
    const PtxAccess *access = &site->access;
    uint64_t size;
    Linear offset = offset_in_object(prover, number, &size);
    Linear before = linear_plus(offset, access->used_offset);
    Linear after = linear_subtract(linear_constant((int64_t)size - access->used_size), before);
    bool stays_inside = solver_proves_by_cases(&prover->solver, arrival->facts, before) &&
                        solver_proves_by_cases(&prover->solver, arrival->facts, after);
    return (stays_inside ? 0 : NEED_BOUNDS) |
           (linear_is_multiple(*arrival->address, access->size) ? 0 : NEED_ALIGNMENT);
}

/* Returns whether it got through. If not, each site may be reached with any address. */
static bool run(Prover *prover) {
    const KirFunction *function = prover->function;
    if (!function->cfg->is_reducible) return false;
    prover->values = ARENA_ARRAY(&prover->arena, Symbolic, function->values.count);
    prover->paths = ARENA_ARRAY(&prover->arena, Path, function->cfg->block_count);
    prover->rounds = ARENA_ARRAY(&prover->arena, Unknown, function->cfg->block_count);
    for (size_t i = 0; i < function->values.count; i++) {
        if (function->values.items[i]->kind != KIR_INITIAL) break;
        set_number(prover, function->values.items[i], LINEAR_LOST);
    }
    Traversal whole = {0};
    follow_edge(prover, &whole, (PathEdge){PTX_NO_BLOCK, 0, {.is_taken = true}});
    traverse(prover, &whole);
    return prover->solver.effort > 0;
}

int64_t kir_prove(const KirSlice *slice, const KirLaunch *launch, uint8_t *needs,
                  KirFootprint *footprint) {
    size_t count = slice->sites->list.count;
    int64_t effort =
        launch ? EFFORT_FOR_A_LAUNCH + EFFORT_PER_SITE * (int64_t)count : EFFORT_FOR_ANY_LAUNCH;
    Prover prover = {.slice = slice, .function = slice->function, .launch = launch};
    prover.solver = (Solver){.arena = &prover.arena, .effort = effort};
    prover.arrivals = ARENA_ARRAY(&prover.arena, SiteArrival, count);
    bool got_through = count > 0 && run(&prover);
    for (uint32_t i = 0; i < count; i++) {
        if (!got_through) prover.arrivals[i] = (SiteArrival){.happens = true};
        needs[i] = judge(&prover, i);
    }
    if (footprint) find_footprint(&prover, needs, footprint);
    if (footprint && got_through) clear_private_shared(&prover, needs);
    map_free(&prover.addresses);
    arena_release(&prover.arena);
    return effort - prover.solver.effort;
}
