/* Stream races and reads of unwritten memory, found on the host with no code in a kernel.
 *
 * Copies and library calls give their ranges, and proofs those of kernels. Only what is certain is
 * reported: work whose ranges we do not know races with nothing, and may have written everything.
 */
#pragma once

#include "api/operation.h"
#include "api/unseen.h"
#include "gpu/runtime/hazards/order.h"
#include "gpu/runtime/launch.h"
#include "gpu/runtime/objects.h"

/* follow_cudaFoo is told of each cudaFoo that succeeded, and follow_other of the remaining calls.
 */
#define API(name, parameters, arguments, twin) void follow_##name parameters;
#include "api/entries.def"
void follow_other(Entry entry, const char *name);

/* Holding no lock. The first two come before the call. */
void follow_ahead(void);
void follow_launch_ahead(const Dispatch *dispatch);
void follow_failure(cudaError_t error);

/* Whether the host may learn of ended work, or lose its pinned memory, before the call returns. */
static inline bool needs_following_ahead(Entry entry) {
    return entry == ENTRY_cudaLaunchHostFunc || entry == ENTRY_cudaStreamAddCallback ||
           entry == ENTRY_cudaGraphLaunch || entry == ENTRY_cudaDeviceReset;
}

/* Holding no lock, once CUDA has taken the launch. */
void follow_launch(const Dispatch *dispatch, const DispatchRequest *request);

/* Holding no lock. */
UnseenFollower follow_unseen;

/* Whether proofs should give footprints. */
bool hazards_are_followed(void);

/* The gap that a pinned allocation needs, given the one that it has. */
size_t hazards_pinned_gap(size_t size, size_t gap);

void hazards_start(void);

/* At the end: tells the user if they had to be given up. */
void hazards_finish(void);

/* ---- With the engine's lock held ---- */

/* What is known of this memory no longer holds. */
void hazards_forget(Extent extent);
void hazards_forget_all(void);
void hazards_remove_object(const GpuObject *object);

/* ---- Between the files of this folder ---- */

/* One piece of work's access to a range of one object. */
typedef struct RangeUse {
    WorkFacts work;
    StreamTurn turn;
    Extent extent;
    AccessKind kind;
    bool is_exact;         /* it touches every byte of its rows; otherwise at least one */
    uint64_t pitch, width; /* of those; 0 if the whole extent is one */
    const PtxFunction *function;
    const PtxInstruction *instruction; /* these two of a kernel */
} RangeUse;

/* Found under the lock, and reported after it. */
typedef ARRAY(Hazard) Hazards;

/* uses.c */
HazardAccess use_describe(const RangeUse *use);
bool uses_clash(const RangeUse *a, const RangeUse *b);
Hazard uses_describe_race(const RangeUse *use, const RangeUse *rival, uint64_t mistake);
void uses_add(const RangeUse *use, Hazards *found);
void uses_forget(Extent extent);

/* For a launch that may overtake the work of that turn: whether that is a kernel which writes
 * there, and the judgement of what the launch does before it waits. */
bool uses_kernel_writes(StreamTurn turn, Extent extent);
void uses_judge_early(const RangeUse *use, StreamTurn overtaken, Hazards *found);

/* unwritten.c */
void unwritten_add(Extent extent);
void unwritten_remove(Extent extent);
void unwritten_remove_range(KirRange written);

/* The first such run inside the extent; empty if there is none. */
Extent unwritten_find(Extent extent);
bool unwritten_covers(Extent extent);
void unwritten_judge_download(const RangeUse *source, Hazards *found);

/* kernels.c */
void kernel_add_uses(const Dispatch *dispatch, const RangeUse *work, Hazards *found);
void kernel_judge_early(const GpuLaunch *launch, const RangeUse *work, StreamTurn overtaken,
                        Hazards *found);
void kernel_judge_reads(const Dispatch *dispatch, const RangeUse *work, Hazards *found);
void kernel_mark_written(const Dispatch *dispatch);

/* operations.c */
void operation_add_uses(const StreamOperation *operation, const RangeUse *work, bool with_outputs,
                        Hazards *found);

/* If it does, this fills in all of `fault` but its work. */
bool operation_reads_unwritten(const StreamOperation *operation, OperandFault *fault);
void operation_mark_written(const StreamOperation *operation);
bool operation_is_awaited(const StreamOperation *operation);

#define ALL_MEMORY ((Extent){0, UINT64_MAX})

static inline Extent extent_overlap(Extent a, Extent b) {
    uint64_t base = max_u64(a.base, b.base), end = min_u64(a.base + a.size, b.base + b.size);
    return base < end ? (Extent){base, end - base} : (Extent){0};
}
