#include "cpu/watch/kernel/plan.h"

#include "base/settings.h"
#include "cpu/machine/faults.h"
#include "cpu/watch/kernel/guesses.h"
#include "cpu/watch/kernel/strength.h"
#include "kir/analysis/ordering.h"
#include "kir/analysis/phases.h"
#include "kir/analysis/sites.h"

#include <string.h>

/* ---- One access ---- */

static bool is_on_mbarrier(const PtxInstruction *instruction, const PtxAccess *access) {
    PtxOpcode opcode = instruction->opcode;
    if (access->is_signal) return true;
    return opcode == PTX_OP_CP_ASYNC_MBARRIER_ARRIVE ||
           (opcode >= PTX_OP_MBARRIER_INIT && opcode <= PTX_OP_MBARRIER_TRY_WAIT);
}

static bool rechecks(PtxOperation operation) {
    return operation != PTX_OPERATION_ADD && operation != PTX_OPERATION_INC &&
           operation != PTX_OPERATION_DEC && operation != PTX_OPERATION_XOR;
}

static Manner manner_of(const PtxInstruction *instruction, const PtxAccess *access) {
    Manner manner = access->writes ? MANNER_WRITES : 0;
    if (is_on_mbarrier(instruction, access)) return manner | MANNER_STRONG | MANNER_BLOCK_SCOPE;
    if (access->reads && access->writes) {
        manner |= MANNER_UPDATES | MANNER_STRONG;
        if (rechecks(instruction->operation)) manner |= MANNER_RECHECKS;
    }
    if (instruction->order > PTX_ORDER_WEAK || kir_bypasses_cache(instruction))
        manner |= MANNER_STRONG;
    if (instruction->scope == PTX_SCOPE_CTA) manner |= MANNER_BLOCK_SCOPE;
    if (instruction->opcode == PTX_OP_LD && ptx_has(instruction, PTX_FLAG_NC))
        manner |= MANNER_READ_ONLY;
    return manner;
}

static bool is_fixed(const PtxProvenance *provenance) {
    return provenance && (provenance->kind == PTX_PROVENANCE_PARAMETER ||
                          provenance->kind == PTX_PROVENANCE_VARIABLE);
}

static PtxSpace space_of(const PtxAccess *access) {
    const PtxProvenance *provenance = access->address->provenance;
    if (access->space != PTX_SPACE_GENERIC || !provenance) return access->space;
    return provenance->kind == PTX_PROVENANCE_VARIABLE ? provenance->variable->space
                                                       : PTX_SPACE_GENERIC;
}

static bool is_watched(const WatchPlan *plan, const PtxAccess *access) {
    PtxSpace space = space_of(access);
    if (space == PTX_SPACE_LOCAL) return plan->keeps_locals;
    if (space == PTX_SPACE_CONST) return plan->checks_races;
    return space != PTX_SPACE_PARAM;
}

static void describe_access(const WatchPlan *plan, const PtxCfg *cfg, WatchSite *site,
                            const PtxAccess *access) {
    const PtxInstruction *instruction = site->instruction;
    site->provenance = access->address->provenance;
    site->space = space_of(access);
    site->manner = manner_of(instruction, access);
    site->size = access->size;
    site->used = instruction->used_bytes ? instruction->used_bytes : byte_run(0, access->size);
    site->has_one_object = is_fixed(site->provenance);
    site->point.may_change_object = !site->has_one_object;
    site->only_orders = is_on_mbarrier(instruction, access);

    /* An atomic on a byte or a half goes through the whole word, but leaves the rest as it is. */
    bool is_rounded =
        site->provenance && site->provenance->rounded && (site->manner & MANNER_UPDATES);
    site->cannot_race = !plan->checks_races || site->only_orders || is_rounded;
    describe_strength(plan, cfg, site);
    if (is_rewritten(cfg, instruction)) site->manner |= MANNER_REWRITES;
    site->point.is_plain_global = is_plain_site(site) && site->space == PTX_SPACE_GLOBAL &&
                                  !site->cannot_race && site->function->is_kernel &&
                                  site->used == byte_run(0, site->size);
}

static void note_reach(WatchPlan *plan, const PtxAccess *access) {
    PtxSpace space = space_of(access);
    if (space == PTX_SPACE_GLOBAL || space == PTX_SPACE_GENERIC)
        plan->reaches_anywhere |= !is_fixed(access->address->provenance);
}

/* ---- One function ---- */

/* The instructions of a basic block since its last site. */
typedef struct CodeStretch {
    const PtxInstruction *first;
    bool moves_unwritten;
} CodeStretch;

/* Unwritten bytes are followed a stretch at a time. One ends at each access, which does that work
 * itself unless some lanes may skip it, at each call and shuffle, and with its basic block. */
