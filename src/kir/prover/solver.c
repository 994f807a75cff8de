/* Fourier-Motzkin elimination. An unknown is removed by adding each inequality that bounds it from
 * below to each that bounds it from above. Dividing a result by its factors' common divisor, and
 * rounding, uses that the numbers are whole (Pugh's Omega test). Dropping an inequality only
 * weakens the answer, which is how the work stays bounded. */
#include "kir/prover/solver.h"

#include <stdlib.h>

#define MAX_ROWS 96
#define MAX_FACTS_USED 24
#define MAX_FACTS_SEARCHED 128
#define MAX_UNKNOWNS_USED 24
#define MAX_FACTS_CARRIED 6 /* from one path over a join */
#define MAX_FORKS_TAKEN 3
#define NO_UNKNOWN UINT32_MAX

typedef struct Rows {
    Linear items[MAX_ROWS];
    uint32_t count;
} Rows;

typedef struct Elimination {
    Rows rows, below, above;
    Unknown unknowns[MAX_UNKNOWNS_USED];
    uint32_t unknown_count;
    bool contradicts;
} Elimination;

Linear solver_unknown(Solver *solver, Interval interval) {
    if (interval.low >= interval.high) return linear_constant(interval.low);
    ARENA_PUSH(solver->arena, &solver->unknowns, interval);
    return linear_unknown(solver->unknowns.count - 1);
}

/* The highest value of `form * sign`. */
static int64_t rough_top(const Solver *solver, const Linear *form, int sign) {
    if (form->lost) return UNBOUNDED;
    __int128 top = (__int128)form->constant * sign;
    for (uint32_t i = 0; i < form->count; i++) {
        Interval interval = solver->unknowns.items[form->terms[i].unknown];
        int64_t factor = form->terms[i].factor * sign;
        int64_t end = factor > 0 ? interval.high : interval.low;
        if (llabs(end) == UNBOUNDED) return UNBOUNDED;
        top += (__int128)factor * end;
        if (top >= UNBOUNDED || top <= -UNBOUNDED) return UNBOUNDED;
    }
    return (int64_t)top;
}

Interval solver_rough_range(const Solver *solver, const Linear *form) {
    return (Interval){-rough_top(solver, form, -1), rough_top(solver, form, 1)};
}

static bool is_evident(const Solver *solver, const Linear *form) {
    return rough_top(solver, form, -1) <= 0;
}

static Linear tighten(Linear form) {
    int64_t step = linear_step(&form);
    return step > 1 ? linear_divide(form, step) : form;
}

static Fact *add_fact(Solver *solver, const Fact *facts, Linear form) {
    Fact *fact = ARENA_NEW(solver->arena, Fact);
    *fact = (Fact){.form = form, .earlier = facts, .depth = facts ? facts->depth + 1 : 1};
    return fact;
}

const Fact *solver_assume(Solver *solver, const Fact *facts, Linear form) {
    if (form.lost || is_evident(solver, &form)) return facts;
    return add_fact(solver, facts, tighten(form));
}

const Fact *solver_fork(Solver *solver, const Fact *facts, Linear result, const Fact *cases[2],
                        const Linear values[2]) {
    FactFork *fork = ARENA_NEW(solver->arena, FactFork);
    fork->unknown = result.terms[result.count - 1].unknown;
    for (int i = 0; i < 2; i++) {
        Linear excess = linear_subtract(result, values[i]);
        fork->cases[i] = solver_assume(solver, cases[i], excess);
        fork->cases[i] = solver_assume(solver, fork->cases[i], linear_times(excess, -1));
    }
    Fact *fact = add_fact(solver, facts, linear_constant(0));
    fact->fork = fork;
    return fact;
}

static void add_row(Solver *solver, Linear row) {
    Elimination *work = solver->scratch;
    solver->effort--;
    if (row.lost || is_evident(solver, &row)) return;
    row = tighten(row);
    if (rough_top(solver, &row, 1) < 0) work->contradicts = true;
    for (uint32_t i = 0; i < work->rows.count; i++) {
        Linear *known = &work->rows.items[i];
        if (!linear_same_terms(known, &row)) continue;
        if (row.constant < known->constant) known->constant = row.constant;
        return;
    }
    if (work->rows.count < MAX_ROWS) work->rows.items[work->rows.count++] = row;
}

