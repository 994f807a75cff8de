/* Launches and blocks as they begin, synchronise and end. */
#include "cpu/watch/kernel/watcher.h"

#include "base/settings.h"
#include "cpu/machine/guard.h"
#include "cpu/watch/kernel/ancestors.h"
#include "cpu/watch/kernel/concern.h"
#include "cpu/watch/kernel/exemptions.h"
#include "cpu/watch/kernel/taint.h"
#include "cpu/watch/stream/schedule.h"
#include "kir/analysis/dependency.h"

#include <string.h>

/* ---- Launches ---- */

static void end_watch(LaunchWatch *watch) {
    ARRAY_FREE(&watch->sightings);
    ancestors_end_launch(watch);
    order_free_grid(&watch->order);
    pthread_mutex_destroy(&watch->lock);
    ARRAY_FREE(&watch->targets);
    free(watch->duties);
    free(watch);
    shadows_let_go();
}

void watch_launch_begin(Launch *launch) {
    static _Atomic uint32_t launches;
    if (!checking(CHECK_INIT | CHECK_RACES)) return;
    shadows_hold();
    LaunchWatch *watch = HEAP_NEW(LaunchWatch);
    watch->plan = plan_of(launch->request.entry);
    watch->work = launch->request.watch;
    watch->epoch = ++launches;
    watch->order.barrier_address = launch->workspace;
    watch->order.block_count = launch->block_count;
    pthread_mutex_init(&watch->order.lock, NULL);
    pthread_mutex_init(&watch->lock, NULL);
    if (watch->work) watch->work->has_fences = watch->plan->has_fences;
    ancestors_begin_launch(watch, launch);
    if (exempt_sites(watch, launch))
        end_watch(watch);
    else
        launch->watch = watch;
}

/* What work from another stream has yet to write is a stream race's business. */
static void drop_unwritten_uses(Sightings *sightings) {
    size_t kept = 0;
    for (size_t i = 0; i < sightings->count; i++) {
        const Sighting *sighting = &sightings->items[i];
        if (sighting->kind != HAZARD_UNWRITTEN_USE || in_window(sighting->address, SHARED_WINDOW))
            sightings->items[kept++] = *sighting;
    }
    sightings->count = kept;
}

void watch_launch_end(Launch *launch) {
    LaunchWatch *watch = launch->watch;
    if (!watch) return;
    if (watch->work && watch->work->has_overtaken) drop_unwritten_uses(&watch->sightings);
    ancestors_report(watch, launch);
    sightings_report(&watch->sightings, launch, watch->plan->has_fences);
    launch->watch = NULL;
    end_watch(watch);
}

/* ---- Blocks ---- */

static void reset_sites(Watcher *watcher) {
    memset(watcher->focuses, 0, watcher->site_count * sizeof(Focus));
    memset(watcher->flags.idle_objects, 0, watcher->site_count * sizeof(IdleObject));
    for (size_t i = 0; i < watcher->site_count; i++) {
        const WatchSite *site = &watcher->sites[i];
        bool is_private = site->space == PTX_SPACE_SHARED || site->space == PTX_SPACE_LOCAL;
        watcher->stays_idle[i] = may_rest(site, watcher->launch->duties[i]) &&
                                 (is_private || !watcher->leaves_footprint);
    }
}

static Watcher *create_watcher(const Launch *launch) {
    Watcher *watcher = HEAP_NEW(Watcher);
    LaunchWatch *watch = watcher->launch = launch->watch;
    watcher->sites = watch->plan->sites.items;
    watcher->has_async_work = launch->request.entry->has_async_work;
    watcher->site_count = watch->plan->sites.count;
    watcher->focuses = HEAP_ARRAY(Focus, watcher->site_count);
    watcher->stays_idle = HEAP_ARRAY(bool, watcher->site_count);
    watcher->flags.is_idle = HEAP_ARRAY(bool, watcher->site_count);
    watcher->flags.idle_objects = HEAP_ARRAY(IdleObject, watcher->site_count);
    watcher->flags.owners = &watcher->marks.owners;
    watcher->idle_arrays = HEAP_ARRAY(uint32_t, watcher->site_count);
    watcher->judge.order.grid = &watch->order;
    watcher->judge.order.thread_count = launch->block_threads;
    watcher->judge.finds_crowds = !watch->plan->has_fences && !watch->plan->polls &&
                                  !watch->has_kin && !launch->request.entry->waits_for_cluster;
    watcher->shared_line_count = launch->shared_size / LINE_SIZE + 1;
    watcher->shared_written.origin = SHARED_WINDOW;
    watcher->flags.keeps_order = watch->may_race;
    if (watch->may_race) watcher->shared_lines = lines_create(watcher->shared_line_count);
    marks_create(&watcher->marks, watch->may_race ? watcher->shared_line_count : 0,
                 watch->plan->granule, watcher->site_count, &watcher->judge.order.now);
    if (watch->plan->checks_init)
        watcher->shared_written.lines = HEAP_ARRAY(_Atomic ByteSet, watcher->shared_line_count);
    reset_sites(watcher);
    return watcher;
}

