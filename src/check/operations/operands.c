/* Nearly every operand is right, and is let through by one look at the ledger. */
#include "check/operations/operands.h"

#include "base/range_map.h"
#include "base/text.h"
#include "check/calls/rules.h"
#include "check/pools/pools.h"

#include <inttypes.h>

/* ---- Phrases ---- */

static const char *say_use(const Operand *operand) {
    return operand->use == OPERAND_READ     ? "reads"
           : operand->use == OPERAND_UPDATE ? "updates"
                                            : "writes";
}

/* "A", "Aarray[3]". */
static const char *role_of(Arena *arena, const SuspectOperand *suspect) {
    const char *name = suspect->operand->name;
    return suspect->index < 0 ? name : arena_printf(arena, "%s[%" PRId64 "]", name, suspect->index);
}

/* "cublasSgemm reads A through `d_a`". */
static const char *say_access(Arena *arena, const SuspectOperand *suspect) {
    const char *text = suspect->index < 0 ? argument_text(arena, suspect->operand->name) : NULL;
    const char *access = arena_printf(arena, "%s %s %s", call_name(arena),
                                      say_use(suspect->operand), role_of(arena, suspect));
    return text ? arena_printf(arena, "%s through `%s`", access, text) : access;
}

static SourceSpan span_of(Finding *f, const SuspectOperand *suspect) {
    return argument_span(&f->arena, suspect->operand->name);
}

static const char *say_number(Arena *arena, const char *name, int64_t value) {
    return arena_printf(arena, "%s%s%" PRId64, name ? name : "", name ? " = " : "", value);
}

static void note_shape(Finding *f, const SuspectOperand *suspect) {
    const Operand *operand = suspect->operand;
    if (operand->rank == 0) return;
    Text counts = {0}, strides = {0};
    for (unsigned i = 0; i < operand->rank; i++) {
        const Axis *axis = &operand->axes[i];
        text_printf(&counts, "%s%s", i ? " by " : "",
                    say_number(&f->arena, axis->count_name, axis->count));
        if (axis->stride_name)
            text_printf(&strides, "%s %s", strides.length ? " and" : ", with",
                        say_number(&f->arena, axis->stride_name, axis->stride));
    }
    finding_note(f, STACK_NONE, "%s is %s elements of %s%s", role_of(&f->arena, suspect),
                 text_string(&counts), say_bytes(&f->arena, operand->element_size),
                 text_string(&strides));
    text_free(&counts);
    text_free(&strides);
}

/* ---- Extents ---- */

/* The axis with the longest stride, which is the one that runs out of the memory. */
static const Axis *outermost_axis(const Operand *operand) {
    const Axis *outermost = NULL;
    for (const Axis *axis = operand->axes; axis < operand->axes + operand->rank; axis++)
        if (axis->count > 1 && axis->stride > (outermost ? outermost->stride : 0)) outermost = axis;
    return outermost;
}

/* Names the one number that would make the operand fit into `room` bytes, if there is one. */
static void help_with_axis(Finding *f, const Operand *operand, uint64_t needed, uint64_t room) {
    const Axis *axis = outermost_axis(operand);
    if (!axis || needed == UINT64_MAX) return;
    uint64_t step = (uint64_t)axis->stride * operand->element_size;
    uint64_t steps = (uint64_t)axis->count - 1, inner = needed - steps * step;
    if (inner > room) return;
    uint64_t widest = (room - inner) / steps;
    if (axis->stride_name && widest >= inner)
        finding_help(f,
                     "%s is %" PRId64 ", but the memory has room only for %" PRIu64
                     " or less; it counts elements, not bytes",
                     axis->stride_name, axis->stride, widest / operand->element_size);
    else if (axis->count_name)
        finding_help(f, "%s is %" PRId64 ", but the memory has room only for %" PRIu64,
                     axis->count_name, axis->count, (room - inner) / step + 1);
}

