// The causes that take CPU time away, or burn it.
#include "runtime/use/thresholds.h"
#include "tools/why/rules.h"

// Below a tenth of one thread's time, a wait explains nobody's complaint.
#define NOTICEABLE_WAIT 0.1
// A job that keeps every CPU busy, and only itself waiting, is working as it should.
#define OWN_LOAD 0.8
// Threads of one kind that want this many CPUs crowd others out, whatever else runs.
#define SEEN_LOAD 1.5

static double waiting_of(const RuleContext *context, const Process *process) {
    const ProcessTable *processes = &context->snapshot->processes;
    return process_rate(processes, process, WORK_WAITING) * (1 - processes->own_share_of_waits);
}

static double cpu_of(const RuleContext *context, const Process *process) {
    return process_cpu(&context->snapshot->processes, process);
}

static const UseRow *cpu_usage(const RuleContext *context) {
    static const UseRow unknown = {.utilization = {NAN, NAN}, .saturation = {NAN, NAN}};
    const UseRow *usage = snapshot_usage(context->snapshot, RESOURCE_CPU);
    return usage ? usage : &unknown;
}

const char *command_of_cpu_time(const RuleContext *context) {
    return command_on_target(context, "wall: sum(time) by comm, tid, state where state == "
                                      "\"running\" || state == \"runnable\" top 10");
}

// ---- cpu-throttling

bool is_cgroup_in_scope(const RuleContext *context, const char *path) {
    vec_each (process, &context->snapshot->processes.all)
        if (((*process)->is_target || (*process)->is_dependency) &&
            process_is_in_cgroup(*process, path))
            return true;
    return !has_target(context->snapshot);
}

static bool is_throttled(const UseRow *usage) {
    return usage->resource == RESOURCE_CGROUPS && usage->verdict >= VERDICT_SATURATED &&
           reaches(usage_reading(usage, "throttled"), THRESHOLD_THROTTLED);
}

static bool is_held_by_quota(const RuleContext *context, const Process *process) {
    vec_each (usage, &context->snapshot->counters)
        if (is_throttled(usage) && process_is_in_cgroup(process, usage->instance))
            return true;
    return false;
}

static double cpu_in_cgroup(const RuleContext *context, const Process *process, const void *path) {
    return process_is_in_cgroup(process, path)
               ? cpu_of(context, process) +
                     process_rate(&context->snapshot->processes, process, WORK_OF_CHILDREN)
               : 0;
}

static double waiting_in_cgroup(const RuleContext *context, const char *path) {
    double waiting = 0;
    vec_each (process, &context->snapshot->processes.all)
        if (is_relevant(context->snapshot, *process) && process_is_in_cgroup(*process, path))
            waiting += waiting_of(context, *process);
    return waiting;
}

// One that is asleep all along loses nothing to a quota.
static bool is_target_active(const RuleContext *context) {
    vec_each (process, &context->snapshot->processes.all)
        if ((*process)->is_target &&
            ((*process)->hottest || (*process)->done[WORK_OF_CHILDREN] > 0))
            return true;
    return false;
}

void check_cpu_throttling(RuleContext *context) {
    const char *counters = command_of_counters(context, RESOURCE_CGROUPS);
    const UseRow *worst = NULL;
    vec_each (usage, &context->snapshot->counters)
        if (is_throttled(usage) && is_cgroup_in_scope(context, usage->instance) &&
            (!worst || usage_reading(usage, "throttled") > usage_reading(worst, "throttled")))
            worst = usage;
    if (!worst || (has_target(context->snapshot) && !is_target_active(context))) {
        rule_out(context, command_of_counters(context, ALL_COUNTERS), "no quota holds %s back",
                 scope_name(context));
        return;
    }
    double throttled = usage_reading(worst, "throttled");
    double waiting = waiting_in_cgroup(context, worst->instance);
    ProcessGroup group = heaviest_group(context, cpu_in_cgroup, worst->instance);
    report_cause(context, fmax(throttled, waiting), group.leader ? group.leader->pid : 0, NULL,
                 "%s uses up the CPU quota of %s, which is paused in %s of periods",
                 group.leader ? name_of_group(context, &group) : "something", worst->instance,
                 amount(context, throttled, UNIT_SHARE));
    add_culprit(context, "cgroup", worst->instance);
    add_evidence(context, counters, "the quota is %s CPUs, and ran out in %s of periods",
                 figure(context, "quota", usage_reading(worst, "cpu_limit"), UNIT_NONE),
                 figure(context, "throttled", throttled, UNIT_SHARE));
    add_evidence(context,
                 command_on_target(context, "cpu: sum(latency) by pid, comm, throttled top 10"),
                 "its threads waited to run for %s, with the machine's CPUs %s busy",
                 figure_of_time(context, "waiting", waiting),
                 figure(context, "utilization", cpu_usage(context)->utilization.mean, UNIT_SHARE));
    if (group.leader)
        add_running_stack(context, group.leader->pid, 0);
}

