#include "check/pools/pools.h"

#include "api/call.h"
#include "base/map.h"
#include "base/thread.h"
#include "check/calls/captured_pieces.h"
#include "check/calls/settle.h"
#include "check/engine.h"
#include "check/ledger/lock.h"

const UserPool users_pool = {.name = "a pool"};

/* By serial, the allocations that have served a capture. Each replay of the graph uses its pieces
 * again, whatever the pool says, so these are never taken to be freed. */
static Map used_by_graphs;
static _Atomic bool has_served_graphs;

static void note_use_by_graph(const Allocation *whole) {
    has_served_graphs = true;
    ledger_lock();
    map_put(&used_by_graphs, whole->life.serial + 1, &used_by_graphs);
    ledger_unlock();
}

void pool_note_graph_memory(uint64_t address) {
    Allocation whole;
    if (ledger_find(address, &whole)) note_use_by_graph(&whole);
}

static bool is_used_by_graph(uint64_t address) {
    if (!has_served_graphs) return false;
    Allocation whole = {0};
    ledger_find(address, &whole);
    ledger_lock();
    bool is_used = map_get(&used_by_graphs, whole.life.serial + 1) != NULL;
    ledger_unlock();
    return is_used;
}

/* On a GPU, memory from cuMemMap is known to the driver alone. */
static bool find_whole(const UserPool *pool, uint64_t base, uint64_t size, Allocation *whole) {
    if (ledger_find(base, whole) && !life_is_over(&whole->life))
        return size <= whole->base + whole->size - base;
    struct cudaPointerAttributes attributes;
    if (!pool->is_framework || !engine_pointer_attributes(base, &attributes)) return false;
    *whole = (Allocation){.allocator = ALLOCATOR_MAPPED, .life.device = attributes.device};
    return true;
}

static void mark_unwritten(uint64_t base, uint64_t size) {
    const Engine *engine = engine_in_use();
    if (engine->mark_uninitialized && !any_capture_is_open())
        engine->mark_uninitialized((const void *)base, size);
}

bool pool_hand_out(const UserPool *pool, uint64_t base, uint64_t size, const char *label) {
    Allocation piece, earlier;
    if (size == 0) return true;
    if (!find_whole(pool, base, size, &piece)) return false;
    if (any_capture_is_open()) note_use_by_graph(&piece);
    if (pool->is_framework) mark_unwritten(base, size);
    piece.base = base;
    piece.size = size;
    piece.pool = pool;
    piece.label = label;
    piece.life.made = (Step){pool->name, call_site()};
    if (ledger_find_piece_in(base, size, &earlier))
        piece.reuse = (Reuse){clock_now(), earlier.life.made.site, earlier.life.ending.step.site};
    ledger_add(piece);
    engine_in_use()->carve((const void *)base, size);
    return true;
}

void pool_take_back(uint64_t base) {
    Allocation piece;
    if (!ledger_find_piece(base, &piece) || piece.base != base || life_is_over(&piece.life)) return;
    if (is_used_by_graph(base)) {
        pool_forget(base, piece.size);
        return;
    }
    if (!piece.pool->is_framework) mark_unwritten(base, piece.size);
    piece.life.ending =
        (Ending){FATE_RELEASED, life_next_serial(), .step = {piece.pool->name, call_site()}};
    ledger_end(&piece, piece.life.ending);
    captured_pieces_note_end(&piece);
    engine_in_use()->release_carved((const void *)base);
}

void pool_forget(uint64_t base, uint64_t size) {
    for (Allocation piece; ledger_find_piece_in(base, size, &piece);) ledger_forget(&piece);
    engine_in_use()->forget_carved((const void *)base, size);
}

void pool_narrow(uint64_t address, Allocation *allocation) {
    Allocation piece;
    if (life_is_over(&allocation->life) || !ledger_find_piece(address, &piece)) return;
    bool may_mean_whole = address == allocation->base && !piece.pool->is_framework;
    if (!may_mean_whole) *allocation = piece;
}
