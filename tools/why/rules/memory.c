// Running out of memory, quickly or slowly.
#include <string.h>

#include "runtime/use/thresholds.h"
#include "tools/why/rules.h"

// A program faults a few pages in as it starts. Steady faults are pages that were taken from it.
#define STEADY_MAJOR_FAULTS 5
// Stalls understate the harm: the rereads and the reclaim that come with them slow everyone.
#define HARM_OF_A_STALL 4

// The deepest, since a group's kills count in its ancestors too. Null if none has a limit.
static const UseRow *cgroup_with_kills(const RuleContext *context, const Process *victim,
                                       bool must_meet_limit) {
    const UseRow *found = NULL;
    vec_each (row, &context->facts->counters)
        if (row->resource == RESOURCE_CGROUPS && row->errors > 0 &&
            !isnan(row_reading(row, "memory_limit")) &&
            (!must_meet_limit || row_reading(row, "limit_hits") > 0) &&
            (!victim || !*victim->cgroups || process_is_in_cgroup(victim, row->instance)) &&
            (!found || strlen(row->instance) > strlen(found->instance)))
            found = row;
    return found;
}

// A group counts a kill whoever ran short: itself, an ancestor or the machine. Null for the last.
static const UseRow *cgroup_that_killed(const RuleContext *context, const Victim *victim) {
    const Process *process = process_table_find(&context->facts->processes, victim->pid);
    if (context->facts->victims.count && !victim->is_by_cgroup)
        return NULL;
    const UseRow *group = cgroup_with_kills(context, process, true);
    // The limit may have been met in the window before that of the kill.
    return !group && victim->is_by_cgroup ? cgroup_with_kills(context, process, false) : group;
}

// One that came and went unseen is taken for the target's if they share the group that killed it.
static bool is_victim_in_question(const RuleContext *context, const Process *victim) {
    const UseRow *group = cgroup_with_kills(context, victim, false);
    return victim ? is_in_question(context->facts, victim)
                  : !has_target(context->facts) ||
                        (group && cgroup_is_in_question(context, group->instance));
}

// The killer chooses the largest, so without the kernel's log it is the largest that has gone.
static Victim likeliest_victim(const RuleContext *context) {
    const UseRow *group = cgroup_with_kills(context, NULL, false);
    Victim victim = {0};
    vec_each (each, &context->facts->processes.all) {
        const Process *process = *each;
        if ((!process->is_present || process->is_zombie) && !process->is_ours &&
            process->rss > victim.rss && (!group || process_is_in_cgroup(process, group->instance)))
            victim = (Victim){process->pid, process->comm, .rss = process->rss};
    }
    return victim;
}