// ---- cpu-saturation

typedef struct {
    double running, waiting;
    cpu_set_t cpus; // where those who wait may run
} Demand;

static cpu_set_t cpus_of(const RuleContext *context, const Process *process) {
    return look_up(context, LOOKUP_AFFINITY, process->hottest->tid)->cpus;
}

// Alone, a process only competes with itself, so the measure is how many threads it keeps runnable.
static double demand_on_cpus(const RuleContext *context, const Process *process, const void *cpus) {
    if (!process->hottest || is_held_by_quota(context, process))
        return 0;
    cpu_set_t shared = cpus_of(context, process);
    CPU_AND(&shared, &shared, (const cpu_set_t *)cpus);
    return CPU_COUNT(&shared) ? cpu_of(context, process) + waiting_of(context, process) : 0;
}

bool is_crowded_off_cpus(const RuleContext *context, const Process *process) {
    if (!process->hottest)
        return false;
    cpu_set_t cpus = cpus_of(context, process);
    double demand = 0;
    vec_each (other, &context->snapshot->processes.all)
        demand += (*other)->is_ours ? 0 : demand_on_cpus(context, *other, &cpus);
    return demand > CPU_COUNT(&cpus) * (1 + threshold_value(THRESHOLD_CPU_WAITING));
}

// A niced process has agreed to wait, unless the target waits for it. Services that call each
// other also wait for each other's CPUs, so a dependency counts only where those are crowded.
static Demand demand_in_scope(const RuleContext *context) {
    Demand demand = {0};
    vec_each (each, &context->snapshot->processes.all) {
        const Process *process = *each;
        if (!(is_in_scope(context->snapshot, process) ||
              (process->is_dependency && is_crowded_off_cpus(context, process))) ||
            !process->hottest || is_held_by_quota(context, process))
            continue;
        demand.running += cpu_of(context, process);
        if (process->nice > 0 && !has_target(context->snapshot))
            continue;
        demand.waiting += waiting_of(context, process);
        cpu_set_t cpus = cpus_of(context, process);
        CPU_OR(&demand.cpus, &demand.cpus, &cpus);
    }
    return demand;
}

// As the counters have it, three threads on two CPUs are enough.
static bool is_starved(const RuleContext *context, const Demand *demand) {
    double running = has_target(context->snapshot) ? demand->running : fmax(1, demand->running);
    return demand->waiting >= NOTICEABLE_WAIT &&
           reaches(demand->waiting / running, THRESHOLD_CPU_WAITING);
}

bool is_short_of_cpu(const RuleContext *context) {
    Demand demand = demand_in_scope(context);
    return is_starved(context, &demand);
}

static double waiting_of_kind(const RuleContext *context, const Process *like) {
    double waiting = 0;
    vec_each (process, &context->snapshot->processes.all)
        if (is_relevant(context->snapshot, *process) && processes_are_alike(*process, like))
            waiting += waiting_of(context, *process);
    return waiting;
}

