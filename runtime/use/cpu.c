#include "host/proc/cpu.h"

#include <string.h>

#include "host/proc/sleepers.h"
#include "runtime/use/resource.h"

// Each CPU is a part with the first of these alone. Their sum stands for the machine, because the
// kernel's own sum jumps when a CPU goes offline.
enum { NUMBER = CPU_STATE_COUNT, ONLINE, RUNNABLE, BLOCKED, MACHINE_CHECKS, FIGURE_COUNT };

static const FigureKind kinds[FIGURE_COUNT] = {FIGURE_ESTIMATE,
                                               FIGURE_ESTIMATE,
                                               FIGURE_ESTIMATE,
                                               FIGURE_ESTIMATE,
                                               FIGURE_ESTIMATE,
                                               FIGURE_ESTIMATE,
                                               FIGURE_ESTIMATE,
                                               FIGURE_ESTIMATE,
                                               [NUMBER] = FIGURE_GAUGE,
                                               [ONLINE] = FIGURE_GAUGE,
                                               [RUNNABLE] = FIGURE_GAUGE,
                                               [BLOCKED] = FIGURE_GAUGE,
                                               [MACHINE_CHECKS] = FIGURE_INCREASE};

// Counting more threads than this would cost more than the rest of a sample.
enum { MAX_THREADS_SEEN = 4000 };

static CpuTimes times_from(const double *ticks) {
    CpuTimes times = {0};
    memcpy(times.ticks, ticks, sizeof times.ticks);
    return times;
}

// A stolen CPU holds a thread as surely as a busy one.
static double occupied_share(const double *ticks) {
    CpuTimes times = times_from(ticks);
    return cpu_busy_share(&times) + cpu_share(&times, CPU_STEAL);
}

// /proc/interrupts is slow to read on a large machine, so only a window's edges do.
static double new_machine_checks(Watch *watch) {
    static const char name[] = "machine checks";
    if (!watch->sampler->is_at_edge)
        return NAN;
    double figures[FIGURE_COUNT] = {
        [CPU_USER] = parse_machine_checks(counter_file(&watch->sampler->files, "/proc/interrupts")),
        [NUMBER] = NAN};
    Instance *part = watch_observe(watch, name, figures);
    part->is_part = true;
    return part->step[CPU_USER];
}

static void read_cpus(Watch *watch) {
    Sampler *sampler = watch->sampler;
    ProcStat stat = parse_proc_stat(&sampler->scratch, counter_file(&sampler->files, "/proc/stat"));
    const Instance *whole = watch_find(watch, "all");
    double all[FIGURE_COUNT] = {[NUMBER] = NAN, (double)stat.cpus.count, [BLOCKED] = stat.blocked};
    for (size_t state = 0; whole && state < CPU_STATE_COUNT; state++)
        all[state] = whole->latest[state];
    double hottest = NAN;
    vec_each (cpu, &stat.cpus) {
        double figures[FIGURE_COUNT] = {[NUMBER] = cpu->number};
        memcpy(figures, cpu->ticks, sizeof cpu->ticks);
        const char *name = arena_printf(&sampler->scratch, "cpu%d", cpu->number);
        const Instance *known = watch_find(watch, name);
        bool was_online = known && known->seen_at == watch->sampled_at;
        Instance *part = watch_observe(watch, name, figures);
        part->is_part = true;
        for (size_t state = 0; was_online && state < CPU_STATE_COUNT; state++)
            all[state] += or_zero(part->step[state]);
        hottest = fmax(hottest, occupied_share(part->step));
    }
    // useq is one of those running. Others that are seen while every CPU was mostly idle have only
    // just woken with it.
    all[RUNNABLE] = (stat.running > 0 ? stat.running - 1 : stat.running) * fmin(1, 2 * hottest);
    all[MACHINE_CHECKS] = new_machine_checks(watch);
    watch_observe(watch, "all", all);
}

// Counting the CPUs that were in use, and not all of them, shows a queue on a few.
static double threads_waiting(const Stretch *stretch) {
    double waiting =
        mean_of(stretch, RUNNABLE) - occupied_share(stretch->totals) * mean_of(stretch, ONLINE);
    return waiting < 0 ? 0 : waiting;
}

static Measures measure(const Instance *instance, const Stretch *stretch) {
    (void)instance;
    CpuTimes times = times_from(stretch->totals);
    return (Measures){cpu_busy_share(&times), threads_waiting(stretch) / mean_of(stretch, ONLINE),
                      count_of(stretch, MACHINE_CHECKS)};
}

static void explain_load(Judgement *judgement) {
    CounterFiles *files = &judgement->watch->sampler->files;
    double load = parse_loadavg(counter_file(files, "/proc/loadavg")).minute;
    const char *shown = judgement_note(judgement, "load", UNIT_NONE, load);
    double runnable = mean_of(judgement->window, RUNNABLE);
    if (judgement->watch->sampler->repeats_survey ||
        !reaches(load / judgement->instance->latest[ONLINE], THRESHOLD_CPU_LOAD) ||
        !(runnable < load / 2))
        return;
    CounterFiles once = {files->saved, .sample = files->sample};
    Sleepers sleepers = count_sleepers(&once, MAX_THREADS_SEEN);
    counter_files_close(&once);
    double asleep = fmax(sleepers.count, judgement->instance->latest[BLOCKED]);
    judgement_note(judgement, "uninterruptible", UNIT_NONE, asleep);
    if (asleep >= (load - runnable) / 4)
        judgement_say(judgement,
                      "the load of %s is not demand for CPU: %s%.0f %s in uninterruptible sleep",
                      shown, sleepers.is_partial ? "at least " : "", asleep,
                      asleep == 1 ? "thread is" : "threads are");
    else
        judgement_say(judgement,
                      "the load of %s comes from earlier demand, or from uninterruptible sleep "
                      "that was not seen",
                      shown);
}

