/* The ranges that recent work has touched, against which each newcomer is judged. */
#include "gpu/runtime/describe.h"
#include "gpu/runtime/hazards/pinned.h"

/* Older ones are dropped, which keeps the cost of a call constant. */
#define USES_REMEMBERED 256

/* Rows of one pitch meet within the first two, if they ever do. */
#define ROWS_COMPARED 8

static RangeUse uses[USES_REMEMBERED]; /* an empty extent is none */
static size_t added;

static size_t count(void) {
    return min_u64(added, USES_REMEMBERED);
}

HazardAccess use_describe(const RangeUse *use) {
    HazardAccess access = {.kind = use->kind, .work = use->work, .thread.thread = ANY_THREAD};
    if (use->instruction) describe_frames(&access.thread.stack, use->function, use->instruction);
    return access;
}

/* The first run of bytes that its rows have inside the extent; empty if there is none. */
static Extent first_run(const RangeUse *use, Extent within) {
    Extent both = extent_overlap(use->extent, within);
    if (both.size == 0 || use->pitch == 0) return both;
    uint64_t into_row = (both.base - use->extent.base) % use->pitch;
    uint64_t row = both.base - into_row + (into_row < use->width ? 0 : use->pitch);
    return extent_overlap((Extent){row, use->width}, both);
}

/* The first byte that both may touch, if there surely is one that both do; otherwise 0. */
static uint64_t sure_overlap(const RangeUse *a, const RangeUse *b) {
    if (!a->is_exact || !b->is_exact) {
        const RangeUse *exact = a->is_exact ? a : b, *vague = a->is_exact ? b : a;
        Extent run = first_run(exact, vague->extent);
        return exact->is_exact && run.size == vague->extent.size ? run.base : 0;
    }
    Extent rest = b->extent;
    for (int i = 0; i < ROWS_COMPARED; i++) {
        Extent row = first_run(a, rest), run = first_run(b, row);
        if (row.size == 0 || run.size > 0) return run.base;
        rest = (Extent){row.base + row.size, rest.base + rest.size - (row.base + row.size)};
    }
    return 0;
}

/* Two fills, two copies, or two runs of one kernel or routine may well store the same values. */
static bool conflict(const RangeUse *a, const RangeUse *b) {
    bool are_kernels = a->work.kind == WORK_KERNEL && b->work.kind == WORK_KERNEL;
    if (are_kernels && (a->kind == ACCESS_ATOMIC || b->kind == ACCESS_ATOMIC)) return false;
    if (a->kind == ACCESS_READ || b->kind == ACCESS_READ) return a->kind != b->kind;
    if (a->work.kind == WORK_OPERATION && b->work.kind == WORK_OPERATION)
        return a->work.call != b->work.call;
    return a->work.kind != b->work.kind || a->work.kernel != b->work.kernel;
}

bool uses_clash(const RangeUse *a, const RangeUse *b) {
    return sure_overlap(a, b) && conflict(a, b);
}

Hazard uses_describe_race(const RangeUse *use, const RangeUse *rival, uint64_t mistake) {
    uint64_t address = sure_overlap(use, rival);
    return (Hazard){.kind = HAZARD_STREAM_RACE,
                    .access = use_describe(use),
                    .other = use_describe(rival),
                    .object = describe_global(address),
                    .address = address,
                    .count = 1,
                    .mistake = mistake | (uint64_t)1 << 63};
}

static const RangeUse *latest_rival(const RangeUse *use) {
    for (size_t age = 1; age <= count(); age++) {
        const RangeUse *old = &uses[(added - age) % USES_REMEMBERED];
        bool is_near = extent_overlap(use->extent, old->extent).size > 0;
        if (is_near && uses_clash(use, old) && !order_latest_follows(old->turn)) return old;
    }
    return NULL;
}

/* One race is enough for a piece of work. What comes after a free is for the quarantine to find. */
void uses_add(const RangeUse *use, Hazards *found) {
    const RangeUse *rival =
        found->count > 0 || order_latest_follows_all() ? NULL : latest_rival(use);
    if (rival) {
        uint64_t streams = hash_u64((uintptr_t)use->work.stream) + (uintptr_t)rival->work.stream;
        ARRAY_PUSH(found, uses_describe_race(use, rival, streams));
    }
    if (use->work.kind == WORK_FREE) return;
    uses[added++ % USES_REMEMBERED] = *use;
    pinned_claim(use);
}

static bool is_kernels_write(const RangeUse *use, StreamTurn turn) {
    return use->turn.number == turn.number && use->turn.chain == turn.chain &&
           use->work.kind == WORK_KERNEL && use->kind != ACCESS_READ;
}

bool uses_kernel_writes(StreamTurn turn, Extent extent) {
    for (size_t i = 0; i < count(); i++)
        if (is_kernels_write(&uses[i], turn) && extent_overlap(uses[i].extent, extent).size)
            return true;
    return false;
}

/* A plain load of what atomics still update is too early as well. */
void uses_judge_early(const RangeUse *use, StreamTurn overtaken, Hazards *found) {
    for (const RangeUse *old = uses; old < uses + count() && found->count == 0; old++) {
        if (!is_kernels_write(old, overtaken) || old->work.device != use->work.device ||
            !sure_overlap(use, old) || !(use->kind == ACCESS_READ || conflict(use, old)))
            continue;
        Hazard race = uses_describe_race(use, old, hash_u64(use->work.site) + old->work.site);
        race.is_early = true;
        ARRAY_PUSH(found, race);
    }
}

void uses_forget(Extent extent) {
    pinned_forget(extent);
    if (extent.size == ALL_MEMORY.size) added = 0;
    for (size_t i = 0; i < count(); i++)
        if (extent_overlap(uses[i].extent, extent).size) uses[i].extent.size = 0;
}
