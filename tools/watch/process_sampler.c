#include "tools/watch/process_sampler.h"

#include <string.h>

#include "host/kernel/clock.h"
#include "host/proc/cgroup.h"
#include "host/proc/processes.h"
#include "host/services/members.h"
#include "tools/watch/folder.h"

// CPU time is counted in whole steps, which compress well. The remainder waits for the next look.
#define CPU_STEP (MILLISECOND / 10)
// The query counts a process that ends before it is a second old. /proc rounds its start down.
#define SHORT_LIFE (1020 * MILLISECOND)
// A process can do little I/O in less CPU time than this, so until then its files are left unread.
// A young one may yet change its name or its cgroup.
#define WORTH_READING MILLISECOND
#define YOUNG_AGE (3 * SECOND)
// How long an ended process is remembered, so that the query's total is not counted twice.
#define LINGER (10 * SECOND)
// Idle processes lose memory to reclaim, and any process can be moved to another cgroup.
enum { LOOKS_BETWEEN_REFRESHES = 60, LOOKS_BETWEEN_DIRECTORIES = 3600, MAX_ANCESTORS = 64 };

typedef struct {
    int pid, parent;
    clockid_t clock;
    uint64_t born, gone_at;
    ResourceUsage counted; // since its birth; `resident` is the latest
    bool is_judged, is_descendant, is_member, was_outside;
    bool is_threaded, has_ended;
    bool is_named;
    uint64_t read_at; // its CPU time when its files were last read
    char comm[32];
    const char *groups[GROUP_NAMES];
} TrackedProcess;

typedef VEC(TrackedProcess) TrackedProcesses;

struct ProcessSampler {
    const Target *target;
    bool is_privileged;
    CounterFiles files;
    Arena table_arena, names_arena, endings_arena;
    TrackedProcesses processes; // by pid
    ProcessActivities endings;  // since the last look
    GroupDirectory *directory;
    CgroupRoots roots;
    uint64_t look_count, looked_at;
    double last_pids[2]; // that had been handed out at the last two looks
};

static TrackedProcess *find_process(const TrackedProcesses *processes, int pid) {
    size_t place = vec_bisect(each, processes, each->pid < pid);
    return place < processes->count && processes->items[place].pid == pid ? &processes->items[place]
                                                                          : NULL;
}

