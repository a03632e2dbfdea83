#include <string.h>
#include <unistd.h>

#include "host/proc/memory.h"
#include "runtime/use/resource.h"

// The row that stands in for a target's groups, when none of them can be seen.
#define OUT_OF_SIGHT "of the target"

enum {
    CPU_SECONDS,
    PERIODS,
    THROTTLED_PERIODS,
    STALLED,
    LIMIT_HITS,
    OOM_KILLS,
    REREAD,    // bytes of cache that it dropped, and then needed
    CPU_LIMIT, // in CPUs
    IS_CPUSET, // that limit is a set of CPUs, and not a quota
    MEMORY_LIMIT,
    CHARGED,
    WORKING_SET, // what is charged, less the cache that would go first
    IS_ANCESTOR,
    FIGURE_COUNT
};

static const FigureKind kinds[FIGURE_COUNT] = {[CPU_LIMIT] = FIGURE_GAUGE,
                                               FIGURE_GAUGE,
                                               FIGURE_GAUGE,
                                               FIGURE_GAUGE,
                                               FIGURE_GAUGE,
                                               FIGURE_GAUGE};

static double number_in(const CgroupReader *reader, Controller controller, const char *name) {
    return nth_number(cgroup_file(reader, controller, name), 0);
}

// No limit is written as "max", as -1 or as a number near 2^63.
static double limit_or_none(double limit) {
    return limit > 0 && limit < 0x1p62 ? limit : NAN;
}

static double read_quota(const CgroupReader *reader) {
    if (cgroup_tree_is_v1(reader->tree, CONTROLLER_CPU)) {
        double quota = limit_or_none(number_in(reader, CONTROLLER_CPU, "cpu.cfs_quota_us"));
        return isnan(quota) ? NAN : quota / number_in(reader, CONTROLLER_CPU, "cpu.cfs_period_us");
    }
    const char *text = cgroup_file(reader, CONTROLLER_CPU, "cpu.max");
    return limit_or_none(nth_number(text, 0)) / nth_number(text, 1);
}

// From a list such as "0-3,8".
static double count_cpus(const char *list) {
    char words[1024] = "";
    if (!list || strlen(list) >= sizeof words)
        return NAN;
    memcpy(words, list, strlen(list) + 1);
    double count = 0;
    for (char *rest = words; rest;) {
        char *last = strsep(&rest, ","), *first = strsep(&last, "-");
        count += nth_number(last ? last : first, 0) - nth_number(first, 0) + 1;
    }
    return count;
}

// Looked at only for the groups that are followed, where a container's CPUs would be.
static double read_cpuset(const CgroupReader *reader) {
    if (!reader->group->is_followed)
        return NAN;
    double own = count_cpus(cgroup_file(reader, CONTROLLER_CPUSET, "cpuset.cpus"));
    return own > 0 &&
                   own < count_cpus(counter_file(reader->files, "/sys/devices/system/cpu/online"))
               ? own
               : NAN;
}

static double read_memory_limit(const CgroupReader *reader) {
    if (cgroup_tree_is_v1(reader->tree, CONTROLLER_MEMORY))
        return limit_or_none(number_in(reader, CONTROLLER_MEMORY, "memory.limit_in_bytes"));
    double hard = number_in(reader, CONTROLLER_MEMORY, "memory.max");
    return limit_or_none(fmin(hard, number_in(reader, CONTROLLER_MEMORY, "memory.high")));
}

OwnLimits cgroups_own_limits(Sampler *sampler) {
    if (sampler->own_limits)
        return *sampler->own_limits;
    const CgroupTree *tree = cgroup_tree_read_own(&sampler->scratch, &sampler->files);
    OwnLimits limits = {NAN, NAN};
    vec_each (group, &tree->groups) {
        CgroupReader reader = {&sampler->files, tree, *group};
        limits.cpus = fmin(limits.cpus, fmin(read_quota(&reader), read_cpuset(&reader)));
        limits.bytes = fmin(limits.bytes, read_memory_limit(&reader));
    }
    sampler->own_limits = arena_dup(&sampler->survey, &limits);
    return limits;
}