static void word_extent(Finding *f, const SuspectOperand *suspect, uint64_t base, uint64_t size) {
    Arena *arena = &f->arena;
    const Operand *operand = suspect->operand;
    OperandSpan span = operand_span(operand);
    uint64_t first = suspect->pointer + span.offset, end = base + size;
    if (first < base) {
        finding_headline(f, "%s, starting %s before its memory", say_access(arena, suspect),
                         say_bytes(arena, base - first));
        finding_underline(f, span_of(f, suspect), "reaches below its memory");
        note_shape(f, suspect);
        finding_help(f, "check what is added to the pointer, and the signs of the strides");
        return;
    }
    uint64_t room = first < end ? end - first : 0;
    const char *needed =
        span.size == UINT64_MAX ? "more bytes than can be counted" : say_bytes(arena, span.size);
    finding_headline(f, "%s, which needs %s but has %" PRIu64, say_access(arena, suspect), needed,
                     room);
    if (first == base)
        finding_underline(f, span_of(f, suspect), "points to %s", say_bytes(arena, size));
    else
        finding_underline(f, span_of(f, suspect), "starts at byte %" PRIu64 " of %" PRIu64,
                          first - base, size);
    note_shape(f, suspect);
    if (first == base && operand->element_size > 1 && size == span.size / operand->element_size) {
        finding_help(f, "an allocation's size is in bytes: multiply the count of elements by "
                        "their `sizeof`");
        return;
    }
    help_with_axis(f, operand, span.size, room);
    finding_help(f, "%sgive %s %s", f->help ? "or " : "", role_of(arena, suspect), needed);
}

static void word_overrun(Finding *f, const SuspectOperand *suspect) {
    const Allocation *allocation = &suspect->place.allocation;
    word_extent(f, suspect, allocation->base, allocation->size);
    note_allocation(f, allocation);
}

/* ---- Pointers that are not what they are taken for ---- */

static void word_place(Finding *f, const SuspectOperand *suspect) {
    Arena *arena = &f->arena;
    finding_headline(f, "%s, which is %s", say_access(arena, suspect),
                     say_place(arena, &suspect->place));
    finding_underline(f, span_of(f, suspect), "should point to %s of %smemory",
                      say_bytes(arena, operand_span(suspect->operand).size),
                      suspect->operand->space == SPACE_ANY    ? ""
                      : suspect->operand->space == SPACE_HOST ? "host "
                                                              : "device ");
}

static void word_host_buffer(Finding *f, const SuspectOperand *suspect) {
    if (suspect->buffer.limit >= HOST_VARIABLE_END) {
        word_extent(f, suspect, suspect->buffer.base, suspect->buffer.size);
        return;
    }
    word_place(f, suspect);
    finding_help(f, "pass a host buffer of that size, and a single value by its address");
}

static void word_dead(Finding *f, const SuspectOperand *suspect) {
    Arena *arena = &f->arena;
    const Allocation *allocation = &suspect->place.allocation;
    finding_headline(f, "%s, which %s", say_access(arena, suspect),
                     say_ending(arena, &allocation->life, "has freed"));
    finding_underline(f, span_of(f, suspect), "%s, no longer allocated",
                      say_allocation(arena, allocation));
    explain_dead_allocation(f, allocation);
}

static void word_null(Finding *f, const SuspectOperand *suspect) {
    word_place(f, suspect);
    explain_null(f, suspect->index < 0 ? argument_text(&f->arena, suspect->operand->name) : NULL);
}

static void word_stand_in(Finding *f, const SuspectOperand *suspect) {
    word_place(f, suspect);
    note_stand_in(f, suspect->place.symbol);
    finding_help(f, "get its device address with `void *p; cudaGetSymbolAddress(&p, %s);`",
                 say_variable(&f->arena, suspect->place.symbol->name));
}

static void word_wrong_space(Finding *f, const SuspectOperand *suspect) {
    const Operand *operand = suspect->operand;
    Place held;
    word_place(f, suspect);
    if (place_is_live(&suspect->place)) note_allocation(f, &suspect->place.allocation);
    if (operand->space_help)
        finding_help(f, "%s", operand->space_help);
    else if (operand->space == SPACE_HOST)
        finding_help(f, "the host follows this pointer: pass host memory");
    else if (suspect->place.kind != PLACE_HEAP && place_held_by(&suspect->place, &held) &&
             place_is_device_only(&held))
        finding_help(f, "this is the address of a device pointer: pass the pointer, without `&`");
    else
        finding_help(f, "the device follows this pointer: pass memory from cudaMalloc, and copy "
                        "the values with cudaMemcpy");
}

