#include "cpu/watch/kernel/taint.h"

#include "cpu/watch/kernel/cells.h"
#include "cpu/watch/kernel/concern.h"

#include <limits.h>

/* The largest result that is followed out of a call. */
#define MAX_FOLLOWED_RESULT 256

static Follower follower_at(const Warp *warp, const WatchSite *site, unsigned lane) {
    Follower follower = {warp, warp->first_thread + lane, site->uses, 0};
    for (const Activation *call = warp->activation; call; call = call->caller) follower.depth++;
    return follower;
}

/* ---- Uses ---- */

static Taint garbage_from(Taint taint) {
    if (!taint.garbage_size) {
        taint.address += first_byte(taint.bytes);
        taint.garbage_size = first_run_size(taint.bytes);
    }
    taint.bytes = WHOLE_LINE;
    return taint;
}

void taint_report_use(const Warp *warp, Taint taint, Manner manner) {
    Watcher *watcher = watcher_of(warp);
    Taint garbage = garbage_from(taint);
    Sighting sighting = {
        .kind = taint.is_from_absent_lane ? HAZARD_UNDEFINED_SHUFFLE : HAZARD_UNWRITTEN_USE,
        .party = {garbage.place, manner, watcher->judge.order.block, garbage.thread},
        .address = garbage.address,
        .size = garbage.garbage_size,
        .carrier = watcher->shared_carrier,
    };
    sightings_add(&watcher->sightings, warp, &sighting);
}

/* A compiler may compute on a wide register for the sake of its low part, so that part decides.
 * Bit operations also put fields together, and count only if nothing in the value is written. */
static bool spoils(Taint taint, const PtxOperand *operand, Handling handling) {
    if (taint.garbage_size && (taint.bytes & 1)) return true;
    if (handling == HANDLING_COPIES || handling == HANDLING_SHUFFLES) return false;
    if (handling == HANDLING_COMPUTES && ptx_is_float(operand->type)) return taint.bytes;
    ByteSet decisive = byte_run(0, handling == HANDLING_MASKS ? operand_size(operand) : 1);
    return (taint.bytes & decisive) == decisive;
}

/* What the first `count` operands make of the result, which is garbage or nothing. */
static Taint spoilt_result(const Follower *follower, const PtxInstruction *instruction,
                           uint32_t count, Handling handling) {
    for (uint32_t i = ptx_has_destination(instruction); i < count; i++) {
        const PtxOperand *operand = &instruction->operands[i];
        Taint taint = taint_of_operand(follower, operand);
        if (spoils(taint, operand, handling)) return garbage_from(taint);
    }
    return (Taint){0};
}

/* Carries go upwards, so a sum or a product is garbage from an operand's first unwritten byte on.
 */
static Taint partly_spoilt_result(const Follower *follower, const PtxInstruction *instruction) {
    PtxOpcode opcode = instruction->opcode;
    if (opcode != PTX_OP_ADD && opcode != PTX_OP_SUB && opcode != PTX_OP_MUL &&
        opcode != PTX_OP_MAD)
        return (Taint){0};
    for (uint32_t i = 1; i < instruction->operand_count; i++) {
        Taint taint = taint_of_operand(follower, &instruction->operands[i]);
        if (!taint.bytes) continue;
        Taint garbage = garbage_from(taint);
        garbage.bytes <<= first_byte(taint.bytes);
        return garbage;
    }
    return (Taint){0};
}

static bool result_matters(const ValueUses *uses, const PtxInstruction *instruction) {
    if (!ptx_has_destination(instruction)) return true;
    const PtxOperand *result = &instruction->operands[0];
    return result->reg == PTX_NO_REGISTER || uses->matters[result->reg];
}

/* ---- Instructions that copy ---- */

/* A mask with few bits takes a field out. One with many makes room for a field, and the bytes that
 * it cuts into are about to be written. */
