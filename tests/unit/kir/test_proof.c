/* Each kernel is proved safe with exactly the memory that it needs, and not with a byte less. */
#include "unit.h"

#include "kir/analysis/sites.h"
#include "subject.h"

#define LEAVE_UNLESS_BELOW(a, b) "setp.ge.s32 %q, " a ", " b "; @%q ret;"

static void assert_needs_exactly(const char *body, int32_t n, uint64_t ints) {
    assert_int_equal(needs_of(body, n, ints * 4), 0);
    assert_int_equal(needs_of(body, n, ints * 4 - 1), NEED_BOUNDS);
}

static void test_the_grid_and_a_test(void **state) {
    (void)state;
    assert_needs_exactly(STORE("%i"), 0, BLOCKS * THREADS);
    assert_needs_exactly(LEAVE_UNLESS_BELOW("%i", "%n") STORE("%i"), 100, 100);
    assert_needs_exactly("min.s32 %j, %i, %n;" STORE("%j"), 100, 101);
    assert_needs_exactly("sub.s32 %j, %i, 5; setp.ge.u32 %q, %j, %n; @%q ret;" STORE("%j"), 9, 9);
}

static void test_division_and_masks(void **state) {
    (void)state;
    assert_needs_exactly("shr.u32 %j, %i, 3;" STORE("%j"), 0, 16);
    assert_needs_exactly("and.b32 %j, %i, 12;" STORE("%j"), 0, 13);
    assert_needs_exactly("rem.s32 %j, %i, %n;" STORE("%j"), 7, 7);
}

static void test_partners_by_exclusive_or(void **state) {
    (void)state;
    assert_needs_exactly(LEAVE_UNLESS_BELOW("%i", "%n") "xor.b32 %j, %i, 2;" STORE("%j"), 100, 100);
    assert_needs_exactly("shl.b32 %j, %t, 2; xor.b32 %j, %j, 16; mad.wide.u32 %at, %j, 1, %p;"
                         "st.global.u32 [%at], 0;",
                         0, THREADS);
}

static void test_a_neighbour_that_is_chosen_at_the_edge(void **state) {
    (void)state;
    assert_needs_exactly("setp.gt.s32 %q, %i, 0; selp.b32 %j, -1, 0, %q; add.s32 %j, %j, %i;" //
                         STORE("%j"),
                         0, BLOCKS * THREADS - 1);
    assert_needs_exactly("max.s32 %j, %i, %n; sub.s32 %j, %j, %i;" STORE("%j"), 9, 10);
}

static void test_two_signs_in_one_test(void **state) {
    (void)state;
    assert_needs_exactly("sub.s32 %i, %t, 3; sub.s32 %j, %j, 1; or.b32 %k, %i, %j;"
                         "setp.lt.s32 %q, %k, 0; @%q ret; add.s32 %i, %i, %j;" STORE("%i"),
                         0, THREADS - 3 + BLOCKS - 2);
}

static void test_loops(void **state) {
    (void)state;
    assert_needs_exactly(LEAVE_UNLESS_BELOW("%i", "%n") "again:" STORE("%i") //
                         "add.s32 %i, %i, 128; setp.lt.s32 %q, %i, %n; @%q bra again;",
                         1000, 1000);
    assert_needs_exactly(
        "again:" STORE("%i") //
        "add.s32 %i, %i, 3; sub.s32 %n, %n, 2; setp.ne.s32 %q, %n, 0; @%q bra again;",
        10, 128 + 4 * 3);
    assert_needs_exactly("again: add.s32 %j, %t, %n;" STORE("%j") //
                         "shr.u32 %n, %n, 1; setp.ne.s32 %q, %n, 0; @%q bra again;",
                         64, THREADS + 64);
}

static void test_the_shape_that_the_kernel_itself_names(void **state) {
    (void)state;
    uint64_t bytes = sizeof(int) * BLOCKS * 256;
    const char *alone = ".blocksareclusters .reqntid 256 .reqnctapercluster 1";
    assert_int_equal(needs_with(alone, STORE("%i"), 0, bytes), 0);
    assert_int_equal(needs_with(alone, STORE("%i"), 0, bytes - 1), NEED_BOUNDS);
    const char *in_pairs = ".blocksareclusters .reqntid 256 .reqnctapercluster 2";
    assert_int_equal(needs_with(in_pairs, STORE("%i"), 0, 2 * bytes - 1), NEED_BOUNDS);
}

static void test_a_copy_that_reads_less_than_it_writes(void **state) {
    (void)state;
    assert_needs_exactly(".shared .align 16 .b8 tile[16];"
                         "cp.async.ca.shared.global [tile], [%p], 16, 12;",
                         0, 3);
}