static bool is_used(const Elimination *work, Unknown unknown) {
    for (uint32_t i = 0; i < work->unknown_count; i++) {
        if (work->unknowns[i] == unknown) return true;
    }
    return false;
}

static uint32_t count_used(const Elimination *work, const Linear *form) {
    uint32_t used = 0;
    for (uint32_t i = 0; i < form->count; i++) used += is_used(work, form->terms[i].unknown);
    return used;
}

static void admit(Solver *solver, const Linear *form) {
    Elimination *work = solver->scratch;
    if (work->unknown_count + form->count - count_used(work, form) > MAX_UNKNOWNS_USED) return;
    for (uint32_t i = 0; i < form->count; i++) {
        Unknown unknown = form->terms[i].unknown;
        if (!is_used(work, unknown)) work->unknowns[work->unknown_count++] = unknown;
    }
    add_row(solver, *form);
}

/* Starts from `goal`, and the latest facts that shared unknowns connect to it. */
static void gather(Solver *solver, const Fact *facts, Linear goal) {
    if (!solver->scratch) solver->scratch = ARENA_NEW(solver->arena, Elimination);
    Elimination *work = solver->scratch;
    work->rows.count = work->unknown_count = 0;
    work->contradicts = false;
    admit(solver, &goal);

    bool is_taken[MAX_FACTS_SEARCHED] = {0};
    for (uint32_t known = 0; known != work->unknown_count;) {
        known = work->unknown_count;
        const Fact *fact = facts;
        for (uint32_t i = 0; fact && i < MAX_FACTS_SEARCHED; i++, fact = fact->earlier) {
            if (is_taken[i] || count_used(work, &fact->form) == 0) continue;
            is_taken[i] = true;
            if (work->rows.count <= MAX_FACTS_USED) admit(solver, &fact->form);
        }
    }
}

/* Small factors first: removing an unknown whose factors are 1 loses nothing. */
static uint32_t choose_unknown(const Elimination *work, Unknown kept) {
    uint32_t best = NO_UNKNOWN;
    int64_t least = UNBOUNDED;
    for (uint32_t i = 0; i < work->unknown_count; i++) {
        if (work->unknowns[i] == kept) continue;
        int64_t largest = 0;
        for (uint32_t j = 0; j < work->rows.count; j++) {
            int64_t factor = linear_factor(&work->rows.items[j], work->unknowns[i]);
            largest = (int64_t)max_u64(largest, llabs(factor));
        }
        if (largest > least) continue;
        least = largest;
        best = i;
    }
    return best;
}

static void take_rows_with(Elimination *work, Unknown unknown) {
    uint32_t count = work->rows.count;
    work->rows.count = work->below.count = work->above.count = 0;
    for (uint32_t i = 0; i < count; i++) {
        int64_t factor = linear_factor(&work->rows.items[i], unknown);
        Rows *rows = factor > 0 ? &work->below : factor < 0 ? &work->above : &work->rows;
        rows->items[rows->count++] = work->rows.items[i];
    }
}

static void add_rows_at(Solver *solver, const Rows *rows, Unknown unknown, int64_t end) {
    if (llabs(end) == UNBOUNDED) return;
    for (uint32_t i = 0; i < rows->count; i++) {
        add_row(solver, linear_substitute(rows->items[i], unknown, linear_constant(end)));
    }
}

static void eliminate(Solver *solver, Unknown unknown) {
    Elimination *work = solver->scratch;
    take_rows_with(work, unknown);
    for (uint32_t i = 0; i < work->below.count; i++) {
        for (uint32_t j = 0; j < work->above.count && !work->contradicts; j++) {
            const Linear *below = &work->below.items[i], *above = &work->above.items[j];
            int64_t rise = linear_factor(below, unknown), fall = -linear_factor(above, unknown);
            int64_t common = greatest_common_divisor(rise, fall);
            add_row(solver, linear_combine(below, fall / common, above, rise / common));
        }
    }
    add_rows_at(solver, &work->below, unknown, solver->unknowns.items[unknown].high);
    add_rows_at(solver, &work->above, unknown, solver->unknowns.items[unknown].low);
}

