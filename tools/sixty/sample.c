#include "tools/sixty/sample.h"

#include <unistd.h>

#include "host/kernel/machine.h"
#include "host/kernel/wait.h"
#include "host/proc/sleepers.h"

enum { MAX_STEPS = 50 };

#define SHORTEST_STEP (100 * MILLISECOND)

static double time_now(CounterFiles *files) {
    return (double)counter_files_time(files) / NANOSECONDS_PER_SECOND;
}

static const char *keep(Arena *arena, const char *text) {
    return text ? arena_strdup(arena, text) : NULL;
}

static void add_reading(Arena *arena, CounterFiles *files, Sample *sample) {
    QuickReading reading = {.time = time_now(files)};
    reading.stat = parse_proc_stat(arena, counter_file(files, "/proc/stat"));
    reading.vm = parse_vmstat(counter_file(files, "/proc/vmstat"));
    vec_push(arena, &sample->readings, reading);
}

// Each has its own time, since thousands of them take a while to read. useq leaves itself out:
// nearly all of its work is this, which falls outside the sample.
static void survey_processes(Arena *arena, CounterFiles *files, Survey *survey) {
    Pids pids = list_tasks(arena, counter_folder(files, "/proc"));
    int self = !files->saved && machine_proc_is_ours() ? getpid() : 0;
    vec_each (pid, &pids) {
        if (*pid == self)
            continue;
        ProcessCounters process = {*pid, .time = time_now(files)};
        process.stat = parse_task_stat(arena, counter_file(files, "/proc/%d/stat", *pid));
        if (process.stat.name)
            vec_push(arena, &survey->processes, process);
    }
}

static void survey_devices(Arena *arena, CounterFiles *files, Survey *survey) {
    const char *text = counter_file(files, "/proc/diskstats");
    survey->has_disks = text != NULL;
    survey->disks = parse_diskstats(arena, text);
    text = counter_file(files, "/proc/net/dev");
    survey->has_interfaces = text != NULL;
    survey->interfaces = parse_net_dev(arena, text);
    survey->snmp = keep(arena, counter_file(files, "/proc/net/snmp"));
    survey->netstat = keep(arena, counter_file(files, "/proc/net/netstat"));
    survey->memory_stalled = parse_stalled_seconds(counter_file(files, "/proc/pressure/memory"));
}

static Link *read_links(Arena *arena, CounterFiles *files, const NetDev *interfaces) {
    Link *links = arena_array(arena, Link, interfaces->count);
    for (size_t i = 0; i < interfaces->count; i++)
        links[i] = read_link(files, interfaces->items[i].name);
    return links;
}

// Returns when the last reading is due.
static void read_until_due(Arena *arena, CounterFiles *files, Sample *sample, uint64_t duration,
                           int signals, Progress *progress) {
    uint64_t start = clock_now(), steps = duration / SHORTEST_STEP;
    steps = steps > MAX_STEPS ? MAX_STEPS : steps ? steps : 1;
    for (uint64_t step = 1;;) {
        uint64_t passed = clock_now() - start;
        uint64_t due = step == steps ? duration : duration / steps * step;
        if (passed >= duration)
            return;
        if (passed >= due) {
            add_reading(arena, files, sample);
            step = passed / (duration / steps) + 1;
            step = step > steps ? steps : step;
            continue;
        }
        progress_show(progress, "Sampling. Press Ctrl-C to stop early.",
                      (double)passed / (double)duration);
        if (wait_to_read(signals, clock_earlier(due - passed, SHORTEST_STEP)))
            return;
    }
}

Sample sample_take(Arena *arena, uint64_t duration, int signals, Progress *progress) {
    CounterFiles files = counter_files_open();
    Sample sample = {.is_contained = !files.saved && machine_in_pid_namespace()};
    // The processes are read outside the sample, so that reading them is not part of its load.
    survey_processes(arena, &files, &sample.before);
    add_reading(arena, &files, &sample);
    survey_devices(arena, &files, &sample.before);
    if (!files.saved)
        read_until_due(arena, &files, &sample, duration, signals, progress);
    while (counter_files_advance(&files))
        add_reading(arena, &files, &sample);
    if (!files.saved || sample.readings.count < 2)
        add_reading(arena, &files, &sample);
    survey_devices(arena, &files, &sample.after);
    survey_processes(arena, &files, &sample.after);
    sample.seconds = vec_last(&sample.readings).time - sample.readings.items[0].time;

    sample.load = parse_loadavg(counter_file(&files, "/proc/loadavg"));
    sample.memory = parse_meminfo(counter_file(&files, "/proc/meminfo"));
    // Where /proc hides other users' processes, it hides the first.
    sample.sees_all_processes = !sample.is_contained && counter_file(&files, "/proc/1/stat");
    sample.uninterruptible =
        sample.sees_all_processes ? count_sleepers(&files, SIZE_MAX).count : NAN;
    sample.log = read_kernel_log(arena, &files);
    sample.links = read_links(arena, &files, &sample.after.interfaces);
    progress_erase(progress);
    counter_files_close(&files);
    return sample;
}