// Then the busiest process that can be seen is a victim too.
static bool is_load_unseen(const RuleContext *context, const Demand *demand) {
    const ProcessTable *processes = &context->snapshot->processes;
    double seen = 0;
    vec_each (process, &processes->all)
        seen += cpu_of(context, *process) + process_rate(processes, *process, WORK_OF_CHILDREN);
    return !vec_any(process, &processes->all, (*process)->is_kernel) &&
           seen < 0.6 * cpu_usage(context)->utilization.mean * CPU_COUNT(&demand->cpus);
}

static void report_hypervisor(RuleContext *context, double steal) {
    report_cause(context, steal, 0, NULL,
                 "the hypervisor gives %s of this machine's CPU time to others",
                 amount(context, steal, UNIT_SHARE));
    context->finding.advice = "Nothing in this machine can fix that: move it to a quieter host, or "
                              "ask for CPUs of its own.";
    add_evidence(context, command_of_counters(context, RESOURCE_CPU), "%s of the time is stolen",
                 figure(context, "steal", steal, UNIT_SHARE));
}

void check_cpu_saturation(RuleContext *context) {
    const char *waits = command_of_cpu_time(context);
    const UseRow *usage = cpu_usage(context);
    Demand demand = demand_in_scope(context);
    ProcessGroup group = heaviest_group(context, demand_on_cpus, &demand.cpus);
    bool is_own_load = group.leader && (group.leader->is_target || group.leader->is_dependency) &&
                       waiting_of_kind(context, group.leader) >= OWN_LOAD * demand.waiting;
    if (!group.leader || is_own_load || !is_starved(context, &demand)) {
        note_closeness(context,
                       is_own_load ? 0
                                   : fmin(demand.waiting / NOTICEABLE_WAIT,
                                          demand.waiting / demand.running /
                                              threshold_value(THRESHOLD_CPU_WAITING)),
                       1);
        if (reaches(usage_reading(usage, "steal"), THRESHOLD_CPU_STEAL) &&
            demand.running >= NOTICEABLE_WAIT)
            report_hypervisor(context, usage_reading(usage, "steal"));
        else
            rule_out(context, waits, "%s waited for a CPU for %s%s",
                     has_target(context->snapshot) ? "the target" : "threads",
                     figure_of_time(context, "waiting", demand.waiting),
                     is_own_load && demand.waiting >= NOTICEABLE_WAIT ? ", behind its own threads"
                                                                      : "");
        return;
    }
    if (group.weight < SEEN_LOAD && is_load_unseen(context, &demand)) {
        report_cause(context, demand.waiting, 0, NULL,
                     "the CPUs are taken by processes that cannot be seen from here, as in another "
                     "container");
        add_evidence(context, waits, "threads spent %s waiting to run, with the CPUs %s busy",
                     figure_of_time(context, "waiting", demand.waiting),
                     figure(context, "utilization", usage->utilization.mean, UNIT_SHARE));
        return;
    }
    double lost = demand.waiting / (demand.waiting + demand.running);
    report_cause(context, has_target(context->snapshot) ? demand.waiting : lost, group.leader->pid,
                 NULL,
                 "more threads want to run than there are CPUs for them, and %s has the most: "
                 "%.1f on average",
                 name_of_group(context, &group), group.weight);
    add_evidence(context, command_of_counters(context, RESOURCE_CPU),
                 "the machine's CPUs are %s busy, and the busiest %s",
                 figure(context, "utilization", usage->utilization.mean, UNIT_SHARE),
                 figure(context, "busiest", usage_reading(usage, "hottest_busy"), UNIT_SHARE));
    add_evidence(context, waits,
                 "%s spent %s waiting to run, which is %s of the time that they were runnable",
                 has_target(context->snapshot) ? "the target's threads" : "threads",
                 figure_of_time(context, "waiting", demand.waiting),
                 figure(context, "lost", lost, UNIT_SHARE));
    add_evidence(context, command_on_machine(context, "oncpu: sum(latency) by pid, comm top 10"),
                 "%s got %s of a CPU, and its kind asked for %s CPUs",
                 name_of(context, group.leader->pid, NULL),
                 figure(context, "cpu", cpu_of(context, group.leader), UNIT_SHARE),
                 figure(context, "demand", group.weight, UNIT_NONE));
    add_running_stack(context, group.leader->pid, 0);
}
