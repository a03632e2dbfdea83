#include "tools/why/diagnosis.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "host/kernel/machine.h"
#include "host/kernel/stop_signals.h"
#include "tools/why/diagnosis_state.h"
#include "tools/why/holders.h"
#include "tools/why/step_budget.h"
#include "tools/why/step_scope.h"

// A second shows any counter that matters, and leaves most of the run for the steps.
#define LONGEST_SWEEP NANOSECONDS_PER_SECOND
// The steps that last take about a second of CPU time to compile. On a machine where they take
// longer than this, the counters and the rounds go first, and may find enough without them.
#define SLOW_COMPILE (2500 * MILLISECOND)
// With -d, they get that much CPU time in all, or this if it is more.
#define LEAST_COMPILE_ALLOWANCE (8 * NANOSECONDS_PER_SECOND)
// The step that names requests takes twice as long to compile, and is of no use with less left.
#define TIME_TO_NAME_REQUESTS (4 * NANOSECONDS_PER_SECOND)
// Long enough to tell a process that is busy in the kernel.
#define FIRST_LOOK (200 * MILLISECOND)

enum {
    SWEEP_PERCENT = 15,
    // The least that the steps that last get, however late they are, with -d and without.
    LASTING_PERCENT = 40,
    FREE_LASTING_PERCENT = 90,
    ROUND_PERCENT = 20, // of the run: tracing costs the traced, so most of it goes without
    YIELD_PERCENT = 40, // how long a round waits for idle CPU time
    FOLLOW_UP_PERCENT = 55,
    RESERVE_PERCENT = 3, // for judging and printing
    DECIDING_ROUNDS = 2, // who, then why
};

static uint64_t percent_of_run(const Diagnosis *diagnosis, unsigned percent) {
    return diagnosis->options->duration / 100 * percent;
}

// False if there are none to start.
static bool start_steps(Diagnosis *diagnosis, const StepRequest *requests) {
    uint64_t shortest = clock_earlier(SHORTEST_STEP, percent_of_run(diagnosis, ROUND_PERCENT));
    bool has_time = clock_now() + diagnosis->set_up_time + shortest < diagnosis->deadline;
    Text shown = {0};
    for (StepKind step = 0; step < STEP_COUNT && !diagnosis->missing_capabilities; step++) {
        bool must_run = steps[step].lasts ||
                        (!steps[step].only_adds_a_stack && diagnosis->rounds < DECIDING_ROUNDS);
        if (steps[step].lasts && diagnosis->is_put_off)
            continue;
        if (step == STEP_REQUESTS &&
            (diagnosis->is_slow || clock_now() + TIME_TO_NAME_REQUESTS > diagnosis->deadline))
            continue;
        if (!requests[step].is_wanted || diagnosis->was_tried[step] || !(has_time || must_run))
            continue;
        diagnosis->was_tried[step] = true;
        diagnosis->lacked_idle_cpu[step] = steps[step].lasts && diagnosis->is_machine_full;
        if (diagnosis->lacked_idle_cpu[step])
            continue;
        Target scope = scope_of_step(&diagnosis->snapshot, step, &requests[step]);
        StepBudget budget = budget_of_step(&diagnosis->snapshot, step, diagnosis->is_at_limit);
        if (diagnosis->options->max_overhead > 0)
            budget.max_overhead = diagnosis->options->max_overhead;
        if (!step_start(&diagnosis->runs[step], step, &scope, budget)) {
            diagnosis->snapshot.step_results[step].problem =
                arena_strdup(diagnosis->arena, strerror(errno));
            continue;
        }
        if (budget.yields && steps[step].lasts)
            step_pause(&diagnosis->runs[step], true);
        text_printf(&shown, "%s%s", shown.length ? ", " : "Tracing ", steps[step].shows);
    }
    diagnosis->activity = text_finish(&shown, diagnosis->arena);
    return *diagnosis->activity;
}

static void allow_time_for_lasting_steps(Diagnosis *diagnosis) {
    unsigned percent = diagnosis->options->is_length_free ? FREE_LASTING_PERCENT : LASTING_PERCENT;
    uint64_t least = clock_later(percent_of_run(diagnosis, percent),
                                 clock_earlier(SHORTEST_STEP, diagnosis->options->duration));
    diagnosis->deadline = clock_later(diagnosis->deadline, clock_now() + least);
}

// No stack is worth overrunning for.
static void drop_late_steps(Diagnosis *diagnosis) {
    for (StepKind step = 0; step < STEP_COUNT; step++)
        if (steps[step].only_adds_a_stack && diagnosis->runs[step].pid &&
            !diagnosis->runs[step].is_live)
            step_stop(&diagnosis->runs[step]);
}

