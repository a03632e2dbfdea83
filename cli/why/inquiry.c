#include "cli/why/inquiry.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/system/machine.h"
#include "runtime/clock.h"
#include "runtime/progress.h"
#include "runtime/saved/replay.h"
#include "runtime/stop_signals.h"
#include "runtime/use/use.h"

// A second shows any counter that matters, and leaves most of the run for the steps.
#define LONGEST_SWEEP NANOSECONDS_PER_SECOND
#define CENSUS_PERIOD (500 * MILLISECOND)
#define REDRAW_PERIOD (100 * MILLISECOND)
// For a step to compile, or to give its results. Only a machine near a standstill takes that long.
#define PATIENCE (60 * NANOSECONDS_PER_SECOND)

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

    uint64_t started, deadline, census_due;
    uint64_t set_up_time; // of the last round
    const char *activity;
    bool is_undisturbed; // no step is compiling, so the CPUs are as they would be without us
    bool was_interrupted, has_target_ended;

    StepRun runs[STEP_COUNT];
    bool was_tried[STEP_COUNT];
    unsigned rounds;
} Inquiry;

static uint64_t later(uint64_t left, uint64_t right) {
    return left > right ? left : right;
}

static uint64_t percent_of_run(const Inquiry *inquiry, unsigned percent) {
    return inquiry->question->duration / 100 * percent;
}

static bool is_over(const Inquiry *inquiry) {
    return inquiry->was_interrupted || inquiry->has_target_ended;
}

static void take_census(Inquiry *inquiry) {
    uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    census_take(&inquiry->facts.census, inquiry->is_undisturbed);
    networks_count(&inquiry->facts.networks, &inquiry->facts.census);
    uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - before;
    inquiry->census_due = clock_now() + later(CENSUS_PERIOD, cost * CENSUS_COST_LIMIT);
}

// Sleeps until `time` at the latest, and does what has come due.
static void turn(Inquiry *inquiry, uint64_t time) {
    enum { SIGNALS = STEP_COUNT, TARGET, WATCHED_COUNT };
    const Process *process = inquiry->question->process;
    struct pollfd watched[WATCHED_COUNT] = {
        [SIGNALS] = {inquiry->signals, POLLIN, 0},
        [TARGET] = {process && !inquiry->has_target_ended ? process->fd : -1, POLLIN, 0}};
    for (StepKind step = 0; step < STEP_COUNT; step++)
        watched[step] =
            (struct pollfd){inquiry->runs[step].pid ? inquiry->runs[step].output : -1, POLLIN, 0};
    uint64_t now = clock_now();
    progress_show(&inquiry->progress, inquiry->activity,
                  fmin(1, (double)(now - inquiry->started) / (double)inquiry->question->duration));
    time = clock_earlier(time, use_next_sample(inquiry->monitor));
    time = inquiry->progress.is_wanted ? clock_earlier(time, now + REDRAW_PERIOD) : time;
    time = inquiry->is_undisturbed ? clock_earlier(time, inquiry->census_due) : time;
    struct timespec timeout = clock_timespec(time > now ? time - now : 0);
    ppoll(watched, WATCHED_COUNT, &timeout, NULL);

    inquiry->was_interrupted |= watched[SIGNALS].revents && stop_signals_take(inquiry->signals);
    inquiry->has_target_ended |= watched[TARGET].revents != 0;
    for (StepKind step = 0; step < STEP_COUNT; step++)
        if (watched[step].revents)
            step_read(&inquiry->runs[step]);
    use_sample(inquiry->monitor);
    if (inquiry->is_undisturbed && clock_now() >= inquiry->census_due)
        take_census(inquiry);
}

static void watch_until(Inquiry *inquiry, uint64_t time) {
    if (!inquiry->is_undisturbed)
        take_census(inquiry);
    inquiry->is_undisturbed = true;
    while (!is_over(inquiry) && clock_now() < time)
        turn(inquiry, time);
    take_census(inquiry);
}

