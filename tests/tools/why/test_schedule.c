// How a run shares out its time. The clock and the steps are simulated, so nothing here waits.
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "host/kernel/clock.h"
#include "tools/why/diagnosis_state.h"

#define SECOND NANOSECONDS_PER_SECOND
#define DURATION (10 * SECOND)
#define START (1000 * SECOND)

// Stands for a step's pid, descriptor and clock.
enum { FIRST_ID = 1000 };

typedef struct {
    uint64_t compiled, traced;
    double max_overhead;
    bool is_running, is_stopped, is_yielding;
} FakeStep;

static struct {
    uint64_t now, compile_time; // of a step that lasts; any other needs next to none
    bool counters_answer, is_at_limit;
    double max_overhead;
    bool seems_idle, has_idle_cpu; // at the first look, and afterwards
    unsigned most_compiling;       // of the steps that last, at once
    FakeStep steps[STEP_COUNT];
} world;

static uint64_t left_to_compile(StepKind kind) {
    return (steps[kind].lasts ? world.compile_time : MILLISECOND) - world.steps[kind].compiled;
}

// The linker sends the diagnosis's calls to these.
#define FAKE(type, name, ...)                                                                      \
    type fake_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                        \
    type fake_##name(__VA_ARGS__)
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters, readability-non-const-parameter)

FAKE(int, clock_gettime, clockid_t clock, struct timespec *time) {
    *time = clock_timespec(clock >= FIRST_ID         ? world.steps[clock - FIRST_ID].compiled
                           : clock == CLOCK_BOOTTIME ? world.now
                                                     : 0);
    return 0;
}

FAKE(int, clock_getcpuclockid, pid_t pid, clockid_t *clock) {
    *clock = pid;
    return 0;
}

FAKE(int, ppoll, struct pollfd *watched, nfds_t count, const struct timespec *timeout,
     const sigset_t *mask) {
    uint64_t wait = (uint64_t)timeout->tv_sec * SECOND + (uint64_t)timeout->tv_nsec;
    wait = clock_earlier(wait, 10 * MILLISECOND);
    world.now += wait;
    unsigned compiling = 0;
    for (StepKind kind = 0; kind < STEP_COUNT; kind++) {
        FakeStep *step = &world.steps[kind];
        uint64_t share = step->is_yielding && !world.has_idle_cpu ? 0 : wait;
        compiling += steps[kind].lasts && step->is_running && left_to_compile(kind);
        if (step->is_running && left_to_compile(kind))
            step->compiled += clock_earlier(share, left_to_compile(kind));
        else if (step->is_running)
            step->traced += wait;
        bool has_news = step->is_stopped || (step->is_running && !left_to_compile(kind));
        watched[kind].revents = watched[kind].fd >= 0 && has_news ? POLLIN : 0;
    }
    world.most_compiling = compiling > world.most_compiling ? compiling : world.most_compiling;
    return 1;
}

FAKE(bool, step_start, StepRun *run, StepKind kind, const Target *target, StepBudget budget) {
    *run = (StepRun){.pid = FIRST_ID + (int)kind, .output = FIRST_ID, .is_yielding = budget.yields};
    world.steps[kind].is_yielding = budget.yields;
    world.steps[kind].max_overhead = budget.max_overhead;
    world.steps[kind].is_running = true;
    return true;
}

FAKE(void, step_read, StepRun *run) {
    if (world.steps[run->pid - FIRST_ID].is_stopped)
        run->output = -1;
    else
        *run = (StepRun){run->pid, run->output, .is_live = true};
}

FAKE(void, step_end_yield, StepRun *run) {
    if (run->is_yielding)
        run->is_yielding = world.steps[run->pid - FIRST_ID].is_yielding = false;
}

FAKE(bool, is_target_at_limit, const RuleContext *context) {
    return world.is_at_limit;
}

FAKE(void, step_pause, StepRun *run, bool is_paused) {
    run->is_paused = is_paused;
    world.steps[run->pid - FIRST_ID].is_running = !is_paused;
}

FAKE(void, step_stop, StepRun *run) {
    world.steps[run->pid - FIRST_ID].is_running = false;
    world.steps[run->pid - FIRST_ID].is_stopped = true;
}

FAKE(StepResult, step_finish, StepRun *run, Arena *arena) {
    StepResult result = {.seconds = (double)world.steps[run->pid - FIRST_ID].traced / SECOND};
    *run = (StepRun){0};
    return result;
}

// One round of waits, and then one for a stack, which runs only if there is time.
FAKE(RuleResults, run_rules, const Snapshot *snapshot, Arena *arena) {
    RuleResults results = {.has_answer = world.counters_answer};
    results.requests[STEP_WAITS].is_wanted = true;
    results.requests[STEP_PROFILE].is_wanted = world.steps[STEP_WAITS].is_stopped;
    vec_push(arena, &results.findings, (Finding){.cause = "none"});
    return results;
}

