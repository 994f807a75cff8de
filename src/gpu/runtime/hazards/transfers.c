/* What copies and fills touch, and which of them the host waits for. */
#include "gpu/runtime/hazards/follow.h"

/* Most of a call's parameters say nothing about that. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

/* An array or a variable: it is on the device, is written from the start, and is not followed. */
static const RowSet opaque;

/* ---- Copies ---- */

static bool is_pageable(RowSet side) {
    return side.pointer && !object_at(side.pointer);
}

static bool is_on_host(RowSet side) {
    const GpuObject *object = object_at(side.pointer);
    return object ? object_is_on_host(object) : side.pointer != NULL;
}

/* Of rows with gaps we judge the first, and only if none is written. */
static void judge_download(RangeUse source, RowSet to, Hazards *found) {
    Extent allocation;
    if (unwritten_find(source.extent).size == 0 || !is_on_host(to) ||
        (source.pitch && !unwritten_covers(source.extent)) ||
        (is_pageable(to) && platform->find_allocation((uintptr_t)to.pointer, &allocation)))
        return;
    if (source.pitch) source.extent.size = source.width;
    unwritten_judge_download(&source, found);
}

/* CUDA finishes a copy into pageable memory, or within the host, before it returns. */
static void add_copy(RowSet to, RowSet from, cudaStream_t stream, bool is_awaited, Hazards *found) {
    RangeUse work = follow_issue(WORK_COPY, stream);
    RangeUse source = follow_touch(work, ACCESS_READ, from, found);
    follow_touch(work, ACCESS_WRITE, to, found);
    if (follow_can_judge()) judge_download(source, to, found);
    if (is_awaited || is_pageable(to) || (is_on_host(to) && is_on_host(from)))
        order_host_awaits_latest();
}

static void copy(RowSet to, RowSet from) {
    FOLLOW(add_copy(to, from, NULL, true, &found));
}

static void copy_async(RowSet to, RowSet from, cudaStream_t stream) {
    FOLLOW(add_copy(to, from, stream, false, &found));
}

void follow_cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind) {
    copy(one_row(to, size), one_row(from, size));
}

void follow_cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    copy_async(one_row(to, size), one_row(from, size), stream);
}

void follow_cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                         size_t width, size_t height, enum cudaMemcpyKind kind) {
    copy((RowSet){to, width, height, to_pitch}, (RowSet){from, width, height, from_pitch});
}

void follow_cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                              size_t width, size_t height, enum cudaMemcpyKind kind,
                              cudaStream_t stream) {
    copy_async((RowSet){to, width, height, to_pitch}, (RowSet){from, width, height, from_pitch},
               stream);
}

void follow_cudaMemcpyToSymbol(const void *symbol, const void *from, size_t size, size_t offset,
                               enum cudaMemcpyKind kind) {
    copy(opaque, one_row(from, size));
}

void follow_cudaMemcpyToSymbolAsync(const void *symbol, const void *from, size_t size,
                                    size_t offset, enum cudaMemcpyKind kind, cudaStream_t stream) {
    copy_async(opaque, one_row(from, size), stream);
}

void follow_cudaMemcpyFromSymbol(void *to, const void *symbol, size_t size, size_t offset,
                                 enum cudaMemcpyKind kind) {
    copy(one_row(to, size), opaque);
}

void follow_cudaMemcpyFromSymbolAsync(void *to, const void *symbol, size_t size, size_t offset,
                                      enum cudaMemcpyKind kind, cudaStream_t stream) {
    copy_async(one_row(to, size), opaque, stream);
}

void follow_cudaMemcpy2DToArrayAsync(cudaArray_t to, size_t x, size_t y, const void *from,
                                     size_t pitch, size_t width, size_t height,
                                     enum cudaMemcpyKind kind, cudaStream_t stream) {
    copy_async(opaque, (RowSet){from, width, height, pitch}, stream);
}

void follow_cudaMemcpy2DFromArrayAsync(void *to, size_t pitch, cudaArray_const_t from, size_t x,
                                       size_t y, size_t width, size_t height,
                                       enum cudaMemcpyKind kind, cudaStream_t stream) {
    copy_async((RowSet){to, width, height, pitch}, opaque, stream);
}

/* False for an array, and for slices that do not follow each other as their rows do. */
static bool rows_of_box(struct cudaPitchedPtr memory, struct cudaPos at, struct cudaExtent box,
                        RowSet *rows) {
    if (!memory.ptr || (box.depth > 1 && memory.ysize != box.height)) return false;
    const char *first = (char *)memory.ptr + (at.z * memory.ysize + at.y) * memory.pitch + at.x;
    *rows = (RowSet){first, box.width, box.height * box.depth, memory.pitch};
    return true;
}

static void copy_box(const struct cudaMemcpy3DParms *box, cudaStream_t stream, bool is_awaited) {
    RowSet to, from;
    if (rows_of_box(box->dstPtr, box->dstPos, box->extent, &to) &&
        rows_of_box(box->srcPtr, box->srcPos, box->extent, &from))
        FOLLOW(add_copy(to, from, stream, is_awaited, &found));
    else
        FOLLOW(hazards_forget_all());
}

void follow_cudaMemcpy3D(const struct cudaMemcpy3DParms *box) {
    copy_box(box, NULL, true);
}

void follow_cudaMemcpy3DAsync(const struct cudaMemcpy3DParms *box, cudaStream_t stream) {
    copy_box(box, stream, false);
}

/* ---- Fills ---- */

/* CUDA finishes a fill of pinned or managed memory before it returns. */
static void add_fill(RowSet to, cudaStream_t stream, bool may_wait, Hazards *found) {
    follow_touch(follow_issue(WORK_FILL, stream), ACCESS_WRITE, to, found);
    const GpuObject *target = object_at(to.pointer);
    if (may_wait && (!target || target->device == ANY_DEVICE)) order_host_awaits_latest();
}

void follow_cudaMemset(void *to, int value, size_t size) {
    FOLLOW(add_fill(one_row(to, size), NULL, true, &found));
}

void follow_cudaMemsetAsync(void *to, int value, size_t size, cudaStream_t stream) {
    FOLLOW(add_fill(one_row(to, size), stream, false, &found));
}

void follow_cudaMemset2D(void *to, size_t pitch, int value, size_t width, size_t height) {
    FOLLOW(add_fill((RowSet){to, width, height, pitch}, NULL, true, &found));
}

void follow_cudaMemset2DAsync(void *to, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
    FOLLOW(add_fill((RowSet){to, width, height, pitch}, stream, false, &found));
}