static void run_round(Diagnosis *diagnosis, unsigned percent) {
    uint64_t begun = clock_now(), limit = begun + ANSWER_TIMEOUT;
    uint64_t yield_end =
        clock_earlier(begun + percent_of_run(diagnosis, YIELD_PERCENT), diagnosis->deadline);
    diagnosis->rounds++;
    diagnosis->is_undisturbed = false;
    while (any_step(diagnosis, IN_ROUND, true) && !is_over(diagnosis) && clock_now() < limit) {
        bool may_yield = clock_now() < yield_end, is_late = clock_now() >= diagnosis->deadline;
        if (!may_yield)
            end_yields(diagnosis);
        if (is_late)
            drop_late_steps(diagnosis);
        wait_once(diagnosis, may_yield ? yield_end
                             : is_late ? limit
                                       : clock_earlier(limit, diagnosis->deadline));
    }
    wait_for_lasting_steps(diagnosis, SLOW_COMPILE);
    uint64_t now = clock_now(), usual = percent_of_run(diagnosis, percent);
    diagnosis->set_up_time = now - begun;
    if (any_step(diagnosis, IN_ROUND, false))
        watch_until(diagnosis, clock_later(clock_earlier(now + usual, diagnosis->deadline),
                                           now + clock_earlier(SHORTEST_STEP, usual)));
    finish_steps(diagnosis, IN_ROUND);
}

static RuleResults evaluate(Diagnosis *diagnosis, Arena *arena) {
    UseReport report = use_close_window(diagnosis->monitor, diagnosis->arena);
    snapshot_add_counters(&diagnosis->snapshot, &report);
    KernelLog log = read_new_kernel_log(arena, diagnosis->kernel_log);
    snapshot_add_kernel_log(&diagnosis->snapshot, &log);
    diagnosis->snapshot.now = clock_now();
    // Sockets and descriptors come and go, so those of the last round are read again.
    diagnosis->snapshot.lookups = (Table){0};
    for (;;) {
        RuleResults results = run_rules(&diagnosis->snapshot, arena);
        if (!results.missing_lookups.count)
            return results;
        snapshot_add_lookups(&diagnosis->snapshot, arena, &results.missing_lookups);
    }
}

static void name_culprit(Diagnosis *diagnosis, Finding *finding) {
    const Detail *cgroup = vec_find(detail, &finding->culprit, equal(detail->name, "cgroup"));
    if (!cgroup)
        return;
    const NamedGroup *group =
        directory_add(diagnosis->snapshot.processes.directory, cgroup->value, 0);
    for (GroupKind kind = 0; kind < GROUP_CGROUP; kind++)
        if (group_shows_name(group, kind))
            vec_push(diagnosis->arena, &finding->culprit,
                     (Detail){group_kind_names[kind], group->names[kind]});
}

static void note_standing_dependencies(Diagnosis *diagnosis) {
    Arena scratch = {0};
    Snapshot *snapshot = &diagnosis->snapshot;
    for (bool is_complete = false; !is_complete;) {
        Table missing = {0};
        Pids pids =
            standing_dependencies(&(RuleContext){snapshot, &scratch, .missing_lookups = &missing});
        is_complete = !missing.count;
        snapshot_add_lookups(snapshot, &scratch, &missing);
        for (size_t i = 0; is_complete && i < pids.count; i++)
            process_table_add_dependency(&snapshot->processes, pids.items[i]);
    }
    snapshot->lookups = (Table){0};
    arena_free(&scratch);
}

static void note_whether_at_limit(Diagnosis *diagnosis) {
    Arena scratch = {0};
    Table missing = {0};
    RuleContext context = {&diagnosis->snapshot, &scratch, .missing_lookups = &missing};
    while (!(diagnosis->is_at_limit = is_target_at_limit(&context)) && missing.count) {
        snapshot_add_lookups(&diagnosis->snapshot, &scratch, &missing);
        missing = (Table){0};
    }
    diagnosis->is_machine_full = diagnosis->is_at_limit && !has_cpu_to_spare(&diagnosis->snapshot);
    diagnosis->snapshot.lookups = (Table){0};
    arena_free(&scratch);
}

static void start_lasting_steps(Diagnosis *diagnosis) {
    StepRequest requests[STEP_COUNT] = {
        [STEP_PERIODS].is_wanted = true, [STEP_EXCHANGES].is_wanted = true};
    diagnosis->is_put_off = false;
    start_steps(diagnosis, requests);
}

// A whole machine that is in trouble, as when the recorder asks, is spared them if it can be.
static void begin_lasting_steps(Diagnosis *diagnosis) {
    diagnosis->is_put_off =
        !has_target(&diagnosis->snapshot) && !diagnosis->options->is_length_free;
    if (diagnosis->missing_capabilities || diagnosis->is_put_off)
        return;
    note_standing_dependencies(diagnosis);
    watch_until(diagnosis,
                clock_now() + clock_earlier(FIRST_LOOK, percent_of_run(diagnosis, SWEEP_PERCENT)));
    uint64_t begun = clock_now();
    if (diagnosis->options->max_overhead == 0)
        note_whether_at_limit(diagnosis);
    start_lasting_steps(diagnosis);
    if (diagnosis->is_at_limit)
        return;
    wait_for_lasting_steps(diagnosis, SLOW_COMPILE);
    diagnosis->is_put_off = diagnosis->is_slow = any_step(diagnosis, LASTING, true);
    if (diagnosis->is_slow) {
        pause_lasting_steps(diagnosis, true);
        diagnosis->deadline = clock_after(diagnosis->deadline, clock_now() - begun);
    } else {
        allow_time_for_lasting_steps(diagnosis);
    }
}