static void judge_parts(Judgement *judgement) {
    double hottest = NAN, hottest_share = -1, deepest = NAN, deepest_share = -1;
    vec_each (part, &judgement->watch->instances) {
        CpuTimes times = times_from((*part)->window.totals);
        double number = (*part)->latest[NUMBER];
        if (!isnan(number) && cpu_busy_share(&times) > hottest_share) {
            hottest = number;
            hottest_share = cpu_busy_share(&times);
        }
        if (!isnan(number) && cpu_share(&times, CPU_SOFTIRQ) > deepest_share) {
            deepest = number;
            deepest_share = cpu_share(&times, CPU_SOFTIRQ);
        }
    }
    if (isnan(hottest))
        return;
    judgement_note(judgement, "hottest_cpu", UNIT_NONE, hottest);
    judgement_note(judgement, "softirq_cpu", UNIT_NONE, deepest);
    const char *busy = judgement_note(judgement, "hottest_busy", UNIT_SHARE, hottest_share);
    const char *softirq = judgement_note(judgement, "softirq_cpu_share", UNIT_SHARE, deepest_share);
    bool is_hot = reaches(hottest_share, THRESHOLD_BUSY);
    if (is_hot)
        judgement_find(judgement, VERDICT_BUSY, LEAD_CPU_BUSY);
    if (is_hot && !reaches(judgement->row.utilization.mean, THRESHOLD_BUSY))
        judgement_say(judgement, "the mean hides a hot CPU: cpu%.0f is %s busy", hottest, busy);
    else if (!is_hot && judgement->instance->latest[ONLINE] > 1)
        judgement_say(judgement, "busiest cpu%.0f %s", hottest, busy);
    if (reaches(deepest_share, THRESHOLD_CPU_SOFTIRQ)) {
        judgement_find(judgement, VERDICT_BUSY, LEAD_SOFTIRQ);
        judgement_say(judgement, "cpu%.0f spends %s in softirq", deepest, softirq);
    }
}

static void judge(Judgement *judgement) {
    const UseRow *row = &judgement->row;
    if (isnan(row->utilization.mean)) {
        judgement_say(judgement, judgement->instance->latest[ONLINE] > 0
                                     ? "the window was shorter than the kernel's tick"
                                     : "/proc/stat cannot be read");
        return;
    }
    CpuTimes times = times_from(judgement->window->totals);
    double online = judgement->instance->latest[ONLINE], steal = cpu_share(&times, CPU_STEAL);
    const char *user = judgement_note(judgement, "user", UNIT_SHARE, cpu_user_share(&times));
    const char *system =
        judgement_note(judgement, "system", UNIT_SHARE, cpu_share(&times, CPU_SYSTEM));
    const char *stolen = judgement_note(judgement, "steal", UNIT_SHARE, steal);
    const char *waiting =
        judgement_note(judgement, "waiting", UNIT_NONE, threads_waiting(judgement->window));
    judgement_note(judgement, "cpus", UNIT_NONE, online);
    judgement_note(judgement, "softirq", UNIT_SHARE, cpu_share(&times, CPU_SOFTIRQ));
    judgement_note(judgement, "iowait", UNIT_SHARE, cpu_share(&times, CPU_IOWAIT));
    judgement_say(judgement, "%.0f CPU%s: %s user, %s system", online, online == 1 ? "" : "s", user,
                  system);
    if (reaches(row->saturation.mean, THRESHOLD_CPU_WAITING)) {
        judgement_find(judgement, VERDICT_SATURATED, LEAD_CPU);
        judgement_say(judgement, "%s threads wait to run", waiting);
    } else if (threads_waiting(judgement->window) >= 1) {
        judgement_say(judgement, "%s threads wait, which is few for so many CPUs", waiting);
    } else if (row->verdict == VERDICT_BUSY) {
        judgement_say(judgement, "busy, but almost no threads wait to run");
    }
    judge_parts(judgement);
    if (reaches(steal, THRESHOLD_CPU_STEAL)) {
        judgement_find(judgement, VERDICT_SATURATED, LEAD_STEAL);
        judgement_say(judgement, "%s steal: the hypervisor ran something else", stolen);
    }
    if (row->errors > 0) {
        judgement_find(judgement, VERDICT_ERRORS, LEAD_MACHINE_CHECKS);
        judgement_say(judgement, "machine checks: %.0f", row->errors);
    }
    explain_load(judgement);
    double own = cgroups_own_limits(judgement->watch->sampler).cpus;
    if (own < online)
        judgement_say(judgement, "these are the host's: this cgroup may use %s",
                      judgement_note(judgement, "own_limit", UNIT_NONE, own));
}

// A run queue can only be glimpsed, so it is glimpsed often, and out of step with the 100 ms in
// which a quota is spent and renewed.
const ResourceRecord cpu_record = {kinds,
                                   FIGURE_COUNT,
                                   83 * MILLISECOND,
                                   THRESHOLD_BUSY,
                                   THRESHOLD_CPU_WAITING,
                                   read_cpus,
                                   .measure = measure,
                                   judge};