static ByteSet bytes_through_mask(uint64_t mask, unsigned size) {
    if (size < sizeof mask) mask &= ((uint64_t)1 << CHAR_BIT * size) - 1;
    bool takes_field = (unsigned)__builtin_popcountll(mask) <= CHAR_BIT * size / 2 && (mask & 1);
    ByteSet through = 0;
    for (unsigned i = 0; i < size; i++) {
        uint8_t bits = mask >> CHAR_BIT * i;
        if (bits == UINT8_MAX || (bits && takes_field)) through |= byte_run(i, 1);
    }
    return through;
}

static Taint permute(const Follower *follower, const PtxOperand *operands) {
    const unsigned size = sizeof(uint32_t), selector_bits = 4;
    Taint permuted = {0};
    for (unsigned i = 0; i < size; i++) {
        unsigned from = (operands[3].bits >> selector_bits * i) % (2 * size);
        taint_insert(
            &permuted,
            taint_slice(taint_of_operand(follower, &operands[1 + from / size]), from % size, 1), i);
    }
    return permuted;
}

static Taint copied_taint(const Follower *follower, const PtxInstruction *instruction) {
    const PtxOperand *operands = instruction->operands;
    Taint taint = taint_of_operand(follower, &operands[1]), moved = {0};
    switch (instruction->opcode) {
    case PTX_OP_SELP: taint.bytes &= taint_of_operand(follower, &operands[2]).bytes; return taint;
    case PTX_OP_AND:
        taint.bytes &= bytes_through_mask(operands[2].bits, operand_size(&operands[1]));
        return taint;
    case PTX_OP_SHL: taint_insert(&moved, taint, operands[2].bits / CHAR_BIT); return moved;
    case PTX_OP_SHR:
        return taint_slice(taint, operands[2].bits / CHAR_BIT, operand_size(&operands[1]));
    case PTX_OP_PRMT: return permute(follower, operands);
    default: return taint;
    }
}

/* ---- Calls ---- */

/* A function's parameters and results are kept where its caller has them. */
static bool find_on_stack(const Follower *follower, const PtxOperand *address, uint64_t *found) {
    const Activation *activation = follower->warp->activation;
    const PtxVariable *variable = address->variable;
    if (!variable || variable->role == PTX_ROLE_KERNEL_PARAMETER) return false;
    if (variable->role != PTX_ROLE_CALL) {
        const PtxCall *call = activation->call->call;
        bool is_result = variable->role == PTX_ROLE_RESULT;
        if (variable->index >= (is_result ? call->result_count : call->argument_count))
            return false;
        const PtxOperand *passed = &(is_result ? call->results : call->arguments)[variable->index];
        if (passed->kind != PTX_OPERAND_VARIABLE) return false;
        variable = passed->variable;
        activation = activation->caller;
    }
    *found = LOCAL_WINDOW + activation->base + variable->offset + address->offset;
    return true;
}

static void forget_results(const Follower *follower, const PtxCall *call) {
    for (uint32_t i = 0; i < call->result_count; i++) {
        const PtxOperand *result = &call->results[i];
        if (result->kind != PTX_OPERAND_VARIABLE) continue;
        taint_set_bytes(follower,
                        LOCAL_WINDOW + follower->warp->activation->base + result->variable->offset,
                        min_u64(result->variable->size, MAX_FOLLOWED_RESULT), (Taint){0});
    }
}

/* ---- Accesses ---- */

static unsigned access_size(const PtxInstruction *instruction) {
    return ptx_type_size(instruction->types[0]) * instruction->vector;
}

/* Returns what it stores. */
static Taint follow_access(const Follower *follower, const PtxInstruction *instruction,
                           Taint loaded) {
    const PtxOperand *operands = instruction->operands;
    bool has_result = ptx_has_destination(instruction);
    bool only_moves =
        instruction->opcode == PTX_OP_ST || instruction->operation == PTX_OPERATION_EXCH;
    uint32_t used = only_moves ? has_result + 1u : instruction->operand_count;
    Taint garbage = spoilt_result(follower, instruction, used, HANDLING_COMPUTES);
    if (garbage.bytes) taint_report_use(follower->warp, garbage, 0);
    Taint stored = only_moves ? taint_of_operand(follower, &operands[used]) : (Taint){0};
    if (has_result) taint_set_operand(follower, &operands[0], loaded);
    return stored;
}

