// The causes that take CPU time away, or burn it.
#include <sched.h>
#include <string.h>

#include "cli/why/rules.h"
#include "runtime/use/thresholds.h"

// Below a tenth of one thread's time, a wait explains nobody's complaint.
#define NOTICEABLE_WAIT 0.1
// A thread that wants a CPU this often has no slack, whatever interrupts and a hypervisor take.
#define HOT_DEMAND 0.8
#define HOT_RUNNING 0.6
// Being busy is no fault, so a hot thread gives way to anything else. A stranger's gives way more.
#define SEVERITY_OF_HOT_TARGET 0.35
#define SEVERITY_OF_HOT_STRANGER 0.1

static double waiting_of(const Ruling *ruling, const Subject *subject) {
    const Census *census = &ruling->facts->census;
    return subject_rate(census, subject, WORK_WAITING) * (1 - census->own_share_of_waits);
}

static double cpu_of(const Ruling *ruling, const Subject *subject) {
    return subject_cpu(&ruling->facts->census, subject);
}

static const UseRow *cpu_row(const Ruling *ruling) {
    static const UseRow unknown = {.utilization = {NAN, NAN}, .saturation = {NAN, NAN}};
    const UseRow *row = facts_row(ruling->facts, RESOURCE_CPU);
    return row ? row : &unknown;
}

const char *command_of_cpu_time(const Ruling *ruling) {
    return command_on_target(ruling, "wall: sum(time) by comm, tid, state where state == "
                                     "\"running\" || state == \"runnable\" top 10");
}

// ---- cpu-throttling

bool cgroup_is_in_question(const Ruling *ruling, const char *path) {
    vec_each (subject, &ruling->facts->census.subjects)
        if ((*subject)->is_target && subject_is_in_cgroup(*subject, path))
            return true;
    return !has_target(ruling->facts);
}

static bool is_throttled(const UseRow *row) {
    return row->resource == RESOURCE_CGROUPS && row->verdict >= VERDICT_SATURATED &&
           reaches(row_reading(row, "throttled"), THRESHOLD_THROTTLED);
}

static bool is_held_by_quota(const Ruling *ruling, const Subject *subject) {
    vec_each (row, &ruling->facts->counters)
        if (is_throttled(row) && subject_is_in_cgroup(subject, row->instance))
            return true;
    return false;
}

static double cpu_in_cgroup(const Ruling *ruling, const Subject *subject, const void *path) {
    return subject_is_in_cgroup(subject, path)
               ? cpu_of(ruling, subject) +
                     subject_rate(&ruling->facts->census, subject, WORK_OF_CHILDREN)
               : 0;
}

static double waiting_in_cgroup(const Ruling *ruling, const char *path) {
    double waiting = 0;
    vec_each (subject, &ruling->facts->census.subjects)
        if (is_in_question(ruling->facts, *subject) && subject_is_in_cgroup(*subject, path))
            waiting += waiting_of(ruling, *subject);
    return waiting;
}

// One that is asleep all along loses nothing to a quota.
static bool is_target_active(const Ruling *ruling) {
    vec_each (subject, &ruling->facts->census.subjects)
        if ((*subject)->is_target &&
            ((*subject)->hottest || (*subject)->done[WORK_OF_CHILDREN] > 0))
            return true;
    return false;
}

void judge_cpu_throttling(Ruling *ruling) {
    const char *counters = command_of_counters(ruling, RESOURCE_CGROUPS);
    const UseRow *worst = NULL;
    vec_each (row, &ruling->facts->counters)
        if (is_throttled(row) && cgroup_is_in_question(ruling, row->instance) &&
            (!worst || row_reading(row, "throttled") > row_reading(worst, "throttled")))
            worst = row;
    if (!worst || (has_target(ruling->facts) && !is_target_active(ruling))) {
        acquit(ruling, command_of_counters(ruling, ALL_COUNTERS), "no quota holds %s back",
               whoever(ruling));
        return;
    }
    double throttled = row_reading(worst, "throttled");
    double waiting = waiting_in_cgroup(ruling, worst->instance);
    Crew crew = heaviest_crew(ruling, cpu_in_cgroup, worst->instance);
    accuse(ruling, fmax(throttled, waiting), crew.leader ? crew.leader->pid : 0, NULL,
           "%s uses up the CPU quota of %s, which is paused in %s of periods",
           crew.leader ? name_of_crew(ruling, &crew) : "something", worst->instance,
           amount(ruling, throttled, UNIT_SHARE));
    add_culprit(ruling, "cgroup", worst->instance);
    testify(ruling, counters, "the quota is %s CPUs, and ran out in %s of periods",
            figure(ruling, "quota", row_reading(worst, "cpu_limit"), UNIT_NONE),
            figure(ruling, "throttled", throttled, UNIT_SHARE));
    testify(ruling, command_on_target(ruling, "cpu: sum(latency) by pid, comm, throttled top 10"),
            "its threads waited to run for %s, with the machine's CPUs %s busy",
            figure_of_time(ruling, "waiting", waiting),
            figure(ruling, "utilization", cpu_row(ruling)->utilization.mean, UNIT_SHARE));
    if (crew.leader)
        add_running_stack(ruling, crew.leader->pid, 0);
}

