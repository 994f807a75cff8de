/* The ledger of handles: each live stream, event, graph and array, and the most recent dead ones.
 * Thread-safe: lookups give copies. */
#pragma once

#include "check/ledger/life.h"

#define LEDGER_MAX_DEAD_HANDLES 16384

typedef enum HandleKind {
    HANDLE_STREAM,
    HANDLE_EVENT,
    HANDLE_GRAPH_EXEC,
    HANDLE_ARRAY,
} HandleKind;

typedef struct Handle {
    const void *value;
    HandleKind kind;
    unsigned flags;    /* as given at its creation */
    uint64_t number;   /* from 1, among those of its kind */
    bool was_recorded; /* of an event */
    Life life;
} Handle;

/* Gives it its number and a serial. It replaces an older record of the same value. */
void handles_add(Handle handle);
void handles_end(const Handle *handle, Ending ending);
void handles_mark_recorded(const void *event);

void handles_end_context(ContextRef context, Ending ending);

/* Live or dead. */
bool handles_find(const void *value, Handle *found);