static void access_stack(const Follower *follower, const PtxInstruction *instruction,
                         uint64_t address) {
    unsigned size = access_size(instruction);
    if (instruction->opcode == PTX_OP_ST)
        taint_set_bytes(follower, address, size, follow_access(follower, instruction, (Taint){0}));
    else
        follow_access(follower, instruction, taint_of_bytes(follower, address, size));
}

/* Returns the bytes that it leaves unwritten. Garbage counts as that too, so that only a load of
 * unwritten bytes need look at the cells, and most stores need not clear them. */
static Taint access_shared(const Follower *follower, const PtxInstruction *instruction,
                           uint64_t address, Taint loaded) {
    Watcher *watcher = watcher_of(follower->warp);
    unsigned size = access_size(instruction);
    if (watcher->has_shared_garbage && loaded.bytes) {
        Taint garbage = taint_of_bytes(follower, address, size);
        garbage.bytes &= loaded.bytes;
        taint_insert(&loaded, garbage, 0);
    }
    Taint stored = follow_access(follower, instruction, loaded);
    watcher->has_shared_garbage |= stored.garbage_size != 0;
    if (watcher->has_shared_garbage && stored.bytes)
        taint_set_bytes(follower, address, size, stored.garbage_size ? stored : (Taint){0});
    return stored;
}

ByteSet taint_shared_garbage(const Warp *warp, uint64_t line_address, ByteSet bytes) {
    ByteSet garbage = 0;
    for (ByteSet left = watcher_of(warp)->has_shared_garbage ? bytes : 0; left; left &= left - 1)
        if (taint_of_bytes(&(Follower){.warp = warp}, line_address + first_byte(left), 1).bytes)
            garbage |= left & -left;
    return garbage;
}

/* Where garbage cannot be followed. Returns the unwritten bytes that it stores. */
static Taint access_outside(const Follower *follower, const PtxInstruction *instruction,
                            Taint loaded) {
    Taint stored = follow_access(follower, instruction, loaded);
    if (!stored.garbage_size) return stored;
    taint_report_use(follower->warp, stored, 0);
    return (Taint){0};
}

static void use_in_printf(const Follower *follower, const PtxInstruction *store) {
    Taint printed = follow_access(follower, store, (Taint){0});
    if (printed.bytes) taint_report_use(follower->warp, printed, 0);
}

static void follow_unwatched_access(const Follower *follower, const PtxInstruction *instruction) {
    const PtxOperand *address = &instruction->operands[ptx_has_destination(instruction)];
    uint64_t on_stack;
    if (instruction->space == PTX_SPACE_PARAM && find_on_stack(follower, address, &on_stack))
        access_stack(follower, instruction, on_stack);
    else if (ptx_feeds_printf(instruction))
        use_in_printf(follower, instruction);
    else
        access_outside(follower, instruction, (Taint){0});
}

Taint taint_access(const Warp *warp, const WatchSite *site, unsigned lane, uint64_t address,
                   Taint loaded) {
    Follower follower = follower_at(warp, site, lane);
    if (in_window(address, SHARED_WINDOW))
        return access_shared(&follower, site->instruction, address, loaded);
    if (!in_window(address, LOCAL_WINDOW) || !watcher_of(warp)->launch->plan->keeps_locals)
        return access_outside(&follower, site->instruction, loaded);
    access_stack(&follower, site->instruction, address);
    return (Taint){0};
}

/* ---- Stretches of instructions ---- */