// False if it has gone.
static bool read_clock(const TrackedProcess *process, uint64_t *cpu_time) {
    struct timespec time;
    if (clock_gettime(process->clock, &time) != 0)
        return false;
    *cpu_time = ((uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec) / CPU_STEP * CPU_STEP;
    return true;
}

// False if it has gone, or if another process has its pid.
static bool read_stat(ProcessSampler *sampler, Arena *arena, TrackedProcess *process,
                      bool *is_threaded) {
    TaskStat stat =
        parse_task_stat(arena, counter_short_file(&sampler->files, "/proc/%d/stat", process->pid));
    uint64_t born =
        (uint64_t)(or_zero(stat.start) * SECOND) - (uint64_t)machine_clock_shift(CLOCK_BOOTTIME);
    if (!stat.name || (*process->comm && born != process->born))
        return false;
    // A kernel worker's name ends with its latest job.
    size_t length = starts_with(stat.name, "kworker/") ? strcspn(stat.name, "-+") : SIZE_MAX;
    snprintf(process->comm, sizeof process->comm, "%.*s",
             (int)strnlen(stat.name, length < sizeof process->comm ? length : sizeof process->comm),
             stat.name);
    process->born = born;
    process->parent = (int)or_zero(stat.parent);
    process->counted.resident = (uint64_t)or_zero(stat.resident);
    *is_threaded = stat.threads > 1;
    return true;
}

static uint64_t advance(uint64_t *counted, uint64_t total) {
    uint64_t more = total > *counted ? total - *counted : 0;
    *counted += more;
    return more;
}

// A process's file also counts the children that it has reaped, and a thread's does not.
static void read_io(ProcessSampler *sampler, TrackedProcess *process, bool is_threaded,
                    ResourceUsage *usage) {
    int pid = process->pid;
    bool starts_again =
        process->was_outside || (is_threaded && !process->is_threaded && process->counted.cpu_time);
    process->was_outside = false;
    process->is_threaded |= is_threaded;
    const char *text = process->is_threaded
                           ? counter_short_file(&sampler->files, "/proc/%d/io", pid)
                           : counter_short_file(&sampler->files, "/proc/%d/task/%d/io", pid, pid);
    usage->read +=
        advance(&process->counted.read, (uint64_t)or_zero(labelled_number(text, "read_bytes")));
    usage->written +=
        advance(&process->counted.written, (uint64_t)or_zero(labelled_number(text, "write_bytes")));
    if (starts_again)
        usage->read = usage->written = 0;
}

static void read_groups(ProcessSampler *sampler, Arena *arena, TrackedProcess *process) {
    const char *path = cgroup_path_in(
        arena, cgroup_memberships(arena, &sampler->files, &sampler->roots, process->pid), NULL);
    const NamedGroup *group = *path ? directory_at(sampler->directory, path) : NULL;
    if (*path && (!group || group->lacks_name))
        group = directory_add(sampler->directory, path, 0);
    for (GroupKind kind = 0; group && kind < GROUP_CGROUP; kind++)
        process->groups[kind] = group_shows_name(group, kind) ? group->names[kind] : NULL;
    process->is_named = true;
}

// The directory never forgets a cgroup, so now and then a new one takes its place.
static void open_directory(ProcessSampler *sampler) {
    arena_free(&sampler->names_arena);
    sampler->directory = directory_open(&sampler->names_arena, NULL);
    sampler->roots = cgroup_roots(&sampler->names_arena);
    vec_each (process, &sampler->processes) {
        memset((void *)process->groups, 0, sizeof process->groups);
        process->is_named = false;
    }
}

static int compare_pids(const void *left, const void *right) {
    return COMPARE(((const TrackedProcess *)left)->pid, ((const TrackedProcess *)right)->pid);
}

// What a process did before it could be seen belongs to no window.
static void start_counting(ProcessSampler *sampler, TrackedProcess *process, bool is_threaded) {
    process->counted.cpu_time = 0;
    if (sampler->is_privileged)
        read_io(sampler, process, is_threaded, &(ResourceUsage){0});
    read_clock(process, &process->counted.cpu_time);
    process->read_at = process->counted.cpu_time;
}

// Pids are handed out in order, so while there are few new ones, trying each costs less than
// listing /proc. Those of the look before are tried again, since a fork may have been under way.
static Pids possible_new_pids(ProcessSampler *sampler, Arena *arena) {
    enum { LAST_PID_FIELD = 4, MAX_TRIED = 200 };
    double last = nth_number(counter_short_file(&sampler->files, "/proc/loadavg"), LAST_PID_FIELD);
    double tried = sampler->last_pids[0];
    bool is_in_order = last >= sampler->last_pids[1] && sampler->last_pids[1] >= tried;
    sampler->last_pids[0] = sampler->last_pids[1];
    sampler->last_pids[1] = last;
    if (!is_in_order || last - tried > MAX_TRIED ||
        sampler->look_count % LOOKS_BETWEEN_REFRESHES == 0)
        return procfs_processes(arena);
    Pids pids = {0};
    for (int pid = (int)tried + 1; pid <= last; pid++)
        vec_push(arena, &pids, pid);
    return pids;
}

static void add_new_processes(ProcessSampler *sampler, Arena *arena, uint64_t now) {
    Pids pids = possible_new_pids(sampler, arena);
    TrackedProcesses *all = &sampler->processes, added = {0};
    // Most of these files are never read again.
    sampler->files.keeps_open = false;
    vec_each (pid, &pids) {
        TrackedProcess *known = find_process(all, *pid), process = {.pid = *pid};
        bool is_threaded;
        if ((known && !known->gone_at) || clock_getcpuclockid(*pid, &process.clock) != 0 ||
            !read_stat(sampler, arena, &process, &is_threaded))
            continue;
        if (!sampler->looked_at || process.born + 2 * SECOND < sampler->looked_at)
            start_counting(sampler, &process, is_threaded);
        if (known)
            *known = process;
        else
            vec_push(arena, &added, process);
    }
    sampler->files.keeps_open = true;
    vec_keep(process, all, !process->gone_at || now - process->gone_at < LINGER);
    vec_each (process, &added)
        vec_push(&sampler->table_arena, all, *process);
    if (added.count)
        vec_sort(all, compare_pids);
}

static bool is_descendant(ProcessSampler *sampler, const TrackedProcess *process) {
    const Target *target = sampler->target;
    for (int depth = 0; process && depth < MAX_ANCESTORS; depth++) {
        if (process->pid == target->pid || vec_has(&target->pids, process->pid))
            return true;
        if (process->is_judged)
            return process->is_descendant;
        process = find_process(&sampler->processes, process->parent);
    }
    return false;
}

static void find_members(ProcessSampler *sampler, Arena *arena) {
    const Target *target = sampler->target;
    bool is_confined = target_confines(target);
    Pids members = is_confined && target_has_groups(target)
                       ? target_members(arena, target, sampler->directory)
                       : (Pids){0};
    vec_each (process, &sampler->processes) {
        if (!process->is_judged)
            process->is_descendant = !is_confined || is_descendant(sampler, process);
        process->is_judged = true;
        process->is_member = process->is_descendant;
    }
    vec_each (pid, &members) {
        TrackedProcess *process = find_process(&sampler->processes, *pid);
        if (process)
            process->is_member = true;
    }
}

static ResourceUsage look_at(ProcessSampler *sampler, Arena *arena, TrackedProcess *process,
                             uint64_t now) {
    ResourceUsage usage = {0};
    uint64_t cpu_time = 0;
    if (process->gone_at)
        return usage;
    if (!read_clock(process, &cpu_time)) {
        process->gone_at = now;
        return usage;
    }
    bool has_run = cpu_time != process->counted.cpu_time;
    bool is_due = (sampler->look_count + (unsigned)process->pid) % LOOKS_BETWEEN_REFRESHES == 0;
    // A clock that has gone back is another process's.
    bool is_worth_reading = has_run && (cpu_time - process->read_at >= WORTH_READING ||
                                        now < process->born + YOUNG_AGE);
    bool is_threaded = false;
    if ((is_worth_reading || is_due) && !read_stat(sampler, arena, process, &is_threaded)) {
        process->gone_at = now;
        return usage;
    }
    if (!process->is_named || (has_run && (is_due || now < process->born + YOUNG_AGE)))
        read_groups(sampler, arena, process);
    if ((is_worth_reading || is_due) && cpu_time != process->read_at) {
        process->read_at = cpu_time;
        if (sampler->is_privileged)
            read_io(sampler, process, is_threaded, &usage);
    }
    if (has_run)
        usage.cpu_time += advance(&process->counted.cpu_time, cpu_time);
    usage.resident = process->counted.resident;
    return usage;
}

// One that joins a target's cgroup is counted only from then.
static void pass_over(TrackedProcess *process, uint64_t now) {
    if (!process->gone_at && !read_clock(process, &process->counted.cpu_time))
        process->gone_at = now;
    process->was_outside = true;
}

ProcessActivities process_sampler_look(ProcessSampler *sampler, Arena *arena, bool sees_endings) {
    uint64_t now = clock_now();
    if (sampler->look_count++ % LOOKS_BETWEEN_DIRECTORIES == 0)
        open_directory(sampler);
    if (sampler->look_count % LOOKS_BETWEEN_REFRESHES == 0)
        counter_files_release(&sampler->files);
    add_new_processes(sampler, arena, now);
    find_members(sampler, arena);
    ProcessActivities all = {0};
    vec_each (process, &sampler->processes) {
        if (!process->is_member || process->has_ended) {
            pass_over(process, now);
            continue;
        }
        if (sees_endings && process->born + SHORT_LIFE > now)
            continue;
        ProcessActivity activity = {process->pid, process->comm,
                                    .usage = look_at(sampler, arena, process, now)};
        memcpy((void *)activity.groups, (const void *)process->groups, sizeof activity.groups);
        if (activity.usage.resident || activity.usage.cpu_time)
            vec_push(arena, &all, activity);
    }
    vec_each (ending, &sampler->endings) {
        ending->comm = arena_strdup(arena, ending->comm);
        for (size_t i = 0; i < GROUP_NAMES; i++)
            ending->groups[i] = optional_strdup(arena, ending->groups[i]);
        vec_push(arena, &all, *ending);
    }
    arena_free(&sampler->endings_arena);
    sampler->endings = (ProcessActivities){0};
    sampler->looked_at = now;
    return all;
}

static const char *string_of(Arena *arena, const Value *value) {
    return value->kind == VALUE_STRING
               ? arena_strndup(arena, value->string.bytes, value->string.length)
               : NULL;
}

void process_sampler_add_endings(ProcessSampler *sampler, const Result *endings) {
    enum { PID, COMM, GROUPS };
    enum { COUNT, CPU_TIME, READ, WRITTEN, DURATION };
    Arena *arena = &sampler->endings_arena;
    vec_each (row, &endings->rows) {
        const Value *key = row->key.list.items, *values = row->values;
        ProcessActivity ending = {
            (int)key[PID].integer, string_of(arena, &key[COMM]),
            .usage = {(uint64_t)values[CPU_TIME].integer, 0, (uint64_t)values[READ].integer,
                      (uint64_t)values[WRITTEN].integer, (uint64_t)values[COUNT].integer}};
        for (size_t i = 0; i < GROUP_NAMES; i++)
            ending.groups[i] = string_of(arena, &key[GROUPS + i]);
        if (ending.groups[GROUP_CONTAINER])
            ending.groups[GROUP_UNIT] = NULL;
        TrackedProcess *process = find_process(&sampler->processes, ending.pid);
        if (process) {
            ResourceUsage *counted = &process->counted;
            ending.usage = (ResourceUsage){advance(&counted->cpu_time, ending.usage.cpu_time), 0,
                                           advance(&counted->read, ending.usage.read),
                                           advance(&counted->written, ending.usage.written), 1};
            process->has_ended = true;
        }
        // Of an old process that was never seen, there is no telling what belongs to the recording.
        if (ending.comm && (process || values[DURATION].integer < (Wide)LINGER))
            vec_push(arena, &sampler->endings, ending);
    }
}

ProcessSampler *process_sampler_open(const Target *target, bool is_privileged) {
    ProcessSampler *sampler = must_realloc(NULL, sizeof *sampler);
    *sampler = (ProcessSampler){target, is_privileged, .last_pids = {NAN, NAN}};
    Arena scratch = {0};
    process_sampler_look(sampler, &scratch, false);
    arena_free(&scratch);
    return sampler;
}

void process_sampler_close(ProcessSampler *sampler) {
    counter_files_close(&sampler->files);
    arena_free(&sampler->table_arena);
    arena_free(&sampler->names_arena);
    arena_free(&sampler->endings_arena);
    free(sampler);
}