static bool needs_step(const WatchSite *site, CodeStretch *stretch, bool ends_block) {
    const PtxInstruction *instruction = site->instruction;
    if (site->point.access)
        return stretch->moves_unwritten &&
               (instruction->predicate != PTX_NO_REGISTER || !uses_is_simple_access(instruction));
    if (instruction->opcode == PTX_OP_SHFL) return true;
    stretch->moves_unwritten |= uses_may_involve(site->uses, instruction);
    return stretch->moves_unwritten && (ends_block || instruction->opcode == PTX_OP_CALL);
}

static void add_site(WatchPlan *plan, const PtxCfg *cfg, WatchSite site, const PtxAccess *access) {
    if (site.point.access) describe_access(plan, cfg, &site, access);
    ARENA_PUSH(&plan->arena, &plan->sites, site);
}

/* Returns the number of its site, or 0. */
static uint32_t plan_instruction(WatchPlan *plan, const PtxCfg *cfg, WatchSite site,
                                 CodeStretch *stretch, bool ends_block) {
    PtxAccess accesses[PTX_MAX_ACCESSES];
    uint32_t count = ptx_accesses(site.instruction, accesses);
    for (uint32_t i = 0; i < count; i++) note_reach(plan, &accesses[i]);
    site.point.access = count && is_watched(plan, &accesses[0]);
    site.point.step = plan->checks_init && needs_step(&site, stretch, ends_block);
    if (!site.point.step && !site.point.access) return 0;

    site.point.site = plan->sites.count;
    site.since = stretch->first;
    *stretch = (CodeStretch){.first = site.instruction + 1};
    if (count > 2) add_site(plan, cfg, site, &accesses[2]);
    add_site(plan, cfg, site, &accesses[0]);
    if (count > 1) add_site(plan, cfg, site, &accesses[1]);
    return site.point.site;
}

static bool may_be_shared(const WatchSite *site) {
    return site->point.access && !site->only_orders &&
           (site->space == PTX_SPACE_SHARED || site->space == PTX_SPACE_GENERIC);
}

/* An access to shared memory cannot race if nothing in its phase conflicts with it, as with the
 * loads from a tile between two barriers. For a kernel that calls no function of its own. */
static void excuse_calm_phases(WatchPlan *plan, const KernelEntry *entry) {
    PtxFunction *kernel = entry->reach.functions.items[0];
    Arena scratch = {0};
    const PtxInstruction *first = kernel->instructions.items;
    const uint32_t *phases = kir_find_phases(&scratch, kir_build(&scratch, entry->module, kernel));
    uint8_t *traffic = ARENA_ARRAY(&scratch, uint8_t, kernel->instructions.count);
    WatchSite *end = plan->sites.items + plan->sites.count;
    for (WatchSite *site = plan->sites.items; site < end; site++)
        if (may_be_shared(site))
            traffic[phases[site->instruction - first]] |= traffic_of(site->manner);
    for (WatchSite *site = plan->sites.items; site < end; site++)
        if (may_be_shared(site) && site->space == PTX_SPACE_SHARED)
            site->cannot_race |= !traffic_conflicts(traffic[phases[site->instruction - first]]);
    arena_release(&scratch);
}

static bool has_shared_sites(const WatchPlan *plan) {
    for (size_t i = 0; i < plan->sites.count; i++)
        if (may_be_shared(&plan->sites.items[i])) return true;
    return false;
}

static void plan_function(WatchPlan *plan, const PtxFunction *function) {
    Arena scratch = {0};
    const PtxCfg *cfg = ptx_cfg_build(&scratch, function);
    const ValueUses *uses = uses_analyze(&plan->arena, function);
    uint32_t *sites = ARENA_ARRAY(&plan->arena, uint32_t, function->instructions.count);
    plan->sites_of[function->index] = sites;
    for (uint32_t b = 0; b < cfg->block_count; b++) {
        const PtxBlock *block = &cfg->blocks[b];
        CodeStretch stretch = {.first = &function->instructions.items[block->first]};
        for (uint32_t i = block->first; i < block->end; i++) {
            WatchSite site = {.instruction = &function->instructions.items[i],
                              .function = function,
                              .uses = uses};
            sites[i] = plan_instruction(plan, cfg, site, &stretch, i + 1 == block->end);
        }
    }
    arena_release(&scratch);
}

static bool waits_for_copies(PtxOpcode opcode) {
    return opcode == PTX_OP_CP_ASYNC_WAIT_GROUP || opcode == PTX_OP_CP_ASYNC_WAIT_ALL ||
           opcode == PTX_OP_CP_ASYNC_MBARRIER_ARRIVE;
}

