// Scaling and the reading of `useq stat`, on figures that a machine with no PMU cannot produce.
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "tools/stat/reading.h"
#include "tools/stat/tables.h"

#define assert_near(actual, expected) assert_true(fabs((actual) - (expected)) <= 1e-9 * (expected))

static void a_shared_counter_is_scaled_up(void **state) {
    (void)state;
    Amount amount = event_scale(&(EventCount){1000, 400, 100}, 1);
    assert_near(amount.value, 4000);
    assert_near(amount.counted, 0.25);
    // The product of this count and time does not fit in 64 bits.
    assert_near(event_scale(&(EventCount){1ULL << 50, 1ULL << 41, 1ULL << 40}, 1).value, 0x1p51);
}

static void each_thread_is_scaled_by_itself(void **state) {
    (void)state;
    EventCount threads[] = {{900, 100, 100}, {10, 100, 10}, {0, 0, 0}, {0, 200, 0}};
    assert_near(event_scale(threads, 3).value, 1000);
    assert_near(event_scale(threads, 4).value, 2000);
    assert_near(event_scale(threads, 4).counted, 110.0 / 400);
}

static void no_counter_is_unknown_and_no_running_is_zero(void **state) {
    (void)state;
    assert_true(isnan(event_scale(&(EventCount){0, 500, 0}, 1).value));
    assert_true(event_scale(&(EventCount){0, 0, 0}, 1).value == 0);
}

static void time_on_another_kind_of_core_is_not_multiplexing(void **state) {
    (void)state;
    EventCount whole = event_join_cores((EventCount[]){{600, 100, 30}, {400, 100, 70}}, 2);
    assert_near(event_scale(&whole, 1).value, 1000);
    assert_near(event_scale(&whole, 1).counted, 1);
}

typedef struct {
    double on_cpu, queued;                   // of one second
    double ipc, cache_misses, branch_misses; // the misses are in 1,000 instructions
    const char *name, *words;
} Case;

static StatFigures figures_for(const Case *example) {
    StatFigures figures = stat_unknown();
    Amount *of = figures.of;
    of[STAT_ELAPSED].value = 1e9;
    of[STAT_ON_CPU].value = example->on_cpu * 1e9;
    of[STAT_QUEUED].value = example->queued * 1e9;
    of[STAT_CYCLES].value = isnan(example->ipc) ? NAN : 3 * of[STAT_ON_CPU].value;
    of[STAT_INSTRUCTIONS].value = of[STAT_CYCLES].value * example->ipc;
    of[STAT_CACHE_MISSES].value = of[STAT_INSTRUCTIONS].value * example->cache_misses / 1000;
    of[STAT_BRANCH_MISSES].value = of[STAT_INSTRUCTIONS].value * example->branch_misses / 1000;
    stat_add_ratios(&figures);
    return figures;
}

static void expect_reading(StatFigures figures, const char *name, const char *words) {
    Arena arena = {0};
    stat_add_ratios(&figures);
    StatReading reading = stat_reading(&arena, &figures);
    assert_string_equal(reading.name, name);
    if (!strstr(reading.evidence, words))
        fail_msg("`%s` is not in: %s", words, reading.evidence);
    arena_free(&arena);
}