static bool any_step(const Inquiry *inquiry, bool must_be_compiling) {
    for (const StepRun *run = inquiry->runs; run < inquiry->runs + STEP_COUNT; run++)
        if (run->pid && run->output >= 0 && !(must_be_compiling && run->is_live))
            return true;
    return false;
}

static Target scope_of(const Inquiry *inquiry, StepKind step, const Request *request) {
    const Facts *facts = &inquiry->facts;
    Numbers pids = {0};
    if (steps[step].sees_neighbours)
        return (Target){0};
    if (facts->target->kind == TARGET_CGROUP)
        return *facts->target;
    if (has_target(facts)) {
        vec_push(inquiry->arena, &pids, facts->target->pid);
        vec_each (subject, &facts->census.subjects)
            if ((*subject)->is_target && (*subject)->is_present)
                vec_push(inquiry->arena, &pids, (*subject)->pid);
    } else if (steps[step].is_for_suspects) {
        pids = request->suspects;
    }
    if (!pids.count)
        return (Target){0};
    return (Target){TARGET_PROCESS, .description = "", .pid = pids.items[0],
                    .other_pids = pids.items + 1, .other_pid_count = pids.count - 1};
}

// False if there are none to start.
static bool start_steps(Inquiry *inquiry, const Request *requests) {
    uint64_t shortest = clock_earlier(SHORTEST_STEP, percent_of_run(inquiry, ROUND_PERCENT));
    bool has_time = clock_now() + inquiry->set_up_time + shortest < inquiry->deadline;
    Text shown = {0};
    for (StepKind step = 0; step < STEP_COUNT && !inquiry->missing_capabilities; step++) {
        bool must_run = !steps[step].only_adds_a_stack && inquiry->rounds < DECIDING_ROUNDS;
        if (!requests[step].is_wanted || inquiry->was_tried[step] || !(has_time || must_run))
            continue;
        inquiry->was_tried[step] = true;
        Target scope = scope_of(inquiry, step, &requests[step]);
        if (step_start(&inquiry->runs[step], step, &scope))
            text_printf(&shown, "%s%s", shown.length ? ", " : "Tracing ", steps[step].shows);
        else
            inquiry->facts.answers[step].problem = arena_strdup(inquiry->arena, strerror(errno));
    }
    inquiry->activity = text_finish(&shown, inquiry->arena);
    return *inquiry->activity;
}

static void finish_steps(Inquiry *inquiry) {
    inquiry->is_undisturbed = false;
    for (StepKind step = 0; step < STEP_COUNT; step++)
        if (inquiry->runs[step].pid)
            step_stop(&inquiry->runs[step]);
    for (uint64_t limit = clock_now() + PATIENCE; any_step(inquiry, false) && clock_now() < limit;)
        turn(inquiry, limit);
    for (StepKind step = 0; step < STEP_COUNT; step++)
        if (inquiry->runs[step].pid)
            facts_add_answer(&inquiry->facts, step,
                             step_finish(&inquiry->runs[step], inquiry->arena));
}

// No stack is worth overrunning for.
static void drop_late_steps(const Inquiry *inquiry) {
    for (StepKind step = 0; step < STEP_COUNT; step++)
        if (steps[step].only_adds_a_stack && inquiry->runs[step].pid &&
            !inquiry->runs[step].is_live)
            step_stop(&inquiry->runs[step]);
}

static void run_round(Inquiry *inquiry) {
    uint64_t begun = clock_now(), limit = begun + PATIENCE;
    inquiry->rounds++;
    inquiry->is_undisturbed = false;
    while (any_step(inquiry, true) && !is_over(inquiry) && clock_now() < limit) {
        bool is_late = clock_now() >= inquiry->deadline;
        if (is_late)
            drop_late_steps(inquiry);
        turn(inquiry, is_late ? limit : clock_earlier(limit, inquiry->deadline));
    }
    uint64_t now = clock_now(), usual = percent_of_run(inquiry, ROUND_PERCENT);
    inquiry->set_up_time = now - begun;
    if (any_step(inquiry, false))
        watch_until(inquiry, later(clock_earlier(now + usual, inquiry->deadline),
                                   now + clock_earlier(SHORTEST_STEP, usual)));
    finish_steps(inquiry);
}

