#include "libraries/nccl/communicators.h"

#include "api/call.h"

typedef struct GroupedCall {
    int (*step)(void *data);
    void *data;
    const char *name;
    StackId site;
} GroupedCall;

static _Thread_local struct {
    unsigned depth;
    ARRAY(GroupedCall) steps[PHASE_COUNT];
} group;

bool group_is_open(void) {
    return group.depth > 0;
}

ncclResult_t group_start(void) {
    group.depth++;
    return ncclSuccess;
}

/* A step may defer another to a later phase. */
static int take_steps(void) {
    int status = 0;
    Call ending = current_call;
    for (Phase phase = 0; phase < PHASE_COUNT; phase++) {
        for (size_t i = 0; i < group.steps[phase].count; i++) {
            GroupedCall deferred = group.steps[phase].items[i];
            current_call.name = deferred.name;
            call_set_site(deferred.site);
            int result = deferred.step(deferred.data);
            if (!status) status = result;
            free(deferred.data);
        }
        ARRAY_FREE(&group.steps[phase]);
    }
    current_call = ending;
    return status;
}

ncclResult_t group_end(void) {
    EXPECT_ELSE(group.depth > 0, ncclInvalidUsage, NULL,
                "call ncclGroupStart first, on this thread", "no group is open");
    int status = group.depth == 1 ? take_steps() : 0;
    group.depth--;
    return status;
}

int group_defer(Phase phase, int (*step)(void *data), const void *data, size_t size) {
    group_start();
    ARRAY_PUSH(&group.steps[phase],
               (GroupedCall){step, heap_copy(data, size), current_call.name, call_site()});
    return group_end();
}