static void test_what_is_unsafe_keeps_its_guard(void **state) {
    (void)state;
    static const char *const bodies[] = {
        "sub.s32 %j, %i, 1;" STORE("%j"),
        "ld.global.u32 %j, [%p];" LEAVE_UNLESS_BELOW("%j", "%n") STORE("%j"),
        "mul.lo.s32 %j, %i, 1073741824;" LEAVE_UNLESS_BELOW("%j", "%n") STORE("%j"),
        "again:" STORE("%i") "add.s32 %i, %i, 1; sub.s32 %n, %n, 2;" /* an odd count misses 0 */
                             "setp.ne.s32 %q, %n, 0; @%q bra again;",
        "again:" STORE("%i") "add.s32 %i, %i, 2147483600; setp.lt.s32 %q, %i, %n; @%q bra again;",
    };
    for (size_t i = 0; i < COUNT_OF(bodies); i++)
        assert_int_equal(needs_of(bodies[i], 9, MIB), NEED_BOUNDS);
    assert_int_equal(needs_of("mad.wide.s32 %at, %i, 2, %p; st.global.u32 [%at], 0;", 0, MIB),
                     NEED_ALIGNMENT);
}

#define LOAD(index) "mad.wide.s32 %at, " index ", 4, %p; ld.global.u32 %k, [%at];"

static void assert_writes(const char *body, int32_t n, KirSharing sharing, uint64_t ints,
                          bool is_exact) {
    KirFootprint footprint = footprint_of(body, n, MIB);
    assert_int_equal(footprint.count, 1);
    assert_int_equal(footprint.buffers[0].sharing, sharing);
    KirRange written = footprint.buffers[0].written;
    assert_int_equal(written.extent.base, BASE);
    assert_int_equal(written.extent.size, ints * 4);
    assert_int_equal(written.is_exact, is_exact);
}

static void test_threads_with_parts_of_their_own(void **state) {
    (void)state;
    assert_writes(LEAVE_UNLESS_BELOW("%i", "%n") LOAD("%i") STORE("%i"), 100, KIR_PER_THREAD, 100,
                  true);
    assert_writes(LEAVE_UNLESS_BELOW("%i", "%n") "again:" STORE("%i") //
                  "add.s32 %i, %i, 128; setp.lt.s32 %q, %i, %n; @%q bra again;",
                  1000, KIR_PER_THREAD, 1000, true);
    assert_writes(LEAVE_UNLESS_BELOW("%t", "%n") "mad.lo.s32 %i, %j, %n, %t;" STORE("%i"), 20,
                  KIR_PER_THREAD, 80, true);
    assert_writes("mul.lo.s32 %i, %i, 2;" STORE("%i") "st.global.u32 [%at+4], 0;", 0,
                  KIR_PER_THREAD, 256, true);
    assert_writes("setp.ne.u32 %q, %t, 0; @%q ret;" STORE("%j"), 0, KIR_PER_THREAD, BLOCKS, true);
}

static void test_writes_that_may_leave_gaps(void **state) {
    (void)state;
    assert_writes("mul.lo.s32 %i, %i, 2;" STORE("%i"), 0, KIR_PER_THREAD, 255, false);
    assert_writes(LOAD("%i") "setp.eq.u32 %q, %k, 7; @%q ret;" STORE("%i"), 0, KIR_PER_THREAD, 128,
                  false);
}

static void test_threads_that_meet(void **state) {
    (void)state;
    assert_writes(STORE("%j"), 0, KIR_PER_BLOCK, BLOCKS, true);
    assert_writes(STORE("%t"), 0, KIR_SHARED_BY_GRID, THREADS, true);
    assert_writes(STORE("%i") "ld.global.u32 %k, [%at+4];", 0, KIR_SHARED_BY_GRID, 128, true);
    assert_writes("mad.lo.s32 %i, %j, %n, %t;" STORE("%i"), 31, KIR_SHARED_BY_GRID, 125, true);
    assert_writes(STORE("%i") "ld.global.u64 %at, [%at]; ld.global.u32 %k, [%at];", 0,
                  KIR_SHARED_BY_GRID, 128, true);
}

static void test_two_buffers_in_one_object(void **state) {
    (void)state;
    KirFootprint footprint = footprint_of(LOAD("%t") "add.s32 %i, %i, %n;" STORE("%i"), 32, MIB);
    assert_int_equal(footprint.count, 2);
    assert_int_equal(footprint.buffers[0].sharing, KIR_READ_ONLY);
    assert_int_equal(footprint.buffers[0].read.extent.size, 4 * THREADS);
    assert_int_equal(footprint.buffers[1].sharing, KIR_PER_THREAD);
    assert_false(footprint.reads_elsewhere || footprint.writes_elsewhere);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_grid_and_a_test),
        cmocka_unit_test(test_division_and_masks),
        cmocka_unit_test(test_partners_by_exclusive_or),
        cmocka_unit_test(test_a_neighbour_that_is_chosen_at_the_edge),
        cmocka_unit_test(test_two_signs_in_one_test),
        cmocka_unit_test(test_loops),
        cmocka_unit_test(test_threads_with_parts_of_their_own),
        cmocka_unit_test(test_writes_that_may_leave_gaps),
        cmocka_unit_test(test_threads_that_meet),
        cmocka_unit_test(test_two_buffers_in_one_object),
        cmocka_unit_test(test_the_shape_that_the_kernel_itself_names),
        cmocka_unit_test(test_a_copy_that_reads_less_than_it_writes),
        cmocka_unit_test(test_what_is_unsafe_keeps_its_guard)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
