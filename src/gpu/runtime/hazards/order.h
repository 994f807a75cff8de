/* What orders the work in streams, as vector clocks with one chain for each stream.
 *
 * Where in doubt this sees more order than CUDA promises: all of the program's threads are one
 * host, and all devices share one legacy stream. The engine's lock is held for all of these. */
#pragma once

#include "api/runtime.h"

/* A piece of work, by its place in its stream. */
typedef struct StreamTurn {
    size_t chain;
    uint64_t number;
} StreamTurn;

void order_add_stream(cudaStream_t stream, unsigned flags);
void order_remove_stream(cudaStream_t stream);

/* The next work of the stream. Those below that ask about "the latest" mean this one. */
StreamTurn order_issue(cudaStream_t stream);

/* The stream's last work, if nothing but the stream itself would put the next after it. Otherwise
 * its number is 0. */
StreamTurn order_last_unawaited(cudaStream_t stream);

bool order_latest_follows(StreamTurn earlier);
bool order_latest_follows_all(void);
bool order_host_follows(StreamTurn turn);

/* The latest may wait, or signal, in ways that we cannot follow. Until the host has waited for it,
 * no lack of order is certain. */
void order_doubt_latest(void);
bool order_is_certain(void);

void order_record_event(cudaEvent_t event, cudaStream_t stream);
void order_wait_for_event(cudaStream_t stream, cudaEvent_t event);
void order_remove_event(cudaEvent_t event);

void order_host_awaits_latest(void);
void order_host_awaits_event(cudaEvent_t event);
void order_host_awaits_all(void);
