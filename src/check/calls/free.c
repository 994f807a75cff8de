/* Calls that free. CUDA rejects a wrong pointer safely, so they are judged by their result. */
#include "check/calls/captures.h"
#include "check/calls/handle_rules.h"
#include "check/calls/rules.h"
#include "check/host/margins.h"
#include "check/ledger/handles.h"
#include "check/words/destructors.h"
#include "report/activity.h"

static bool is_in_destructor(Arena *arena, StackId site) {
    return destructor_behind(arena, site, (LaunchStep){0}).reason != DESTRUCTOR_NONE;
}

static const char *help_for_double_free(Arena *arena, const Life *life) {
    bool first = is_in_destructor(arena, life->ending.step.site);
    bool second = is_in_destructor(arena, call_site());
    if (first && second)
        return "a destructor has freed this pointer twice: if the object was copied, delete the "
               "class's copy constructor "
               "and copy assignment, or make them allocate memory of their own";
    if (first || second)
        return "an object owns this memory and its destructor frees it: remove the other free";
    return "free each allocation once; setting the pointer to nullptr afterwards makes a second "
           "free harmless";
}

static void blame_late_free(const Allocation *allocation, const char *parameter) {
    const Life *life = &allocation->life;
    bool was_reset = life->ending.fate == FATE_RESET;
    Finding *f = was_reset ? blame(FINDING_USE_AFTER_RESET, cause_of_late_use(life))
                           : blame(FINDING_DOUBLE_FREE, (Cause){CAUSE_FREE, life->serial});
    if (!f) return;
    Arena *arena = &f->arena;
    finding_headline(f, "%s frees %s, which %s", call_name(arena),
                     say_argument(arena, parameter, "an allocation"),
                     say_ending(arena, life, "has already freed"));
    finding_underline(f, argument_span(arena, parameter), "no longer allocated");
    note_allocation(f, allocation);
    explain_ending(f, life, "first freed", help_for_double_free(arena, life));
}

static void explain_wrong_allocation(Finding *f, const Place *place, const char *pointer) {
    Arena *arena = &f->arena;
    const Allocation *allocation = &place->allocation;
    note_allocation(f, allocation);
    if (allocation->symbol) {
        finding_help(f, "a variable lives as long as the program: do not free it");
    } else if (allocation->allocator == ALLOCATOR_MAPPED) {
        finding_help(f, "release it with cuMemUnmap, and its addresses with cuMemAddressFree");
    } else if (place->address != allocation->base) {
        finding_headline(f, "%s cannot release %s, which points %s into an allocation",
                         call_name(arena), pointer,
                         say_bytes(arena, place->address - allocation->base));
        finding_help(f, "keep the pointer that the allocation returned, and free that one");
    } else {
        finding_help(f, "release it with %s: each allocator has its own way to free",
                     say_releaser(allocation));
    }
}

static void explain_host_memory(Finding *f, const Place *place) {
    Place held;
    if (place->kind != PLACE_HEAP && place_held_by(place, &held) && held.kind == PLACE_ALLOCATION) {
        note_allocation(f, &held.allocation);
        finding_help(f, "this is the address of the pointer: pass the pointer itself, without `&`");
    } else if (invocation->entry == ENTRY_cudaHostUnregister) {
        finding_help(f, "unregister a range once, by the pointer that cudaHostRegister was given");
    } else if (place->kind == PLACE_HEAP) {
        finding_help(f, "release memory from malloc with free, and from new with delete; if the "
                        "pointer came from CUDA, something has overwritten it since");
    } else {
        finding_help(f, "this memory is not CUDA's to free: remove the call, or look for an "
                        "assignment that replaced the allocated pointer");
    }
}

static bool is_array(uint64_t address) {
    Handle handle;
    return handles_find((const void *)address, &handle) && handle.kind == HANDLE_ARRAY;
}

static void explain_array(Finding *f, uint64_t address, const char *pointer) {
    finding_headline(f, "%s cannot release %s, which is a CUDA array", call_name(&f->arena),
                     pointer);
    note_handle(f, (const void *)address);
    finding_help(f, "release it with cudaFreeArray: each allocator has its own way to free");
}