// ---- cpu-saturation

typedef struct {
    double running, waiting;
    cpu_set_t cpus; // where those who wait may run
} Demand;

static cpu_set_t cpus_of(const Subject *subject) {
    cpu_set_t cpus;
    if (sched_getaffinity(subject->hottest ? subject->hottest->tid : subject->pid, sizeof cpus,
                          &cpus) != 0)
        memset(&cpus, UINT8_MAX, sizeof cpus);
    return cpus;
}

// A niced process has agreed to wait, unless it is the one that was asked about.
static Demand demand_in_question(const Ruling *ruling) {
    Demand demand = {0};
    vec_each (each, &ruling->facts->census.subjects) {
        const Subject *subject = *each;
        if (!is_in_question(ruling->facts, subject) || !subject->hottest ||
            is_held_by_quota(ruling, subject))
            continue;
        demand.running += cpu_of(ruling, subject);
        if (subject->nice > 0 && !subject->is_target)
            continue;
        demand.waiting += waiting_of(ruling, subject);
        cpu_set_t cpus = cpus_of(subject);
        CPU_OR(&demand.cpus, &demand.cpus, &cpus);
    }
    return demand;
}

// Alone, a process only competes with itself, so the measure is how many threads it keeps runnable.
static double demand_on_cpus(const Ruling *ruling, const Subject *subject, const void *cpus) {
    if (!subject->hottest || is_held_by_quota(ruling, subject))
        return 0;
    cpu_set_t shared = cpus_of(subject);
    CPU_AND(&shared, &shared, (const cpu_set_t *)cpus);
    return CPU_COUNT(&shared) ? cpu_of(ruling, subject) + waiting_of(ruling, subject) : 0;
}

// As the counters have it, three threads on two CPUs are enough.
static bool is_starved(const Ruling *ruling, const Demand *demand) {
    double running = has_target(ruling->facts) ? demand->running : fmax(1, demand->running);
    return demand->waiting >= NOTICEABLE_WAIT &&
           reaches(demand->waiting / running, THRESHOLD_CPU_WAITING);
}

bool is_short_of_cpu(const Ruling *ruling) {
    Demand demand = demand_in_question(ruling);
    return is_starved(ruling, &demand);
}

static void accuse_hypervisor(Ruling *ruling, double steal) {
    accuse(ruling, steal, 0, NULL, "the hypervisor gives %s of this machine's CPU time to others",
           amount(ruling, steal, UNIT_SHARE));
    ruling->finding.advice = "Nothing in this machine can mend that: move it to a quieter host, or "
                             "ask for CPUs of its own.";
    testify(ruling, command_of_counters(ruling, RESOURCE_CPU), "%s of the time is stolen",
            figure(ruling, "steal", steal, UNIT_SHARE));
}

