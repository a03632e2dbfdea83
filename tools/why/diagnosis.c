#include "tools/why/diagnosis.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "host/kernel/clock.h"
#include "host/kernel/machine.h"
#include "host/kernel/stop_signals.h"
#include "runtime/output/progress.h"
#include "runtime/output/replay.h"
#include "runtime/use/use.h"

// A second shows any counter that matters, and leaves most of the run for the steps.
#define LONGEST_SWEEP NANOSECONDS_PER_SECOND
#define CENSUS_PERIOD (500 * MILLISECOND)
#define REDRAW_PERIOD (100 * MILLISECOND)
// For a step to compile, or to give its results. Only a machine near a standstill takes that long.
#define ANSWER_TIMEOUT (60 * NANOSECONDS_PER_SECOND)

enum {
    SWEEP_PERCENT = 20,
    ROUND_PERCENT = 25,      // of the run: tracing costs the traced, so most of it goes without
    RESERVE_PERCENT = 3,     // for judging and printing
    CENSUS_COST_LIMIT = 100, // censuses take at most one part in this many of a CPU
    DECIDING_ROUNDS = 2,     // who, then why
};

typedef struct {
    const Question *question;
    Arena *arena;
    Facts facts;
    UseMonitor *monitor;
    Progress progress;
    int signals, kernel_log;
    const char *missing_capabilities;

    uint64_t started, deadline, process_table_due;
    uint64_t set_up_time; // of the last round
    const char *activity;
    bool is_undisturbed; // no step is compiling, so the CPUs are as they would be without us
    bool was_interrupted, has_target_ended;

    StepRun runs[STEP_COUNT];
    bool was_tried[STEP_COUNT];
    unsigned rounds;
} Diagnosis;

static uint64_t later(uint64_t left, uint64_t right) {
    return left > right ? left : right;
}

static uint64_t percent_of_run(const Diagnosis *diagnosis, unsigned percent) {
    return diagnosis->question->duration / 100 * percent;
}

static bool is_over(const Diagnosis *diagnosis) {
    return diagnosis->was_interrupted || diagnosis->has_target_ended;
}

static void take_process_table(Diagnosis *diagnosis) {
    uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    process_table_take(&diagnosis->facts.processes, diagnosis->is_undisturbed);
    networks_count(&diagnosis->facts.networks, &diagnosis->facts.processes);
    uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - before;
    diagnosis->process_table_due = clock_now() + later(CENSUS_PERIOD, cost * CENSUS_COST_LIMIT);
}

// Sleeps until `time` at the latest, and does what has come due.
static void turn(Diagnosis *diagnosis, uint64_t time) {
    enum { SIGNALS = STEP_COUNT, TARGET, WATCHED_COUNT };
    const TargetProcess *process = diagnosis->question->process;
    struct pollfd watched[WATCHED_COUNT] = {
        [SIGNALS] = {diagnosis->signals, POLLIN, 0},
        [TARGET] = {process && !diagnosis->has_target_ended ? process->fd : -1, POLLIN, 0}};
    for (StepKind step = 0; step < STEP_COUNT; step++)
        watched[step] = (struct pollfd){
            diagnosis->runs[step].pid ? diagnosis->runs[step].output : -1, POLLIN, 0};
    uint64_t now = clock_now();
    progress_show(
        &diagnosis->progress, diagnosis->activity,
        fmin(1, (double)(now - diagnosis->started) / (double)diagnosis->question->duration));
    time = clock_earlier(time, use_next_sample(diagnosis->monitor));
    time = diagnosis->progress.is_wanted ? clock_earlier(time, now + REDRAW_PERIOD) : time;
    time = diagnosis->is_undisturbed ? clock_earlier(time, diagnosis->process_table_due) : time;
    struct timespec timeout = clock_timespec(time > now ? time - now : 0);
    ppoll(watched, WATCHED_COUNT, &timeout, NULL);

    diagnosis->was_interrupted |= watched[SIGNALS].revents && stop_signals_take(diagnosis->signals);
    diagnosis->has_target_ended |= watched[TARGET].revents != 0;
    for (StepKind step = 0; step < STEP_COUNT; step++)
        if (watched[step].revents)
            step_read(&diagnosis->runs[step]);
    use_sample(diagnosis->monitor);
    if (diagnosis->is_undisturbed && clock_now() >= diagnosis->process_table_due)
        take_process_table(diagnosis);
}

static void watch_until(Diagnosis *diagnosis, uint64_t time) {
    if (!diagnosis->is_undisturbed)
        take_process_table(diagnosis);
    diagnosis->is_undisturbed = true;
    while (!is_over(diagnosis) && clock_now() < time)
        turn(diagnosis, time);
    take_process_table(diagnosis);
}

