/* Puts a guard before each access that needs one.
 *
 *         quick test of the stage's accesses      cold:  the stage, with an exact test of each
 *         @failed bra cold                               access
 *         the stage, as the compiler wrote it            bra resume
 *     resume:
 *
 * A branch costs more than a test. So stages that only load share the branch of the one that
 * follows them: once a test has failed their loads are left out, and the cold path starts over. */
#include "gpu/guard/bounds/guarder.h"

/* Stages that share a branch. */
typedef struct Run {
    const Stage *first, *last;
} Run;

/* What a register held before a run overwrote it. */
typedef struct SavedRegister {
    PtxOperand own, copy;
} SavedRegister;

typedef ARRAY(SavedRegister) SavedRegisters;

SiteList guarded_at(Guarder *g, uint32_t position) {
    SiteList list = {0};
    KIR_FOR_EACH_SITE (site, g->f->sites, g->function->instructions[position].ptx) {
        bool can_guard =
            site->kind == SITE_BULK ? bulk_can_guard(g, site) : site->kind == SITE_ACCESS;
        if (can_guard && need_of(g->f, site) & NEED_GUARD) ARENA_PUSH(&g->scratch, &list, site);
    }
    return list;
}

void keep_instruction(Guarder *g, uint32_t position) {
    const KirInstruction *instruction = &g->function->instructions[position];
    kir_append(&g->builder, *instruction->ptx);
    if (g->root_windows) windows_follow(g, instruction);
}

void keep_unless(Guarder *g, uint32_t position, PtxOperand is_left_out) {
    KirBuilder *b = &g->builder;
    const PtxInstruction *instruction = g->function->instructions[position].ptx;
    PtxOperand runs = KIR_VALUE(b, "not.pred", is_left_out);
    if (instruction->predicate != PTX_NO_REGISTER)
        runs = KIR_VALUE(b, "and.pred", runs, kir_predicate_of(instruction));
    kir_when(runs, kir_append(b, *instruction));
}

static void keep_some(Guarder *g, const Positions *positions, size_t first, size_t end) {
    for (size_t i = first; i < end; i++) keep_instruction(g, positions->items[i]);
}

static void keep_all(Guarder *g, const Positions *positions) {
    keep_some(g, positions, 0, positions->count);
}

/* ---- Starting over ---- */

static PtxType type_of(const KirBuilder *b, PtxRegister reg) {
    return b->function->registers.items[reg].type;
}

static PtxInstruction *move(KirBuilder *b, PtxRegister to, PtxOperand from) {
    PtxType type = type_of(b, to);
    uint32_t bits = ptx_types[type].bits;
    const char *spelling = type == PTX_PRED ? "mov.pred"
                           : bits == 8      ? "cvt.u8.u8"
                                            : KIR_SPELL(b, "mov.b%u", bits);
    return KIR_EMIT(b, spelling, kir_register(to), from);
}

PtxInstruction *clear_register(KirBuilder *b, PtxRegister reg) {
    bool is_wide = ptx_types[type_of(b, reg)].bits > 64;
    return move(b, reg, is_wide ? KIR_VECTOR(b, kir_number(0), kir_number(0)) : kir_number(0));
}

static void save(Guarder *g, SavedRegisters *saved, PtxRegister reg) {
    KirBuilder *b = &g->builder;
    for (size_t i = 0; i < saved->count; i++)
        if (saved->items[i].own.reg == reg) return;
    PtxOperand copy = kir_new_register(b, type_of(b, reg));
    move(b, copy.reg, kir_register(reg));
    ARENA_PUSH(&g->scratch, saved, (SavedRegister){kir_register(reg), copy});
}

static void add_positions(Guarder *g, Positions *all, const Positions *more) {
    for (size_t i = 0; i < more->count; i++) ARENA_PUSH(&g->scratch, all, more->items[i]);
}

