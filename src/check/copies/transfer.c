/* The rules for copies and memsets, most specific first. Nearly every copy is right, and is let
 * through by one look at the ledger for each end. */
#include "check/copies/transfer.h"

#include "base/range_map.h"
#include "check/address/host_buffer.h"
#include "check/address/mappings.h"
#include "check/calls/captures.h"
#include "check/calls/graphs.h"
#include "check/calls/rules.h"
#include "check/copies/mistakes.h"
#include "check/host/margins.h"
#include "check/ledger/symbol_uses.h"
#include "check/ledger/uploads.h"
#include "check/pools/pools.h"
#include "check/symbols/stand_ins.h"
#include "check/timeline.h"
#include "report/activity.h"

static uint64_t saturating_product(uint64_t a, uint64_t b) {
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

static uint64_t saturating_sum(uint64_t a, uint64_t b) {
    return a + min_u64(b, UINT64_MAX - a);
}

static uint64_t offset_of(struct cudaPitchedPtr memory, uint64_t x, uint64_t y, uint64_t z) {
    uint64_t row = saturating_sum(saturating_product(z, memory.ysize), y);
    return saturating_sum(saturating_product(row, memory.pitch), x);
}

End end_pitched(const char *parameter, struct cudaPitchedPtr memory, struct cudaPos position,
                struct cudaExtent extent) {
    bool is_empty = !extent.width || !extent.height || !extent.depth;
    bool is_misshapen =
        extent.width > memory.pitch || (extent.depth > 1 && extent.height > memory.ysize);
    if (is_empty || is_misshapen) return (End){0};
    uint64_t size = offset_of(memory, extent.width, extent.height - 1, extent.depth - 1);
    End end = end_linear(parameter, memory.ptr, size);
    end.offset = offset_of(memory, position.x, position.y, position.z);
    end.pitch = size > extent.width ? memory.pitch : 0;
    return end;
}

static void assign_sides(Transfer *transfer) {
    enum cudaMemcpyKind kind = transfer->has_kind ? transfer->kind : cudaMemcpyDeviceToDevice;
    bool to_host = kind == cudaMemcpyHostToHost || kind == cudaMemcpyDeviceToHost;
    bool from_host = kind == cudaMemcpyHostToHost || kind == cudaMemcpyHostToDevice;
    transfer->to.is_written = true;
    transfer->to.side = to_host ? SIDE_HOST : SIDE_DEVICE;
    transfer->from.side = from_host ? SIDE_HOST : SIDE_DEVICE;
    if (kind == cudaMemcpyDefault) transfer->to.side = transfer->from.side = SIDE_EITHER;
}

static bool fits(const End *end, const Allocation *allocation) {
    Range range = {.base = allocation->base, .size = allocation->size};
    return end->offset <= range.size && range_holds(&range, end->pointer + end->offset, end->size);
}

static HostBuffer measure(const End *end) {
    return host_buffer_measure(call_site(), end->pointer + end->offset, end->size, end->is_written);
}

static bool is_plainly_right(const End *end) {
    Allocation allocation;
    if (!end->exists) return true;
    if (ledger_find(end->pointer, &allocation)) {
        margin_judge(&allocation, this_step());
        pool_narrow(end->pointer, &allocation);
        return !life_is_over(&allocation.life) && fits(end, &allocation) &&
               (end->side != SIDE_HOST || allocation_is_host_visible(&allocation));
    }
    if (end->side == SIDE_DEVICE || registry_symbol_around((const void *)end->pointer))
        return false;

    /* An engine reserves the gaps between its allocations, so they pass for mapped. */
    return !ledger_find_near(end->pointer, NEAR_MISS, &allocation) &&
           measure(end).limit == HOST_FITS;
}

static void locate(End *end) {
    if (!end->exists) return;
    Place *place = &end->place;
    *place = place_meant(end->pointer);
    if (end->side == SIDE_HOST && !allocation_is_host_visible(&place->allocation))
        *place = place_of(end->pointer);
    if (place_is_live(place) && place->allocation.size)
        pool_narrow(end->pointer, &place->allocation);
}

/* Each rule judges one end, and returns the error with which the call is kept from the engine. */
typedef cudaError_t Rule(const Transfer *transfer, const End *end);

static cudaError_t judge_stand_in(const Transfer *transfer, const End *end) {
    if (end->place.kind != PLACE_STAND_IN) return cudaSuccess;
    bool is_host_copy =
        end->side == SIDE_HOST && (end->is_written || stand_in_holds_data(end->place.symbol));
    if (is_host_copy || end->place.symbol == transfer->symbol)
        symbol_uses_add_host_copy(end->place.symbol);
    if (end->place.symbol != transfer->symbol && !(is_host_copy && !end->is_written))
        blame_stand_in(transfer, end, is_host_copy);
    return cudaSuccess;
}

static cudaError_t judge_existence(const Transfer *transfer, const End *end) {
    if (place_is_dead(&end->place))
        blame_dead_memory(&end->place.allocation, end->parameter,
                          end->is_written ? "writes" : "reads");
    else if (end->place.kind == PLACE_NULL || end->place.kind == PLACE_NOWHERE)
        blame_no_memory(transfer, end);
    else
        return cudaSuccess;
    bool would_crash = end->side != SIDE_DEVICE && end->pointer && !place_is_dead(&end->place);
    return (would_crash || end->place.allocation.pool ? withhold : reject)(cudaErrorInvalidValue);
}

static cudaError_t judge_device_side(const Transfer *transfer, const End *end) {
    if (end->side == SIDE_DEVICE && place_is_pageable(&end->place)) blame_direction(transfer, end);
    return cudaSuccess;
}

static cudaError_t judge_allocation_bounds(const Transfer *transfer, const End *end) {
    const Allocation *allocation = &end->place.allocation;
    if (!place_is_live(&end->place) || !allocation->size || fits(end, allocation))
        return cudaSuccess;
    blame_overrun(transfer, end);
    return (allocation->pool ? withhold : reject)(cudaErrorInvalidValue);
}

static cudaError_t judge_host_bounds(const Transfer *transfer, const End *end) {
    (void)transfer;
    if (end->side == SIDE_DEVICE || !place_is_pageable(&end->place)) return cudaSuccess;
    HostBuffer buffer = measure(end);
    if (buffer.limit == HOST_FITS) return cudaSuccess;
    bool is_harmless = !end->is_written && mappings_cover(end->pointer + end->offset, end->size);
    blame_host_buffer(end, &buffer, !is_harmless);
    return is_harmless ? cudaSuccess : withhold(cudaErrorInvalidValue);
}

static cudaError_t judge_host_side(const Transfer *transfer, const End *end) {
    if (end->side == SIDE_HOST && place_is_device_only(&end->place)) blame_direction(transfer, end);
    return cudaSuccess;
}

static cudaError_t judge(Transfer *transfer) {
    static Rule *const rules[] = {
        judge_stand_in,          judge_existence,   judge_device_side,
        judge_allocation_bounds, judge_host_bounds, judge_host_side,
    };
    End *ends[] = {&transfer->to, &transfer->from};
    for (size_t i = 0; i < COUNT_OF(ends); i++) locate(ends[i]);
    for (size_t rule = 0; rule < COUNT_OF(rules); rule++) {
        for (size_t i = 0; i < COUNT_OF(ends); i++) {
            cudaError_t error = ends[i]->exists ? rules[rule](transfer, ends[i]) : cudaSuccess;
            if (error != cudaSuccess) return error;
        }
    }
    return cudaSuccess;
}

static void record(const Transfer *transfer) {
    if (!settings()->timeline) return;
    activity_event((TimelineEvent){
        .kind = EVENT_COPY,
        .device = engine_current_device(),
        .site = call_site(),
        .name = this_step().call,
        .address = transfer->to.pointer,
        .size = max_u64(transfer->to.size, transfer->from.size),
        .source = transfer->from.pointer,
        .stream = timeline_lane(stream_of_call()),
    });
}

static void remember_upload(const Transfer *transfer) {
    const End *from = &transfer->from;
    Allocation allocation;
    if (from->exists && from->side != SIDE_DEVICE && transfer->to.side != SIDE_HOST &&
        !ledger_find(from->pointer, &allocation))
        uploads_add(this_step(), from->pointer + from->offset, from->size);
}

cudaError_t transfer_admit(Transfer *transfer) {
    bool is_empty = transfer->to.size == 0 && transfer->from.size == 0;
    if (is_empty || (unsigned)transfer->kind > cudaMemcpyDefault) return cudaSuccess;
    record(transfer);
    if (!checking(CHECK_CALLS)) return cudaSuccess;

    assign_sides(transfer);
    graph_remember_transfer(transfer->to.pointer, transfer->from.pointer);
    if (is_plainly_right(&transfer->to) && is_plainly_right(&transfer->from)) {
        remember_upload(transfer);
        return cudaSuccess;
    }
    cudaError_t error = judge(transfer);
    if (error != cudaSuccess) excuse_unwritten(transfer->to.pointer);
    if (invocation->finding && transfer->more_help)
        finding_help(invocation->finding, "%s", transfer->more_help);
    return error;
}