static bool any_step(const Diagnosis *diagnosis, bool must_be_compiling) {
    for (const StepRun *run = diagnosis->runs; run < diagnosis->runs + STEP_COUNT; run++)
        if (run->pid && run->output >= 0 && !(must_be_compiling && run->is_live))
            return true;
    return false;
}

static Target scope_of(const Diagnosis *diagnosis, StepKind step, const StepRequest *request) {
    const Facts *facts = &diagnosis->facts;
    Numbers pids = {0};
    if (steps[step].sees_neighbours)
        return (Target){0};
    if (facts->target->kind == TARGET_CGROUP)
        return *facts->target;
    if (has_target(facts)) {
        vec_push(diagnosis->arena, &pids, facts->target->pid);
        vec_each (process, &facts->processes.all)
            if ((*process)->is_target && (*process)->is_present)
                vec_push(diagnosis->arena, &pids, (*process)->pid);
    } else if (steps[step].is_for_suspects) {
        pids = request->suspects;
    }
    if (!pids.count)
        return (Target){0};
    return (Target){TARGET_PROCESS, .description = "", .pid = pids.items[0],
                    .other_pids = pids.items + 1, .other_pid_count = pids.count - 1};
}

// False if there are none to start.
static bool start_steps(Diagnosis *diagnosis, const StepRequest *requests) {
    uint64_t shortest = clock_earlier(SHORTEST_STEP, percent_of_run(diagnosis, ROUND_PERCENT));
    bool has_time = clock_now() + diagnosis->set_up_time + shortest < diagnosis->deadline;
    Text shown = {0};
    for (StepKind step = 0; step < STEP_COUNT && !diagnosis->missing_capabilities; step++) {
        bool must_run = !steps[step].only_adds_a_stack && diagnosis->rounds < DECIDING_ROUNDS;
        if (!requests[step].is_wanted || diagnosis->was_tried[step] || !(has_time || must_run))
            continue;
        diagnosis->was_tried[step] = true;
        Target scope = scope_of(diagnosis, step, &requests[step]);
        if (step_start(&diagnosis->runs[step], step, &scope))
            text_printf(&shown, "%s%s", shown.length ? ", " : "Tracing ", steps[step].shows);
        else
            diagnosis->facts.answers[step].problem =
                arena_strdup(diagnosis->arena, strerror(errno));
    }
    diagnosis->activity = text_finish(&shown, diagnosis->arena);
    return *diagnosis->activity;
}

static void finish_steps(Diagnosis *diagnosis) {
    diagnosis->is_undisturbed = false;
    for (StepKind step = 0; step < STEP_COUNT; step++)
        if (diagnosis->runs[step].pid)
            step_stop(&diagnosis->runs[step]);
    for (uint64_t limit = clock_now() + ANSWER_TIMEOUT;
         any_step(diagnosis, false) && clock_now() < limit;)
        turn(diagnosis, limit);
    for (StepKind step = 0; step < STEP_COUNT; step++)
        if (diagnosis->runs[step].pid)
            facts_add_answer(&diagnosis->facts, step,
                             step_finish(&diagnosis->runs[step], diagnosis->arena));
}

// No stack is worth overrunning for.
static void drop_late_steps(const Diagnosis *diagnosis) {
    for (StepKind step = 0; step < STEP_COUNT; step++)
        if (steps[step].only_adds_a_stack && diagnosis->runs[step].pid &&
            !diagnosis->runs[step].is_live)
            step_stop(&diagnosis->runs[step]);
}

static void run_round(Diagnosis *diagnosis) {
    uint64_t begun = clock_now(), limit = begun + ANSWER_TIMEOUT;
    diagnosis->rounds++;
    diagnosis->is_undisturbed = false;
    while (any_step(diagnosis, true) && !is_over(diagnosis) && clock_now() < limit) {
        bool is_late = clock_now() >= diagnosis->deadline;
        if (is_late)
            drop_late_steps(diagnosis);
        turn(diagnosis, is_late ? limit : clock_earlier(limit, diagnosis->deadline));
    }
    uint64_t now = clock_now(), usual = percent_of_run(diagnosis, ROUND_PERCENT);
    diagnosis->set_up_time = now - begun;
    if (any_step(diagnosis, false))
        watch_until(diagnosis, later(clock_earlier(now + usual, diagnosis->deadline),
                                     now + clock_earlier(SHORTEST_STEP, usual)));
    finish_steps(diagnosis);
}

static RuleResults judge_so_far(Diagnosis *diagnosis, Arena *arena) {
    UseReport report = use_close_window(diagnosis->monitor, diagnosis->arena);
    facts_add_counters(&diagnosis->facts, &report);
    facts_read_kernel_log(&diagnosis->facts, diagnosis->kernel_log);
    diagnosis->facts.now = clock_now();
    // Sockets and descriptors come and go, so those of the last round are read again.
    diagnosis->facts.lookups = (Table){0};
    for (;;) {
        RuleResults results = judge_facts(&diagnosis->facts, arena);
        if (!results.missing_lookups.count)
            return results;
        facts_add_lookups(&diagnosis->facts, arena, &results.missing_lookups);
    }
}

