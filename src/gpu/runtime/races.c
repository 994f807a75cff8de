#include "gpu/runtime/races.h"

#include "gpu/guard/races/protocol.h"
#include "gpu/guard/races/stamped.h"
#include "gpu/runtime/describe.h"

#include <string.h>

/* A stamp costs many times its access. So a kernel's first launch has this many threads watched,
 * for MOST_RACE_STEPS each, and each of its next few has half of both. */
#define FIRST_THREADS_WATCHED (1 << 22)
#define MOST_HALVINGS 4
#define LONGEST_PERIOD 64

#define RACES_REMEMBERED 8

RaceSample races_sample(const GpuLaunch *launch, uint64_t table) {
    uint64_t halvings = min_u64(launch->kernel->totals.launches, MOST_HALVINGS);
    uint64_t blocks = min_u64(dim3_volume(launch->facts.grid), 1 << STAMP_BLOCK_BITS);
    uint64_t threads = blocks * min_u64(dim3_volume(launch->facts.block), 1 << STAMP_THREAD_BITS);
    uint32_t period = 1;
    while (period < LONGEST_PERIOD &&
           threads > (uint64_t)period * FIRST_THREADS_WATCHED >> halvings)
        period *= 2;

    /* An odd stride takes a kernel's launches through all offsets. */
    uint32_t offset = launch->kernel->totals.launches * (uint32_t)WIDE_SCRAMBLE;
    return (RaceSample){table, period - 1, offset & (period - 1), blocks - 1,
                        MOST_RACE_STEPS >> halvings};
}

/* ---- Facts ---- */

/* One side of a race. */
typedef struct RacingThread {
    const PtxInstruction *instruction;
    HazardAccess side;
} RacingThread;

static uint64_t rank_in(dim3 size, uint3 at) {
    return at.x + size.x * (at.y + (uint64_t)size.y * at.z);
}

static RaceGap gap_between(const LaunchFacts *launch, const RacingThread *own,
                           const RacingThread *rival) {
    if (rank_in(launch->grid, own->side.thread.block) !=
        rank_in(launch->grid, rival->side.thread.block))
        return GAP_GRID_SYNC;
    if (rank_in(launch->block, own->side.thread.thread) / PTX_WARP_SIZE !=
        rank_in(launch->block, rival->side.thread.thread) / PTX_WARP_SIZE)
        return GAP_BLOCK_SYNC;

    /* Lanes that store to one place lose an update even if they run in step. */
    const PtxInstruction *a = own->instruction, *b = rival->instruction;
    bool both_are_volatile = a->order == PTX_ORDER_VOLATILE && b->order == PTX_ORDER_VOLATILE;
    return both_are_volatile && !have_one_address(a, b) ? GAP_LOCKSTEP : GAP_WARP_SYNC;
}

/* Which came first in this run is luck, so a race is shown at the later line. */
static bool is_shown_at_rival(const RacingThread *own, const RacingThread *rival) {
    int order = compare_in_source(&own->side.thread.stack, &rival->side.thread.stack);
    return order ? order < 0 : own->instruction < rival->instruction;
}

static void describe_race(RaceFlaw flaw, const RacingThread *own, const RacingThread *rival,
                          Hazard *hazard) {
    const PtxInstruction *a = own->instruction, *b = rival->instruction;
    bool swaps = flaw != FLAW_STALE && is_shown_at_rival(own, rival);
    hazard->kind = flaw == FLAW_STALE ? HAZARD_STALE_LOAD : HAZARD_DATA_RACE;
    hazard->access = (swaps ? rival : own)->side;
    hazard->other = (swaps ? own : rival)->side;
    hazard->gap = flaw == FLAW_UNACQUIRED ? GAP_ACQUIRE : gap_between(hazard->launch, own, rival);

    /* Any predicate may hold an election. That only excuses Triton's kernels. */
    const PtxInstruction *later = swaps ? b : a;
    hazard->is_elected = later->opcode == PTX_OP_ST && later->predicate != PTX_NO_REGISTER;
    hazard->is_volatile = a->order == PTX_ORDER_VOLATILE || b->order == PTX_ORDER_VOLATILE;
    hazard->is_update = a->opcode != b->opcode && a->location && b->location &&
                        a->location->line == b->location->line;
}

/* A volatile access is stamped if no flag is read through its root, but roots may share an object.
 */
static bool may_be_flag(const GpuLaunch *launch, const RacePlan *plan, uint64_t address) {
    ObjectFacts object = describe_global(address);
    for (size_t i = 0; i < plan->flag_reads.count; i++) {
        const PtxProvenance *flag = address_operand(plan->flag_reads.items[i])->provenance;
        if (!flag || !flag->variable) continue;
        bool is_same =
            flag->kind == PTX_PROVENANCE_PARAMETER
                ? describe_global(describe_reached(launch, flag, address).root).base == object.base
                : object.variable && strcmp(object.variable, flag->variable->name) == 0;
        if (is_same) return true;
    }
    return false;
}

/* False if the module has been unloaded, or if it may be no race: stores of elements of different
 * sizes have different hashes, even where their bytes agree. */
