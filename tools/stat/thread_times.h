// The scheduler's account of every thread of a target. It goes when a thread
// does, so it is collected from /proc again and again, and a thread's last moments can be missed.
#pragma once

#include "host/proc/counter_files.h"
#include "host/proc/task.h"
#include "host/services/directory.h"
#include "tools/stat/figures.h"

typedef struct {
    int pid, tid;
    bool is_member; // of one of the target's cgroups
    TaskStat stat;
    TaskSchedule schedule;
    double off_cpu, queued; // since the first look
    double still_queued;    // the wait that it is in, which the kernel has yet to count
} ThreadAccount;

typedef struct {
    const Target *target;
    GroupDirectory *directory;
    CounterFiles files;
    Arena arena; // of the last look
    VEC(ThreadAccount) threads;
    uint64_t looked_at;
    double totals[STAT_COUNT], lifetime;
    bool has_seen_any, has_lost_any;
} ThreadTimes;

// Takes a first look, from which the totals count. useq itself is never part of a family.
ThreadTimes thread_times_open(const Target *target, GroupDirectory *directory);
// The threads of the last look, but for those in the target's cgroups.
Pids thread_times_threads(Arena *arena, const ThreadTimes *times);
void thread_times_look(ThreadTimes *times);
// Supplies the figures that are still unknown, where it can.
void thread_times_fill(const ThreadTimes *times, StatFigures *figures);
void thread_times_close(ThreadTimes *times);
