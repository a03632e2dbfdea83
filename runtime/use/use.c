#include "runtime/use/use.h"

#include <stdlib.h>

#include "runtime/use/judgement.h"
#include "runtime/use/mount_survey.h"

#define SURVEY_PERIOD (4500 * MILLISECOND)
enum { SURVEYS_BETWEEN_RELEASES = 12 };

// It is a part of `memory`, and is read last since it draws on `cgroups`.
enum { TARGET_MEMORY = RESOURCE_COUNT, WATCH_COUNT };

static const ResourceRecord *const records[WATCH_COUNT] = {
    [RESOURCE_CPU] = &cpu_record,
    [RESOURCE_MEMORY] = &memory_record,
    [RESOURCE_DISK] = &disk_record,
    [RESOURCE_NET] = &net_record,
    [RESOURCE_TCP] = &tcp_record,
    [RESOURCE_FS] = &fs_record,
    [RESOURCE_LIMITS] = &limits_record,
    [RESOURCE_CGROUPS] = &cgroups_record,
    [TARGET_MEMORY] = &target_memory_record,
};

struct UseMonitor {
    Arena arena;
    Sampler sampler;
    Watch watches[WATCH_COUNT]; // one that is not needed has no record
    uint64_t window_start, window_date;
};

static void sample(UseMonitor *monitor, bool is_at_edge) {
    Sampler *sampler = &monitor->sampler;
    arena_free(&sampler->scratch);
    sampler->repeats_survey = sampler->is_economical && clock_now() < sampler->survey_due;
    if (!sampler->repeats_survey) {
        arena_free(&sampler->survey);
        sampler->cgroups = NULL;
        sampler->own_limits = NULL;
        if (++sampler->survey_count % SURVEYS_BETWEEN_RELEASES == 0)
            counter_files_release(&sampler->files);
        sampler->survey_due = clock_now() + SURVEY_PERIOD;
    }
    sampler->is_at_edge = is_at_edge;
    for (Watch *watch = monitor->watches; watch < monitor->watches + WATCH_COUNT; watch++) {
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
    for (Watch *watch = monitor->watches; watch < monitor->watches + WATCH_COUNT; watch++)
        if (watch->record)
            watch_restart(watch);
}

static ResourceSet watches_for(ResourceSet resources, const Target *target) {
    if (resources & 1U << RESOURCE_MEMORY && target->kind != TARGET_NONE)
        resources |= 1U << TARGET_MEMORY | 1U << RESOURCE_CGROUPS;
    if (resources & (1U << RESOURCE_MEMORY | 1U << RESOURCE_CGROUPS))
        resources |= 1U << RESOURCE_DISK;
    return resources;
}

UseMonitor *use_open(ResourceSet resources, const Target *target) {
    UseMonitor *monitor = must_realloc(NULL, sizeof *monitor);
    *monitor = (UseMonitor){
        .sampler = {counter_files_open(), .reported = resources, .watches = monitor->watches}};
    Sampler *sampler = &monitor->sampler;
    if (target && !target->sees_all)
        sampler->target = *target;
    if (resources & 1U << RESOURCE_CGROUPS || sampler->target.groups.count)
        sampler->directory = directory_open(&monitor->arena, sampler->files.saved);
    for (size_t i = 0; i < WATCH_COUNT; i++)
        if (watches_for(resources, &sampler->target) & 1U << i)
            monitor->watches[i] = (Watch){records[i], sampler, .period = records[i]->period};
    uint64_t time = counter_files_time(&sampler->files);
    sample(monitor, true);
    start_window(monitor, time);
    return monitor;
}

void use_economize(UseMonitor *monitor) {
    monitor->sampler.is_economical = monitor->sampler.files.keeps_open = true;
}

uint64_t use_next_sample(const UseMonitor *monitor) {
    uint64_t next = NEVER;
    for (const Watch *watch = monitor->watches; watch < monitor->watches + WATCH_COUNT; watch++)
        if (watch->record && watch->due < next)
            next = watch->due;
    return next;
}

void use_sample(UseMonitor *monitor) {
    if (clock_now() >= use_next_sample(monitor))
        sample(monitor, false);
}

typedef struct {
    Judgement judgement;
    size_t row;
} Best;

static void judge_watch(Arena *arena, const Watch *watch, Resource resource, UseReport *report,
                        Best *best) {
    vec_each (instance, &watch->instances) {
        if ((*instance)->is_part)
            continue;
        Judgement judgement = judge_instance(arena, watch, resource, *instance);
        if (judgement_outranks(&judgement, &best->judgement))
            *best = (Best){judgement, report->rows.count};
        vec_push(arena, &report->rows, judgement.row);
    }
}

static void judge_all(const UseMonitor *monitor, Arena *arena, UseReport *report) {
    Best best = {.judgement.lead = LEAD_NONE};
    for (Resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        if (!(monitor->sampler.reported & 1U << resource))
            continue;
        judge_watch(arena, &monitor->watches[resource], resource, report, &best);
        if (resource == RESOURCE_MEMORY)
            judge_watch(arena, &monitor->watches[TARGET_MEMORY], resource, report, &best);
    }
    const Judgement *lead = &best.judgement;
    if (lead->lead == LEAD_NONE)
        return;
    report->lead = &report->rows.items[best.row];
    report->reason = lead_reason(lead->lead);
    report->next = lead_command(arena, lead->lead, lead->row.instance, lead->target_flags);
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
    for (size_t i = 0; i < WATCH_COUNT; i++)
        arena_free(&monitor->watches[i].arena);
    mount_survey_close(monitor->sampler.mounts);
    counter_files_close(&monitor->sampler.files);
    arena_free(&monitor->sampler.scratch);
    arena_free(&monitor->sampler.survey);
    arena_free(&monitor->arena);
    free(monitor);
}
