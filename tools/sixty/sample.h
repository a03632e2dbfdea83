// The one sample that every part of the checklist is read from. Times are seconds since boot.
#pragma once

#include "host/proc/cpu.h"
#include "host/proc/disks.h"
#include "host/proc/kernel_log.h"
#include "host/proc/link.h"
#include "host/proc/memory.h"
#include "host/proc/network.h"
#include "host/proc/task.h"
#include "runtime/output/progress.h"

// What is cheap enough to read many times.
typedef struct {
    double time;
    ProcStat stat;
    VmStat vm;
} QuickReading;

typedef struct {
    int pid;
    double time;
    TaskStat stat;
} ProcessCounters;

// What is read at each end.
typedef struct {
    VEC(ProcessCounters) processes;
    DiskStats disks;
    NetDev interfaces;
    bool has_disks, has_interfaces;
    const char *snmp, *netstat;
    double memory_stalled; // seconds
} Survey;

typedef struct {
    VEC(QuickReading) readings; // at least two, of which the outer ones go with the surveys
    Survey before, after;
    double seconds;
    // As they were at the end.
    LoadAverage load;
    MemInfo memory;
    KernelLog log;
    double uninterruptible; // threads
    Link *links;            // for each interface of `after`
    bool is_contained;      // in a PID namespace
    bool sees_all_processes;
} Sample;

// A stop signal on `signals` ends it early.
Sample sample_take(Arena *arena, uint64_t duration, int signals, Progress *progress);
