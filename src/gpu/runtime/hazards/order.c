#include "gpu/runtime/hazards/order.h"

#include "api/call.h"
#include "base/heap.h"
#include "base/map.h"
#include "base/vector_clock.h"

#include <pthread.h>

typedef struct Lane {
    Clock clock; /* what has ended when its last work has */
    size_t chain;
    bool is_blocking; /* it and the legacy stream wait for each other */
} Lane;

static Map lanes, events;
static size_t chains = 1;
static Lane legacy;
static Clock host, everything, blocking, doubted;
static const Clock *latest = &host;
static bool has_doubts;

/* A stream that was made past us may be a blocking one. */
static Lane *lane_of(cudaStream_t stream) {
    stream = call_stream(stream);
    if (stream == cudaStreamLegacy) return &legacy;
    uint64_t key = stream == cudaStreamPerThread ? (uint64_t)pthread_self() : (uintptr_t)stream;
    Lane *lane = map_get(&lanes, key);
    if (lane) return lane;
    lane = HEAP_NEW(Lane);
    *lane = (Lane){.chain = chains++, .is_blocking = true};
    map_put(&lanes, key, lane);
    return lane;
}

void order_add_stream(cudaStream_t stream, unsigned flags) {
    lane_of(stream)->is_blocking = !(flags & cudaStreamNonBlocking);
}

void order_remove_stream(cudaStream_t stream) {
    Lane *lane = map_remove(&lanes, (uintptr_t)stream);
    if (!lane) return;
    latest = &host;
    clock_free(&lane->clock);
    free(lane);
}

static StreamTurn issue(Lane *lane) {
    clock_join(&lane->clock, &host);
    if (lane == &legacy) clock_join(&lane->clock, &blocking);
    if (lane->is_blocking) clock_join(&lane->clock, &legacy.clock);
    StreamTurn turn = {lane->chain, clock_get(&lane->clock, lane->chain) + 1};
    clock_raise(&lane->clock, turn.chain, turn.number);
    clock_raise(&everything, turn.chain, turn.number);
    if (lane->is_blocking) clock_join(&blocking, &lane->clock);
    latest = &lane->clock;
    return turn;
}

StreamTurn order_issue(cudaStream_t stream) {
    return issue(lane_of(stream));
}

static bool knows(const Clock *clock, StreamTurn turn) {
    return clock_get(clock, turn.chain) >= turn.number;
}

StreamTurn order_last_unawaited(cudaStream_t stream) {
    const Lane *lane = lane_of(stream);
    StreamTurn last = {lane->chain, clock_get(&lane->clock, lane->chain)};
    bool is_awaited = knows(&host, last) || (lane == &legacy && knows(&blocking, last)) ||
                      (lane->is_blocking && knows(&legacy.clock, last));
    return is_awaited ? (StreamTurn){0} : last;
}

bool order_latest_follows(StreamTurn earlier) {
    return knows(latest, earlier);
}

bool order_latest_follows_all(void) {
    return clock_total(latest) == clock_total(&everything);
}

bool order_host_follows(StreamTurn turn) {
    return knows(&host, turn);
}

void order_doubt_latest(void) {
    clock_join(&doubted, latest);
    has_doubts = true;
}

bool order_is_certain(void) {
    return !has_doubts;
}

void order_record_event(cudaEvent_t event, cudaStream_t stream) {
    order_issue(stream);
    Clock *clock = map_get(&events, (uintptr_t)event);
    if (!clock) map_put(&events, (uintptr_t)event, clock = HEAP_NEW(Clock));
    clock_free(clock);
    *clock = clock_copy(latest);
}

/* An event that we did not see recorded, such as by a graph, may follow anything. */
static const Clock *clock_of(cudaEvent_t event) {
    const Clock *clock = map_get(&events, (uintptr_t)event);
    return clock ? clock : &everything;
}

void order_wait_for_event(cudaStream_t stream, cudaEvent_t event) {
    Lane *lane = lane_of(stream);
    clock_join(&lane->clock, clock_of(event));
    issue(lane);
}

void order_remove_event(cudaEvent_t event) {
    Clock *clock = map_remove(&events, (uintptr_t)event);
    if (clock) clock_free(clock);
    free(clock);
}

static void teach_host(const Clock *clock) {
    clock_join(&host, clock);
    if (!has_doubts) return;
    clock_join(&doubted, &host);
    has_doubts = clock_total(&doubted) > clock_total(&host);
}

void order_host_awaits_latest(void) {
    teach_host(latest);
}

void order_host_awaits_event(cudaEvent_t event) {
    teach_host(clock_of(event));
}

void order_host_awaits_all(void) {
    teach_host(&everything);
}
