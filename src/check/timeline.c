#include "check/timeline.h"

#include "base/map.h"
#include "check/calls/captures.h"
#include "check/calls/handle_rules.h"
#include "check/calls/rules.h"
#include "check/words/streams.h"
#include "report/activity.h"
#include "report/lock.h"

#include <inttypes.h>

static Arena names; /* under the report lock */

const char *timeline_variable(Step step) {
    static Map by_site;
    if (!settings()->timeline) return NULL;
    report_lock();
    const char *name = map_get(&by_site, step.site);
    if (!name) {
        name = result_name(&names, step);
        map_put(&by_site, step.site, (void *)(name = name ? name : ""));
    }
    report_unlock();
    return *name ? name : NULL;
}

static const char *own_default_lane(void) {
    static _Thread_local const char *lane;
    static unsigned count;
    report_lock();
    if (!lane) lane = arena_printf(&names, "thread %u's default", ++count);
    report_unlock();
    return lane;
}

const char *timeline_lane(cudaStream_t stream) {
    static Map by_number;
    Handle handle;
    if (!settings()->timeline) return NULL;
    if (call_stream(stream) == cudaStreamPerThread) return own_default_lane();
    if (stream_is_default(stream)) return "default stream";
    if (!handles_find(stream, &handle)) return "a library's stream";
    const char *variable = timeline_variable(handle.life.made);
    report_lock();
    char *lane = map_get(&by_number, handle.number);
    if (!lane) {
        lane = arena_printf(&names, "stream %" PRIu64 "%s%s", handle.number, variable ? ": " : "",
                            variable ? variable : "");
        map_put(&by_number, handle.number, lane);
    }
    report_unlock();
    return lane;
}

static bool has_place_in_stream(Entry entry) {
    switch (entry) {
    case ENTRY_cudaEventRecord:
    case ENTRY_cudaEventRecordWithFlags:
    case ENTRY_cudaStreamWaitEvent:
    case ENTRY_cudaStreamSynchronize:
    case ENTRY_cudaMallocAsync:
    case ENTRY_cudaMallocFromPoolAsync:
    case ENTRY_cudaFreeAsync:
    case ENTRY_cudaLaunchHostFunc:
    case ENTRY_cudaStreamAddCallback:
    case ENTRY_cudaGraphLaunch: return true;
    default: return false;
    }
}

void timeline_add_call(void) {
    if (!settings()->timeline || !has_place_in_stream(invocation->entry)) return;
    activity_event((TimelineEvent){
        .kind = EVENT_ORDER,
        .device = device_of_stream(stream_of_call()),
        .site = call_site(),
        .name = this_step().call,
        .stream = timeline_lane(stream_of_call()),
    });
}