static Judgement judge_so_far(Inquiry *inquiry, Arena *arena) {
    UseReport report = use_close_window(inquiry->monitor, inquiry->arena);
    facts_add_counters(&inquiry->facts, &report);
    facts_read_kernel_log(&inquiry->facts, inquiry->kernel_log);
    return judge_facts(&inquiry->facts, arena);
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

static void add_notes(const Inquiry *inquiry, Judgement *judgement, RunEnd *end) {
    Arena *arena = inquiry->arena;
    Strings *notes = &judgement->findings.items[0].notes, unseen = {0};
    for (StepKind step = 0; step < STEP_COUNT; step++) {
        const Answer *answer = &inquiry->facts.answers[step];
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
    if (unseen.count && inquiry->missing_capabilities)
        vec_push(arena, notes,
                 arena_printf(arena,
                              "Only counters were read, for want of %s. As root, useq would "
                              "also trace %s, and see every process's I/O and sockets.",
                              inquiry->missing_capabilities, listed(arena, &unseen)));
    else if (unseen.count)
        vec_push(arena, notes,
                 arena_printf(arena, "%s before useq could trace %s.",
                              inquiry->was_interrupted    ? "The run was stopped"
                              : inquiry->has_target_ended ? "The target ended"
                                                          : "The time ran out",
                              listed(arena, &unseen)));
    if (judgement->undecided.count)
        vec_push(arena, notes,
                 arena_printf(arena, "Not ruled out: %s.", listed(arena, &judgement->undecided)));
}

static Judgement pursue(Inquiry *inquiry) {
    uint64_t pause = percent_of_run(inquiry, SWEEP_PERCENT);
    watch_until(inquiry, clock_now() + clock_earlier(LONGEST_SWEEP, pause));
    while (!is_over(inquiry) &&
           (clock_now() < inquiry->deadline || inquiry->rounds < DECIDING_ROUNDS)) {
        Arena scratch = {0};
        Judgement so_far = judge_so_far(inquiry, &scratch);
        bool has_steps = start_steps(inquiry, so_far.requests);
        arena_free(&scratch);
        if (has_steps) {
            run_round(inquiry);
        } else if (clock_now() < inquiry->deadline) {
            inquiry->activity = "Watching the counters";
            watch_until(inquiry, clock_earlier(clock_now() + pause, inquiry->deadline));
        } else {
            break;
        }
    }
    return judge_so_far(inquiry, inquiry->arena);
}

Judgement inquire(const Question *question, Publisher *out, RunEnd *end) {
    Arena *arena = out->diagnostics->arena;
    Inquiry inquiry = {
        question,
        arena,
        {arena, &question->target, question->target_flags, .census = {arena, &question->target}},
        .started = clock_now(),
        .signals = stop_signals_open(),
        .progress = progress_open(question->is_quiet),
        .kernel_log = kernel_log_open(),
        .missing_capabilities = machine_missing_capabilities(),
        .activity = "Sweeping the counters"};
    inquiry.deadline =
        clock_after(inquiry.started, percent_of_run(&inquiry, 100 - RESERVE_PERCENT));
    inquiry.monitor = use_open(ALL_RESOURCES, NULL);
    take_census(&inquiry);
    inquiry.is_undisturbed = true;
    publish_start(out, question->title);
    publisher_push(out);
    if (question->process)
        process_release(question->process);

    Judgement judgement = pursue(&inquiry);

    *end = (RunEnd){.duration = clock_now() - inquiry.started};
    add_notes(&inquiry, &judgement, end);
    progress_erase(&inquiry.progress);
    use_close(inquiry.monitor);
    counter_files_close(&inquiry.facts.census.files);
    if (inquiry.kernel_log >= 0)
        close(inquiry.kernel_log);
    close(inquiry.signals);
    return judgement;
}