static void word_other_device(Finding *f, const SuspectOperand *suspect) {
    int owner = suspect->place.allocation.life.device;
    finding_headline(f, "%s, which is on device %d, but it runs on device %d",
                     say_access(&f->arena, suspect), owner, suspect->device);
    finding_underline(f, span_of(f, suspect), "memory of device %d", owner);
    note_allocation(f, &suspect->place.allocation);
    finding_help(f,
                 "call cudaSetDevice(%d) before allocating it, or let device %d reach it with "
                 "cudaDeviceEnablePeerAccess(%d, 0)",
                 suspect->device, suspect->device, owner);
}

static void word_misaligned(Finding *f, const SuspectOperand *suspect) {
    uint32_t alignment = suspect->operand->alignment;
    finding_headline(f, "%s, which is not aligned to %" PRIu32 " bytes",
                     say_access(&f->arena, suspect), alignment);
    finding_underline(f, span_of(f, suspect), "%s past a multiple of %" PRIu32,
                      say_bytes(&f->arena, suspect->pointer % alignment), alignment);
    note_allocation(f, &suspect->place.allocation);
    finding_help(f, "round its offset in the allocation up to a multiple of %" PRIu32 " bytes",
                 alignment);
}

void word_unreachable_operand(Finding *f, const SuspectOperand *suspect) {
    finding_headline(f, "%s, which is no memory that the device can reach",
                     say_access(&f->arena, suspect));
    finding_underline(f, span_of(f, suspect), "%s is %#" PRIx64, role_of(&f->arena, suspect),
                      suspect->pointer);
    finding_help(f, "give the pointer its value with cudaMalloc, and keep that memory until the "
                    "work is done");
}

void word_unwritten_operand(Finding *f, const SuspectOperand *suspect, uint64_t address) {
    const Operand *operand = suspect->operand;
    Allocation allocation;
    finding_headline(f, "%s, but nothing has written its element %" PRId64,
                     say_access(&f->arena, suspect),
                     (int64_t)(address - suspect->pointer) / operand->element_size);
    finding_underline(f, span_of(f, suspect), "holds whatever was there before");
    note_shape(f, suspect);
    bool is_in_pool = ledger_find_piece(address, &allocation);
    if (is_in_pool || ledger_find(address, &allocation)) note_allocation(f, &allocation);
    if (operand->scaled_by && operand->use == OPERAND_UPDATE)
        finding_help(f, "%s is an input too unless %s is 0: pass 0, or give it values first",
                     operand->name, operand->scaled_by);
    else if (is_in_pool && allocation.pool->unwritten_help)
        finding_help(f, "%s", allocation.pool->unwritten_help);
    else
        finding_help(f, "cudaMalloc does not clear memory: check that what fills it comes first, "
                        "and that its size in bytes covers this shape");
}

void word_non_finite_operand(Finding *f, const SuspectOperand *suspect, Finiteness made,
                             Finiteness given) {
    finding_headline(f, "%s, and makes %s there from %s", say_access(&f->arena, suspect),
                     made == HOLDS_NAN ? "a NaN" : "an infinity",
                     given == ALL_FINITE ? "finite inputs" : "an infinite input");
    finding_underline(f, span_of(f, suspect), "gets the first %s",
                      made == HOLDS_NAN ? "NaN" : "infinity");
    note_shape(f, suspect);
    if (given == HOLDS_INFINITY)
        finding_help(f, "an infinity times 0, or minus another, is NaN: mask with a large finite "
                        "value, or mend what made the infinity");
    else if (suspect->operand->floats == OPERAND_F16)
        finding_help(f, "a half ends at 65504: scale the values down, or take the result in "
                        "bfloat16 or float");
    else
        finding_help(f, "scale the values down or use a wider type; if the call divides, as a "
                        "solver does, check that its matrix is not singular");
}

/* ---- Diagnosis ---- */

static const OperandDiagnosis healthy;

/* CUDA answers for the current device alone. The engine finds the rest when the work runs. */
static bool is_reachable(const SuspectOperand *suspect) {
    const Allocation *allocation = &suspect->place.allocation;
    if (allocation->life.device == suspect->device || allocation_is_host_visible(allocation) ||
        suspect->device != engine_current_device())
        return true;
    struct cudaPointerAttributes attributes;
    return engine_pointer_attributes(suspect->pointer, &attributes) && attributes.devicePointer;
}