void judge_cpu_saturation(Ruling *ruling) {
    const char *waits = command_of_cpu_time(ruling);
    const UseRow *row = cpu_row(ruling);
    Demand demand = demand_in_question(ruling);
    Crew crew = heaviest_crew(ruling, demand_on_cpus, &demand.cpus);
    if (!crew.leader || !is_starved(ruling, &demand)) {
        if (reaches(row_reading(row, "steal"), THRESHOLD_CPU_STEAL) &&
            demand.running >= NOTICEABLE_WAIT)
            accuse_hypervisor(ruling, row_reading(row, "steal"));
        else
            acquit(ruling, waits, "%s waited for a CPU for %s",
                   has_target(ruling->facts) ? "the target" : "threads",
                   figure_of_time(ruling, "waiting", demand.waiting));
        return;
    }
    double lost = demand.waiting / (demand.waiting + demand.running);
    accuse(ruling, has_target(ruling->facts) ? demand.waiting : lost, crew.leader->pid, NULL,
           "more threads want to run than there are CPUs for them, and %s has most: %.1f",
           name_of_crew(ruling, &crew), crew.weight);
    testify(ruling, command_of_counters(ruling, RESOURCE_CPU),
            "the machine's CPUs are %s busy, and the busiest %s",
            figure(ruling, "utilization", row->utilization.mean, UNIT_SHARE),
            figure(ruling, "busiest", row_reading(row, "hottest_busy"), UNIT_SHARE));
    testify(ruling, waits, "%s spent %s waiting to run: %s of the time in which they could",
            has_target(ruling->facts) ? "the target's threads" : "threads",
            figure_of_time(ruling, "waiting", demand.waiting),
            figure(ruling, "lost", lost, UNIT_SHARE));
    testify(ruling, command_on_machine(ruling, "oncpu: sum(latency) by pid, comm top 10"),
            "%s got %s of a CPU, and its kind asked for %s CPUs",
            name_of(ruling, crew.leader->pid, NULL),
            figure(ruling, "cpu", cpu_of(ruling, crew.leader), UNIT_SHARE),
            figure(ruling, "demand", crew.weight, UNIT_NONE));
    add_running_stack(ruling, crew.leader->pid, 0);
}

// ---- hot-thread

// With the time that useq itself took from it. 0 for a thread that was not there for long.
static double heat_of(const Ruling *ruling, const Subject *subject) {
    const Thread *thread = subject->hottest;
    const Census *census = &ruling->facts->census;
    return thread && thread->seconds >= census->seconds / 2
               ? (thread->running + thread->waiting * census->own_share_of_waits) / thread->seconds
               : 0;
}

static bool is_hot(const Ruling *ruling, const Subject *subject) {
    const Thread *thread = subject->hottest;
    return heat_of(ruling, subject) >= HOT_RUNNING &&
           (thread->running + thread->waiting) / thread->seconds >= HOT_DEMAND;
}

// Of several, the likeliest bottleneck is one that was not niced, and that has colleagues to hold
// up.
static double suspicion_of(const Ruling *ruling, const Subject *subject) {
    double heat = heat_of(ruling, subject);
    return is_hot(ruling, subject)
               ? heat + 1 + (subject->thread_count > 1) + 2 * (subject->nice <= 0)
               : heat;
}

static const char *thread_name(const Ruling *ruling, const Subject *subject) {
    CounterFiles files = {0};
    int tid = subject->hottest->tid;
    const char *comm = counter_file(&files, "/proc/%d/task/%d/comm", subject->pid, tid);
    comm = comm ? comm : subject->comm;
    const char *name =
        arena_printf(ruling->arena, "%.*s (TID %d)", (int)strcspn(comm, "\n"), comm, tid);
    counter_files_close(&files);
    return name;
}

void judge_hot_thread(Ruling *ruling) {
    const char *command = command_of_cpu_time(ruling);
    const Subject *worst = NULL;
    size_t count = 0;
    vec_each (subject, &ruling->facts->census.subjects) {
        if (!is_in_question(ruling->facts, *subject))
            continue;
        count += is_hot(ruling, *subject);
        if (!worst || suspicion_of(ruling, *subject) > suspicion_of(ruling, worst))
            worst = *subject;
    }
    double heat = worst ? fmin(1, heat_of(ruling, worst)) : 0;
    if (!count) {
        acquit(ruling, command, "the busiest thread used %s of a CPU",
               figure(ruling, "running", heat, UNIT_SHARE));
        return;
    }
    accuse(ruling, has_target(ruling->facts) ? SEVERITY_OF_HOT_TARGET : SEVERITY_OF_HOT_STRANGER,
           worst->pid, NULL, "one thread of %s uses %s of a CPU, and can go no faster",
           name_of(ruling, worst->pid, NULL), amount(ruling, heat, UNIT_SHARE));
    add_culprit(ruling, "thread", thread_name(ruling, worst));
    testify(ruling, command, "it ran for %s, and the whole process (threads: %s) used %s of a CPU",
            figure_of_time(ruling, "running", heat),
            figure(ruling, "threads", worst->thread_count, UNIT_NONE),
            figure(ruling, "cpu", cpu_of(ruling, worst), UNIT_SHARE));
    if (count > 1)
        testify(ruling, command, "%s processes in all have such a thread: -p asks about one",
                figure(ruling, "processes", (double)count, UNIT_NONE));
    add_running_stack(ruling, worst->pid, worst->hottest->tid);
}