static void follow_computation(const Follower *follower, const PtxInstruction *instruction,
                               Handling handling) {
    bool only_moves = handling == HANDLING_COPIES &&
                      (instruction->opcode == PTX_OP_MOV || instruction->opcode == PTX_OP_SELP);
    Taint result = {0};
    if (!only_moves && result_matters(follower->uses, instruction)) {
        result = spoilt_result(follower, instruction, instruction->operand_count, handling);
        if (!result.bytes && handling == HANDLING_COMPUTES && uses_passes_garbage_on(instruction))
            result = partly_spoilt_result(follower, instruction);
    }
    if (result.bytes && !uses_passes_garbage_on(instruction)) {
        if (!result.is_from_absent_lane) taint_report_use(follower->warp, result, 0);
        result = (Taint){0};
    } else if (!result.bytes && handling == HANDLING_COPIES) {
        result = copied_taint(follower, instruction);
    }
    if (ptx_has_destination(instruction))
        taint_set_operand(follower, &instruction->operands[0], result);
}

static void follow_lane(const Follower *follower, const PtxInstruction *instruction) {
    Handling handling = uses_handling(instruction);
    if (instruction->predicate != PTX_NO_REGISTER) handling = HANDLING_SHUFFLES;
    if (instruction->opcode == PTX_OP_CALL)
        forget_results(follower, instruction->call);
    else if (handling == HANDLING_ACCESSES)
        follow_unwatched_access(follower, instruction);
    else
        follow_computation(follower, instruction, handling);
}

static void follow(const Warp *warp, const WatchSite *site, LaneMask lanes,
                   const PtxInstruction *end) {
    Follower follower = follower_at(warp, site, 0);
    for (const PtxInstruction *instruction = site->since; instruction < end; instruction++) {
        if (instruction->opcode == PTX_OP_SHFL || !uses_may_involve(site->uses, instruction))
            continue;
        FOR_EACH_LANE(lane, lanes) {
            follower.thread = warp->first_thread + lane;
            follow_lane(&follower, instruction);
        }
    }
}

void taint_catch_up(const Warp *warp, const WatchSite *site, LaneMask lanes) {
    if (!site->point.step) follow(warp, site, lanes, site->instruction);
}

bool watch_wants_step(const Block *block, uint32_t site, uint32_t first_thread, LaneMask lanes) {
    return is_gang_concerned(block->watch, site, (LaneGroup){first_thread, lanes});
}

void watch_step(const Warp *warp, uint32_t site_number, LaneMask lanes) {
    if (!is_gang_concerned(watcher_of(warp), site_number, gang_of(warp, lanes))) return;
    const WatchSite *site = &watcher_of(warp)->sites[site_number];
    follow(warp, site, lanes, site->instruction + !site->point.access);
}

/* ---- Shuffles ---- */

void watch_shuffle(const Warp *warp, uint32_t site_number, LaneMask lanes,
                   const uint32_t *sources) {
    Watcher *watcher = watcher_of(warp);
    LaneMask wanted = 0;
    FOR_EACH_LANE(lane, lanes) wanted |= LANE_BIT(sources[lane]);
    if (!site_number || (!(wanted & ~lanes) && !watcher->flags.wants_steps)) return;

    const WatchSite *site = &watcher->sites[site_number];
    const PtxOperand *operands = site->instruction->operands;
    PlaceId place = wanted & ~lanes ? plan_place(watcher->launch->plan, site, warp) : NO_PLACE;
    Taint taken[PTX_WARP_SIZE];
    FOR_EACH_LANE(lane, lanes) {
        Follower source = follower_at(warp, site, sources[lane]);
        taken[lane] = lanes & LANE_BIT(sources[lane]) ? taint_of_operand(&source, &operands[1])
                                                      : (Taint){WHOLE_LINE,
                                                                sources[lane],
                                                                place,
                                                                warp->first_thread + lane,
                                                                sizeof(uint32_t),
                                                                .is_from_absent_lane = true};
    }
    FOR_EACH_LANE(lane, lanes) {
        Follower follower = follower_at(warp, site, lane);
        taint_set_operand(&follower, &operands[0], taken[lane]);
    }
}
