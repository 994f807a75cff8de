#include "check/calls/captured_pieces.h"

#include "base/lock.h"
#include "base/map.h"
#include "check/calls/captures.h"
#include "check/calls/rules.h"
#include "check/copies/mistakes.h"
#include "check/pools/pools.h"

/* The ledger drops a piece when its bytes are handed out again, so this is a copy. */
typedef struct KeptPiece {
    Allocation piece;
    unsigned holders;
    unsigned long long last_capture;
} KeptPiece;

typedef struct PieceUse {
    KeptPiece *kept;
    StackId site;
} PieceUse;

typedef ARRAY(PieceUse) PieceUses;

static pthread_mutex_t pieces_lock = PTHREAD_MUTEX_INITIALIZER;
static Map by_serial, by_graph;
static _Atomic size_t kept_count, ended_count;

FORK_SAFE_LOCK(pieces_lock)

/* ---- These need the lock ---- */

static void add_use(const void *graph, PieceUse use) {
    PieceUses *uses = map_get(&by_graph, (uintptr_t)graph);
    if (!uses) map_put(&by_graph, (uintptr_t)graph, uses = HEAP_NEW(PieceUses));
    ARRAY_PUSH(uses, use);
    use.kept->holders++;
}

static void release(PieceUses *uses) {
    for (size_t i = 0; uses && i < uses->count; i++) {
        KeptPiece *kept = uses->items[i].kept;
        if (--kept->holders > 0) continue;
        map_remove(&by_serial, kept->piece.life.serial);
        kept_count--;
        ended_count -= life_is_over(&kept->piece.life);
        free(kept);
    }
    if (uses) ARRAY_FREE(uses);
    free(uses);
}

static void keep(cudaGraph_t graph, unsigned long long capture, const Allocation *piece) {
    KeptPiece *kept = map_get(&by_serial, piece->life.serial);
    if (!kept) {
        kept = heap_copy(&(KeptPiece){.piece = *piece}, sizeof *kept);
        map_put(&by_serial, piece->life.serial, kept);
        kept_count++;
    }
    if (kept->last_capture != capture) add_use(graph, (PieceUse){kept, call_site()});
    kept->last_capture = capture;
}

/* ---- Following graphs and pools ---- */

void captured_pieces_add(cudaStream_t stream, const PointerUse *operands, size_t count) {
    enum cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    unsigned long long capture;
    cudaGraph_t graph;
    for (const PointerUse *operand = operands; operand < operands + count; operand++) {
        Allocation piece;
        if (operand->may_be_stray || !ledger_find_piece(operand->pointer, &piece) ||
            life_is_over(&piece.life))
            continue;
        if (status == cudaStreamCaptureStatusNone)
            engine_calls.cudaStreamGetCaptureInfo(stream, &status, &capture, &graph, NULL, NULL,
                                                  NULL);
        if (status != cudaStreamCaptureStatusActive) return;
        lock();
        keep(graph, capture, &piece);
        unlock();
    }
}

void captured_pieces_note_end(const Allocation *piece) {
    if (kept_count == 0) return;
    lock();
    KeptPiece *kept = map_get(&by_serial, piece->life.serial);
    if (kept && !life_is_over(&kept->piece.life)) {
        kept->piece = *piece;
        ended_count++;
    }
    unlock();
}

void captured_pieces_share(cudaGraphExec_t executable, cudaGraph_t graph) {
    lock();
    release(map_remove(&by_graph, (uintptr_t)executable));
    const PieceUses *uses = map_get(&by_graph, (uintptr_t)graph);
    for (size_t i = 0; uses && i < uses->count; i++) add_use(executable, uses->items[i]);
    unlock();
}

void captured_pieces_forget(const void *graph) {
    lock();
    release(map_remove(&by_graph, (uintptr_t)graph));
    unlock();
}

void captured_pieces_forget_all(void) {
    if (kept_count == 0) return;
    lock();
    size_t cursor = 0;
    for (PieceUses *uses; (uses = map_next(&by_graph, &cursor));) release(uses);
    map_free(&by_graph);
    unlock();
}

/* ---- Launches ---- */

/* A program may count on its own pool to hand out the same place again. */
static bool is_lost(const Allocation *piece) {
    Allocation successor;
    return life_is_over(&piece->life) &&
           (piece->pool->is_framework ||
            (ledger_find_piece(piece->base, &successor) && life_is_over(&successor.life)));
}

void captured_pieces_judge(cudaGraphExec_t executable) {
    if (ended_count == 0) return;
    Allocation lost = {0};
    StackId site = STACK_NONE;
    lock();
    const PieceUses *uses = map_get(&by_graph, (uintptr_t)executable);
    for (size_t i = 0; uses && i < uses->count && !lost.pool; i++) {
        PieceUse use = uses->items[i];
        if (is_lost(&use.kept->piece)) lost = use.kept->piece, site = use.site;
    }
    unlock();
    if (!lost.pool) return;
    blame_dead_memory(&lost, NULL, "replays work on");
    Finding *f = invocation->finding;
    if (!f) return;
    finding_note(f, site, "the graph keeps the pointer that it was given");
    note_capture_of(f, site);
    finding_help(
        f, "a graph does not keep its inputs alive: hold on to each, and copy new values into it");
}
