/* Arithmetic that is not linear. Its result is a new unknown, with facts that tie it to the
 * operands: a quotient q of x by 4 has 4q <= x <= 4q + 3. */
#include "kir/prover/internal.h"

#include <stdlib.h>

const Linear *keep(Prover *prover, Linear form) {
    return form.lost ? NULL : arena_copy(&prover->arena, &form, sizeof form);
}

PtxType signed_type(PtxType type) {
    uint32_t size = ptx_type_size(type);
    return size == 1 ? PTX_S8 : size == 2 ? PTX_S16 : size == 4 ? PTX_S32 : PTX_S64;
}

static Interval type_range(PtxType type, int64_t widest) {
    uint32_t bits = ptx_types[type].bits;
    bool is_signed = ptx_is_signed(type);
    if (bits >= 64) return (Interval){is_signed ? -widest : 0, widest};
    int64_t values = (int64_t)1 << bits;
    return is_signed ? (Interval){-values / 2, values / 2 - 1} : (Interval){0, values - 1};
}

Linear any_of_type(Prover *prover, PtxType type) {
    return solver_unknown(&prover->solver, type_range(type, UNBOUNDED));
}

/* The number that the bits stand for in `type`, or a lost one if they may have wrapped. */
Linear read_as(Prover *prover, const Fact *facts, Linear form, PtxType type) {
    Interval range = type_range(type, LARGEST_NUMBER);
    if (linear_is_constant(form) && ptx_types[type].bits < 64) {
        uint64_t place = (uint64_t)form.constant - (uint64_t)range.low;
        return linear_constant(range.low + (int64_t)(place & (uint64_t)(range.high - range.low)));
    }
    return solver_proves_within(&prover->solver, facts, form, range) ? form : LINEAR_LOST;
}

/* The same, with a new unknown in place of a lost number. */
Linear exactly_as(Prover *prover, const Fact *facts, Linear form, PtxType type) {
    form = read_as(prover, facts, form, type);
    return form.lost ? any_of_type(prover, type) : form;
}

Linear product(Prover *prover, const Fact *facts, Linear a, Linear b) {
    if (linear_is_constant(a)) return linear_times(b, a.constant);
    if (linear_is_constant(b)) return linear_times(a, b.constant);
    Interval left = solver_range(&prover->solver, facts, a);
    Interval right = solver_range(&prover->solver, facts, b);
    Interval range;
    if (left.low < 0 || right.low < 0 || left.high == UNBOUNDED || right.high == UNBOUNDED ||
        __builtin_mul_overflow(left.low, right.low, &range.low) ||
        __builtin_mul_overflow(left.high, right.high, &range.high)) {
        return LINEAR_LOST;
    }
    return solver_unknown(&prover->solver, range);
}

static Interval divide_range(Interval range, int64_t divisor) {
    if (range.low != -UNBOUNDED) range.low = floor_divide(range.low, divisor);
    if (range.high != UNBOUNDED) range.high = floor_divide(range.high, divisor);
    return range;
}

/* `x / 32` and `x % 32` must share one unknown. */
static Linear quotient_unknown(Prover *prover, Linear dividend, int64_t divisor) {
    for (size_t i = prover->quotients.count; i-- > 0;) {
        const Quotient *known = &prover->quotients.items[i];
        if (known->divisor == divisor && linear_equal(&known->dividend, &dividend))
            return known->result;
    }
    Interval range = divide_range(solver_rough_range(&prover->solver, &dividend), divisor);
    Linear result = solver_unknown(&prover->solver, range);
    ARENA_PUSH(&prover->arena, &prover->quotients, (Quotient){dividend, result, divisor});
    return result;
}

/* Rounded down; `divisor` is positive. Terms that it divides need no unknown. */
Linear quotient(Prover *prover, const Fact **facts, Linear dividend, int64_t divisor) {
    if (dividend.lost) return dividend;
    Linear whole = linear_whole_part(dividend, divisor);
    Linear rest = linear_combine(&dividend, 1, &whole, -divisor);
    if (rest.lost) return rest;
    Interval range = divide_range(solver_range(&prover->solver, *facts, rest), divisor);
    if (range.low == range.high) return linear_plus(whole, range.low);

    Linear part = quotient_unknown(prover, rest, divisor);
    Linear left_over = linear_combine(&rest, 1, &part, -divisor);
    *facts = solver_assume(&prover->solver, *facts, left_over);
    *facts = solver_assume(&prover->solver, *facts,
                           linear_subtract(linear_constant(divisor - 1), left_over));
    return linear_add(whole, part);
}

Linear modulo(Prover *prover, const Fact **facts, Linear dividend, int64_t divisor) {
    Linear whole = quotient(prover, facts, dividend, divisor);
    return linear_combine(&dividend, 1, &whole, -divisor);
}

Linear minimum(Prover *prover, const Fact **facts, Linear a, Linear b) {
    Solver *solver = &prover->solver;
    if (solver_proves(solver, *facts, linear_subtract(b, a))) return a;
    if (solver_proves(solver, *facts, linear_subtract(a, b))) return b;
    Interval left = solver_range(solver, *facts, a), right = solver_range(solver, *facts, b);
    Linear least =
        solver_unknown(solver, (Interval){left.low < right.low ? left.low : right.low,
                                          left.high < right.high ? left.high : right.high});
    *facts = solver_assume(solver, *facts, linear_subtract(a, least));
    *facts = solver_assume(solver, *facts, linear_subtract(b, least));
    if (least.count > 0)
        *facts =
            solver_fork(solver, *facts, least, (const Fact *[]){*facts, *facts}, (Linear[]){a, b});
    return least;
}

/* Some number from 0 to `limit`, or a lost one if that may be negative. */
Linear up_to(Prover *prover, const Fact **facts, Linear limit) {
    Interval range = solver_range(&prover->solver, *facts, limit);
    if (range.low < 0) return LINEAR_LOST;
    Linear some = solver_unknown(&prover->solver, (Interval){0, range.high});
    *facts = solver_assume(&prover->solver, *facts, linear_subtract(limit, some));
    return some;
}

static bool proves_equal(Prover *prover, const Fact *facts, Linear a, Linear b) {
    return solver_proves_within(&prover->solver, facts, linear_subtract(a, b), (Interval){0, 0});
}

/* A number that is `a` on one path and `b` on the other. It keeps the terms that they share, such
 * as an array's address, and the step of the rest, which is their alignment. */
Linear either(Prover *prover, const Fact *a_facts, Linear a, const Fact *b_facts, Linear b) {
    if (a.lost || b.lost) return LINEAR_LOST;
    if (linear_equal(&a, &b) || proves_equal(prover, b_facts, a, b)) return a;
    if (proves_equal(prover, a_facts, a, b)) return b;

    Linear shared = linear_constant(a.constant);
    for (uint32_t i = 0; i < a.count; i++) {
        if (linear_factor(&b, a.terms[i].unknown) == a.terms[i].factor)
            shared.terms[shared.count++] = a.terms[i];
    }
    a = linear_subtract(a, shared);
    b = linear_subtract(b, shared);
    if (b.lost) return b;
    int64_t step = greatest_common_divisor(linear_step(&a), linear_step(&b));
    step = greatest_common_divisor(step, b.constant);
    Interval range = solver_range(&prover->solver, a_facts, linear_divide(a, step));
    Interval other = solver_range(&prover->solver, b_facts, linear_divide(b, step));
    if (other.low < range.low) range.low = other.low;
    if (other.high > range.high) range.high = other.high;
    Linear steps = solver_unknown(&prover->solver, range);
    return linear_combine(&shared, 1, &steps, step);
}
