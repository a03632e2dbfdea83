// From samples of raw figures to totals over a window, and peaks within it.
#include <string.h>
#include <sys/stat.h>

#include "host/proc/processes.h"
#include "host/services/members.h"
#include "runtime/use/resource.h"

// A peak is the worst stretch of about a quarter of a second. Over less, the kernel's ticks show.
#define SHORTEST_PEAK_SECONDS 0.2

const Instance *watch_find(const Watch *watch, const char *name) {
    return table_get(&watch->by_name, name);
}

static Instance *add_instance(Watch *watch, const char *name) {
    Instance *instance = arena_new(&watch->arena, Instance);
    instance->name = arena_strdup(&watch->arena, name);
    instance->peak_utilization = instance->peak_saturation = NAN;
    for (size_t i = 0; i < MAX_FIGURES; i++)
        instance->latest[i] = instance->step[i] = NAN;
    vec_push(&watch->arena, &watch->instances, instance);
    table_set(&watch->arena, &watch->by_name, instance->name, instance);
    return instance;
}

static double amount_of(FigureKind kind, double before, double after, double seconds) {
    switch (kind) {
    case FIGURE_COUNTER:
        return counter_increase(before, after);
    case FIGURE_COUNTER_32:
        return counter_increase_32(before, after);
    case FIGURE_ESTIMATE:
        return estimate_increase(before, after);
    case FIGURE_INCREASE:
        return after;
    case FIGURE_GAUGE:
        return after * seconds;
    }
    return NAN;
}

static void extend(Stretch *stretch, const double *amounts, size_t count, double seconds) {
    stretch->length += seconds;
    for (size_t i = 0; i < count; i++) {
        if (!isnan(amounts[i])) {
            stretch->totals[i] += amounts[i];
            stretch->seconds[i] += seconds;
        }
    }
}

static void take_step(const ResourceRecord *record, Instance *instance, const double *figures,
                      double seconds) {
    for (size_t i = 0; i < record->figure_count; i++)
        instance->step[i] = amount_of(record->kinds[i], instance->latest[i], figures[i], seconds);
    if (record->increase)
        record->increase(instance->latest, figures, instance->step);
    extend(&instance->window, instance->step, record->figure_count, seconds);
    extend(&instance->recent, instance->step, record->figure_count, seconds);
}

static double if_possible(double figure) {
    return figure >= 0 && isfinite(figure) ? figure : NAN;
}

Measures watch_measure(const Watch *watch, const Instance *instance, const Stretch *stretch) {
    Measures measures = watch->record->measure(instance, stretch);
    return (Measures){at_most_all(if_possible(measures.utilization)),
                      if_possible(measures.saturation), if_possible(measures.errors)};
}

Instance *watch_observe(Watch *watch, const char *name, const double *figures) {
    const ResourceRecord *record = watch->record;
    uint64_t now = watch->sampler->now;
    Instance *instance = table_get(&watch->by_name, name);
    if (!instance) {
        instance = add_instance(watch, name);
        instance->is_new = true;
    } else if (now > instance->seen_at) {
        take_step(record, instance, figures,
                  (double)(now - instance->seen_at) / NANOSECONDS_PER_SECOND);
    }
    instance->seen_at = now;
    memcpy(instance->latest, figures, record->figure_count * sizeof *figures);
    if (!instance->is_part && instance->recent.length >= SHORTEST_PEAK_SECONDS) {
        Measures measures = watch_measure(watch, instance, &instance->recent);
        instance->peak_utilization = fmax(instance->peak_utilization, measures.utilization);
        instance->peak_saturation = fmax(instance->peak_saturation, measures.saturation);
        instance->recent = (Stretch){0};
    }
    return instance;
}

void watch_restart(Watch *watch) {
    Watch old = *watch;
    *watch = (Watch){old.record, old.sampler, .period = old.period, old.sampled_at, old.due};
    vec_each (each, &old.instances) {
        if ((*each)->seen_at < old.sampled_at)
            continue;
        Instance *instance = add_instance(watch, (*each)->name);
        instance->is_part = (*each)->is_part;
        instance->seen_at = (*each)->seen_at;
        memcpy(instance->latest, (*each)->latest, sizeof instance->latest);
    }
    arena_free(&old.arena);
}

static CgroupTree *read_target_groups(Sampler *sampler) {
    Arena *arena = &sampler->survey;
    const Target *target = &sampler->target;
    Pids pids = {0};
    Strings paths = {0};
    if (target->pid)
        vec_push(arena, &pids, target->pid);
    vec_each (pid, &target->pids)
        vec_push(arena, &pids, *pid);
    if (target->cgroup_path)
        vec_push(arena, &paths, target->cgroup_path);
    NamedGroups tops = target->groups.count
                           ? directory_select(sampler->directory, arena, &target->groups)
                           : (NamedGroups){0};
    vec_each (top, &tops)
        vec_push(arena, &paths, (*top)->path);
    return cgroup_tree_read_some(arena, &sampler->files, pids, paths);
}

const CgroupTree *sampler_cgroups(Sampler *sampler) {
    if (!sampler->cgroups)
        sampler->cgroups = sampler->target.kind == TARGET_NONE
                               ? cgroup_tree_read(&sampler->survey, &sampler->files)
                               : read_target_groups(sampler);
    sampler->cgroups->counts_as_large = sampler->is_economical;
    return sampler->cgroups;
}

Pids sampler_target_processes(Sampler *sampler) {
    if (sampler->target.kind == TARGET_SET)
        return target_processes(&sampler->scratch, &sampler->target, sampler->directory);
    return sampler->files.saved ? (Pids){&sampler->target.pid, 1, 1}
                                : procfs_family(&sampler->scratch, sampler->target.pid);
}

static int member_of_target(Sampler *sampler) {
    const CgroupTree *tree = sampler_cgroups(sampler);
    double pid = NAN;
    vec_each (group, &tree->groups) {
        CgroupReader reader = {&sampler->files, tree, *group};
        for (Controller each = 0; !(*group)->is_ancestor && each < CONTROLLER_COUNT && !(pid > 0);
             each++)
            pid = nth_number(cgroup_file(&reader, each, "cgroup.procs"), 0);
    }
    return (int)or_zero(pid);
}

// Each namespace has files of its own there. Their inodes tell without the right to read ns/net.
static const char *other_network_of(Sampler *sampler, int pid) {
    const char *folder = arena_printf(&sampler->scratch, "/proc/%d/net", pid);
    struct stat own, its;
    bool is_other = stat("/proc/net/dev", &own) == 0 &&
                    stat(arena_printf(&sampler->scratch, "%s/dev", folder), &its) == 0 &&
                    own.st_ino != its.st_ino;
    return is_other ? folder : NULL;
}

const char *sampler_target_network(Sampler *sampler) {
    if (sampler->target.kind == TARGET_NONE || sampler->files.saved)
        return NULL;
    int pid =
        sampler->target.kind == TARGET_CGROUP ? member_of_target(sampler) : sampler->target.pid;
    Pids all =
        sampler->target.kind == TARGET_SET ? sampler_target_processes(sampler) : (Pids){&pid, 1, 1};
    vec_each (each, &all) {
        const char *folder = other_network_of(sampler, *each);
        if (folder)
            return folder;
    }
    return NULL;
}