static void eliminate_all_but(Solver *solver, Unknown kept) {
    Elimination *work = solver->scratch;
    while (!work->contradicts && solver->effort > 0) {
        uint32_t chosen = choose_unknown(work, kept);
        if (chosen == NO_UNKNOWN) return;
        Unknown unknown = work->unknowns[chosen];
        work->unknowns[chosen] = work->unknowns[--work->unknown_count];
        eliminate(solver, unknown);
    }
}

bool solver_proves(Solver *solver, const Fact *facts, Linear form) {
    if (is_evident(solver, &form)) return true;
    if (form.lost || !facts || rough_top(solver, &form, 1) < 0) return false;
    gather(solver, facts, linear_plus(linear_times(form, -1), -1));
    eliminate_all_but(solver, NO_UNKNOWN);
    return solver->scratch->contradicts;
}

bool solver_proves_within(Solver *solver, const Fact *facts, Linear form, Interval interval) {
    return solver_proves(solver, facts, linear_plus(form, -interval.low)) &&
           solver_proves(solver, facts, linear_subtract(linear_constant(interval.high), form));
}

/* The latest fork from `first` on about an unknown of the form, or else of a fact about those. */
static const Fact *find_fork(Solver *solver, const Fact *facts, const Fact *first, Linear form) {
    const Fact *connected = NULL;
    gather(solver, facts, form);
    for (uint32_t i = 0; first && i < MAX_FACTS_SEARCHED; i++, first = first->earlier) {
        if (!first->fork) continue;
        if (linear_factor(&form, first->fork->unknown)) return first;
        if (!connected && is_used(solver->scratch, first->fork->unknown)) connected = first;
    }
    return connected;
}

static bool proves_in_cases(Solver *solver, const Fact *facts, const Fact *first, Linear form,
                            uint32_t forks_left) {
    if (solver_proves(solver, facts, form)) return true;
    if (form.lost || forks_left == 0 || solver->effort <= 0) return false;
    const Fact *at = find_fork(solver, facts, first, form);
    for (int i = 0; at && i < 2; i++) {
        const Fact *supposed = facts;
        for (const Fact *fact = at->fork->cases[i]; fact != at->earlier; fact = fact->earlier)
            supposed = solver_assume(solver, supposed, fact->form);
        if (!proves_in_cases(solver, supposed, at->earlier, form, forks_left - 1)) return false;
    }
    return at != NULL;
}

bool solver_proves_by_cases(Solver *solver, const Fact *facts, Linear form) {
    return proves_in_cases(solver, facts, facts, form, MAX_FORKS_TAKEN);
}

/* What is left of `top <= form` when all else is eliminated bounds the form from above. */
static int64_t find_top(Solver *solver, const Fact *facts, Linear form) {
    int64_t best = rough_top(solver, &form, 1);
    if (form.lost || form.count == 0 || !facts) return best;
    Linear top = solver_unknown(solver, ANY_NUMBER);
    gather(solver, facts, linear_subtract(form, top));
    eliminate_all_but(solver, top.terms[0].unknown);
    const Rows *rows = &solver->scratch->rows;
    for (uint32_t i = 0; i < rows->count; i++) {
        const Linear *row = &rows->items[i];
        bool bounds_top = row->count == 1 && linear_factor(row, top.terms[0].unknown) == -1;
        if (bounds_top && row->constant < best) best = row->constant;
    }
    solver->unknowns.count--;
    return best;
}

Interval solver_range(Solver *solver, const Fact *facts, Linear form) {
    return (Interval){-find_top(solver, facts, linear_times(form, -1)),
                      find_top(solver, facts, form)};
}

static const Fact *common_beginning(const Fact *a, const Fact *b) {
    while (a && b && a != b) {
        if (a->depth > b->depth) {
            a = a->earlier;
        } else {
            b = b->earlier;
        }
    }
    return a == b ? a : NULL;
}

static const Fact *carry(Solver *solver, const Fact *both, const Fact *from, const Fact *other) {
    const Fact *common = common_beginning(from, other);
    if (other == common) return both; /* it knows nothing that `both` does not */
    for (uint32_t i = 0; from != common && i < MAX_FACTS_CARRIED; from = from->earlier) {
        i += !from->fork;
        if (solver_proves(solver, other, from->form))
            both = solver_assume(solver, both, from->form);
    }
    return both;
}

const Fact *solver_either(Solver *solver, const Fact *a, const Fact *b) {
    return carry(solver, carry(solver, common_beginning(a, b), a, b), b, a);
}
