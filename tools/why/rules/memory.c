// Running out of memory, quickly or slowly.
#include <string.h>

#include "runtime/use/thresholds.h"
#include "tools/why/rules.h"

// A program faults a few pages in as it starts. Steady faults are pages that were taken from it.
#define STEADY_MAJOR_FAULTS 5
// Stalls understate the harm: the rereads and the reclaim that come with them slow everyone.
#define STALL_WEIGHT 4

// The deepest, since a group's kills count in its ancestors too. Null if none has a limit.
static const UseRow *cgroup_with_kills(const RuleContext *context, const Process *victim,
                                       bool must_meet_limit) {
    const UseRow *found = NULL;
    vec_each (usage, &context->snapshot->counters)
        if (usage->resource == RESOURCE_CGROUPS && usage->errors > 0 &&
            !isnan(usage_reading(usage, "memory_limit")) &&
            (!must_meet_limit || usage_reading(usage, "limit_hits") > 0) &&
            (!victim || !*victim->cgroups || process_is_in_cgroup(victim, usage->instance)) &&
            (!found || strlen(usage->instance) > strlen(found->instance)))
            found = usage;
    return found;
}

// A group counts a kill whoever ran short: itself, an ancestor or the machine. Null for the last.
static const UseRow *cgroup_that_killed(const RuleContext *context, const Victim *victim) {
    const Process *process = process_table_find(&context->snapshot->processes, victim->pid);
    if (context->snapshot->victims.count && !victim->is_by_cgroup)
        return NULL;
    const UseRow *group = cgroup_with_kills(context, process, true);
    // The limit may have been met in the window before that of the kill.
    return !group && victim->is_by_cgroup ? cgroup_with_kills(context, process, false) : group;
}

// One that came and went unseen is taken for the target's if they share the group that killed it.
static bool is_victim_in_scope(const RuleContext *context, const Process *victim) {
    const UseRow *group = cgroup_with_kills(context, victim, false);
    return victim ? is_relevant(context->snapshot, victim)
                  : !has_target(context->snapshot) ||
                        (group && is_cgroup_in_scope(context, group->instance));
}

// The killer chooses the largest, so without the kernel's log it is the largest that has gone.
static Victim likeliest_victim(const RuleContext *context) {
    const UseRow *group = cgroup_with_kills(context, NULL, false);
    Victim victim = {0};
    vec_each (each, &context->snapshot->processes.all) {
        const Process *process = *each;
        if ((!process->is_present || process->is_zombie) && !process->is_ours &&
            process->rss > victim.rss && (!group || process_is_in_cgroup(process, group->instance)))
            victim = (Victim){process->pid, process->comm, .rss = process->rss};
    }
    return victim;
}

void check_oom_kill(RuleContext *context) {
    const Snapshot *snapshot = context->snapshot;
    const char *counters = command_of_counters(context, RESOURCE_MEMORY);
    const UseRow *memory = snapshot_usage(snapshot, RESOURCE_MEMORY);
    double kills = fmax(memory ? memory->errors : NAN, (double)snapshot->victims.count);
    if (kills == 0) {
        if (memory && !isnan(memory->errors))
            rule_out(context, command_of_counters(context, ALL_COUNTERS), "nothing was killed");
        return;
    }
    bool is_logged = snapshot->victims.count;
    Victim victim = is_logged ? snapshot->victims.items[0] : likeliest_victim(context);
    vec_each (other, &snapshot->victims)
        if (!is_victim_in_scope(context, process_table_find(&snapshot->processes, victim.pid)))
            victim = *other;
    const Process *process = process_table_find(&snapshot->processes, victim.pid);
    if (!is_victim_in_scope(context, process)) {
        rule_out(context, command_of_counters(context, ALL_COUNTERS),
                 "kills: %s, but none of the target's", figure(context, "kills", kills, UNIT_NONE));
        return;
    }
    const UseRow *group = cgroup_that_killed(context, &victim);
    report_cause(context, SEVERITY_OF_FAILURE, victim.pid, victim.comm,
                 "%s ran out of memory, and the kernel killed %s%s",
                 group                 ? group->instance
                 : victim.is_by_cgroup ? "a cgroup"
                                       : "the machine",
                 is_logged || !victim.pid ? "" : "a process, probably ",
                 victim.pid ? name_of(context, victim.pid, victim.comm) : "a process");
    add_evidence(context, counters, "OOM kills: %s", figure(context, "kills", kills, UNIT_NONE));
    if (group) {
        add_culprit(context, "cgroup", group->instance);
        add_evidence(context, command_of_counters(context, RESOURCE_CGROUPS),
                     "the group's limit is %s",
                     figure(context, "limit", usage_reading(group, "memory_limit"), UNIT_SIZE));
    }
    if (victim.pid)
        add_evidence(
            context,
            command_on_machine(context, "memory.oom: trace(pid, comm, cgroup, rss, trigger)"),
            is_logged ? "by the kernel's log, it held %s"
                      : "it is the largest process that has gone, and had held %s",
            figure(context, "rss", victim.rss, UNIT_SIZE));
}

// What it holds, and what it had to read back because the cache could not hold it.
static double memory_demand_of(const RuleContext *context, const Process *process,
                               const void *path) {
    (void)context;
    return !path || process_is_in_cgroup(process, path)
               ? process->rss + process->done[WORK_DISK_READ]
               : 0;
}

static double major_faults_in_scope(const RuleContext *context) {
    double faults = 0;
    vec_each (process, &context->snapshot->processes.all)
        if (is_relevant(context->snapshot, *process))
            faults += process_rate(&context->snapshot->processes, *process, WORK_MAJOR_FAULTS);
    return faults;
}

static double stalled_share(const UseRow *usage) {
    return usage->resource == RESOURCE_MEMORY ? usage->saturation.mean
                                              : usage_reading(usage, "stalled");
}