static void each_kind_of_program_gets_its_reading(void **state) {
    (void)state;
    static const Case cases[] = {
        {1, 0, 0.1, 50, 0.1, "memory-bound", "cache misses is 50%"},
        {1, 0, 0.8, 0.1, 40, "branch-bound", "branch misses 48%"},
        {1, 0, 1.4, 0.1, 20, "branch-bound", "IPC is 1.4"},
        {1, 0, 0.5, 5, 60, "branch-bound", "cache misses is 25%"},
        {1, 0, 0.5, 12, 30, "memory-bound", "branch misses 22.5%"},
        {1, 0, 3.2, 0.1, 0.5, "compute-bound", "less work"},
        {1, 0, 2.5, 4, 0.1, "compute-bound", "IPC is 2.5"}, // its misses are prefetched
        {1, 0, 0.3, 0.1, 0.1, "compute-bound", "Neither explains"},
        {8, 1, 3.2, 0.1, 0.5, "compute-bound", "800%"},
        {0.05, 0.01, 0.1, 50, 0.1, "waiting", "blocked"},
        {0.3, 0.7, 3, 0, 0, "waiting", "for a CPU"},
        {2, 14, 3, 0, 0, "waiting", "for a CPU"},
        {0.1, NAN, NAN, NAN, NAN, "waiting", "does not say why"},
        {1, 0, NAN, NAN, NAN, "on-cpu", "cycles and instructions"},
        {1, 0, 0.4, NAN, 40, "on-cpu", "cache misses"},
        {1, 0, 2, 0.1, NAN, "on-cpu", "branch misses"},
        {1, 0, 3, NAN, 0.1, "compute-bound", "cache misses is unknown"},
        {NAN, NAN, NAN, NAN, NAN, "unknown", "counted"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_reading(figures_for(&cases[i]), cases[i].name, cases[i].words);
}

// On AMD Zen, a loop over 16 MiB misses L2 all the time and never leaves L3.
static void an_inner_cache_s_misses_are_no_trips_to_memory(void **state) {
    (void)state;
    assert_true(cache_events_are_last_level("processor\t: 0\nvendor_id\t: GenuineIntel\n"));
    assert_false(cache_events_are_last_level("processor\t: 0\nvendor_id\t: AuthenticAMD\n"));
    assert_false(cache_events_are_last_level("processor\t: 0\nvendor_id\t: HygonGenuine\n"));
    assert_false(cache_events_are_last_level(NULL));
    static const Case cases[] = {
        {1, 0, 0.5, 50, 0.1, "on-cpu", "inner cache"},
        {1, 0, 0.3, 0.1, 0.1, "compute-bound", "cache misses is at most 0.3%"},
        {1, 0, 0.8, 0.1, 40, "branch-bound", "branch misses 48%"},
    };
    for (const Case *example = cases; example < cases + COUNT_OF(cases); example++) {
        StatFigures figures = figures_for(example);
        figures.of[STAT_CACHE_MISSES].is_inner_cache = true;
        expect_reading(stat_mean(&figures, 1), example->name, example->words);
    }
}

static void thin_evidence_gives_no_reading(void **state) {
    (void)state;
    const StatFigures whole = figures_for(&(Case){1, 0, 0.1, 50, .branch_misses = 0.1});
    StatFigures figures = whole;
    figures.of[STAT_INSTRUCTIONS].counted = 0.01;
    expect_reading(figures, "on-cpu", "cycles and instructions");
    figures = whole;
    figures.of[STAT_CYCLES].value = 1e6;
    expect_reading(figures, "on-cpu", "so short");
    figures = whole;
    figures.of[STAT_CYCLES].is_user_only = true;
    figures.of[STAT_USER].value = 1e8;
    figures.of[STAT_SYSTEM].value = 9e8;
    expect_reading(figures, "on-cpu", "in the kernel");
    figures.of[STAT_ON_CPU] = (Amount){1e7, 1, .is_lower_bound = true};
    expect_reading(figures, "unknown", "counted");
    figures.of[STAT_ELAPSED].value = 1e7;
    expect_reading(figures, "unknown", "too short");
}

static void repeats_give_a_mean_and_a_spread(void **state) {
    (void)state;
    StatFigures runs[3];
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        runs[i] = stat_unknown();
        runs[i].of[STAT_CYCLES].value = 100 * (double)(i + 1);
        runs[i].of[STAT_INSTRUCTIONS].value = 300;
        runs[i].of[STAT_BRANCHES].value = i ? 5 : NAN;
    }
    StatFigures mean = stat_mean(runs, 3);
    assert_near(mean.of[STAT_IPC].value, 1.5);
    assert_true(isnan(mean.of[STAT_BRANCHES].value));
    assert_true(isnan(stat_spread(runs, 3, STAT_BRANCHES).least));
    StatSpread spread = stat_spread(runs, 3, STAT_CYCLES);
    assert_near(spread.deviation, 0.5);
    assert_true(spread.least == 100 && spread.most == 300);
}

static void a_scaled_figure_says_so(void **state) {
    (void)state;
    Arena arena = {0};
    StatRun run = {.figures = stat_unknown()};
    run.figures.of[STAT_CYCLES] = event_scale(&(EventCount){1000, 400, 100}, 1);
    ResultTable table = stat_counters_table(&arena, &run, 1, "it");
    const Value *cells = table.rows.items[STAT_CYCLES];
    assert_true(value_as_real(&cells[1]) == 4000);
    assert_string_equal(cells[2].string.bytes, "scaled from 25%");
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shared_counter_is_scaled_up),
        cmocka_unit_test(each_thread_is_scaled_by_itself),
        cmocka_unit_test(no_counter_is_unknown_and_no_running_is_zero),
        cmocka_unit_test(time_on_another_kind_of_core_is_not_multiplexing),
        cmocka_unit_test(each_kind_of_program_gets_its_reading),
        cmocka_unit_test(an_inner_cache_s_misses_are_no_trips_to_memory),
        cmocka_unit_test(thin_evidence_gives_no_reading),
        cmocka_unit_test(repeats_give_a_mean_and_a_spread),
        cmocka_unit_test(a_scaled_figure_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
