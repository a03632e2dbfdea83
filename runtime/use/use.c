#include "runtime/use/use.h"

#include <stdlib.h>

#include "runtime/use/judgement.h"
#include "runtime/use/mount_survey.h"

static const ResourceRecord *const records[RESOURCE_COUNT] = {
    [RESOURCE_CPU] = &cpu_record,       [RESOURCE_MEMORY] = &memory_record,
    [RESOURCE_DISK] = &disk_record,     [RESOURCE_NET] = &net_record,
    [RESOURCE_TCP] = &tcp_record,       [RESOURCE_FS] = &fs_record,
    [RESOURCE_LIMITS] = &limits_record, [RESOURCE_CGROUPS] = &cgroups_record,
};

struct UseMonitor {
    Arena arena;
    Sampler sampler;
    Watch watches[RESOURCE_COUNT]; // one that was not asked for has no record
    uint64_t window_start, window_date;
};

static void sample(UseMonitor *monitor, bool is_at_edge) {
    Sampler *sampler = &monitor->sampler;
    arena_free(&sampler->scratch);
    sampler->cgroups = NULL;
    sampler->is_at_edge = is_at_edge;
    for (Watch *watch = monitor->watches; watch < monitor->watches + RESOURCE_COUNT; watch++) {
        if (!watch->record || (!is_at_edge && clock_now() < watch->due))
            continue;
        // Each has its own moment: reading the others takes time, and more of it under load.
        sampler->now = counter_files_time(&sampler->files);
        watch->record->read(watch);
        watch->sampled_at = sampler->now;
        watch->due = sampler->files.saved ? NEVER : sampler->now + watch->period;
    }
}

static void start_window(UseMonitor *monitor, uint64_t time) {
    monitor->window_start = time;
    monitor->window_date = clock_read(CLOCK_REALTIME);
    for (Watch *watch = monitor->watches; watch < monitor->watches + RESOURCE_COUNT; watch++)
        if (watch->record)
            watch_restart(watch);
}

UseMonitor *use_open(ResourceSet resources, const Target *target) {
    UseMonitor *monitor = must_realloc(NULL, sizeof *monitor);
    *monitor = (UseMonitor){.sampler.files = counter_files_open()};
    Sampler *sampler = &monitor->sampler;
    if (target && !target->sees_all)
        sampler->target = (Target){
            target->kind, .pid = target->pid,
            .cgroup_path =
                target->cgroup_path ? arena_strdup(&monitor->arena, target->cgroup_path) : NULL};
    for (Resource resource = 0; resource < RESOURCE_COUNT; resource++)
        if (resources & 1U << resource)
            monitor->watches[resource] =
                (Watch){records[resource], sampler, .period = records[resource]->period};
    uint64_t time = counter_files_time(&sampler->files);
    sample(monitor, true);
    start_window(monitor, time);
    return monitor;
}

uint64_t use_next_sample(const UseMonitor *monitor) {
    uint64_t next = NEVER;
    for (const Watch *watch = monitor->watches; watch < monitor->watches + RESOURCE_COUNT; watch++)
        if (watch->record && watch->due < next)
            next = watch->due;
    return next;
}

void use_sample(UseMonitor *monitor) {
    if (clock_now() >= use_next_sample(monitor))
        sample(monitor, false);
}

static void judge_all(const UseMonitor *monitor, Arena *arena, UseReport *report) {
    Judgement best = {.lead = LEAD_NONE};
    size_t best_row = 0;
    for (Resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        const Watch *watch = &monitor->watches[resource];
        vec_each (instance, &watch->instances) {
            if ((*instance)->is_part)
                continue;
            Judgement judgement = judge_instance(arena, watch, resource, *instance);
            if (judgement_outranks(&judgement, &best)) {
                best = judgement;
                best_row = report->rows.count;
            }
            vec_push(arena, &report->rows, judgement.row);
        }
    }
    if (best.lead == LEAD_NONE)
        return;
    report->lead = &report->rows.items[best_row];
    report->reason = lead_reason(best.lead);
    report->next = lead_command(arena, best.lead, best.row.instance, best.target_flags);
}

UseReport use_close_window(UseMonitor *monitor, Arena *arena) {
    CounterFiles *files = &monitor->sampler.files;
    while (counter_files_advance(files))
        sample(monitor, true);
    uint64_t time = counter_files_time(files);
    if (!files->saved)
        sample(monitor, true);
    UseReport report = {monitor->window_date, .duration = time > monitor->window_start
                                                              ? time - monitor->window_start
                                                              : 0};
    judge_all(monitor, arena, &report);
    start_window(monitor, time);
    return report;
}

void use_close(UseMonitor *monitor) {
    if (!monitor)
        return;
    for (size_t i = 0; i < RESOURCE_COUNT; i++)
        arena_free(&monitor->watches[i].arena);
    mount_survey_close(monitor->sampler.mounts);
    counter_files_close(&monitor->sampler.files);
    arena_free(&monitor->sampler.scratch);
    arena_free(&monitor->arena);
    free(monitor);
}