static void read_cpu_counters(const CgroupReader *reader, double *figures) {
    const char *stat = cgroup_file(reader, CONTROLLER_CPU, "cpu.stat");
    figures[PERIODS] = labelled_number(stat, "nr_periods");
    figures[THROTTLED_PERIODS] = labelled_number(stat, "nr_throttled");
    figures[CPU_SECONDS] = cgroup_tree_is_v1(reader->tree, CONTROLLER_CPUACCT)
                               ? number_in(reader, CONTROLLER_CPUACCT, "cpuacct.usage") / 1e9
                               : labelled_number(stat, "usage_usec") / 1e6;
}

static void read_memory_counters(const CgroupReader *reader, double *figures) {
    bool is_v1 = cgroup_tree_is_v1(reader->tree, CONTROLLER_MEMORY);
    const char *events =
        cgroup_file(reader, CONTROLLER_MEMORY, is_v1 ? "memory.oom_control" : "memory.events");
    figures[OOM_KILLS] = labelled_number(events, "oom_kill");
    figures[LIMIT_HITS] = is_v1 ? number_in(reader, CONTROLLER_MEMORY, "memory.failcnt")
                                : labelled_number(events, "high") + labelled_number(events, "max");
    if (!isnan(figures[MEMORY_LIMIT]))
        figures[STALLED] =
            parse_stalled_seconds(cgroup_file(reader, CONTROLLER_MEMORY, "memory.pressure"));
}

static void read_memory_use(const CgroupReader *reader, bool has_met_limit, double *figures) {
    bool is_v1 = cgroup_tree_is_v1(reader->tree, CONTROLLER_MEMORY);
    double charged =
        number_in(reader, CONTROLLER_MEMORY, is_v1 ? "memory.usage_in_bytes" : "memory.current");
    // memory.stat is the most expensive file by far, and has little news until the charge moves, or
    // would but for the limit. A small tree can afford to look whenever that is near.
    bool is_near_limit =
        has_met_limit || (!cgroup_tree_is_large(reader->tree) &&
                          reaches(charged / figures[MEMORY_LIMIT], THRESHOLD_BUSY));
    if (!is_near_limit && fabs(charged - figures[CHARGED]) < figures[MEMORY_LIMIT] / 200)
        return;
    const char *stat = charged > 0 ? cgroup_file(reader, CONTROLLER_MEMORY, "memory.stat") : NULL;
    double cache =
        charged > 0 ? labelled_number(stat, is_v1 ? "total_inactive_file" : "inactive_file") : 0;
    figures[CHARGED] = charged;
    figures[WORKING_SET] = estimate_increase(cache, charged);
    figures[REREAD] =
        labelled_number(stat, is_v1 ? "total_workingset_refault_file" : "workingset_refault_file") *
        (double)sysconf(_SC_PAGESIZE);
}

static void read_limits(const CgroupReader *reader, double *figures) {
    double quota = read_quota(reader), cpuset = read_cpuset(reader);
    figures[CPU_LIMIT] = fmin(quota, cpuset);
    figures[IS_CPUSET] = isnan(quota) && !isnan(cpuset);
    figures[MEMORY_LIMIT] = read_memory_limit(reader);
}

static bool has_limit(const double *figures) {
    return !isnan(figures[CPU_LIMIT]) || !isnan(figures[MEMORY_LIMIT]);
}

// Opening files is nearly all that a sample costs. So until a group is due, its limits are taken to
// be as they were, and if nothing in it has run, then so is all the rest.
static void read_group(Watch *watch, const CgroupReader *reader, bool is_due) {
    const Cgroup *group = reader->group;
    const Instance *known = watch_find(watch, group->path);
    bool has_target = watch->sampler->target.kind != TARGET_NONE;
    double figures[FIGURE_COUNT];
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        figures[i] = known && !is_due ? known->latest[i] : NAN;
    if (!known || is_due)
        read_limits(reader, figures);
    figures[IS_ANCESTOR] = has_target && group->is_ancestor;
    // The top one has a row in any case, so that a machine without limits says so.
    bool has_row = has_target || has_limit(figures) || equal(group->path, "/");
    if (has_row && !known && watch->sampler->directory &&
        !directory_at(watch->sampler->directory, group->path))
        directory_add(watch->sampler->directory, group->path, 0);
    if (has_row) {
        double seconds_before = figures[CPU_SECONDS], hits_before = figures[LIMIT_HITS];
        read_cpu_counters(reader, figures);
        bool has_run = figures[CPU_SECONDS] != seconds_before;
        if (has_run)
            read_memory_counters(reader, figures);
        // A first sample is only where the counters start from.
        if (!isnan(figures[MEMORY_LIMIT]) && (known || is_due) &&
            (has_run || isnan(figures[CHARGED])))
            read_memory_use(reader, figures[LIMIT_HITS] > hits_before, figures);
    }
    watch_observe(watch, group->path, figures)->is_part = !has_row;
}

