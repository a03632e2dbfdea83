#include "host/proc/processes.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/table.h"
#include "base/text.h"
#include "host/kernel/machine.h"

enum {
    LONGEST_STATUS = 1 << 20, // it lists up to 65,536 groups
    // Counted from 1, as proc(5) does.
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_START_TIME = 22,
    STAT_END_CODE = 27,
};

static int64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * (int64_t)NANOSECONDS_PER_SECOND + now.tv_nsec;
}

BootClock boot_clock_find(void) {
    return (BootClock){machine_clock_shift(CLOCK_BOOTTIME)};
}

uint64_t boot_clock_now(BootClock clock) {
    return (uint64_t)(read_clock(CLOCK_BOOTTIME) - clock.shift);
}

int64_t boot_clock_date(BootClock clock, uint64_t time) {
    int64_t age = (int64_t)(boot_clock_now(clock) - time);
    return present_date() - age;
}

int64_t present_date(void) {
    return read_clock(CLOCK_REALTIME);
}

static bool read_entry(Text *text, int pid, const char *name, size_t limit) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return text_read_file(text, path, limit);
}

typedef struct {
    int parent;
    uint64_t start_ticks, code_end;
} Stat;

static bool read_stat(int pid, Stat *stat) {
    Text text = {0};
    uint64_t fields[STAT_END_CODE + 1] = {0};
    // The command's name may itself hold brackets and spaces.
    const char *at =
        read_entry(&text, pid, "stat", LONGEST_STATUS) ? strrchr(text_string(&text), ')') : NULL;
    for (int field = STAT_STATE; at && field <= STAT_END_CODE; field++) {
        at = strchr(at, ' ');
        if (at)
            fields[field] = strtoull(++at, NULL, 10);
    }
    bool is_whole = at != NULL;
    text_free(&text);
    *stat = (Stat){(int)fields[STAT_PARENT], fields[STAT_START_TIME], fields[STAT_END_CODE]};
    return is_whole;
}

static bool read_address_space(Arena *arena, int thread, Snapshot *snapshot) {
    Stat before, after;
    if (!read_stat(thread, &before) || !before.code_end)
        return false;
    Regions regions = {0};
    bool is_steady = regions_read(arena, thread, &regions) && read_stat(thread, &after) &&
                     after.code_end == before.code_end && after.start_ticks == before.start_ticks;
    if (is_steady)
        snapshot->regions = regions;
    snapshot->thread = thread;
    snapshot->code_end = before.code_end;
    return is_steady;
}

bool procfs_snapshot(Arena *arena, BootClock clock, int pid, Snapshot *snapshot) {
    Stat leader;
    if (!read_stat(pid, &leader))
        return false;
    uint64_t tick = NANOSECONDS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    uint64_t born = leader.start_ticks * tick - (uint64_t)clock.shift;
    *snapshot = (Snapshot){.born = {born, born + tick - 1}};
    if (leader.code_end)
        return read_address_space(arena, pid, snapshot);
    Pids threads = procfs_threads(arena, pid);
    vec_each (thread, &threads) {
        if (*thread != pid && read_address_space(arena, *thread, snapshot))
            return true;
    }
    return false;
}

static Pids list_numbers(Arena *arena, const char *path) {
    Pids numbers = {0};
    DIR *folder = opendir(path);
    if (!folder)
        return numbers;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int number = (int)strtol(entry->d_name, NULL, 10);
        if (number > 0)
            vec_push(arena, &numbers, number);
    }
    closedir(folder);
    return numbers;
}

Pids procfs_processes(Arena *arena) {
    return list_numbers(arena, "/proc");
}

Pids procfs_threads(Arena *arena, int pid) {
    return list_numbers(arena, arena_printf(arena, "/proc/%d/task", pid));
}

// Not every kernel has /proc/PID/task/TID/children, so this asks each process for its parent.
Pids procfs_family(Arena *arena, int pid) {
    Table children_by_parent = {0};
    Pids all = procfs_processes(arena);
    vec_each (process, &all) {
        Stat stat;
        if (*process == pid || !read_stat(*process, &stat))
            continue;
        const int *parent = arena_copy(arena, &stat.parent, sizeof stat.parent);
        void **slot = table_slot(arena, &children_by_parent, parent, sizeof *parent);
        Pids *children = *slot = *slot ? *slot : arena_new(arena, Pids);
        vec_push(arena, children, *process);
    }
    Pids family = {0};
    vec_push(arena, &family, pid);
    for (size_t i = 0; i < family.count; i++) {
        const Pids *children = table_find(&children_by_parent, &family.items[i], sizeof pid);
        for (size_t child = 0; children && child < children->count; child++)
            vec_push(arena, &family, children->items[child]);
    }
    return family;
}

// The innermost namespace's pid ends its line, and so does the uid that files get.
static bool last_number_of_line(const Text *status, const char *label, unsigned long *number) {
    const char *line = strstr(text_string(status), label);
    const char *end = line ? strchr(line + 1, '\n') : NULL;
    const char *tab = end ? memrchr(line, '\t', (size_t)(end - line)) : NULL;
    if (tab)
        *number = strtoul(tab, NULL, 10);
    return tab != NULL;
}

bool procfs_identity(int pid, int *own_pid, uid_t *owner) {
    Text status = {0};
    unsigned long innermost = (unsigned long)pid, uid = 0;
    bool found = read_entry(&status, pid, "status", LONGEST_STATUS) &&
                 last_number_of_line(&status, "\nUid:", &uid);
    last_number_of_line(&status, "\nNStgid:", &innermost);
    text_free(&status);
    *own_pid = (int)innermost;
    *owner = (uid_t)uid;
    return found;
}