static OperandDiagnosis diagnose_live(SuspectOperand *suspect) {
    const Operand *operand = suspect->operand;
    Allocation *allocation = &suspect->place.allocation;
    Cause by_pointer = {CAUSE_POINTER, suspect->pointer};
    if (operand->space == SPACE_HOST && !allocation_is_host_visible(allocation))
        return (OperandDiagnosis){FINDING_DEVICE_POINTER_ON_HOST, by_pointer, word_wrong_space};
    if (operand->space == SPACE_DEVICE && !is_reachable(suspect))
        return (OperandDiagnosis){FINDING_WRONG_DEVICE, by_pointer, word_other_device};

    pool_narrow(suspect->pointer, allocation);
    if (life_is_over(&allocation->life))
        return (OperandDiagnosis){FINDING_USE_AFTER_FREE, cause_of_late_use(&allocation->life),
                                  word_dead};
    OperandSpan span = operand_span(operand);
    Range range = {.base = allocation->base, .size = allocation->size};
    if (range.size && !range_holds(&range, suspect->pointer + span.offset, span.size))
        return (OperandDiagnosis){
            FINDING_OUT_OF_BOUNDS, {CAUSE_TOO_SMALL, allocation->life.serial}, word_overrun};
    if (operand->space == SPACE_DEVICE && operand->alignment &&
        suspect->pointer % operand->alignment)
        return (OperandDiagnosis){FINDING_MISALIGNED, by_pointer, word_misaligned};
    return healthy;
}

static bool fits_on_host(SuspectOperand *suspect) {
    OperandSpan span = operand_span(suspect->operand);
    suspect->buffer = host_buffer_measure(call_site(), suspect->pointer + span.offset, span.size,
                                          suspect->operand->use != OPERAND_READ);
    return suspect->buffer.limit == HOST_FITS;
}

/* An engine reserves the gaps between its allocations, so they pass for mapped. */
static bool is_plain_host_memory(SuspectOperand *suspect) {
    Allocation near;
    return suspect->operand->space != SPACE_DEVICE &&
           !registry_symbol_around((const void *)suspect->pointer) &&
           !ledger_find_near(suspect->pointer, NEAR_MISS, &near) && fits_on_host(suspect);
}

static OperandDiagnosis diagnose_place(SuspectOperand *suspect) {
    const Place *place = &suspect->place;
    OperandSpace space = suspect->operand->space;
    const Life *life = &place->allocation.life;
    if (place_is_live(place)) return diagnose_live(suspect);
    if (place_is_dead(place))
        return (OperandDiagnosis){kind_of_late_use(life), cause_of_late_use(life), word_dead};
    if (place->kind == PLACE_STAND_IN)
        return (OperandDiagnosis){
            FINDING_HOST_SHADOW, {CAUSE_POINTER, (uintptr_t)place->symbol->shadow}, word_stand_in};
    if (space == SPACE_HOST || (space == SPACE_ANY && place_is_pageable(place)))
        return place_is_pageable(place) && fits_on_host(suspect)
                   ? healthy
                   : (OperandDiagnosis){FINDING_BAD_HOST_POINTER, NO_CAUSE, word_host_buffer};

    Cause cause = cause_of_bad_pointer(place);
    if (place->kind == PLACE_NULL)
        return (OperandDiagnosis){FINDING_NULL_POINTER, cause, word_null};
    if (!place_is_pageable(place))
        return (OperandDiagnosis){FINDING_OUT_OF_BOUNDS, cause, word_unreachable_operand};
    if (!engine_is_cpu() &&
        engine_device_attribute(cudaDevAttrPageableMemoryAccess, suspect->device))
        return healthy;
    return (OperandDiagnosis){FINDING_HOST_POINTER_ON_DEVICE, cause, word_wrong_space};
}

OperandDiagnosis operand_diagnose(SuspectOperand *suspect) {
    Place *place = &suspect->place;
    *place = (Place){.kind = PLACE_ALLOCATION, .address = suspect->pointer};
    if (ledger_find(suspect->pointer, &place->allocation) && place_is_live(place))
        return diagnose_live(suspect);
    if (is_plain_host_memory(suspect)) return healthy;
    *place = (suspect->operand->space == SPACE_HOST ? place_of : place_meant)(suspect->pointer);
    return diagnose_place(suspect);
}
