#include "host/proc/task.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// As proc(5) numbers them.
enum {
    FIELD_STATE = 3,
    FIELD_PARENT = 4,
    FIELD_FLAGS = 9,
    FIELD_FAULTS = 10,
    FIELD_MAJOR_FAULTS = 12,
    FIELD_USER = 14,
    FIELD_SYSTEM = 15,
    FIELD_CHILDREN_USER = 16,
    FIELD_CHILDREN_SYSTEM = 17,
    FIELD_NICE = 19,
    FIELD_THREADS = 20,
    FIELD_START = 22,
    FIELD_RESIDENT = 24,
    FIELD_CODE_END = 27,
    FIELD_STACK_START = 28,
};

enum { FLAG_KERNEL_THREAD = 0x200000 };

TaskStat parse_task_stat(Arena *arena, const char *text) {
    // A name may itself hold brackets, spaces and newlines.
    const char *open = text ? strchr(text, '(') : NULL, *close = open ? strrchr(open, ')') : NULL;
    const char *at = close && close[1] ? close + 2 : NULL;
    TaskStat stat = {0};
    if (at) {
        stat.name = arena_strndup(arena, open + 1, (size_t)(close - open - 1));
        stat.state = *at;
    }
    double fields[FIELD_STACK_START + 1], tick = (double)sysconf(_SC_CLK_TCK);
    for (int field = FIELD_STATE; field <= FIELD_STACK_START; field++)
        fields[field] = scan_number(&at);
    stat.faults = fields[FIELD_FAULTS];
    stat.major_faults = fields[FIELD_MAJOR_FAULTS];
    stat.user = fields[FIELD_USER] / tick;
    stat.system = fields[FIELD_SYSTEM] / tick;
    stat.children = (fields[FIELD_CHILDREN_USER] + fields[FIELD_CHILDREN_SYSTEM]) / tick;
    stat.children_system = fields[FIELD_CHILDREN_SYSTEM] / tick;
    stat.parent = fields[FIELD_PARENT];
    stat.nice = fields[FIELD_NICE];
    stat.is_kernel = fmod(fields[FIELD_FLAGS], 2 * FLAG_KERNEL_THREAD) >= FLAG_KERNEL_THREAD;
    stat.threads = fields[FIELD_THREADS];
    stat.start = fields[FIELD_START] / tick;
    stat.resident = fields[FIELD_RESIDENT] * (double)sysconf(_SC_PAGESIZE);
    stat.code_end = fields[FIELD_CODE_END];
    stat.stack_start = fields[FIELD_STACK_START];
    return stat;
}

TaskSchedule parse_task_schedule(const char *text) {
    return (TaskSchedule){nth_number(text, 0), nth_number(text, 1), nth_number(text, 2)};
}

Pids list_tasks(Arena *arena, int folder) {
    Pids ids = {0};
    DIR *entries = folder < 0 ? NULL : fdopendir(folder);
    if (!entries) {
        if (folder >= 0)
            close(folder);
        return ids;
    }
    for (const struct dirent *entry; (entry = readdir(entries));) {
        int id = (int)strtol(entry->d_name, NULL, 10);
        if (id > 0)
            vec_push(arena, &ids, id);
    }
    closedir(entries);
    return ids;
}