FAKE(const char *, machine_missing_capabilities, void) {
    return NULL;
}
FAKE(int, follow_kernel_log, void) {
    return -1;
}
FAKE(void, process_table_scan, ProcessTable *table, bool is_undisturbed) {
    table->seconds = 1;
    table->idle = world.seems_idle;
}
FAKE(UseMonitor *, use_open, ResourceSet resources, const Target *target) {
    return NULL;
}
FAKE(uint64_t, use_next_sample, const UseMonitor *monitor) {
    return NEVER;
}
FAKE(void, use_sample, UseMonitor *monitor) {
}
FAKE(UseReport, use_close_window, UseMonitor *monitor, Arena *arena) {
    return (UseReport){0};
}
FAKE(void, publish_start, Publisher *out, const char *title) {
}
FAKE(void, publisher_push, Publisher *out) {
}
// NOLINTEND(misc-unused-parameters, readability-non-const-parameter)

// With a target and -d. Returns the run's length.
static uint64_t run_in_world(uint64_t duration) {
    Arena arena = {0};
    DiagnosisOptions options = {{.kind = TARGET_PROCESS},
                                .duration = duration,
                                .is_quiet = true,
                                .max_overhead = world.max_overhead};
    RunEnd end;
    diagnose(&options, &(Publisher){.diagnostics = &(Diagnostics){.arena = &arena}}, &end);
    arena_free(&arena);
    return end.duration;
}

static uint64_t simulate(uint64_t duration, uint64_t compile_time, bool counters_answer) {
    world = (typeof(world)){START, compile_time, .counters_answer = counters_answer};
    return run_in_world(duration);
}

static uint64_t simulate_at_limit(bool seems_idle, bool has_idle_cpu) {
    world = (typeof(world)){START, SECOND, .is_at_limit = true, .seems_idle = seems_idle,
                            .has_idle_cpu = has_idle_cpu};
    return run_in_world(DURATION);
}

static void a_run_keeps_to_its_length(void **state) {
    assert_in_range(simulate(DURATION, SECOND, false), DURATION / 100 * 95, DURATION);
    assert_true(world.steps[STEP_PERIODS].traced > DURATION - 2 * SECOND);
}

static void waits_get_their_share_of_a_short_run(void **state) {
    simulate(3 * SECOND, 2 * SECOND, false);
    assert_true(world.steps[STEP_PERIODS].traced >= 3 * SECOND / 100 * 40);
}

// The 2.5 s that went on finding that out would otherwise leave no time for the second round.
static void time_lost_to_a_slow_compile_is_given_back(void **state) {
    uint64_t length = simulate(5 * SECOND, 60 * SECOND, true);
    assert_in_range(length, 7 * SECOND, 8 * SECOND);
    assert_true(world.steps[STEP_PROFILE].traced >= SECOND);
    assert_in_range(world.steps[STEP_PERIODS].compiled, 2 * SECOND, 3 * SECOND);
}

static void a_slow_compile_goes_on_if_the_counters_show_nothing(void **state) {
    simulate(DURATION, 7 * SECOND, false);
    assert_true(world.steps[STEP_PERIODS].traced >= DURATION / 100 * 40);
}

static void a_compile_that_never_ends_is_given_up(void **state) {
    assert_true(simulate(DURATION, 3600 * SECOND, false) < 2 * DURATION);
    assert_int_equal(world.steps[STEP_PERIODS].traced, 0);
}

static void a_server_at_its_limit_is_traced_on_idle_time(void **state) {
    assert_in_range(simulate_at_limit(true, true), DURATION / 100 * 95, DURATION);
    assert_true(world.steps[STEP_PERIODS].traced > DURATION - 2 * SECOND);
    assert_true(world.steps[STEP_EXCHANGES].traced > DURATION - 3 * SECOND);
    assert_int_equal(world.most_compiling, 1);
}

static void with_no_idle_time_only_the_deciding_round_is_compiled(void **state) {
    assert_in_range(simulate_at_limit(true, false), DURATION / 100 * 95, DURATION);
    assert_true(world.steps[STEP_WAITS].traced >= SECOND);
    assert_int_equal(world.steps[STEP_PERIODS].compiled + world.steps[STEP_EXCHANGES].compiled +
                         world.steps[STEP_PROFILE].compiled,
                     0);
}

static void a_full_machine_starts_no_step_that_lasts(void **state) {
    assert_in_range(simulate_at_limit(false, true), DURATION / 100 * 95, DURATION);
    assert_true(world.steps[STEP_WAITS].traced >= SECOND);
    assert_int_equal(world.most_compiling, 0);
}

static void a_limit_that_the_user_gives_replaces_all_that(void **state) {
    world = (typeof(world)){START, SECOND, .is_at_limit = true, .max_overhead = 0.5};
    run_in_world(DURATION);
    assert_true(world.steps[STEP_PERIODS].traced > DURATION - 2 * SECOND);
    assert_true(world.steps[STEP_PERIODS].max_overhead == 0.5);
    assert_true(world.steps[STEP_WAITS].max_overhead == 0.5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_keeps_to_its_length),
        cmocka_unit_test(waits_get_their_share_of_a_short_run),
        cmocka_unit_test(time_lost_to_a_slow_compile_is_given_back),
        cmocka_unit_test(a_slow_compile_goes_on_if_the_counters_show_nothing),
        cmocka_unit_test(a_compile_that_never_ends_is_given_up),
        cmocka_unit_test(a_server_at_its_limit_is_traced_on_idle_time),
        cmocka_unit_test(with_no_idle_time_only_the_deciding_round_is_compiled),
        cmocka_unit_test(a_full_machine_starts_no_step_that_lasts),
        cmocka_unit_test(a_limit_that_the_user_gives_replaces_all_that),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