static void unwrite_shared(Watcher *watcher, const KernelEntry *entry) {
    watcher->shared_loses_bytes = false;
    watcher->written_array = 0;
    watcher->shared_carrier = (UnwrittenCarrier){0};
    memset(watcher->shared_written.lines, 0, watcher->shared_line_count * sizeof(ByteSet));
    uint64_t reserved = SHARED_WINDOW + entry->reserved_shared;
    if (entry->reserved_shared)
        mark_range_written(&watcher->shared_written, reserved, reserved + RESERVED_SHARED_SIZE);
}

static void set_earliness(Watcher *watcher, Manner earliness) {
    if (watcher->earliness == earliness) return;
    watcher->earliness = earliness;
    for (size_t i = 0; i < watcher->site_count; i++)
        watcher->focuses[i].patches[0] = watcher->focuses[i].patches[1] = NULL;
}

static bool may_start_early(const LaunchWatch *watch, const Launch *launch) {
    return watch->work && watch->work->overlaps &&
           launch->request.entry->module->architecture >= FIRST_WITH_DEPENDENCY_WAIT;
}

void watch_block_begin(Block *block) {
    if (!block->watch) block->watch = create_watcher(block->launch);
    Watcher *watcher = block->watch;
    const LaunchWatch *watch = watcher->launch;
    judge_begin_block(&watcher->judge, (uint32_t)block->number);
    watcher->odd_warps = 0;
    watcher->block_epoch = ++watcher->shared_epoch;
    marks_block_sync(&watcher->marks);
    if (watcher->shared_written.lines) unwrite_shared(watcher, block->launch->request.entry);
    if (watcher->flags.wants_steps) {
        taint_clear(watcher);
        reset_sites(watcher);
    }

    set_earliness(watcher, may_start_early(watch, block->launch) ? MANNER_EARLY : 0);
    bool leaves_footprint = watch->plan->checks_races && work_needs_footprint(watch->work);
    if (leaves_footprint != watcher->leaves_footprint) {
        watcher->leaves_footprint = leaves_footprint;
        reset_sites(watcher);
    }
    memcpy(watcher->flags.is_idle, watcher->stays_idle, watcher->site_count);
}

void watch_block_retire(Block *block) {
    Watcher *watcher = block->watch;
    if (!watcher) return;
    LaunchWatch *watch = watcher->launch;
    pthread_mutex_lock(&watch->lock);
    sightings_merge(&watch->sightings, &watcher->sightings);
    if (watch->work) footprint_merge(&watch->work->footprint, &watcher->footprint);
    pthread_mutex_unlock(&watch->lock);

    taint_clear(watcher);
    order_free_block(&watcher->judge.order);
    if (watcher->cluster_lines) lines_free(watcher->cluster_lines, watcher->shared_line_count);
    if (watcher->shared_lines) lines_free(watcher->shared_lines, watcher->shared_line_count);
    for (size_t i = 0; watcher->own_lines && i < OWN_LINES; i++)
        free(watcher->own_lines[i].line.spilled);
    free(watcher->own_lines);
    marks_free(&watcher->marks);
    free(watcher->shared_written.lines);
    free(watcher->focuses);
    free(watcher->stays_idle);
    free(watcher->flags.is_idle);
    free(watcher->flags.idle_objects);
    free(watcher->idle_arrays);
    concern_free(watcher);
    free(watcher);
    block->watch = NULL;
}

