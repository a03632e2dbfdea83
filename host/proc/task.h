// What /proc counts for one process or thread.
#pragma once

#include "host/proc/scan.h"

typedef struct {
    const char *name; // null when the text is not a task's
    char state;
    double faults, major_faults; // the first counts only those that read nothing
    double user, system;         // seconds on a CPU
    double children;             // likewise, of those that it has reaped
    double children_system;      // the part of that in the kernel
    double parent, nice;
    bool is_kernel;
    double threads;
    double start;                 // seconds since boot
    double resident;              // bytes
    double code_end, stack_start; // 0 without an address space
} TaskStat;

// From /proc/PID/stat, which sums a process, or /proc/PID/task/TID/stat.
TaskStat parse_task_stat(Arena *arena, const char *text);

typedef struct {
    double running, queued; // nanoseconds; a wait is added only once it is over
    double turns;           // on a CPU
} TaskSchedule;

// From /proc/PID/task/TID/schedstat.
TaskSchedule parse_task_schedule(const char *text);

typedef VEC(int) Pids;

// The numbered entries of a folder that counter_folder() opened, which this closes.
Pids list_tasks(Arena *arena, int folder);
