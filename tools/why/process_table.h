// Who did what, from /proc. It needs no privilege, though other users' I/O is then unknown.
#pragma once

#include "base/table.h"
#include "base/target.h"
#include "host/proc/cgroup.h"
#include "host/proc/counter_files.h"
#include "host/proc/processes.h"
#include "host/services/directory.h"
#include "tools/why/growth.h"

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

typedef enum { HOLDING_MEMORY, HOLDING_DESCRIPTORS, HOLDING_THREADS, HOLDING_COUNT } Holding;

typedef struct {
    int tid;
    double last_running, last_waiting;
    double running, waiting, seconds;
} Thread;

typedef struct {
    int pid, parent;
    double born;
    const char *comm;
    const char *cgroups; // the text of /proc/PID/cgroup
    bool is_kernel, is_target, is_ours, is_present, is_zombie;
    bool is_stopped, is_dependency;
    bool is_in_family; // of a target that is a process or a command
    double nice, thread_count, rss;
    uint64_t network; // the same for all in one namespace
    double last[WORK_COUNT], done[WORK_COUNT];
    Growth growth[HOLDING_COUNT];
    Table threads;
    const Thread *hottest; // null until one has run
} Process;

typedef struct {
    Arena *arena;
    const Target *target;
    CounterFiles files;
    CgroupRoots cgroup_roots;
    GroupDirectory *directory;
    Table by_pid;
    VEC(Process *) all;
    int own_pid;
    char own_name[16];
    uint64_t scanned_at;
    double seconds;            // covered by the scans that counted
    double own_share_of_waits; // for a CPU: at most this much of them is useq's doing
    double last_forks, forks, last_requests, requests;
    double last_idle, idle; // the CPUs' seconds
} ProcessTable;

// What happened since the last scan is added up only if it `counts`. The first scan must not.
void process_table_scan(ProcessTable *processes, bool counts);
// Null for a process that no scan saw.
Process *process_table_find(const ProcessTable *processes, int pid);
// For one that lived only between two scans.
Process *process_table_add(ProcessTable *processes, int pid, const char *comm);
// Marks a process that the target waits for, unless it is the target's own.
void process_table_add_dependency(ProcessTable *processes, int pid);

// For each second that counted. A time is thus a number of threads.
double process_rate(const ProcessTable *processes, const Process *process, Work work);
double process_cpu(const ProcessTable *processes, const Process *process);
// In any hierarchy, and below `path` too.
bool process_is_in_cgroup(const Process *process, const char *path);
// Null for the root.
const char *process_cgroup(Arena *arena, const Process *process);
// Workers of one kind: the same parent, name and cgroup.
bool processes_are_alike(const Process *left, const Process *right);
