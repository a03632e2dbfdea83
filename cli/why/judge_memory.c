// Running out of memory, quickly or slowly.
#include <string.h>

#include "cli/why/rules.h"
#include "runtime/use/thresholds.h"

// A program faults a few pages in as it starts. Steady faults are pages that were taken from it.
#define STEADY_MAJOR_FAULTS 5
// Stalls understate the harm: the rereads and the reclaim that come with them slow everyone.
#define HARM_OF_A_STALL 4

// The deepest, since a group's kills count in its ancestors too. Null if none has a limit.
static const UseRow *cgroup_with_kills(const Ruling *ruling, const Subject *victim,
                                       bool must_meet_limit) {
    const UseRow *found = NULL;
    vec_each (row, &ruling->facts->counters)
        if (row->resource == RESOURCE_CGROUPS && row->errors > 0 &&
            !isnan(row_reading(row, "memory_limit")) &&
            (!must_meet_limit || row_reading(row, "limit_hits") > 0) &&
            (!victim || !*victim->cgroups || subject_is_in_cgroup(victim, row->instance)) &&
            (!found || strlen(row->instance) > strlen(found->instance)))
            found = row;
    return found;
}

// A group counts a kill whoever ran short: itself, an ancestor or the machine. Null for the last.
static const UseRow *cgroup_that_killed(const Ruling *ruling, const Victim *victim) {
    const Subject *subject = census_find(&ruling->facts->census, victim->pid);
    if (ruling->facts->victims.count && !victim->is_by_cgroup)
        return NULL;
    const UseRow *group = cgroup_with_kills(ruling, subject, true);
    // The limit may have been met in the window before that of the kill.
    return !group && victim->is_by_cgroup ? cgroup_with_kills(ruling, subject, false) : group;
}

// One that came and went unseen is taken for the target's if they share the group that killed it.
static bool is_victim_in_question(const Ruling *ruling, const Subject *victim) {
    const UseRow *group = cgroup_with_kills(ruling, victim, false);
    return victim ? is_in_question(ruling->facts, victim)
                  : !has_target(ruling->facts) ||
                        (group && cgroup_is_in_question(ruling, group->instance));
}

// The killer chooses the largest, so without the kernel's log it is the largest that has gone.
static Victim likeliest_victim(const Ruling *ruling) {
    const UseRow *group = cgroup_with_kills(ruling, NULL, false);
    Victim victim = {0};
    vec_each (each, &ruling->facts->census.subjects) {
        const Subject *subject = *each;
        if ((!subject->is_present || subject->is_zombie) && !subject->is_ours &&
            subject->rss > victim.rss && (!group || subject_is_in_cgroup(subject, group->instance)))
            victim = (Victim){subject->pid, subject->comm, .rss = subject->rss};
    }
    return victim;
}

void judge_oom_kill(Ruling *ruling) {
    const Facts *facts = ruling->facts;
    const char *counters = command_of_counters(ruling, RESOURCE_MEMORY);
    const UseRow *memory = facts_row(facts, RESOURCE_MEMORY);
    double kills = fmax(memory ? memory->errors : NAN, (double)facts->victims.count);
    if (kills == 0) {
        if (memory && !isnan(memory->errors))
            acquit(ruling, command_of_counters(ruling, ALL_COUNTERS), "nothing was killed");
        return;
    }
    bool is_logged = facts->victims.count;
    Victim victim = is_logged ? facts->victims.items[0] : likeliest_victim(ruling);
    vec_each (other, &facts->victims)
        if (!is_victim_in_question(ruling, census_find(&facts->census, victim.pid)))
            victim = *other;
    const Subject *subject = census_find(&facts->census, victim.pid);
    if (!is_victim_in_question(ruling, subject)) {
        acquit(ruling, command_of_counters(ruling, ALL_COUNTERS),
               "kills: %s, but none of the target's", figure(ruling, "kills", kills, UNIT_NONE));
        return;
    }
    const UseRow *group = cgroup_that_killed(ruling, &victim);
    accuse(ruling, SEVERITY_OF_FAILURE, victim.pid, victim.comm,
           "%s ran out of memory, and the kernel killed %s%s",
           group                 ? group->instance
           : victim.is_by_cgroup ? "a cgroup"
                                 : "the machine",
           is_logged || !victim.pid ? "" : "a process, probably ",
           victim.pid ? name_of(ruling, victim.pid, victim.comm) : "a process");
    testify(ruling, counters, "OOM kills: %s", figure(ruling, "kills", kills, UNIT_NONE));
    if (group) {
        add_culprit(ruling, "cgroup", group->instance);
        testify(ruling, command_of_counters(ruling, RESOURCE_CGROUPS), "the group's limit is %s",
                figure(ruling, "limit", row_reading(group, "memory_limit"), UNIT_SIZE));
    }
    if (victim.pid)
        testify(ruling,
                command_on_machine(ruling, "memory.oom: trace(pid, comm, cgroup, rss, trigger)"),
                is_logged ? "by the kernel's log, it held %s"
                          : "it is the largest process that has gone, and had held %s",
                figure(ruling, "rss", victim.rss, UNIT_SIZE));
}

