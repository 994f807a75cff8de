/* Chooses a launch's variant by proving what it can of that launch.
 *
 * With nothing left to check, the kernel runs as it was built. Otherwise it runs with the guards
 * that this and its earlier launches needed, which is compiled anew the first few times that the
 * set grows. A launch like an earlier one costs a hash. A kernel whose arguments keep changing gets
 * proofs only in proportion to its threads, and every guard in between. */
#include "gpu/runtime/kernels.h"

#include "base/settings.h"
#include "base/thread.h"
#include "kir/passes/check_indices.h"

#include <stdio.h>
#include <string.h>

#define EFFORT_PER_LAUNCH 4
#define THREADS_PER_EFFORT 16384
#define EFFORT_TO_BEGIN 100 /* what a proof takes beside the solver's steps */

static uint64_t proofs; /* with a footprint, so far */

static const KirSites *sites_of(const GpuKernel *kernel) {
    return program_analysis(kernel->module->program, kernel->function)->sites;
}

static bool covers(const uint8_t *guards, const uint8_t *needs, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (needs[i] & ~guards[i]) return false;
    }
    return true;
}

static const KernelTraits *traits_for(const GpuKernel *kernel) {
    return program_traits(kernel->module->program, kernel->function);
}

static bool has_checks_beside_sites(const GpuKernel *kernel, const KirLaunch *launch) {
    const KernelTraits *traits = traits_for(kernel);
    return shuffles_need_check(traits->shuffle_risk, launch->block) ||
           traits_check_barriers(traits) || traits_check_masks(traits) ||
           traits_check_floats(traits) || (traits->races && traits->races->is_beyond_proofs);
}

/* A call needs nothing here but a ticket to pass on, which a core's plain variant has. */
static bool needs_nothing(const GpuKernel *kernel, const KirLaunch *launch, uint8_t *needs) {
    const KirSites *sites = sites_of(kernel);
    bool is_safe = !has_checks_beside_sites(kernel, launch);
    const KernelTraits *traits = traits_for(kernel);
    bool checks_races = traits_check_races(traits);
    for (size_t i = 0; i < sites->list.count; i++) {
        const KirSite *site = &sites->list.items[i];
        if (site->kind == SITE_CALL &&
            (kernel->plain.takes_ticket ||
             !program_call_takes_context(kernel->module->program, site->instruction->call))) {
            needs[i] = 0;
        }
        if (!checks_races || !(traits->races->roles[site->position] & RACE_STAMPED))
            needs[i] &= ~NEED_RACE_CHECK;
        is_safe &= needs[i] == 0;
    }
    return is_safe;
}

static void compile(GpuKernel *kernel, KernelVariant *variant) {
    uint64_t start = clock_now();
    const char *name = kernel->kernel->name;
    KernelVersion version = {kernel->function, name, variant->needs, kernel->registers,
                             variant == &kernel->for_huge_objects};
    LoadedImage *library = kernel->plain.takes_ticket
                               ? kernel->module->core
                               : module_compile(kernel->module, kernel->unit, &version, 1);
    if (library) platform->find_kernel(library, name, &variant->handle);
    kernel->totals.compile_nanoseconds += clock_now() - start;

    const KirSites *sites = sites_of(kernel);
    variant->takes_ticket = true;
    variant->looks_up = kernel->unit->functions_look_up;
    for (size_t i = 0; i < sites->list.count; i++)
        variant->looks_up |= variant->needs[i] && kir_site_looks_up(&sites->list.items[i]);
}

/* `needs` is null for those of any launch. A core has no variant but the one for those. */
static KernelVariant *variant_for(GpuKernel *kernel, const uint8_t *needs) {
    size_t count = sites_of(kernel)->list.count;
    for (uint32_t i = 0; needs && i < kernel->variant_count; i++) {
        if (covers(kernel->variants[i].needs, needs, count)) return &kernel->variants[i];
    }
    KernelVariant *fullest = &kernel->variants[MOST_VARIANTS - 1];
    bool takes_all =
        !needs || kernel->variant_count == MOST_VARIANTS - 1 || kernel->plain.takes_ticket;
    if (takes_all && fullest->needs) return fullest;

    KernelVariant *variant = takes_all ? fullest : &kernel->variants[kernel->variant_count++];
    if (takes_all) needs = program_needs(kernel->module->program, kernel->function);
    variant->needs = HEAP_ARRAY(uint8_t, count + 1);
    bool extends_last = !takes_all && variant > kernel->variants;
    for (size_t i = 0; i < count; i++)
        variant->needs[i] = needs[i] | (extends_last ? variant[-1].needs[i] : 0);
    compile(kernel, variant);
    return variant;
}

