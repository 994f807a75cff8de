/* The latest launches with guards are in a ring. One that leaves it is kept for longer if little
 * has followed it in its own stream, since it may be a kernel that runs on while other streams are
 * busy. */
#include "gpu/runtime/launch_log.h"

#include <string.h>

/* Far more than CUDA lets wait in one stream. */
#define QUEUE_DEPTH 4096
#define RING_SIZE 16384

typedef struct UnguardedLaunches {
    GpuLaunch *items[UNGUARDED_REMEMBERED]; /* the latest last */
    size_t count;
} UnguardedLaunches;

static GpuLaunch *recent[RING_SIZE], *lingering[RING_SIZE];
static size_t lingering_added;
static Map held_longer;   /* those that have left `recent`, by number */
static Map stream_counts; /* of launches, in the place of a pointer */
static uint32_t ended_up_to[MAX_DEVICES];
static UnguardedLaunches unguarded[MAX_DEVICES];

static uint64_t launches_in(cudaStream_t stream) {
    return (uintptr_t)map_get(&stream_counts, (uintptr_t)stream);
}

static void replace(GpuLaunch **place, GpuLaunch *launch) {
    launch_release(*place);
    *place = launch_hold(launch);
}

static void leave_ring(GpuLaunch *launch) {
    if (launch->has_guards && launch->number > ended_up_to[launch->facts.device] &&
        launches_in(launch->facts.stream) - launch->place_in_stream < QUEUE_DEPTH)
        replace(&lingering[lingering_added++ % RING_SIZE], launch);
    if (launch->holders > 1) map_put(&held_longer, launch->number, launch);
}

void launch_log_add(GpuLaunch *launch) {
    launch->place_in_stream = launches_in(launch->facts.stream) + 1;
    map_put(&stream_counts, (uintptr_t)launch->facts.stream, pointer_to(launch->place_in_stream));
    GpuLaunch **place = &recent[launch->number % RING_SIZE];
    if (*place) leave_ring(*place);
    replace(place, launch);
}

void launch_log_remove(const GpuLaunch *launch) {
    if (held_longer.count > 0 && map_get(&held_longer, launch->number) == launch)
        map_remove(&held_longer, launch->number);
}

GpuLaunch *launch_log_find(uint32_t number) {
    GpuLaunch *launch = recent[number % RING_SIZE];
    return launch && launch->number == number ? launch : map_get(&held_longer, number);
}

void launch_log_add_unguarded(GpuLaunch *launch) {
    UnguardedLaunches *list = &unguarded[launch->facts.device];
    launch_hold(launch);
    if (list->count == UNGUARDED_REMEMBERED) {
        launch_release(list->items[0]);
        memmove(list->items, list->items + 1, --list->count * sizeof(GpuLaunch *));
    }
    list->items[list->count++] = launch;
}

size_t launch_log_unguarded(int device, GpuLaunch *launches[UNGUARDED_REMEMBERED]) {
    const UnguardedLaunches *list = &unguarded[device];
    for (size_t i = 0; i < list->count; i++)
        launches[i] = launch_hold(list->items[list->count - 1 - i]);
    return list->count;
}

/* `stream` is null for all. */
static void drop_unguarded(int device, const cudaStream_t *stream, uint32_t up_to) {
    UnguardedLaunches *list = &unguarded[device];
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        GpuLaunch *launch = list->items[i];
        if (launch->number <= up_to && (!stream || launch->facts.stream == *stream)) {
            launch_release(launch);
        } else {
            list->items[kept++] = launch;
        }
    }
    list->count = kept;
}

void launch_log_end_device(int device, uint32_t up_to) {
    ended_up_to[device] = up_to;
    drop_unguarded(device, NULL, up_to);
}

void launch_log_end_stream(int device, cudaStream_t stream, uint32_t up_to) {
    drop_unguarded(device, &stream, up_to);
}
