#include "tools/stat/thread_times.h"

#include "base/table.h"
#include "host/kernel/clock.h"
#include "host/kernel/machine.h"
#include "host/proc/processes.h"
#include "host/services/members.h"

// Time on a CPU that no look saw, as a share of what it accounts for, means that whole
// threads came and went between two looks.
#define MAX_UNSEEN 0.02

static void read_process(ThreadTimes *times, int pid, bool is_member) {
    CounterFiles *files = &times->files;
    Pids tids = list_tasks(&times->arena, counter_folder(files, "/proc/%d/task", pid));
    vec_each (tid, &tids) {
        ThreadAccount thread = {pid, *tid, .is_member = is_member};
        thread.schedule =
            parse_task_schedule(counter_file(files, "/proc/%d/task/%d/schedstat", pid, *tid));
        thread.stat =
            parse_task_stat(&times->arena, counter_file(files, "/proc/%d/task/%d/stat", pid, *tid));
        if (thread.stat.name)
            vec_push(&times->arena, &times->threads, thread);
    }
}

// Whoever was in the family stays in it, although an orphan is nobody's child any more.
static void read_family(ThreadTimes *times, const ThreadTimes *before) {
    times->arena = (Arena){0};
    times->threads = (__typeof__(times->threads)){0};
    times->looked_at = clock_now();
    if (!machine_proc_is_ours())
        return;
    const Target *target = times->target;
    Pids members = target_members(&times->arena, target, times->directory), roots = {0};
    Table seen = {0};
    vec_each (pid, &members)
        if (table_add(&times->arena, &seen, pid, sizeof *pid))
            read_process(times, *pid, true);
    if (target->pid)
        vec_push(&times->arena, &roots, target->pid);
    vec_each (pid, &target->pids)
        vec_push(&times->arena, &roots, *pid);
    vec_each (thread, &before->threads)
        if (!thread->is_member)
            vec_push(&times->arena, &roots, thread->pid);
    Pids family = procfs_families(&times->arena, roots);
    vec_each (pid, &family)
        if (!table_find(&seen, pid, sizeof *pid))
            read_process(times, *pid, false);
}

ThreadTimes thread_times_open(const Target *target, GroupDirectory *directory) {
    ThreadTimes times = {target, .directory = directory};
    read_family(&times, &(ThreadTimes){0});
    times.has_seen_any = times.threads.count > 0;
    return times;
}

Pids thread_times_threads(Arena *arena, const ThreadTimes *times) {
    Pids tids = {0};
    vec_each (thread, &times->threads)
        if (!thread->is_member)
            vec_push(arena, &tids, thread->tid);
    return tids;
}

static void add_increase(ThreadTimes *times, const ThreadAccount *old, const ThreadAccount *now) {
    double *totals = times->totals;
    double major_faults = estimate_increase(old->stat.major_faults, now->stat.major_faults);
    totals[STAT_ON_CPU] += estimate_increase(old->schedule.running, now->schedule.running);
    totals[STAT_SWITCHES] += estimate_increase(old->schedule.turns, now->schedule.turns);
    totals[STAT_USER] += estimate_increase(old->stat.user, now->stat.user) * NANOSECONDS_PER_SECOND;
    totals[STAT_SYSTEM] +=
        estimate_increase(old->stat.system, now->stat.system) * NANOSECONDS_PER_SECOND;
    totals[STAT_FAULTS] += estimate_increase(old->stat.faults, now->stat.faults) + major_faults;
    totals[STAT_MAJOR_FAULTS] += major_faults;
}

// The kernel adds a wait when it is over: the first may have begun before the first look, and the
// last may not be over. `lived` is the time since the last look.
static void add_waits(ThreadTimes *times, const ThreadAccount *old, ThreadAccount *now,
                      double lived) {
    double ran = estimate_increase(old->schedule.running, now->schedule.running);
    now->off_cpu = old->off_cpu + lived - ran;
    now->queued = old->queued + estimate_increase(old->schedule.queued, now->schedule.queued);
    if (now->queued > now->off_cpu)
        now->queued = fmax(now->off_cpu, old->queued);
    if (old->stat.state == 'R' && now->stat.state == 'R' && ran == 0 &&
        old->schedule.turns == now->schedule.turns)
        now->still_queued = old->still_queued + lived;
    times->totals[STAT_QUEUED] += now->queued + now->still_queued - old->queued - old->still_queued;
}

void thread_times_look(ThreadTimes *times) {
    ThreadTimes before = *times;
    read_family(times, &before);
    Table by_tid = {0};
    vec_each (thread, &before.threads)
        *table_slot(&before.arena, &by_tid, &thread->tid, sizeof thread->tid) = thread;
    // A look can come between the command's end and the run's. That moment is part of the elapsed
    // time.
    bool had_ended = !vec_any(thread, &before.threads, thread->stat.state != 'Z');
    size_t kept = 0;
    vec_each (thread, &times->threads) {
        const ThreadAccount *old = table_find(&by_tid, &thread->tid, sizeof thread->tid);
        if (old && old->stat.start != thread->stat.start)
            old = NULL;
        kept += old != NULL;
        double lived = !old ? or_zero(thread->schedule.running + thread->schedule.queued)
                       : old->stat.state == 'Z' && !(had_ended && kept == 1)
                           ? 0
                           : (double)(times->looked_at - before.looked_at);
        const ThreadAccount unborn = {0};
        add_increase(times, old ? old : &unborn, thread);
        add_waits(times, old ? old : &unborn, thread, lived);
        times->lifetime += lived;
    }
    times->has_lost_any |= kept < before.threads.count;
    arena_free(&before.arena);
}

void thread_times_fill(const ThreadTimes *times, StatFigures *figures) {
    static const StatFigure supplied[] = {STAT_ON_CPU,   STAT_USER,   STAT_SYSTEM,      STAT_QUEUED,
                                          STAT_SWITCHES, STAT_FAULTS, STAT_MAJOR_FAULTS};
    if (!times->has_seen_any)
        return;
    Amount *of = figures->of;
    bool is_partial = times->has_lost_any || of[STAT_ON_CPU].value - times->totals[STAT_ON_CPU] >
                                                 MAX_UNSEEN * times->lifetime;
    for (size_t i = 0; i < COUNT_OF(supplied); i++)
        if (isnan(of[supplied[i]].value))
            of[supplied[i]] = (Amount){times->totals[supplied[i]], 1, .is_lower_bound = is_partial};
    double queued = of[STAT_QUEUED].value, off = times->lifetime - of[STAT_ON_CPU].value;
    off = fmax(off, is_partial ? or_zero(queued) : 0);
    queued = of[STAT_QUEUED].value = queued > off ? off : queued;
    of[STAT_OFF_CPU] = (Amount){off, 1, .is_lower_bound = is_partial};
    of[STAT_BLOCKED] = (Amount){off - queued, 1, .is_lower_bound = is_partial};
}

void thread_times_close(ThreadTimes *times) {
    arena_free(&times->arena);
    counter_files_close(&times->files);
}