/* ---- What an access needs ---- */

static bool may_race(const Watcher *watcher, const WatchSite *site) {
    return !site->cannot_race && watcher->launch->duties[site - watcher->sites] & DUTY_RACES;
}

static bool may_write(const LaunchWatch *watch, const Shadow *shadow) {
    for (size_t i = 0; i < watch->targets.count; i++)
        if (watch->targets.items[i] == shadow) return true;
    return watch->may_write_anywhere;
}

static bool focus_on_global(Watcher *watcher, const WatchSite *site, Focus *focus,
                            uint64_t address) {
    const MemoryObject *object = memory_find(address);
    Shadow *shadow = object ? object->shadow : NULL;
    if (!shadow) return false;
    const LaunchWatch *watch = watcher->launch;
    *focus = (Focus){object->base, object->size,          object->host_offset,
                     shadow,       .place = focus->place, .path = focus->path};
    if (object->kind == OBJECT_WORKSPACE) return true;

    /* A store keeps this duty, since the same launch may make bytes unwritten again. */
    bool writes = site->manner & MANNER_WRITES;
    if (writes) shadow_note_writer(shadow, watch->epoch);
    if (writes ? shadow->written.lines != NULL
               : watch->plan->checks_init && !shadow_is_all_written(shadow))
        focus->duties |= DUTY_WRITTEN;
    if (may_race(watcher, site) && (writes || may_write(watch, shadow)))
        focus->duties |= watch->duties[site - watcher->sites] & (DUTY_RACES | DUTY_IN_BLOCK);
    if (watcher->leaves_footprint && object->kind != OBJECT_HEAP) focus->duties |= DUTY_FOOTPRINT;
    if (site->is_system_wide && memory_host_can_reach(object)) work_signals_host(watch->work);
    return true;
}

static void consider_resting(Watcher *watcher, uint32_t number) {
    const WatchSite *site = &watcher->sites[number];
    const Focus *focus = &watcher->focuses[number];
    bool meets_async_work = !focus->shadow && watcher->has_async_work;
    if (focus->duties || site->publishes || meets_async_work) return;
    if (!site->has_one_object) {
        if (focus->shadow && !is_concerned(watcher, number) && !memory_was_heap(focus->base))
            watcher->flags.idle_objects[number] = (IdleObject){focus->base, focus->size};
        return;
    }
    if (!focus->shadow) watcher->idle_arrays[number] = 1 + (uint32_t)focus->base;
    watcher->flags.is_idle[number] = !is_concerned(watcher, number);
    watcher->stays_idle[number] = focus->shadow || !watcher->shared_written.lines;
}

/* The sites that came to rest in it in an earlier block need not each find that out again. */
static void rest_in_array(bool *restrict is_idle, const uint32_t *arrays, size_t count,
                          uint32_t array) {
    for (size_t i = 0; i < count; i++) is_idle[i] |= arrays[i] == 1 + array;
}

static bool is_all_written(Watcher *watcher, const Focus *focus) {
    if (watcher->shared_loses_bytes) return false;
    if (focus->base == watcher->written_array ||
        (focus->epoch >= watcher->block_epoch && !(focus->duties & DUTY_WRITTEN)))
        return true;
    uint64_t end = focus->base + focus->size;
    uint64_t hint = watcher->unwritten_byte;
    if (hint - focus->base < focus->size && unwritten_from(&watcher->shared_written, hint, 1))
        return false;
    watcher->unwritten_byte = first_unwritten(&watcher->shared_written, focus->base, end);
    if (watcher->unwritten_byte != end) return false;
    watcher->written_array = focus->base;
    if (!watcher->flags.wants_steps)
        rest_in_array(watcher->flags.is_idle, watcher->idle_arrays, watcher->site_count,
                      focus->base);
    return true;
}

void watcher_renew_focus(Watcher *watcher, uint32_t site) {
    Focus *focus = &watcher->focuses[site];
    focus->duties = (is_all_written(watcher, focus) ? 0 : DUTY_WRITTEN) |
                    (may_race(watcher, &watcher->sites[site]) ? DUTY_RACES : 0);
    focus->epoch = watcher->shared_epoch;
    focus->deed = 0;
    consider_resting(watcher, site);
}

