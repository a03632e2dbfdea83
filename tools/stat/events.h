// perf's counters, on some threads on whatever those go on to start, and on cgroups.
#pragma once

#include "host/proc/task.h"
#include "tools/stat/figures.h"

// Why figures are missing, as errno values.
typedef struct {
    int software, hardware;
    bool is_user_only;
} EventLimits;

typedef struct {
    VEC(int) fds[STAT_COUNT]; // for each thread, one for each kind of core
    size_t parts[STAT_COUNT];
    bool is_refused[STAT_COUNT];
    EventLimits limits;
} StatEvents;

// They count from the thread's next exec with `waits_for_exec`, and otherwise once enabled.
StatEvents events_open(Arena *arena, const Pids *threads, bool waits_for_exec);
// Also counts whatever runs in a cgroup or below it, once enabled.
void events_add_cgroup(Arena *arena, StatEvents *events, const char *folder);
void events_enable(const StatEvents *events, bool is_on);
// Leaves alone the figures that have no counter.
void events_read(const StatEvents *events, StatFigures *figures);
void events_close(StatEvents *events);
