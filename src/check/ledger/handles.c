/* Handles by value. As with allocations, the dead wait in a ring until newer ones push them out. */
#include "check/ledger/handles.h"

#include "base/map.h"
#include "check/ledger/lock.h"

typedef struct HandleRecord {
    Handle handle;
    uint32_t ring_index; /* once it is dead */
} HandleRecord;

static Map records;
static HandleRecord *dead_ring[LEDGER_MAX_DEAD_HANDLES];
static uint32_t dead_ring_next;
static uint64_t made[HANDLE_ARRAY + 1];

static HandleRecord *record_of(const void *value) {
    return map_get(&records, (uintptr_t)value);
}

static void drop(HandleRecord *record) {
    if (!record) return;
    if (life_is_over(&record->handle.life)) dead_ring[record->ring_index] = NULL;
    map_remove(&records, (uintptr_t)record->handle.value);
    free(record);
}

static void bury(HandleRecord *record, Ending ending) {
    drop(dead_ring[dead_ring_next]);
    record->handle.life.ending = ending;
    record->ring_index = dead_ring_next;
    dead_ring[dead_ring_next] = record;
    dead_ring_next = (dead_ring_next + 1) % LEDGER_MAX_DEAD_HANDLES;
}

void handles_add(Handle handle) {
    HandleRecord *record = HEAP_NEW(HandleRecord);
    record->handle = handle;
    record->handle.life.serial = life_next_serial();
    record->handle.life.context = life_context_on(handle.life.device).id;

    ledger_lock();
    record->handle.number = ++made[handle.kind];
    drop(record_of(handle.value));
    map_put(&records, (uintptr_t)handle.value, record);
    ledger_unlock();
}

void handles_end(const Handle *handle, Ending ending) {
    ledger_lock();
    HandleRecord *record = record_of(handle->value);
    bool is_same = record && record->handle.life.serial == handle->life.serial;
    if (is_same && !life_is_over(&record->handle.life)) bury(record, ending);
    ledger_unlock();
}

void handles_end_context(ContextRef context, Ending ending) {
    ARRAY(Handle) doomed = {0};
    ledger_lock();
    size_t cursor = 0;
    for (HandleRecord *record; (record = map_next(&records, &cursor));) {
        const Life *life = &record->handle.life;
        if (context_is_same(life_context(life), context) && !life_is_over(life))
            ARRAY_PUSH(&doomed, record->handle);
    }
    ledger_unlock();
    for (size_t i = 0; i < doomed.count; i++) handles_end(&doomed.items[i], ending);
    ARRAY_FREE(&doomed);
}

void handles_mark_recorded(const void *event) {
    ledger_lock();
    HandleRecord *record = record_of(event);
    if (record) record->handle.was_recorded = true;
    ledger_unlock();
}

bool handles_find(const void *value, Handle *found) {
    ledger_lock();
    const HandleRecord *record = record_of(value);
    if (record) *found = record->handle;
    ledger_unlock();
    return record != NULL;
}