static bool focus_on_shared(const Warp *warp, Focus *focus, uint64_t address) {
    if (!focus->shadow && address - focus->base < focus->size) return true;
    Bounds array = bounds_at(warp, address);
    if (!bounds_hold(array, address, 1)) return false;
    *focus = (Focus){array.base, array.size, array.host_offset, .place = focus->place,
                     .path = focus->path};
    return true;
}

bool watcher_focus(const Warp *warp, const WatchSite *site, uint64_t address) {
    Watcher *watcher = watcher_of(warp);
    uint32_t number = site - watcher->sites;
    Focus *focus = &watcher->focuses[number];
    if (in_window(address, SHARED_WINDOW)) {
        if (!focus_on_shared(warp, focus, address)) return false;
        watcher_renew_focus(watcher, number);
        return true;
    }
    if (address >= SHARED_WINDOW || !focus_on_global(watcher, site, focus, address)) return false;
    consider_resting(watcher, number);
    return true;
}

void watcher_wake_sites(Watcher *watcher) {
    memset(watcher->flags.is_idle, false, watcher->site_count);
    memset(watcher->flags.idle_objects, 0, watcher->site_count * sizeof(IdleObject));
    marks_revoke_permits(&watcher->marks);
    for (size_t i = 0; i < watcher->site_count; i++) watcher->focuses[i].size = 0;
}

void watcher_start_steps(Watcher *watcher) {
    if (!watcher->flags.wants_steps) watcher_wake_sites(watcher);
    watcher->flags.wants_steps = true;
}

void watcher_lose_shared_bytes(Watcher *watcher, const UnwrittenCarrier *carrier) {
    if (carrier) watcher->shared_carrier = *carrier;
    if (watcher->shared_loses_bytes) return;
    watcher->shared_loses_bytes = true;
    watcher_wake_sites(watcher);
}

/* ---- Synchronisation ---- */

static bool tracks_order(const Watcher *watcher) {
    return watcher->flags.keeps_order;
}

void watch_fence(const Warp *warp, const PtxInstruction *instruction, LaneMask lanes) {
    Watcher *watcher = watcher_of(warp);
    if (!tracks_order(watcher) || !lanes) return;
    order_fence(&watcher->judge.order, gang_of(warp, lanes), instruction->scope != PTX_SCOPE_CTA);
}

/* One warp may wait for its whole block, and pass that on through any barrier. */
void watch_dependency_wait(const Warp *warp) {
    set_earliness(watcher_of(warp), 0);
}

void watch_warp_sync(const Warp *warp, LaneMask lanes) {
    Watcher *watcher = watcher_of(warp);
    if (!tracks_order(watcher)) return;
    order_warp_sync(&watcher->judge.order, gang_of(warp, lanes));
    marks_warp_sync(&watcher->marks, gang_of(warp, lanes));
}

void watch_warp_step(const Warp *warp, LaneMask lanes) {
    Watcher *watcher = watcher_of(warp);
    if (tracks_order(watcher)) order_warp_step(&watcher->judge.order, gang_of(warp, lanes));
}

void watch_block_sync(Block *block) {
    Watcher *watcher = block->watch;
    watcher->shared_epoch++;
    marks_block_sync(&watcher->marks);
    judge_block_sync(&watcher->judge);
}

/* A counted barrier is like a flag that only the block can see, at an address that is no other's.
 */
void watch_barrier_arrive(const Warp *warp, LaneMask lanes, uint32_t barrier) {
    Watcher *watcher = watcher_of(warp);
    if (!tracks_order(watcher) || !lanes) return;
    BlockOrder *order = &watcher->judge.order;
    order_fence(order, gang_of(warp, lanes), false);
    FOR_EACH_LANE(lane, lanes)
    order_publish(order, warp->first_thread + lane, CODE_WINDOW + barrier, false);
}

void watch_barrier_leave(const Warp *warp, LaneMask lanes, uint32_t barrier) {
    Watcher *watcher = watcher_of(warp);
    if (!tracks_order(watcher)) return;
    FOR_EACH_LANE(lane, lanes)
    order_acquire(&watcher->judge.order, warp->first_thread + lane, CODE_WINDOW + barrier, false);
}