/* Those that the hot path reads, and only then writes, between its first test and its branch. */
static SavedRegisters save_overwritten(Guarder *g, Run run) {
    Positions made = {0};
    for (const Stage *stage = run.first; stage < run.last; stage++) {
        add_positions(g, &made, &stage->after);
        add_positions(g, &made, &stage[1].before);
    }
    const KirInstruction *all = g->function->instructions;
    SavedRegisters saved = {0};
    for (size_t i = 0; i < made.count; i++) {
        const KirValues *reads = &all[made.items[i]].reads;
        for (size_t j = 0; j < reads->count; j++) {
            PtxRegister reg = reads->items[j]->reg;
            size_t writer = 0;
            while (writer < made.count && !kir_result(&all[made.items[writer]], reg)) writer++;
            if (writer < i || writer == made.count) continue;
            save(g, &saved, reg);
            if (!windows_has_root(g, reg)) continue;
            save(g, &saved, g->root_windows[reg].low.reg);
            save(g, &saved, g->root_windows[reg].high.reg);
        }
    }
    return saved;
}

/* A load that is left out would keep its register's last value alive around a loop. A register that
 * nothing writes ends that at no cost. */
static void keep_until_failure(Guarder *g, uint32_t position, PtxOperand failed) {
    KirBuilder *b = &g->builder;
    const KirInstruction *load = &g->function->instructions[position];
    bool may_fault =
        ptx_effects(load->ptx) & PTX_READS &&
        (load->ptx->operands[1].reg != PTX_NO_REGISTER || guarded_at(g, position).count);
    if (!may_fault) return keep_instruction(g, position);
    for (size_t i = 0; i < load->results.count; i++) {
        PtxRegister reg = load->results.items[i]->reg;
        if (!kir_read(load, reg)) move(b, reg, kir_new_register(b, type_of(b, reg)));
    }
    keep_unless(g, position, failed);
}

/* ---- Runs ---- */

/* The cold path covers the last stage up to its last guarded access. Other threads wait for a
 * barrier's, a bulk copy's or a whole warp's access, so that is made in any case. */
static size_t count_covered(Guarder *g, const Stage *stage) {
    size_t count = kir_is_plain_access(stage->sites.items[0]->instruction) ? stage->after.count : 0;
    while (count > 0 && guarded_at(g, stage->after.items[count - 1]).count == 0) count--;
    return count;
}

static void write_run(Guarder *g, Run run) {
    KirBuilder *b = &g->builder;
    keep_all(g, &run.first->before);
    SavedRegisters saved = save_overwritten(g, run);
    PtxOperand failed = quick_test(g, &run.first->sites, never(b));
    for (const Stage *stage = run.first; stage < run.last; stage++) {
        for (size_t i = 0; i < stage->after.count; i++)
            keep_until_failure(g, stage->after.items[i], failed);
        keep_all(g, &stage[1].before);
        failed = quick_test(g, &stage[1].sites, failed);
    }

    size_t covered = count_covered(g, run.last);
    PtxOperand resume = kir_new_label(b);
    kir_begin_cold(b, failed);
    for (size_t i = 0; i < saved.count; i++) move(b, saved.items[i].own.reg, saved.items[i].copy);
    for (const Stage *stage = run.first; stage < run.last; stage++) {
        run_exactly(g, stage, stage->after.count, false);
        keep_all(g, &stage[1].before);
    }
    run_exactly(g, run.last, covered, run.first == run.last);
    kir_end_cold(b, resume);

    keep_some(g, &run.last->after, 0, covered);
    kir_place(b, resume);
    keep_some(g, &run.last->after, covered, run.last->after.count);
}

static void write_stages(Guarder *g, const Stages *stages) {
    const Stage *first = stages->items, *last = first + stages->count - 1;
    for (const Stage *stage = first; stage <= last; stage++) {
        if (stage < last && !stage->stores) continue;
        write_run(g, (Run){first, stage});
        first = stage + 1;
    }
}

bool guard_accesses(Arena *arena, const KirFunction *function, const Instrumented *f) {
    Guarder g = {.builder = kir_rewrite(arena, function->ptx), .f = f, .function = function};
    windows_begin(&g);
    for (uint32_t position = 0; position < function->ptx->instructions.count;) {
        kir_start(&g.builder, position);
        if (guarded_at(&g, position).count == 0) {
            keep_instruction(&g, position++);
            continue;
        }
        Stages stages = schedule(&g, position, &position);
        write_stages(&g, &stages);
    }
    kir_finish(&g.builder);
    arena_release(&g.scratch);
    return true;
}
