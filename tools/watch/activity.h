// What processes and containers used in a window, as two results that add up like any other.
#pragma once

#include "results/model/result.h"

#define PROCESSES_QUERY "processes"
#define CONTAINERS_QUERY "containers"
// The name of the row that holds all that have no row of their own.
#define OTHERS "[others]"

enum { GROUP_NAMES = 3 }; // container, pod and unit

typedef struct {
    uint64_t cpu_time, resident, read, written, exits;
} ResourceUsage;

typedef struct {
    int pid; // 0 for the short-lived processes of one name
    const char *comm;
    const char *groups[GROUP_NAMES];
    ResourceUsage usage;
} ProcessActivity;

typedef VEC(ProcessActivity) ProcessActivities;

// The two results, with their values. Unless `is_privileged`, they lack the columns that only root
// can fill.
void activity_results(Arena *arena, const ProcessActivities *all, bool is_privileged,
                      Result results[2]);

bool result_is_activity(const Result *result);
bool activity_has_io(const Result *result);
// Of a row of either result.
ResourceUsage activity_usage(const Result *result, const Row *row);
// Keeps about `count` rows: the busiest on a CPU, on disks and in memory. The rest become one.
void activity_keep_busiest(Arena *arena, Result *result, size_t count);
// "nginx (PID 812)", "true (short-lived)" or a container's name.
const char *activity_name(Arena *arena, const Result *result, const Row *row);