static void read_cgroups(Watch *watch) {
    Sampler *sampler = watch->sampler;
    const CgroupTree *tree = sampler_cgroups(sampler);
    watch->period = cgroup_tree_is_large(tree) ? NANOSECONDS_PER_SECOND : QUARTER_SECOND;
    if (!tree->groups.count && sampler->target.kind != TARGET_NONE &&
        (!watch->instances.count || watch_find(watch, OUT_OF_SIGHT)))
        watch_observe(watch, OUT_OF_SIGHT, (double[FIGURE_COUNT]){0});
    uint64_t start = sampler->now;
    for (size_t i = 0; i < tree->groups.count; i++) {
        CgroupReader reader = {&sampler->files, tree, tree->groups.items[i]};
        // The last of thousands is read well after the first.
        if (!sampler->files.saved)
            sampler->now = clock_now();
        read_group(watch, &reader, cgroup_is_due(tree, i, start));
    }
    sampler->now = start;
}

static double throttled_share(const Stretch *stretch) {
    double periods = count_of(stretch, PERIODS);
    return periods == 0 ? 0 : at_most_all(count_of(stretch, THROTTLED_PERIODS) / periods);
}

static double cpu_share_of(const Instance *instance, const Stretch *stretch) {
    return at_most_all(mean_of(stretch, CPU_SECONDS) / instance->latest[CPU_LIMIT]);
}

static double memory_share_of(const Instance *instance, const Stretch *stretch) {
    return at_most_all(mean_of(stretch, WORKING_SET) / instance->latest[MEMORY_LIMIT]);
}

static Measures measure(const Instance *instance, const Stretch *stretch) {
    if (equal(instance->name, OUT_OF_SIGHT))
        return (Measures){NAN, NAN, NAN};
    const double *latest = instance->latest;
    bool has_quota = !isnan(latest[CPU_LIMIT]) && !latest[IS_CPUSET];
    double throttled = has_quota ? throttled_share(stretch) : NAN;
    // Without PSI, a group that never met its limit is still known not to have stalled there.
    double stalled = isnan(latest[STALLED]) && count_of(stretch, LIMIT_HITS) == 0
                         ? 0
                         : at_most_all(mean_of(stretch, STALLED));
    double saturation = has_quota || !isnan(latest[MEMORY_LIMIT]) ? fmax(throttled, stalled)
                        : stretch->length > 0                     ? 0
                                                                  : NAN;
    return (Measures){fmax(cpu_share_of(instance, stretch), memory_share_of(instance, stretch)),
                      saturation, count_of(stretch, OOM_KILLS)};
}

static void find_in_group(Judgement *judgement, Verdict verdict, Lead lead, Controller controller) {
    if (lead < judgement->lead)
        judgement->target_flags =
            cgroup_flags(judgement->arena, sampler_cgroups(judgement->watch->sampler), controller,
                         judgement->instance->name);
    judgement_find(judgement, verdict, lead);
}

static void judge_cpu(Judgement *judgement) {
    const double *latest = judgement->instance->latest;
    const char *used =
        judgement_note(judgement, "cpu_used", UNIT_NONE, mean_of(judgement->window, CPU_SECONDS));
    if (isnan(latest[CPU_LIMIT]))
        return;
    const char *limit = judgement_note(judgement, "cpu_limit", UNIT_NONE, latest[CPU_LIMIT]);
    judgement_say(judgement, "%s of %s CPUs", used, limit);
    double throttled = latest[IS_CPUSET] ? NAN : throttled_share(judgement->window);
    const char *shown = judgement_note(judgement, "throttled", UNIT_SHARE, throttled);
    if (throttled > 0)
        judgement_say(judgement, "throttled in %s of periods", shown);
    // One period says little: any program's start can fill it.
    if (!reaches(throttled, THRESHOLD_THROTTLED) ||
        count_of(judgement->window, THROTTLED_PERIODS) < 2)
        return;
    find_in_group(judgement, VERDICT_SATURATED, LEAD_THROTTLED, CONTROLLER_CPU);
    judgement_say(judgement, "its quota throttles %s, even on an idle host",
                  latest[IS_ANCESTOR] ? "the target, whose ancestor it is"
                                      : "it and every group below it");
}