static void find_fences(WatchPlan *plan, const PtxFunction *function) {
    for (size_t i = 0; i < function->instructions.count; i++) {
        const PtxInstruction *instruction = &function->instructions.items[i];
        bool is_fence = kir_is_fence(instruction);
        plan->polls |= instruction->opcode == PTX_OP_LD && instruction->order > PTX_ORDER_WEAK &&
                       instruction->space != PTX_SPACE_SHARED;
        plan->waits_for_copies |= waits_for_copies(instruction->opcode);
        plan->has_fences |= is_fence || kir_releases(instruction);
        plan->has_system_fences |= is_fence && instruction->scope == PTX_SCOPE_SYS;
    }
}

/* ---- One kernel ---- */

#define LARGEST_GRANULE 16

static void plan_short_ways(WatchPlan *plan, const KernelEntry *entry) {
    plan->granule = LARGEST_GRANULE;
    for (size_t i = 0; i < plan->sites.count; i++) {
        WatchSite *site = &plan->sites.items[i];
        if (!may_be_shared(site) || site->manner & MANNER_STRONG) continue;
        site->point.is_plain = is_plain_site(site) && site->has_one_object &&
                               site->function->is_kernel && !entry->has_async_work;
        if (!site->cannot_race && site->size)
            plan->granule = min_u64(plan->granule, site->size & -site->size);
    }
    bool has_locks = false;
    for (size_t i = 0; i < plan->sites.count; i++) has_locks |= plan->sites.items[i].takes_lock;
    for (size_t i = 0; i < plan->sites.count && !has_locks; i++) {
        WatchPoint *point = &plan->sites.items[i].point;
        if (point->is_plain && !plan->sites.items[i].cannot_race) point->granule = plan->granule;
    }
}

static void release_plan(Attachment *attachment) {
    WatchPlan *plan = (WatchPlan *)attachment;
    pthread_mutex_destroy(&plan->lock);
    map_free(&plan->places);
    arena_release(&plan->arena);
    free(plan);
}

static Attachment *make_plan(const KernelEntry *entry) {
    WatchPlan *plan = HEAP_NEW(WatchPlan);
    plan->attachment.release = release_plan;
    pthread_mutex_init(&plan->lock, NULL);
    plan->checks_init = entry->is_selected && checking(CHECK_INIT);
    plan->checks_races = entry->is_selected && checking(CHECK_RACES);
    plan->keeps_locals = plan->checks_init && entry->module->is_debug;
    plan->sites_of = ARENA_ARRAY(&plan->arena, uint32_t *, entry->module->functions.count);
    ARENA_PUSH(&plan->arena, &plan->sites, (WatchSite){0});

    const PtxFunctions *functions = plan->functions = &entry->reach.functions;
    size_t bodies = 0;
    for (size_t i = 0; i < functions->count; i++) {
        find_fences(plan, functions->items[i]);
        bodies += functions->items[i]->instructions.count != 0;
    }
    for (size_t i = 0; i < functions->count; i++)
        if (functions->items[i]->instructions.count) plan_function(plan, functions->items[i]);
    if (bodies == 1 && has_shared_sites(plan)) excuse_calm_phases(plan, entry);
    plan_guesses(plan, entry->module);
    plan_short_ways(plan, entry);
    return &plan->attachment;
}

WatchPlan *plan_of(KernelEntry *entry) {
    return (WatchPlan *)entry_attachment(entry, ATTACHED_WATCH, make_plan);
}

WatchPoint watch_point(KernelEntry *entry, const PtxFunction *function,
                       const PtxInstruction *instruction) {
    if (!checking(CHECK_INIT | CHECK_RACES)) return (WatchPoint){0};
    const WatchPlan *plan = plan_of(entry);
    const uint32_t *sites = plan->sites_of[function->index];
    return plan->sites.items[sites[instruction - function->instructions.items]].point;
}

/* ---- Places ---- */

/* A deep recursion is told apart by its innermost calls alone. */
uint64_t call_path(const Warp *warp) {
    uint64_t path = 0;
    const Activation *activation = warp->activation;
    for (unsigned depth = 0; activation->caller && depth < DEVICE_STACK_MAX_FRAMES / 2; depth++) {
        path = hash_u64(path + (uintptr_t)activation->call);
        activation = activation->caller;
    }
    return path;
}

PlaceId plan_place(WatchPlan *plan, const WatchSite *site, const Warp *warp) {
    uint64_t key = call_path(warp) + site->point.site;
    pthread_mutex_lock(&plan->lock);
    PlaceId *place = map_get(&plan->places, key);
    if (!place) {
        DeviceStack stack;
        describe_stack(warp->activation, site->instruction, &stack);
        place = ARENA_NEW(&plan->arena, PlaceId);
        *place = place_intern(&stack);
        map_put(&plan->places, key, place);
    }
    pthread_mutex_unlock(&plan->lock);
    return *place;
}
