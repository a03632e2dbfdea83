#include "tools/stat/measure.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/kernel/stop_signals.h"
#include "host/kernel/wait.h"
#include "tools/stat/thread_times.h"

enum { ATTACH_TRIES = 3, REST_PER_LOOK = 50 };

#define SHORTEST_REST (10 * MILLISECOND)
// Far more than two honest clocks of one process differ by.
#define CLOCK_SLACK (50.0 * MILLISECOND)

// What a child and those that it has waited for have used. It stays to be waited for again.
static bool read_usage(int pid, int state, siginfo_t *change, struct rusage *usage) {
    *change = (siginfo_t){0};
    return syscall(SYS_waitid, P_PID, pid, change, state | WNOWAIT | WNOHANG, usage) == 0 &&
           change->si_pid;
}

static double time_between(struct timeval before, struct timeval after) {
    return (double)(after.tv_sec - before.tv_sec) * NANOSECONDS_PER_SECOND +
           (double)(after.tv_usec - before.tv_usec) * 1000;
}

static StatFigures usage_between(const struct rusage *before, const struct rusage *after) {
    StatFigures figures = stat_unknown();
    Amount *of = figures.of;
    of[STAT_USER].value = time_between(before->ru_utime, after->ru_utime);
    of[STAT_SYSTEM].value = time_between(before->ru_stime, after->ru_stime);
    of[STAT_ON_CPU].value = of[STAT_USER].value + of[STAT_SYSTEM].value;
    of[STAT_SWITCHES].value =
        (double)(after->ru_nvcsw + after->ru_nivcsw - before->ru_nvcsw - before->ru_nivcsw);
    of[STAT_MAJOR_FAULTS].value = (double)(after->ru_majflt - before->ru_majflt);
    of[STAT_FAULTS].value =
        (double)(after->ru_minflt - before->ru_minflt) + of[STAT_MAJOR_FAULTS].value;
    return figures;
}

static bool has_new_thread(const Pids *before, const Pids *after) {
    Arena arena = {0};
    Table known = {0};
    vec_each (tid, before)
        *table_slot(&arena, &known, tid, sizeof *tid) = tid;
    bool is_new = vec_any(tid, after, !table_find(&known, tid, sizeof *tid));
    arena_free(&arena);
    return is_new;
}

typedef struct {
    Arena arena;
    const Target *target;
    TargetProcess *process;
    GroupDirectory *directory;
    Table counted_groups; // ids
    StatEvents events;
    ThreadTimes times;
    StatRun run;
} Counting;

// Says whether there were any that had no counters yet.
static bool count_new_groups(Counting *counting) {
    Arena scratch = {0};
    const Target *target = counting->target;
    NamedGroups tops = target->groups.count
                           ? directory_select(counting->directory, &scratch, &target->groups)
                           : (NamedGroups){0};
    size_t before = counting->counted_groups.count;
    vec_each (top, &tops)
        if (table_add(&counting->arena, &counting->counted_groups, &(*top)->id, sizeof(uint64_t)))
            events_add_cgroup(&counting->arena, &counting->events,
                              directory_folder(counting->directory, &scratch, (*top)->path));
    arena_free(&scratch);
    return counting->counted_groups.count > before;
}

// A thread that starts meanwhile may or may not inherit the counters, so that calls for a new try.
static void attach(Counting *counting) {
    Arena *arena = &counting->arena;
    const Target *target = counting->target;
    ThreadTimes *times = &counting->times;
    *times = thread_times_open(target, counting->directory);
    for (int tries = 1;; tries++) {
        Pids threads = thread_times_threads(arena, times);
        if (!threads.count && target->pid)
            vec_push(arena, &threads, target->pid);
        counting->events = events_open(arena, &threads, target->kind == TARGET_COMMAND);
        thread_times_close(times);
        *times = thread_times_open(target, counting->directory);
        Pids now = thread_times_threads(arena, times);
        bool has_changed = has_new_thread(&threads, &now);
        counting->run.may_miss_threads =
            has_changed || (!now.count && target->kind == TARGET_PROCESS);
        if (!has_changed || tries == ATTACH_TRIES)
            break;
        events_close(&counting->events);
    }
    if (target->cgroup_folder)
        events_add_cgroup(arena, &counting->events, target->cgroup_folder);
    count_new_groups(counting);
}