static void blame_invalid_free(const Place *place, const char *parameter) {
    Finding *f = blame(FINDING_INVALID_FREE, (Cause){CAUSE_FREE, place->address});
    if (!f) return;
    Arena *arena = &f->arena;
    const char *pointer = say_argument(arena, parameter, "its argument");
    finding_headline(f, "%s cannot release %s, which is %s", call_name(arena), pointer,
                     say_place(arena, place));
    finding_underline(f, argument_span(arena, parameter),
                      "not a pointer that this call can release");
    if (place->kind == PLACE_ALLOCATION)
        explain_wrong_allocation(f, place, pointer);
    else if (is_array(place->address))
        explain_array(f, place->address, pointer);
    else if (place->kind == PLACE_STAND_IN)
        finding_help(f, "a variable lives as long as the program: do not free it");
    else if (place_is_pageable(place))
        explain_host_memory(f, place);
    else if (engine_is_device_heap(place->address))
        finding_help(f, "release it in a kernel too, with free or delete");
    else
        finding_help(
            f,
            "no allocation that Culprit remembers has this address: look for what overwrites the "
            "pointer, and if it may be left unset, start it as nullptr, which is safe to free");
}

static void blame_free(uint64_t address, const char *parameter) {
    Place place = place_of(address);
    Allocation registered;
    bool was_reset = invocation->entry == ENTRY_cudaHostUnregister &&
                     ledger_find(address, &registered) && registered.life.ending.fate == FATE_RESET;
    if (was_reset)
        blame_late_free(&registered, parameter);
    else if (place_is_dead(&place) && place.allocation.base == address)
        blame_late_free(&place.allocation, parameter);
    else
        blame_invalid_free(&place, parameter);
}

/* The record is found before the engine acts, as another thread may then get the same address. */
typedef struct Release {
    uint64_t address;
    const char *parameter;
    bool is_known, in_stream_order;
    Allocation allocation;
} Release;

static Release prepare(const void *pointer, const char *parameter) {
    Release release = {.address = (uintptr_t)pointer, .parameter = parameter};
    release.is_known = ledger_find(release.address, &release.allocation) &&
                       release.allocation.allocator != ALLOCATOR_GRAPH;
    if (release.is_known) margin_judge(&release.allocation, this_step());
    return release;
}

static void record_release(const Release *release) {
    Ending ending = this_ending(FATE_RELEASED);
    ending.in_stream_order = release->in_stream_order;
    ledger_end(&release->allocation, ending);
    activity_event((TimelineEvent){
        .kind = EVENT_FREE,
        .device = release->allocation.life.device,
        .site = ending.step.site,
        .name = ending.step.call,
        .address = release->address,
        .size = release->allocation.size,
    });
}

static cudaError_t conclude(const Release *release, cudaError_t error) {
    /* CUDA can miss a second free while the first still waits in its stream. */
    bool is_queued_twice = release->is_known && release->allocation.life.ending.in_stream_order;
    bool is_rejected = error == cudaErrorInvalidValue || error == cudaErrorHostMemoryNotRegistered;
    if (is_rejected || (error == cudaSuccess && is_queued_twice))
        blame_free(release->address, release->parameter);
    else if (error == cudaSuccess && release->is_known)
        record_release(release);
    return error;
}

cudaError_t check_cudaFree(void *devPtr) {
    Release release = prepare(devPtr, "devPtr");
    return conclude(&release, engine_calls.cudaFree(devPtr));
}

cudaError_t check_cudaFreeHost(void *ptr) {
    Release release = prepare(ptr, "ptr");
    return conclude(&release, engine_calls.cudaFreeHost(ptr));
}

cudaError_t check_cudaHostUnregister(void *ptr) {
    Release release = prepare(ptr, "ptr");
    return conclude(&release, engine_calls.cudaHostUnregister(ptr));
}

cudaError_t check_cudaFreeAsync(void *devPtr, cudaStream_t hStream) {
    if (stream_is_capturing(hStream)) return engine_calls.cudaFreeAsync(devPtr, hStream);
    Release release = prepare(devPtr, "devPtr");
    release.in_stream_order = true;
    return conclude(&release, engine_calls.cudaFreeAsync(devPtr, hStream));
}
