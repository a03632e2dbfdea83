// Who did what, from /proc. It needs no privilege, though a stranger's I/O is then unknown.
#pragma once

#include "base/system/cgroup.h"
#include "base/table.h"
#include "base/target.h"
#include "runtime/counters/files.h"
#include "runtime/counters/task.h"

typedef enum {
    WORK_USER, // these five are in seconds
    WORK_SYSTEM,
    WORK_OF_CHILDREN, // the CPU time of those that it has reaped
    WORK_OF_CHILDREN_SYSTEM,
    WORK_WAITING, // for a CPU
    WORK_MAJOR_FAULTS,
    WORK_READS, // calls, on any descriptor
    WORK_WRITES,
    WORK_BYTES_READ,
    WORK_BYTES_WRITTEN,
    WORK_DISK_READ, // bytes
    WORK_DISK_WRITTEN,
    WORK_COUNT,
} Work;

typedef struct {
    int tid;
    double last_running, last_waiting;
    double running, waiting, seconds;
} Thread;

// A process.
typedef struct {
    int pid, parent;
    double born;
    const char *comm;
    const char *cgroups; // the text of /proc/PID/cgroup
    bool is_kernel, is_target, is_ours, is_present, is_zombie;
    double nice, thread_count, rss;
    uint64_t network; // the same for all in one namespace
    double last[WORK_COUNT], done[WORK_COUNT];
    Table threads;
    const Thread *hottest; // null until one has run
} Subject;

typedef struct {
    Arena *arena;
    const Target *target;
    CounterFiles files;
    CgroupRoots cgroup_roots;
    Table by_pid;
    VEC(Subject *) subjects;
    uint64_t taken_at;
    double seconds;            // that counted
    double own_share_of_waits; // for a CPU: at most this much of them is useq's doing
    double last_forks, forks, last_requests, requests;
} Census;

// What happened since the last one is added up only if it `counts`. The first one must not.
void census_take(Census *census, bool counts);
// Null for a process that no census saw.
Subject *census_find(const Census *census, int pid);
// For one that lived between two.
Subject *census_add(Census *census, int pid, const char *comm);

// For each second that counted. A time is thus a number of threads.
double subject_rate(const Census *census, const Subject *subject, Work work);
double subject_cpu(const Census *census, const Subject *subject);
// In any hierarchy, and below `path` too.
bool subject_is_in_cgroup(const Subject *subject, const char *path);
// Null for the root.
const char *subject_cgroup(Arena *arena, const Subject *subject);
// Workers of one kind: the same parent, name and cgroup.
bool subjects_are_alike(const Subject *left, const Subject *right);

typedef TaskIds Numbers;

// The entries of a folder of /proc that are numbers.
Numbers numbers_in(Arena *arena, const char *format, ...) PRINTF_LIKE(2);
