#include "cpu/watch/place.h"

#include "api/hazard.h"
#include "base/map.h"

#include <pthread.h>
#include <string.h>

typedef struct Interned {
    DeviceStack stack;
    PlaceId place;
} Interned;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Arena arena;
static NameMap strings, by_frames;
static ARRAY(const Interned *) places;

static const char *intern_string(const char *string) {
    if (!string) return NULL;
    size_t length = strlen(string);
    char *copy = name_map_get(&strings, string, length);
    if (copy) return copy;
    copy = arena_strdup(&arena, string);
    name_map_put(&strings, copy, length, copy);
    return copy;
}

PlaceId place_intern(const DeviceStack *stack) {
    pthread_mutex_lock(&lock);
    Interned wanted = {.stack = *stack, .place = places.count + 1};
    for (uint32_t i = 0; i < stack->count; i++) {
        DeviceFrame *frame = &wanted.stack.frames[i];
        frame->function = intern_string(frame->function);
        frame->file = intern_string(frame->file);
    }
    size_t key_size = stack->count * sizeof(DeviceFrame);
    Interned *interned = name_map_get(&by_frames, wanted.stack.frames, key_size);
    if (!interned) {
        interned = arena_copy(&arena, &wanted, sizeof wanted);
        name_map_put(&by_frames, interned->stack.frames, key_size, interned);
        ARRAY_PUSH(&places, interned);
    }
    pthread_mutex_unlock(&lock);
    return interned->place;
}

const DeviceStack *place_stack(PlaceId place) {
    static const DeviceStack empty;
    if (place == NO_PLACE) return &empty;
    pthread_mutex_lock(&lock);
    const DeviceStack *stack = &places.items[place - 1]->stack;
    pthread_mutex_unlock(&lock);
    return stack;
}

int place_compare(PlaceId a, PlaceId b) {
    return compare_in_source(place_stack(a), place_stack(b));
}
