/* Decides what follows from linear inequalities over whole numbers.
 *
 * Each unknown has an interval that always holds, and a path through the code adds facts. An answer
 * may be weaker than the truth, never wrong: when its effort is spent the solver proves no more. */
#pragma once

#include "base/array.h"
#include "kir/prover/linear.h"

#define UNBOUNDED INT64_MAX

/* Both ends are included, unless they are -UNBOUNDED or UNBOUNDED. */
typedef struct Interval {
    int64_t low, high;
} Interval;

#define ANY_NUMBER ((Interval){-UNBOUNDED, UNBOUNDED})

/* `form >= 0`, and all the earlier facts. Paths share their beginnings; null is no fact. */
typedef struct Fact {
    Linear form;
    const struct Fact *earlier;
    uint32_t depth;
    const struct FactFork *fork; /* in the place of a form */
} Fact;

/* An unknown that is one of two things. Each case continues the facts before the fork. */
typedef struct FactFork {
    Unknown unknown;
    const Fact *cases[2];
} FactFork;

typedef struct Solver {
    Arena *arena;
    ARRAY(Interval) unknowns;
    int64_t effort; /* what is left, in steps of about the time that combining two forms takes */
    struct Elimination *scratch;
} Solver;

/* A new unknown, or a constant if the interval has one value. */
Linear solver_unknown(Solver *solver, Interval interval);

/* Adds `form >= 0`. */
const Fact *solver_assume(Solver *solver, const Fact *facts, Linear form);

/* Adds that `result`, whose last unknown is new, is `values[i]` in whichever case holds. */
const Fact *solver_fork(Solver *solver, const Fact *facts, Linear result, const Fact *cases[2],
                        const Linear values[2]);

/* Whether `form >= 0` follows. */
bool solver_proves(Solver *solver, const Fact *facts, Linear form);
bool solver_proves_within(Solver *solver, const Fact *facts, Linear form, Interval interval);

/* As solver_proves, at more cost: it also goes through the cases of a few forks. */
bool solver_proves_by_cases(Solver *solver, const Fact *facts, Linear form);

/* From the unknowns' intervals alone, which is quick and holds on every path. */
Interval solver_rough_range(const Solver *solver, const Linear *form);
Interval solver_range(Solver *solver, const Fact *facts, Linear form);

/* The facts that hold after either of two paths. */
const Fact *solver_either(Solver *solver, const Fact *a, const Fact *b);