void judge_oom_kill(RuleContext *context) {
    const Facts *facts = context->facts;
    const char *counters = command_of_counters(context, RESOURCE_MEMORY);
    const UseRow *memory = facts_row(facts, RESOURCE_MEMORY);
    double kills = fmax(memory ? memory->errors : NAN, (double)facts->victims.count);
    if (kills == 0) {
        if (memory && !isnan(memory->errors))
            rule_out(context, command_of_counters(context, ALL_COUNTERS), "nothing was killed");
        return;
    }
    bool is_logged = facts->victims.count;
    Victim victim = is_logged ? facts->victims.items[0] : likeliest_victim(context);
    vec_each (other, &facts->victims)
        if (!is_victim_in_question(context, process_table_find(&facts->processes, victim.pid)))
            victim = *other;
    const Process *process = process_table_find(&facts->processes, victim.pid);
    if (!is_victim_in_question(context, process)) {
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
                     figure(context, "limit", row_reading(group, "memory_limit"), UNIT_SIZE));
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
static double appetite_of(const RuleContext *context, const Process *process, const void *path) {
    (void)context;
    return !path || process_is_in_cgroup(process, path)
               ? process->rss + process->done[WORK_DISK_READ]
               : 0;
}

static double major_faults_in_question(const RuleContext *context) {
    double faults = 0;
    vec_each (process, &context->facts->processes.all)
        if (is_in_question(context->facts, *process))
            faults += process_rate(&context->facts->processes, *process, WORK_MAJOR_FAULTS);
    return faults;
}

static double stalled_share(const UseRow *row) {
    return row->resource == RESOURCE_MEMORY ? row->saturation.mean : row_reading(row, "stalled");
}

static bool rereads_its_cache(const UseRow *row) {
    double room = row_reading(row, row->resource == RESOURCE_MEMORY ? "cache" : "memory_limit");
    return reaches(row_reading(row, "reread") / room, THRESHOLD_REREAD) ||
           reaches(row_reading(row, "rereading"), THRESHOLD_REREAD_TIME);
}

// The counters' own verdict stands in where the kernel does not measure stalls, and for the rereads
// that it does not count as such.
static bool is_short_of_memory(const UseRow *row) {
    if (row->resource != RESOURCE_MEMORY && row->resource != RESOURCE_CGROUPS)
        return false;
    bool is_at_limit = row->resource == RESOURCE_MEMORY || row_reading(row, "limit_hits") > 0 ||
                       reaches(row_reading(row, "rereading"), THRESHOLD_REREAD_TIME);
    bool hides_stalls = isnan(stalled_share(row)) || rereads_its_cache(row);
    return is_at_limit && (reaches(stalled_share(row), THRESHOLD_STALLED) ||
                           (hides_stalls && row->verdict == VERDICT_SATURATED));
}

// A cgroup at its limit shows in the machine's figure too, so it comes first.
static const UseRow *shortest_of_memory(const RuleContext *context, bool must_hold_target) {
    const UseRow *worst = NULL;
    vec_each (row, &context->facts->counters) {
        bool is_group = row->resource == RESOURCE_CGROUPS;
        if (!is_short_of_memory(row) ||
            (is_group && must_hold_target && !cgroup_is_in_question(context, row->instance)))
            continue;
        if (!worst || (is_group && (worst->resource == RESOURCE_MEMORY ||
                                    stalled_share(row) > stalled_share(worst))))
            worst = row;
    }
    return worst;
}

static void report_of_pressure(RuleContext *context, const UseRow *row, const ProcessGroup *group) {
    bool is_group = row->resource == RESOURCE_CGROUPS;
    double stalled = stalled_share(row);
    report_cause(context, fmax(stalled * HARM_OF_A_STALL, SEVERITY_THAT_SPREADS),
                 group->leader ? group->leader->pid : 0, NULL, "%s wants more memory than %s has",
                 group->leader ? name_of_group(context, group) : "something",
                 is_group ? row->instance : "the machine");
    add_culprit(context, "cgroup", is_group ? row->instance : NULL);
    add_evidence(
        context, command_of_counters(context, row->resource), "%s of %s is %s; time stalled: %s",
        figure(context, is_group ? "used" : "available",
               row_reading(row, is_group ? "memory_used" : "available"), UNIT_SIZE),
        figure(context, "limit", row_reading(row, is_group ? "memory_limit" : "total"), UNIT_SIZE),
        is_group ? "in use" : "available", figure(context, "stalled", stalled, UNIT_SHARE));
    if (rereads_its_cache(row))
        add_evidence(context, command_of_counters(context, row->resource),
                     "cache that had to be dropped is read back at %s",
                     figure(context, "reread", row_reading(row, "reread"), UNIT_THROUGHPUT));
    if (group->leader)
        add_evidence(
            context,
            command_on_machine(context, "memory.fault: rate() by pid, comm where major top 10"),
            "%s holds %s, and takes major faults at %s", name_of(context, group->leader->pid, NULL),
            figure(context, "rss", group->leader->rss, UNIT_SIZE),
            figure(context, "major_faults",
                   process_rate(&context->facts->processes, group->leader, WORK_MAJOR_FAULTS),
                   UNIT_RATE));
}

void judge_memory_pressure(RuleContext *context) {
    const UseRow *row = shortest_of_memory(context, true);
    if (!row) {
        const UseRow *memory = facts_row(context->facts, RESOURCE_MEMORY);
        rule_out(
            context, command_of_counters(context, ALL_COUNTERS),
            "memory is %s used; time stalled: %s",
            figure(context, "utilization", memory ? memory->utilization.mean : NAN, UNIT_SHARE),
            figure(context, "stalled", memory ? memory->saturation.mean : NAN, UNIT_SHARE));
        return;
    }
    if (row->resource == RESOURCE_MEMORY && shortest_of_memory(context, false) != row) {
        rule_out(context, command_of_counters(context, ALL_COUNTERS),
                 "%s is short of memory, but the target is not in it",
                 shortest_of_memory(context, false)->instance);
        return;
    }
    ProcessGroup group = heaviest_group(context, appetite_of,
                                        row->resource == RESOURCE_CGROUPS ? row->instance : NULL);
    const Lines *stalls = consult(context, STEP_STALLS, 0);
    StepRow reclaim = stalls ? lines_total(context->arena, stalls) : (StepRow){0};
    double faults = major_faults_in_question(context);
    if (has_target(context->facts) && !is_in_question(context->facts, group.leader) &&
        faults < STEADY_MAJOR_FAULTS && !reclaim.count) {
        if (stalls)
            rule_out(context, command_of_step(context, STEP_STALLS, 0),
                     "others stall, but the target neither reclaims nor faults pages back in");
        return;
    }
    report_of_pressure(context, row, &group);
    if (reclaim.count)
        add_evidence(context, command_of_step(context, STEP_STALLS, reclaim.pid),
                     "threads had to free memory themselves for %s, %s most of all",
                     figure_of_time(context, "reclaiming", reclaim.threads),
                     name_of(context, reclaim.pid, reclaim.comm));
}