static KernelVariant *variant_for_huge_objects(GpuKernel *kernel) {
    KernelVariant *variant = &kernel->for_huge_objects;
    if (variant->needs) return variant;
    variant->needs = heap_copy(program_needs(kernel->module->program, kernel->function),
                               sites_of(kernel)->list.count);
    compile(kernel, variant);
    return variant;
}

static void show_proof(const GpuKernel *kernel, const uint8_t *needs, size_t count) {
    size_t left = 0;
    for (size_t i = 0; i < count; i++) left += needs[i] != 0;
    fprintf(stderr, "culprit: %s needs %zu of %zu guards\n", kernel->kernel->name, left, count);
}

static KernelVariant *prove_and_choose(GpuKernel *kernel, const KirLaunch *launch,
                                       KirFootprint *footprint) {
    size_t count = sites_of(kernel)->list.count;
    uint8_t *needs = HEAP_ARRAY(uint8_t, count + 1);
    const KirSlice *slice = program_slice(kernel->module->program, kernel->function);
    kernel->effort_allowed -= EFFORT_TO_BEGIN + kir_prove(slice, launch, needs, footprint);
    bool is_safe = needs_nothing(kernel, launch, needs);
    if (debug_enabled("proofs")) show_proof(kernel, needs, count);
    KernelVariant *variant = is_safe ? &kernel->plain : variant_for(kernel, needs);
    free(needs);
    return variant;
}

static int64_t effort_earned(const KirLaunch *launch) {
    double threads = 1;
    for (int axis = 0; axis < 3; axis++)
        threads *= (double)launch->grid[axis] * launch->block[axis];
    return EFFORT_PER_LAUNCH +
           (int64_t)(threads < UINT32_MAX ? threads : UINT32_MAX) / THREADS_PER_EFFORT;
}

static KernelVariant *choose(GpuKernel *kernel, const KirLaunch *launch, bool wants_footprint,
                             const KirFootprint **footprint) {
    if (sites_of(kernel)->list.count == 0)
        return has_checks_beside_sites(kernel, launch) ? variant_for(kernel, NULL) : &kernel->plain;
    if (!kernel->plain.takes_ticket && kir_has_room_for_wrap(sites_of(kernel), launch->objects))
        return variant_for_huge_objects(kernel);
    if (!kernel->choices) {
        if (debug_enabled("no-proofs")) return variant_for(kernel, NULL);
        kernel->choices = HEAP_ARRAY(Choice, CHOICES_REMEMBERED);
    }
    uint64_t hash =
        kir_hash_launch(program_slice(kernel->module->program, kernel->function), launch);
    /* Each hash has two places, so that two launches which take turns never evict each other. */
    Choice *pair = &kernel->choices[align_down(hash % CHOICES_REMEMBERED, 2)];
    for (int i = 0; i < 2; i++) {
        if (!pair[i].variant || pair[i].launch_hash != hash ||
            (wants_footprint && !pair[i].footprint))
            continue;
        *footprint = pair[i].footprint;
        return pair[i].variant;
    }
    kernel->effort_allowed += effort_earned(launch);
    if (kernel->effort_allowed <= 0) return variant_for(kernel, NULL);
    free(pair[1].footprint);
    pair[1] = pair[0];
    KirFootprint *found = wants_footprint ? HEAP_NEW(KirFootprint) : NULL;
    pair[0] = (Choice){hash, prove_and_choose(kernel, launch, found), found};
    if (found) found->proof = ++proofs;
    *footprint = found;
    return pair[0].variant;
}

/* Only a proof with a footprint says which sites can race. */
KernelVariant *kernel_choose(GpuKernel *kernel, const KirLaunch *launch, KirFootprint *footprint) {
    const KirFootprint *proved = NULL;
    KernelVariant *variant = choose(kernel, launch, footprint || checking(CHECK_RACES), &proved);
    if (footprint && proved)
        memcpy(footprint, proved,
               offsetof(KirFootprint, buffers) + proved->count * sizeof(KirBuffer));
    return variant->handle ? variant : NULL;
}
