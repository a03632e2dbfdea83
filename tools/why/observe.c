// Waits for the steps, the target and signals, and meanwhile samples counters and processes.
#include "host/kernel/stop_signals.h"
#include "host/kernel/wait.h"
#include "tools/why/diagnosis_state.h"

#define SCAN_PERIOD (500 * MILLISECOND)
#define REDRAW_PERIOD (100 * MILLISECOND)

enum { SCAN_COST_LIMIT = 100 }; // scans of /proc take at most one part in this many of a CPU

bool is_over(const Diagnosis *diagnosis) {
    return diagnosis->was_interrupted || diagnosis->has_target_ended;
}

void scan_processes(Diagnosis *diagnosis) {
    uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    process_table_scan(&diagnosis->snapshot.processes, diagnosis->is_undisturbed);
    networks_count(&diagnosis->snapshot.networks, &diagnosis->snapshot.processes);
    uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - before;
    diagnosis->scan_due = clock_now() + clock_later(SCAN_PERIOD, cost * SCAN_COST_LIMIT);
}

static bool is_in_set(StepKind step, StepSet set) {
    return set & (steps[step].lasts ? LASTING : IN_ROUND);
}

bool any_step(const Diagnosis *diagnosis, StepSet set, bool must_be_compiling) {
    for (StepKind step = 0; step < STEP_COUNT; step++) {
        const StepRun *run = &diagnosis->runs[step];
        if (is_in_set(step, set) && run->pid && run->output >= 0 && !run->is_paused &&
            !(must_be_compiling && run->is_live))
            return true;
    }
    return false;
}

static void note_compiling(Diagnosis *diagnosis, uint64_t since) {
    Snapshot *snapshot = &diagnosis->snapshot;
    if (diagnosis->was_compiling && snapshot->compiling.count &&
        vec_last(&snapshot->compiling).until + REDRAW_PERIOD >= since)
        vec_last(&snapshot->compiling).until = clock_now();
    else if (diagnosis->was_compiling)
        vec_push(diagnosis->arena, &snapshot->compiling, (Period){since, clock_now()});
}

// Even a thread that yields gets a little of a busy CPU, so they compile one at a time.
static void let_next_step_compile(Diagnosis *diagnosis) {
    for (StepKind step = 0; step < STEP_COUNT && !any_step(diagnosis, LASTING, true); step++)
        if (diagnosis->runs[step].is_paused && diagnosis->runs[step].is_yielding)
            step_pause(&diagnosis->runs[step], false);
}

void wait_once(Diagnosis *diagnosis, uint64_t time) {
    enum { SIGNALS = STEP_COUNT, TARGET, WATCHED_COUNT };
    let_next_step_compile(diagnosis);
    TargetProcess *process = diagnosis->options->process;
    struct pollfd watched[WATCHED_COUNT] = {
        [SIGNALS] = {diagnosis->signals, POLLIN, 0},
        [TARGET] = {process && !diagnosis->has_target_ended ? process->fd : -1, POLLIN, 0}};
    for (StepKind step = 0; step < STEP_COUNT; step++)
        watched[step] = (struct pollfd){
            diagnosis->runs[step].pid ? diagnosis->runs[step].output : -1, POLLIN, 0};
    uint64_t now = clock_now();
    progress_show(
        &diagnosis->progress, diagnosis->activity,
        fmin(1, (double)(now - diagnosis->started) / (double)diagnosis->options->duration));
    time = clock_earlier(time, use_next_sample(diagnosis->monitor));
    time = diagnosis->progress.is_wanted ? clock_earlier(time, now + REDRAW_PERIOD) : time;
    time = diagnosis->is_undisturbed ? clock_earlier(time, diagnosis->scan_due) : time;
    diagnosis->was_compiling = any_step(diagnosis, ANY_STEP, true);
    wait_for_any(watched, WATCHED_COUNT, time);

    diagnosis->was_interrupted |= watched[SIGNALS].revents && stop_signals_take(diagnosis->signals);
    diagnosis->has_target_ended |= watched[TARGET].revents && process_have_all_ended(process);
    for (StepKind step = 0; step < STEP_COUNT; step++)
        if (watched[step].revents)
            step_read(&diagnosis->runs[step]);
    note_compiling(diagnosis, now);
    use_sample(diagnosis->monitor);
    if (diagnosis->is_undisturbed && clock_now() >= diagnosis->scan_due)
        scan_processes(diagnosis);
}

void watch_until(Diagnosis *diagnosis, uint64_t time) {
    if (!diagnosis->is_undisturbed)
        scan_processes(diagnosis);
    diagnosis->is_undisturbed = true;
    while (!is_over(diagnosis) && clock_now() < time)
        wait_once(diagnosis, time);
    scan_processes(diagnosis);
}

void finish_steps(Diagnosis *diagnosis, StepSet set) {
    diagnosis->is_undisturbed = false;
    for (StepKind step = 0; step < STEP_COUNT; step++) {
        if (!diagnosis->runs[step].pid || !is_in_set(step, set))
            continue;
        diagnosis->lacked_idle_cpu[step] = diagnosis->runs[step].is_yielding;
        step_stop(&diagnosis->runs[step]);
    }
    for (uint64_t limit = clock_now() + ANSWER_TIMEOUT;
         any_step(diagnosis, set, false) && clock_now() < limit;)
        wait_once(diagnosis, limit);
    for (StepKind step = 0; step < STEP_COUNT; step++)
        if (diagnosis->runs[step].pid && is_in_set(step, set))
            snapshot_add_step(&diagnosis->snapshot, step,
                              step_finish(&diagnosis->runs[step], diagnosis->arena));
}

void pause_lasting_steps(Diagnosis *diagnosis, bool is_paused) {
    for (StepKind step = 0; step < STEP_COUNT; step++)
        if (steps[step].lasts && diagnosis->runs[step].pid && !diagnosis->runs[step].is_live)
            step_pause(&diagnosis->runs[step], is_paused);
}

void end_yields(Diagnosis *diagnosis) {
    for (StepKind step = 0; step < STEP_COUNT; step++)
        if (!steps[step].lasts && !steps[step].only_adds_a_stack)
            step_end_yield(&diagnosis->runs[step]);
}

static bool has_compiled_for(const Diagnosis *diagnosis, uint64_t time) {
    clockid_t clock;
    for (const StepRun *run = diagnosis->runs; run < diagnosis->runs + STEP_COUNT; run++)
        if (run->pid && !run->is_live && clock_getcpuclockid(run->pid, &clock) == 0 &&
            clock_read(clock) > time)
            return true;
    return false;
}

void wait_for_lasting_steps(Diagnosis *diagnosis, uint64_t most_time) {
    if (diagnosis->is_at_limit)
        return;
    diagnosis->is_undisturbed = false;
    for (uint64_t limit = clock_now() + ANSWER_TIMEOUT;
         any_step(diagnosis, LASTING, true) && !is_over(diagnosis) && clock_now() < limit &&
         !has_compiled_for(diagnosis, most_time);)
        wait_once(diagnosis, clock_now() + REDRAW_PERIOD);
}