static bool rereads_its_cache(const UseRow *usage) {
    double room =
        usage_reading(usage, usage->resource == RESOURCE_MEMORY ? "cache" : "memory_limit");
    return reaches(usage_reading(usage, "reread") / room, THRESHOLD_REREAD) ||
           reaches(usage_reading(usage, "rereading"), THRESHOLD_REREAD_TIME);
}

// The counters' own verdict stands in where the kernel does not measure stalls, and for the rereads
// that it does not count as such.
static bool is_short_of_memory(const UseRow *usage) {
    if (usage->resource != RESOURCE_MEMORY && usage->resource != RESOURCE_CGROUPS)
        return false;
    bool is_at_limit = usage->resource == RESOURCE_MEMORY ||
                       usage_reading(usage, "limit_hits") > 0 ||
                       reaches(usage_reading(usage, "rereading"), THRESHOLD_REREAD_TIME);
    bool hides_stalls = isnan(stalled_share(usage)) || rereads_its_cache(usage);
    return is_at_limit && (reaches(stalled_share(usage), THRESHOLD_STALLED) ||
                           (hides_stalls && usage->verdict == VERDICT_SATURATED));
}

// A cgroup at its limit shows in the machine's figure too, so it comes first.
static const UseRow *shortest_of_memory(const RuleContext *context, bool must_hold_target) {
    const UseRow *worst = NULL;
    vec_each (usage, &context->snapshot->counters) {
        bool is_group = usage->resource == RESOURCE_CGROUPS;
        if (!is_short_of_memory(usage) ||
            (is_group && must_hold_target && !is_cgroup_in_scope(context, usage->instance)))
            continue;
        if (!worst || (is_group && (worst->resource == RESOURCE_MEMORY ||
                                    stalled_share(usage) > stalled_share(worst))))
            worst = usage;
    }
    return worst;
}

static void report_pressure(RuleContext *context, const UseRow *usage, const ProcessGroup *group) {
    bool is_group = usage->resource == RESOURCE_CGROUPS;
    double stalled = stalled_share(usage);
    report_cause(context, fmax(stalled * STALL_WEIGHT, SEVERITY_THAT_SPREADS),
                 group->leader ? group->leader->pid : 0, NULL, "%s wants more memory than %s has",
                 group->leader ? name_of_group(context, group) : "something",
                 is_group ? usage->instance : "the machine");
    add_culprit(context, "cgroup", is_group ? usage->instance : NULL);
    add_evidence(
        context, command_of_counters(context, usage->resource), "%s of %s is %s; time stalled: %s",
        figure(context, is_group ? "used" : "available",
               usage_reading(usage, is_group ? "memory_used" : "available"), UNIT_SIZE),
        figure(context, "limit", usage_reading(usage, is_group ? "memory_limit" : "total"),
               UNIT_SIZE),
        is_group ? "in use" : "available", figure(context, "stalled", stalled, UNIT_SHARE));
    if (rereads_its_cache(usage))
        add_evidence(context, command_of_counters(context, usage->resource),
                     "cache that had to be dropped is read back at %s",
                     figure(context, "reread", usage_reading(usage, "reread"), UNIT_THROUGHPUT));
    if (group->leader)
        add_evidence(
            context,
            command_on_machine(context, "memory.fault: rate() by pid, comm where major top 10"),
            "%s holds %s, and takes major faults at %s", name_of(context, group->leader->pid, NULL),
            figure(context, "rss", group->leader->rss, UNIT_SIZE),
            figure(context, "major_faults",
                   process_rate(&context->snapshot->processes, group->leader, WORK_MAJOR_FAULTS),
                   UNIT_RATE));
}

void check_memory_pressure(RuleContext *context) {
    const UseRow *usage = shortest_of_memory(context, true);
    if (!usage) {
        const UseRow *memory = snapshot_usage(context->snapshot, RESOURCE_MEMORY);
        note_closeness(context, memory ? memory->saturation.mean : 0,
                       threshold_value(THRESHOLD_STALLED));
        rule_out(
            context, command_of_counters(context, ALL_COUNTERS),
            "memory is %s used; time stalled: %s",
            figure(context, "utilization", memory ? memory->utilization.mean : NAN, UNIT_SHARE),
            figure(context, "stalled", memory ? memory->saturation.mean : NAN, UNIT_SHARE));
        return;
    }
    if (usage->resource == RESOURCE_MEMORY && shortest_of_memory(context, false) != usage) {
        rule_out(context, command_of_counters(context, ALL_COUNTERS),
                 "%s is short of memory, but the target is not in it",
                 shortest_of_memory(context, false)->instance);
        return;
    }
    ProcessGroup group = heaviest_group(
        context, memory_demand_of, usage->resource == RESOURCE_CGROUPS ? usage->instance : NULL);
    const StepRows *stalls = request_step(context, STEP_STALLS, 0);
    StepRow reclaim = stalls ? rows_total(context->arena, stalls) : (StepRow){0};
    double faults = major_faults_in_scope(context);
    if (has_target(context->snapshot) && !is_relevant(context->snapshot, group.leader) &&
        faults < STEADY_MAJOR_FAULTS && !reclaim.count) {
        if (stalls)
            rule_out(context, command_of_step(context, STEP_STALLS, 0),
                     "others stall, but the target neither reclaims nor faults pages back in");
        return;
    }
    report_pressure(context, usage, &group);
    if (reclaim.count)
        add_evidence(context, command_of_step(context, STEP_STALLS, reclaim.pid),
                     "threads had to free memory themselves for %s, %s most of all",
                     figure_of_time(context, "reclaiming", reclaim.threads),
                     name_of(context, reclaim.pid, reclaim.comm));
}