static const char *listed(Arena *arena, const Strings *words) {
    Text text = {0};
    vec_each (word, words)
        text_printf(&text, "%s%s",
                    !text.length               ? ""
                    : word == &vec_last(words) ? " and "
                                               : ", ",
                    *word);
    return text_finish(&text, arena);
}

static void add_notes(const Diagnosis *diagnosis, RuleResults *judgement, RunEnd *end) {
    Arena *arena = diagnosis->arena;
    Strings *notes = &judgement->findings.items[0].notes, unseen = {0};
    for (StepKind step = 0; step < STEP_COUNT; step++) {
        const StepRows *answer = &diagnosis->facts.answers[step];
        if (answer->problem)
            vec_push(
                arena, notes,
                arena_printf(arena, "Could not trace %s: %s.", steps[step].shows, answer->problem));
        else if (judgement->requests[step].is_wanted && !(answer->seconds > 0))
            vec_push(arena, &unseen, steps[step].shows);
        losses_add(arena, &end->lost, &answer->lost);
        const Losses *lost = &answer->lost;
        uint64_t total = lost->events + lost->keys + lost->stacks + lost->probes + lost->unpaired;
        if (total)
            vec_push(arena, notes,
                     arena_printf(arena,
                                  "The trace of %s lost %" PRIu64
                                  " of its records, so its figures may be low.",
                                  steps[step].shows, total));
    }
    if (unseen.count && diagnosis->missing_capabilities)
        vec_push(arena, notes,
                 arena_printf(arena,
                              "Only counters were read, for want of %s. As root, useq would "
                              "also trace %s, and see every process's I/O and sockets.",
                              diagnosis->missing_capabilities, listed(arena, &unseen)));
    else if (unseen.count)
        vec_push(arena, notes,
                 arena_printf(arena, "%s before useq could trace %s.",
                              diagnosis->was_interrupted    ? "The run was stopped"
                              : diagnosis->has_target_ended ? "The target ended"
                                                            : "The time ran out",
                              listed(arena, &unseen)));
    if (judgement->undecided.count)
        vec_push(arena, notes,
                 arena_printf(arena, "Not ruled out: %s.", listed(arena, &judgement->undecided)));
}

static RuleResults pursue(Diagnosis *diagnosis) {
    uint64_t pause = percent_of_run(diagnosis, SWEEP_PERCENT);
    watch_until(diagnosis, clock_now() + clock_earlier(LONGEST_SWEEP, pause));
    while (!is_over(diagnosis) &&
           (clock_now() < diagnosis->deadline || diagnosis->rounds < DECIDING_ROUNDS)) {
        Arena scratch = {0};
        RuleResults so_far = judge_so_far(diagnosis, &scratch);
        bool has_steps = start_steps(diagnosis, so_far.requests);
        arena_free(&scratch);
        if (has_steps) {
            run_round(diagnosis);
        } else if (clock_now() < diagnosis->deadline) {
            diagnosis->activity = "Watching the counters";
            watch_until(diagnosis, clock_earlier(clock_now() + pause, diagnosis->deadline));
        } else {
            break;
        }
    }
    return judge_so_far(diagnosis, diagnosis->arena);
}

RuleResults inquire(const Question *question, Publisher *out, RunEnd *end) {
    Arena *arena = out->diagnostics->arena;
    Diagnosis diagnosis = {question,
                           arena,
                           {arena, &question->target, question->target_flags,
                            .processes = {arena, &question->target, .own_pid = getpid()}},
                           .started = clock_now(),
                           .signals = stop_signals_open(),
                           .progress = progress_open(question->is_quiet),
                           .kernel_log = kernel_log_open(),
                           .missing_capabilities = machine_missing_capabilities(),
                           .activity = "Sweeping the counters"};
    diagnosis.deadline =
        clock_after(diagnosis.started, percent_of_run(&diagnosis, 100 - RESERVE_PERCENT));
    diagnosis.monitor = use_open(ALL_RESOURCES, NULL);
    take_process_table(&diagnosis);
    diagnosis.is_undisturbed = true;
    publish_start(out, question->title);
    publisher_push(out);
    if (question->process)
        process_release(question->process);

    RuleResults judgement = pursue(&diagnosis);

    *end = (RunEnd){.duration = clock_now() - diagnosis.started};
    add_notes(&diagnosis, &judgement, end);
    progress_erase(&diagnosis.progress);
    use_close(diagnosis.monitor);
    counter_files_close(&diagnosis.facts.processes.files);
    if (diagnosis.kernel_log >= 0)
        close(diagnosis.kernel_log);
    close(diagnosis.signals);
    judgement.facts = arena_copy(arena, &diagnosis.facts, sizeof diagnosis.facts);
    return judgement;
}
