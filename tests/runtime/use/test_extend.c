// Two windows joined must give what one window over both would.
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "runtime/use/extend.h"

static UseRow disk_row(Arena *arena, double seconds, double requests, double latency) {
    UseRow row = {.resource = RESOURCE_DISK, .verdict = VERDICT_OK};
    vec_push(arena, &row.readings, (Reading){"reads", UNIT_RATE, requests / seconds});
    vec_push(arena, &row.readings, (Reading){"writes", UNIT_RATE, 0});
    vec_push(arena, &row.readings, (Reading){"latency", UNIT_DURATION, latency});
    return row;
}

static void latency_is_a_mean_over_requests(void **state) {
    (void)state;
    Arena arena = {0};
    UseRow row = disk_row(&arena, 1, 990, 1e6), later = disk_row(&arena, 3, 10, 101e6);
    use_row_extend(&row, &later, 0.75);
    assert_float_equal(reading_value(&row.readings, "latency"), 2e6, 1);
    assert_float_equal(reading_value(&row.readings, "reads"), 250, 1e-3);
    UseRow idle = disk_row(&arena, 4, 0, NAN);
    use_row_extend(&row, &idle, 0.5);
    assert_float_equal(reading_value(&row.readings, "latency"), 2e6, 1);
    assert_float_equal(reading_value(&row.readings, "reads"), 125, 1e-3);
    arena_free(&arena);
}

static void counts_add_up_whichever_window_is_worse(void **state) {
    (void)state;
    for (int worse = 0; worse < 2; worse++) {
        Arena arena = {0};
        UseRow rows[] = {{.errors = NAN, .verdict = VERDICT_OK},
                         {.errors = 2, .verdict = VERDICT_OK}};
        rows[worse].verdict = VERDICT_ERRORS;
        vec_push(&arena, &rows[0].readings, (Reading){"limit_hits", UNIT_NONE, 7});
        vec_push(&arena, &rows[1].readings, (Reading){"limit_hits", UNIT_NONE, 1});
        use_row_extend(&rows[0], &rows[1], 0.5);
        assert_int_equal(rows[0].verdict, VERDICT_ERRORS);
        assert_true(rows[0].errors == 2);
        assert_true(reading_value(&rows[0].readings, "limit_hits") == 8);
        arena_free(&arena);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(latency_is_a_mean_over_requests),
        cmocka_unit_test(counts_add_up_whichever_window_is_worse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
