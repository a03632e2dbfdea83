#include "tools/stat/events.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "host/kernel/machine.h"
#include "host/proc/counter_files.h"

typedef struct {
    StatFigure figure;
    uint32_t type;
    uint64_t config;
    bool happens_in_kernel; // so that counting user mode alone would give a false 0
} EventKind;

static const EventKind kinds[] = {
    {STAT_ON_CPU, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, false},
    {STAT_SWITCHES, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, true},
    {STAT_MIGRATIONS, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS, true},
    {STAT_FAULTS, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, false},
    {STAT_MAJOR_FAULTS, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ, false},
    {STAT_CYCLES, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, false},
    {STAT_INSTRUCTIONS, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, false},
    {STAT_CACHE_REFERENCES, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, false},
    {STAT_CACHE_MISSES, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, false},
    {STAT_BRANCHES, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, false},
    {STAT_BRANCH_MISSES, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, false},
};

enum { MAX_CORE_KINDS = 8 };

// What to add to an event's config for each kind of core.
typedef struct {
    uint64_t selectors[MAX_CORE_KINDS];
    size_t count;
} Cores;

#define ANY_CORE ((Cores){.count = 1})

// On a processor with large and small cores, an event that names no PMU counts on only one kind.
static Cores find_cores(void) {
    Cores cores = {0};
    CounterFiles files = {0};
    glob_t found = {0};
    glob("/sys/bus/event_source/devices/*/cpus", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && cores.count < MAX_CORE_KINDS; i++) {
        const char *path = found.gl_pathv[i];
        int folder_length = (int)(strrchr(path, '/') - path);
        double type = nth_number(counter_file(&files, "%.*s/type", folder_length, path), 0);
        if (type > 0)
            cores.selectors[cores.count++] = (uint64_t)type << PERF_PMU_TYPE_SHIFT;
    }
    globfree(&found);
    counter_files_close(&files);
    return cores.count > 1 ? cores : ANY_CORE;
}

static void close_figure(StatEvents *events, StatFigure figure, size_t keep) {
    while (events->fds[figure].count > keep)
        close(events->fds[figure].items[--events->fds[figure].count]);
}

// Threads, or else a cgroup on each CPU.
typedef struct {
    const Pids *threads;
    bool waits_for_exec;
    int cgroup;
} Counted;

static int open_event(struct perf_event_attr *attributes, const Counted *counted, size_t index) {
    if (counted->threads)
        return (int)syscall(SYS_perf_event_open, attributes, counted->threads->items[index], -1, -1,
                            PERF_FLAG_FD_CLOEXEC);
    return (int)syscall(SYS_perf_event_open, attributes, counted->cgroup, (int)index, -1,
                        PERF_FLAG_FD_CLOEXEC | PERF_FLAG_PID_CGROUP);
}

// Returns an errno. A count that left out a living thread would be wrong, so it is all or none.
static int open_kind(Arena *arena, StatEvents *events, const EventKind *kind, const Cores *cores,
                     const Counted *counted) {
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = kind->type,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .disabled = true,
        .inherit = counted->threads != NULL,
        .enable_on_exec = counted->waits_for_exec,
        .exclude_kernel = events->limits.is_user_only,
        .exclude_hv = events->limits.is_user_only,
    };
    events->parts[kind->figure] = cores->count;
    size_t count = counted->threads ? counted->threads->count : machine_possible_cpus();
    // A thread may have gone, and a CPU may be offline.
    int harmless = counted->threads ? ESRCH : ENODEV;
    for (size_t index = 0; index < count; index++) {
        size_t opened = events->fds[kind->figure].count;
        for (size_t core = 0; core < cores->count; core++) {
            attributes.config = kind->config | cores->selectors[core];
            int fd = open_event(&attributes, counted, index);
            if (fd >= 0) {
                vec_push(arena, &events->fds[kind->figure], fd);
                continue;
            }
            int error = errno;
            close_figure(events, kind->figure, error == harmless ? opened : 0);
            if (error != harmless)
                return error;
            break;
        }
    }
    return 0;
}

static void open_all(Arena *arena, StatEvents *events, const Counted *counted) {
    // The reading of /proc needs a few descriptors, however many the counters take.
    int spare[] = {dup(STDERR_FILENO), dup(STDERR_FILENO), dup(STDERR_FILENO)};
    Cores cores = find_cores();
    for (const EventKind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        if ((kind->happens_in_kernel && events->limits.is_user_only) ||
            events->is_refused[kind->figure])
            continue;
        bool is_hardware = kind->type == PERF_TYPE_HARDWARE;
        Cores own = is_hardware ? cores : ANY_CORE;
        int error = open_kind(arena, events, kind, &own, counted);
        if (kind == kinds && counted->threads && (error == EACCES || error == EPERM)) {
            events->limits.is_user_only = true;
            error = open_kind(arena, events, kind, &own, counted);
        }
        events->is_refused[kind->figure] = error;
        int *limit = is_hardware ? &events->limits.hardware : &events->limits.software;
        *limit = *limit ? *limit : error;
    }
    for (size_t i = 0; i < COUNT_OF(spare); i++)
        close(spare[i]);
}

StatEvents events_open(Arena *arena, const Pids *threads, bool waits_for_exec) {
    StatEvents events = {0};
    open_all(arena, &events, &(Counted){threads, waits_for_exec, -1});
    return events;
}

void events_add_cgroup(Arena *arena, StatEvents *events, const char *folder) {
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return;
    open_all(arena, events, &(Counted){.cgroup = fd});
    close(fd);
}

void events_enable(const StatEvents *events, bool is_on) {
    for (size_t i = 0; i < STAT_COUNT; i++)
        vec_each (fd, &events->fds[i])
            ioctl(*fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void events_read(const StatEvents *events, StatFigures *figures) {
    Arena arena = {0};
    for (StatFigure figure = 0; figure < STAT_COUNT; figure++) {
        size_t count = events->fds[figure].count, parts = events->parts[figure];
        EventCount *counts = arena_array(&arena, EventCount, count);
        bool is_read = count > 0;
        for (size_t i = 0; i < count; i++)
            is_read &= read(events->fds[figure].items[i], &counts[i], sizeof *counts) ==
                       (ssize_t)sizeof *counts;
        if (!is_read)
            continue;
        for (size_t thread = 0; thread < count / parts; thread++)
            counts[thread] = event_join_cores(&counts[thread * parts], parts);
        figures->of[figure] = event_scale(counts, count / parts);
        // A clock runs in either mode.
        figures->of[figure].is_user_only = events->limits.is_user_only && figure != STAT_ON_CPU;
    }
    if (events->fds[STAT_CACHE_MISSES].count) {
        CounterFiles files = {0};
        figures->of[STAT_CACHE_MISSES].is_inner_cache =
            figures->of[STAT_CACHE_REFERENCES].is_inner_cache =
                !cache_events_are_last_level(counter_file(&files, "/proc/cpuinfo"));
        counter_files_close(&files);
    }
    arena_free(&arena);
}

void events_close(StatEvents *events) {
    for (StatFigure figure = 0; figure < STAT_COUNT; figure++)
        close_figure(events, figure, 0);
}