static bool describe(const FaultRecord *record, const GpuLaunch *launch, Hazard *hazard) {
    const Incident *incident = &record->incident;
    const LaunchFacts *facts = &launch->facts;
    uint64_t stamp = incident->race.rival;
    const PtxInstruction *a = kernel_instruction_at(launch, incident->site);
    const PtxInstruction *b = kernel_instruction_at(launch, STAMP_PART(stamp, POSITION));
    PtxAccess accesses[PTX_MAX_ACCESSES];
    if (!a || !b || ptx_accesses(a, accesses) == 0 ||
        (a->opcode == b->opcode && ptx_type_size(a->types[0]) != ptx_type_size(b->types[0])))
        return false;
    ThreadFacts other = {.block = indices_of_rank(facts->grid, STAMP_PART(stamp, BLOCK)),
                         .thread = indices_of_rank(facts->block, STAMP_PART(stamp, THREAD))};
    RacingThread own = {a, describe_side(launch, a, thread_of_record(record))};
    RacingThread rival = {b, describe_side(launch, b, other)};
    const PtxProvenance *provenance = accesses[0].address->provenance;
    const RacePlan *plan =
        program_traits(launch->kernel->module->program, launch->kernel->function)->races;
    *hazard = (Hazard){.launch = facts,
                       .object = incident->race.is_shared
                                     ? describe_shared(launch, provenance, incident->root)
                                     : describe_reached(launch, provenance, incident->address),
                       .address = incident->address,
                       .size = accesses[0].size,
                       .count = 1,
                       .has_fences = plan->has_fences,
                       .has_flags = plan->flag_reads.count > 0,
                       .has_mbarriers = plan->has_mbarriers};
    if (incident->race.flaw != FLAW_IN_FLIGHT) {
        describe_race(incident->race.flaw, &own, &rival, hazard);
        return !hazard->is_volatile || incident->race.is_shared ||
               !may_be_flag(launch, plan, incident->address);
    }
    hazard->kind = plan->waits_for_copies ? HAZARD_DATA_RACE : HAZARD_UNAWAITED_COPY;
    hazard->access = plan->waits_for_copies ? own.side : rival.side;
    hazard->other = rival.side;
    return true;
}

/* ---- Telling. Mailboxes are read by one thread at a time ---- */

/* The groups are counted at the wait that should have covered the copy, if there was one. One
 * wrong wait lets the accesses to all of a stage's tiles come too early. */
static void tell_of_copy(const Incident *incident, const Hazard *hazard) {
    static uint32_t last_launch;
    static int32_t last_newer_groups;
    CopyGroups groups = incident->race.groups;
    int32_t number = (int32_t)STAMP_PART(incident->race.rival, GROUP) + 1;
    int32_t newer_groups = (groups.awaited >= number ? groups.awaited : groups.committed) - number;
    if (incident->launch == last_launch && newer_groups == last_newer_groups) return;
    last_launch = incident->launch;
    last_newer_groups = newer_groups;
    observer->kernel_fault(&(KernelFault){
        .kind = FAULT_IN_FLIGHT,
        .launch = hazard->launch,
        .at = hazard->access.thread,
        .count = 1,
        .access = {hazard->access.kind, hazard->address, hazard->size, .object = hazard->object},
        .other = &hazard->other.thread,
        .text = ptx_opcodes[PTX_OP_CP_ASYNC].spelling,
        .pipeline = {ASYNC_COPY, .newer_groups = newer_groups}});
}

typedef struct ShownRace {
    uint32_t launch;
    RaceGap gap;
    uint64_t object;
    DeviceStack first, second;
} ShownRace;

static bool is_same_mistake(const ShownRace *a, const ShownRace *b) {
    RaceSpan left = {&a->first, &a->second}, right = {&b->first, &b->second};
    return a->launch == b->launch && ((a->object && a->object == b->object) ||
                                      (a->gap == b->gap && spans_overlap(left, right)));
}

/* A warning stands for no other race. */
static void tell_of_race(uint32_t launch, Hazard hazard) {
    static ShownRace shown[RACES_REMEMBERED];
    static size_t shown_count;
    ShownRace race = {launch, hazard.gap, hazard.object.base, hazard.other.thread.stack,
                      hazard.access.thread.stack};
    for (size_t i = 0; i < COUNT_OF(shown); i++)
        if (is_same_mistake(&shown[i], &race)) return;
    bool is_shown = false;
    hazard.is_shown = &is_shown;
    observer->hazard(&hazard);
    if (is_shown && race.gap != GAP_LOCKSTEP) shown[shown_count++ % COUNT_OF(shown)] = race;
}

void races_tell(const FaultRecord *record, const GpuLaunch *launch) {
    Hazard hazard;
    engine_lock();
    bool is_known = describe(record, launch, &hazard);
    engine_unlock();
    if (!is_known) return;
    if (record->incident.race.flaw == FLAW_IN_FLIGHT && hazard.kind == HAZARD_DATA_RACE)
        tell_of_copy(&record->incident, &hazard);
    else
        tell_of_race(launch->number, hazard);
}