static void judge_memory(Judgement *judgement) {
    const Stretch *window = judgement->window;
    const double *latest = judgement->instance->latest;
    if (isnan(latest[MEMORY_LIMIT]))
        return;
    double stalled = at_most_all(mean_of(window, STALLED)), hits = count_of(window, LIMIT_HITS);
    const char *used = judgement_note(judgement, "memory_used", UNIT_SIZE, latest[WORKING_SET]);
    const char *limit = judgement_note(judgement, "memory_limit", UNIT_SIZE, latest[MEMORY_LIMIT]);
    const char *shown = judgement_note(judgement, "stalled", UNIT_SHARE, stalled);
    judgement_note(judgement, "limit_hits", UNIT_NONE, hits);
    double reread = mean_of(window, REREAD);
    const char *reread_shown = judgement_note(judgement, "reread", UNIT_THROUGHPUT, reread);
    judgement_say(judgement, "%s of %s", used, limit);
    // The hits of the groups below are counted here too.
    double charged = fmax(latest[CHARGED], mean_of(window, CHARGED));
    bool is_at_limit = hits > 0 && charged > latest[MEMORY_LIMIT] / 2;
    // From a slow disk, it can take seconds to refill what one meeting with the limit freed.
    double rereading = disks_share_to_read(judgement->watch->sampler, reread);
    judgement_note(judgement, "rereading", UNIT_SHARE, rereading);
    bool rereads = (is_at_limit && reaches(reread / latest[MEMORY_LIMIT], THRESHOLD_REREAD)) ||
                   ((is_at_limit || reaches(charged / latest[MEMORY_LIMIT], THRESHOLD_BUSY)) &&
                    reaches(rereading, THRESHOLD_REREAD_TIME));
    bool is_full = reaches(memory_share_of(judgement->instance, window), THRESHOLD_BUSY);
    if (is_at_limit && reaches(stalled, THRESHOLD_STALLED)) {
        find_in_group(judgement, VERDICT_SATURATED, LEAD_CGROUP_MEMORY, CONTROLLER_MEMORY);
        judgement_say(judgement, "at its memory limit, it stalls %s of the time", shown);
    } else if (rereads) {
        // PSI counts the wait only for a page that was in active use when it was dropped.
        find_in_group(judgement, VERDICT_SATURATED, LEAD_CGROUP_MEMORY, CONTROLLER_MEMORY);
        judgement_say(judgement, "its cache does not fit: it reads back %s that it had to drop",
                      reread_shown);
    } else if (is_at_limit && is_full && isnan(stalled)) {
        find_in_group(judgement, VERDICT_SATURATED, LEAD_CGROUP_MEMORY, CONTROLLER_MEMORY);
        judgement_say(judgement,
                      "it met its memory limit %.0f times; no PSI, so stalls are unknown", hits);
    } else if (reaches(stalled, THRESHOLD_STALLED)) {
        judgement_find(judgement, VERDICT_SATURATED, LEAD_NONE);
        judgement_say(judgement, "it stalls %s of the time, but not at its own limit", shown);
    } else if (!is_full && reaches(latest[CHARGED] / latest[MEMORY_LIMIT], THRESHOLD_BUSY)) {
        judgement_say(judgement, "the rest is reclaimable cache");
    }
}

static void judge_kills(Judgement *judgement) {
    if (!(judgement->row.errors > 0))
        return;
    bool is_own = !isnan(judgement->instance->latest[MEMORY_LIMIT]) &&
                  count_of(judgement->window, LIMIT_HITS) > 0;
    judgement_find(judgement, VERDICT_ERRORS, is_own ? LEAD_CGROUP_OOM : LEAD_NONE);
    judgement->target_flags = is_own ? NULL : judgement->target_flags;
    judgement_say(judgement, "OOM kills: %.0f", judgement->row.errors);
}

