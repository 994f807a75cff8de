/* The checks' start and end, and the objects that come and go in between. */
#include "base/settings.h"
#include "cpu/watch/host/pages.h"
#include "cpu/watch/host/visits.h"
#include "cpu/watch/report.h"
#include "cpu/watch/shadow.h"
#include "cpu/watch/stream/history.h"
#include "cpu/watch/stream/lifetimes.h"

/* As the GPU engine's mock we are only the device, and that engine watches the host. */
static bool watches_host(void) {
    return checking(CHECK_RACES) && settings()->engine != ENGINE_GPU;
}

static bool is_shared_with_host(const MemoryObject *object) {
    return watches_host() && memory_host_can_reach(object);
}

static void allocated(MemoryObject *object) {
    shadow_attach(object);
    if (is_shared_with_host(object)) pages_add(object);
}

static void released(MemoryObject *object) {
    if (is_shared_with_host(object)) pages_remove(object);
    if (object->kind != OBJECT_HEAP) {
        history_forget(object->base, object->size);
        lifetimes_forget(object->base);
    }
    shadow_detach(object);
}

void watch_start(const Observer *observer) {
    static const MemoryListener listener = {allocated, released};
    hazards_go_to(observer);
    if (checking(CHECK_INIT | CHECK_RACES)) memory_listen(&listener);
    if (watches_host()) visits_start();
}

void watch_finish(void) {
    if (watches_host()) visits_finish();
}