static StatEnding watch(Counting *counting, uint64_t start, uint64_t duration, int signals,
                        Progress *progress, const char *label) {
    TargetProcess *process = counting->process;
    uint64_t deadline = duration ? clock_after(start, duration) : NEVER, rest = SHORTEST_REST;
    for (uint64_t now; (now = clock_now()) < deadline;) {
        progress_show(progress, label, duration ? (double)(now - start) / (double)duration : NAN);
        struct pollfd watched[] = {{process->pid ? process->fd : -1, POLLIN, 0},
                                   {signals, POLLIN, 0}};
        wait_for_any(watched, COUNT_OF(watched), clock_earlier(now + rest, deadline));
        if (stop_signals_take(signals))
            return RUN_INTERRUPTED;
        if (watched[0].revents && process_have_all_ended(process))
            return RUN_ENDED;
        if (clock_now() >= deadline)
            break;
        uint64_t used = clock_read(CLOCK_THREAD_CPUTIME_ID);
        if (count_new_groups(counting)) {
            events_enable(&counting->events, true);
            counting->run.may_miss_threads = true;
        }
        thread_times_look(&counting->times);
        rest = (clock_read(CLOCK_THREAD_CPUTIME_ID) - used) * REST_PER_LOOK;
        rest = rest < SHORTEST_REST ? SHORTEST_REST : rest;
    }
    return RUN_TIMED_OUT;
}

// The kernel only samples the two modes, and over a slightly different time: they are a proportion.
static void fit_modes(Amount *of) {
    double sum = of[STAT_USER].value + of[STAT_SYSTEM].value, whole = of[STAT_ON_CPU].value;
    if (of[STAT_USER].is_lower_bound || !(whole > 0))
        return;
    of[STAT_USER].value *= sum > 0 ? whole / sum : NAN;
    of[STAT_SYSTEM].value *= sum > 0 ? whole / sum : NAN;
}

// perf sees every descendant, rusage those that were waited for, and /proc those that lasted.
static void combine(StatRun *run, const StatFigures *usage, const ThreadTimes *times) {
    Amount *of = run->figures.of;
    double seen = fmax(usage->of[STAT_ON_CPU].value, times->totals[STAT_ON_CPU]);
    run->was_cut_off = seen > 2 * of[STAT_ON_CPU].value + CLOCK_SLACK;
    if (run->was_cut_off)
        run->figures = stat_unknown();
    for (size_t i = 0; i < STAT_COUNT; i++)
        of[i].is_lower_bound = run->may_miss_threads;
    // Work that nobody waited for is missing from the usage.
    bool is_partial = fmax(of[STAT_ON_CPU].value, times->totals[STAT_ON_CPU]) >
                      1.25 * usage->of[STAT_ON_CPU].value + CLOCK_SLACK;
    for (size_t i = 0; i < STAT_COUNT && !is_partial; i++)
        if (!isnan(usage->of[i].value) && (isnan(of[i].value) || of[i].is_user_only))
            of[i] = usage->of[i];
    thread_times_fill(times, &run->figures);
    fit_modes(of);
}

StatRun stat_measure(const Target *target, TargetProcess *process, uint64_t duration, int signals,
                     Progress *progress, const char *label) {
    Counting counting = {.target = target, .process = process, .run.figures = stat_unknown()};
    StatRun *run = &counting.run;
    ThreadTimes *times = &counting.times;
    StatEvents *events = &counting.events;
    if (target->groups.count)
        counting.directory = directory_open(&counting.arena, NULL);
    attach(&counting);
    siginfo_t change;
    struct rusage before = {0}, after = {0};
    if (process->is_child)
        read_usage(process->pid, WSTOPPED, &change, &before);
    uint64_t start = times->looked_at = clock_now();
    if (target->kind != TARGET_COMMAND)
        events_enable(events, true);
    process_release(process);

    run->ending = watch(&counting, start, duration, signals, progress, label);
    events_enable(events, false);
    thread_times_look(times);
    events_read(events, &run->figures);
    StatFigures usage = stat_unknown();
    if (process->is_child && read_usage(process->pid, WEXITED, &change, &after)) {
        usage = target->kind == TARGET_COMMAND ? usage_between(&before, &after) : usage;
        if (run->ending == RUN_ENDED && (change.si_code != CLD_EXITED || change.si_status))
            run->ending = RUN_FAILED;
    }
    combine(run, &usage, times);
    run->figures.of[STAT_ELAPSED] = (Amount){(double)(times->looked_at - start), .counted = 1};
    stat_add_ratios(&run->figures);
    run->limits = events->limits;

    events_close(events);
    thread_times_close(times);
    arena_free(&counting.arena);
    return *run;
}