static void say_names(Judgement *judgement) {
    GroupDirectory *directory = judgement->watch->sampler->directory;
    const NamedGroup *group = directory ? directory_at(directory, judgement->instance->name) : NULL;
    for (GroupKind kind = 0; group && kind < GROUP_CGROUP; kind++)
        if (group_shows_name(group, kind) &&
            (kind != GROUP_UNIT || !ends_with(group->path, group->names[kind])))
            judgement_say(judgement, "%s %s", group_kind_names[kind], group->names[kind]);
}

static void judge(Judgement *judgement) {
    if (equal(judgement->instance->name, OUT_OF_SIGHT)) {
        judgement_say(judgement, judgement->watch->sampler->target.groups.count
                                     ? "it is not running"
                                     : "its cgroup is not among those that are mounted here");
        return;
    }
    say_names(judgement);
    judge_cpu(judgement);
    judge_memory(judgement);
    bool is_limited = has_limit(judgement->instance->latest);
    if (!is_limited)
        judgement_say(judgement, "no CPU or memory limit of its own");
    judge_kills(judgement);
}

// ---- For the target's row of `memory`

static double read_resident(const CgroupReader *reader) {
    bool is_v1 = cgroup_tree_is_v1(reader->tree, CONTROLLER_MEMORY);
    const char *stat = cgroup_file(reader, CONTROLLER_MEMORY, "memory.stat");
    return labelled_number(stat, is_v1 ? "total_rss" : "anon") +
           labelled_number(stat, is_v1 ? "total_mapped_file" : "file_mapped");
}

TargetGroups cgroups_of_target(Sampler *sampler) {
    TargetGroups found = {NAN, NAN, NAN, NAN, NAN};
    const CgroupTree *tree = sampler_cgroups(sampler);
    // The limit of one of several groups is no limit on them all.
    size_t own_count = 0;
    vec_each (group, &tree->groups)
        own_count += !(*group)->is_ancestor;
    if (sampler->target.kind == TARGET_SET && own_count > 1)
        return found;
    vec_each (group, &tree->groups) {
        if (sampler->target.kind == TARGET_CGROUP && !(*group)->is_ancestor)
            found.resident = read_resident(&(CgroupReader){&sampler->files, tree, *group});
        const Instance *instance = watch_find(&sampler->watches[RESOURCE_CGROUPS], (*group)->path);
        const double *latest = instance ? instance->latest : NULL;
        if (latest && !isnan(latest[MEMORY_LIMIT]) && !(latest[MEMORY_LIMIT] >= found.limit))
            found = (TargetGroups){found.resident, latest[WORKING_SET], latest[MEMORY_LIMIT],
                                   latest[STALLED], latest[OOM_KILLS]};
    }
    return found;
}

void cgroups_judge_target_memory(Judgement *judgement) {
    const Sampler *sampler = judgement->watch->sampler;
    const Watch *watch = &sampler->watches[RESOURCE_CGROUPS];
    vec_each (instance, &watch->instances) {
        if (!((*instance)->latest[MEMORY_LIMIT] > 0))
            continue;
        const Stretch *window = &(*instance)->window;
        Judgement group = {
            judgement->arena, watch, *instance, window, .row.errors = count_of(window, OOM_KILLS),
            .lead = LEAD_NONE};
        judge_memory(&group);
        judge_kills(&group);
        judgement_say(judgement, "cgroup %s: %s", (*instance)->name,
                      text_finish(&group.evidence, judgement->arena));
        // Where the group has a row of its own, that leads.
        Lead lead = sampler->reported & 1U << RESOURCE_CGROUPS ? LEAD_NONE : group.lead;
        if (lead < judgement->lead)
            judgement->target_flags = group.target_flags;
        judgement_find(judgement, group.row.verdict, lead);
    }
}

const ResourceRecord cgroups_record = {
    kinds,        FIGURE_COUNT,       QUARTER_SECOND, THRESHOLD_BUSY, THRESHOLD_THROTTLED,
    read_cgroups, .measure = measure, judge};