static void resume_lasting_steps(Diagnosis *diagnosis) {
    const DiagnosisOptions *options = diagnosis->options;
    Arena scratch = {0};
    bool has_answer = evaluate(diagnosis, &scratch).has_answer;
    arena_free(&scratch);
    diagnosis->is_resumed = true;
    if (has_answer || is_over(diagnosis) || diagnosis->missing_capabilities)
        return;
    start_lasting_steps(diagnosis);
    pause_lasting_steps(diagnosis, false);
    wait_for_lasting_steps(
        diagnosis,
        options->is_length_free ? NEVER : clock_later(LEAST_COMPILE_ALLOWANCE, options->duration));
    if (!any_step(diagnosis, LASTING, true))
        allow_time_for_lasting_steps(diagnosis);
    pause_lasting_steps(diagnosis, true);
}

// It must be there twice, since one look at each thread is not one moment.
static void end_early_if_deadlocked(Diagnosis *diagnosis) {
    const StepRun *periods = &diagnosis->runs[STEP_PERIODS];
    if (diagnosis->options->is_length_free && periods->is_live &&
        vec_any(each, &diagnosis->snapshot.processes.all,
                ((*each)->is_target || (*each)->is_dependency) && has_lock_cycle((*each)->pid) &&
                    has_lock_cycle((*each)->pid)))
        diagnosis->deadline = clock_earlier(diagnosis->deadline, clock_now());
}

// What the timeline itself has shown a need for.
static void follow_up(Diagnosis *diagnosis) {
    Arena scratch = {0};
    StepRequest requests[STEP_COUNT] = {
        [STEP_GOROUTINES] = evaluate(diagnosis, &scratch).requests[STEP_GOROUTINES]};
    diagnosis->deadline = NEVER;
    if (!is_over(diagnosis) && start_steps(diagnosis, requests))
        run_round(diagnosis, FOLLOW_UP_PERCENT);
    arena_free(&scratch);
}

static RuleResults run_rounds(Diagnosis *diagnosis) {
    uint64_t pause = percent_of_run(diagnosis, SWEEP_PERCENT);
    diagnosis->activity = "Sweeping the counters";
    watch_until(diagnosis, clock_now() + clock_earlier(LONGEST_SWEEP, pause));
    while (!is_over(diagnosis)) {
        Arena scratch = {0};
        bool is_late = clock_now() >= diagnosis->deadline;
        bool has_steps = (!is_late || diagnosis->rounds < DECIDING_ROUNDS) &&
                         start_steps(diagnosis, evaluate(diagnosis, &scratch).requests);
        arena_free(&scratch);
        if (has_steps) {
            run_round(diagnosis, ROUND_PERCENT);
            end_early_if_deadlocked(diagnosis);
        } else if (diagnosis->is_put_off && !diagnosis->is_resumed) {
            resume_lasting_steps(diagnosis);
        } else if (!is_late) {
            diagnosis->activity = "Watching for what is rare";
            watch_until(diagnosis, clock_earlier(clock_now() + pause, diagnosis->deadline));
        } else {
            break;
        }
    }
    diagnosis->were_waits_cut_short =
        diagnosis->runs[STEP_PERIODS].output < 0 && !is_over(diagnosis);
    finish_steps(diagnosis, LASTING);
    follow_up(diagnosis);
    return evaluate(diagnosis, diagnosis->arena);
}

RuleResults diagnose(const DiagnosisOptions *options, Publisher *out, RunEnd *end) {
    Arena *arena = out->diagnostics->arena;
    Diagnosis diagnosis = {options,
                           arena,
                           {arena, &options->target, options->target_flags,
                            .processes = {arena, &options->target, .own_pid = getpid()}},
                           .started = clock_now(),
                           .signals = stop_signals_open(),
                           .progress = progress_open(options->is_quiet),
                           // The log has the first namespace's numbers.
                           .kernel_log = machine_in_pid_namespace() ? -1 : follow_kernel_log(),
                           .missing_capabilities = machine_missing_capabilities(),
                           .activity = ""};
    diagnosis.deadline =
        clock_after(diagnosis.started, percent_of_run(&diagnosis, 100 - RESERVE_PERCENT));
    diagnosis.monitor = use_open(ALL_RESOURCES, NULL);
    scan_processes(&diagnosis);
    publish_start(out, options->title);
    publisher_push(out);
    begin_lasting_steps(&diagnosis);
    if (options->process)
        process_release(options->process);

    RuleResults results = run_rounds(&diagnosis);

    *end = (RunEnd){.duration = clock_now() - diagnosis.started};
    add_notes(&diagnosis, &results, end);
    vec_each (finding, &results.findings)
        name_culprit(&diagnosis, finding);
    progress_erase(&diagnosis.progress);
    use_close(diagnosis.monitor);
    counter_files_close(&diagnosis.snapshot.processes.files);
    if (diagnosis.kernel_log >= 0)
        close(diagnosis.kernel_log);
    close(diagnosis.signals);
    return results;
}