// What it holds, and what it had to read back because the cache could not hold it.
static double appetite_of(const Ruling *ruling, const Subject *subject, const void *path) {
    (void)ruling;
    return !path || subject_is_in_cgroup(subject, path)
               ? subject->rss + subject->done[WORK_DISK_READ]
               : 0;
}

static double major_faults_in_question(const Ruling *ruling) {
    double faults = 0;
    vec_each (subject, &ruling->facts->census.subjects)
        if (is_in_question(ruling->facts, *subject))
            faults += subject_rate(&ruling->facts->census, *subject, WORK_MAJOR_FAULTS);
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
static const UseRow *shortest_of_memory(const Ruling *ruling, bool must_hold_target) {
    const UseRow *worst = NULL;
    vec_each (row, &ruling->facts->counters) {
        bool is_group = row->resource == RESOURCE_CGROUPS;
        if (!is_short_of_memory(row) ||
            (is_group && must_hold_target && !cgroup_is_in_question(ruling, row->instance)))
            continue;
        if (!worst || (is_group && (worst->resource == RESOURCE_MEMORY ||
                                    stalled_share(row) > stalled_share(worst))))
            worst = row;
    }
    return worst;
}

static void accuse_of_pressure(Ruling *ruling, const UseRow *row, const Crew *crew) {
    bool is_group = row->resource == RESOURCE_CGROUPS;
    double stalled = stalled_share(row);
    accuse(ruling, fmax(stalled * HARM_OF_A_STALL, SEVERITY_THAT_SPREADS),
           crew->leader ? crew->leader->pid : 0, NULL, "%s wants more memory than %s has",
           crew->leader ? name_of_crew(ruling, crew) : "something",
           is_group ? row->instance : "the machine");
    add_culprit(ruling, "cgroup", is_group ? row->instance : NULL);
    testify(
        ruling, command_of_counters(ruling, row->resource), "%s of %s is %s; time stalled: %s",
        figure(ruling, is_group ? "used" : "available",
               row_reading(row, is_group ? "memory_used" : "available"), UNIT_SIZE),
        figure(ruling, "limit", row_reading(row, is_group ? "memory_limit" : "total"), UNIT_SIZE),
        is_group ? "in use" : "available", figure(ruling, "stalled", stalled, UNIT_SHARE));
    if (rereads_its_cache(row))
        testify(ruling, command_of_counters(ruling, row->resource),
                "cache that had to be dropped is read back at %s",
                figure(ruling, "reread", row_reading(row, "reread"), UNIT_THROUGHPUT));
    if (crew->leader)
        testify(ruling,
                command_on_machine(ruling, "memory.fault: rate() by pid, comm where major top 10"),
                "%s holds %s, and takes major faults at %s",
                name_of(ruling, crew->leader->pid, NULL),
                figure(ruling, "rss", crew->leader->rss, UNIT_SIZE),
                figure(ruling, "major_faults",
                       subject_rate(&ruling->facts->census, crew->leader, WORK_MAJOR_FAULTS),
                       UNIT_RATE));
}

void judge_memory_pressure(Ruling *ruling) {
    const UseRow *row = shortest_of_memory(ruling, true);
    if (!row) {
        const UseRow *memory = facts_row(ruling->facts, RESOURCE_MEMORY);
        acquit(ruling, command_of_counters(ruling, ALL_COUNTERS),
               "memory is %s used; time stalled: %s",
               figure(ruling, "utilization", memory ? memory->utilization.mean : NAN, UNIT_SHARE),
               figure(ruling, "stalled", memory ? memory->saturation.mean : NAN, UNIT_SHARE));
        return;
    }
    if (row->resource == RESOURCE_MEMORY && shortest_of_memory(ruling, false) != row) {
        acquit(ruling, command_of_counters(ruling, ALL_COUNTERS),
               "%s is short of memory, but the target is not in it",
               shortest_of_memory(ruling, false)->instance);
        return;
    }
    Crew crew = heaviest_crew(ruling, appetite_of,
                              row->resource == RESOURCE_CGROUPS ? row->instance : NULL);
    const Lines *stalls = consult(ruling, STEP_STALLS, 0);
    Line reclaim = stalls ? lines_total(ruling->arena, stalls) : (Line){0};
    double faults = major_faults_in_question(ruling);
    if (has_target(ruling->facts) && !is_in_question(ruling->facts, crew.leader) &&
        faults < STEADY_MAJOR_FAULTS && !reclaim.count) {
        if (stalls)
            acquit(ruling, command_of_step(ruling, STEP_STALLS, 0),
                   "others stall, but the target neither reclaims nor faults pages back in");
        return;
    }
    accuse_of_pressure(ruling, row, &crew);
    if (reclaim.count)
        testify(ruling, command_of_step(ruling, STEP_STALLS, reclaim.pid),
                "threads had to free memory themselves for %s, %s most of all",
                figure_of_time(ruling, "reclaiming", reclaim.threads),
                name_of(ruling, reclaim.pid, reclaim.comm));
}
