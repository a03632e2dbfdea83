#include "host/proc/sleepers.h"

#include "host/proc/task.h"

// A process's own state is only that of its first thread.
static void look_at_process(CounterFiles *files, int pid, size_t *looks_left, double *count) {
    Arena arena = {0};
    TaskStat process = parse_task_stat(&arena, counter_file(files, "/proc/%d/stat", pid));
    if (process.threads > 1) {
        Pids tids = list_tasks(&arena, counter_folder(files, "/proc/%d/task", pid));
        for (size_t i = 0; i < tids.count && *looks_left; i++, --*looks_left) {
            const char *text = counter_file(files, "/proc/%d/task/%d/stat", pid, tids.items[i]);
            *count += parse_task_stat(&arena, text).state == 'D';
        }
    } else {
        *count += process.state == 'D';
        --*looks_left;
    }
    arena_free(&arena);
}

Sleepers count_sleepers(CounterFiles *files, size_t max_threads) {
    Arena arena = {0};
    Pids pids = list_tasks(&arena, counter_folder(files, "/proc"));
    size_t looks_left = max_threads;
    double count = 0;
    for (size_t i = 0; i < pids.count && looks_left; i++)
        look_at_process(files, pids.items[i], &looks_left, &count);
    arena_free(&arena);
    return (Sleepers){count, !looks_left};
}
