// The processors' counters.
#pragma once

#include "host/proc/scan.h"

// In the order of /proc/stat. A guest's time is already within user and nice.
typedef enum {
    CPU_USER,
    CPU_NICE,
    CPU_SYSTEM,
    CPU_IDLE,
    CPU_IOWAIT,
    CPU_IRQ,
    CPU_SOFTIRQ,
    CPU_STEAL,
    CPU_STATE_COUNT,
} CpuState;

typedef struct {
    int number;
    double ticks[CPU_STATE_COUNT];
} CpuTimes;

typedef VEC(CpuTimes) CpuList;

// The kernel's own sum over the CPUs is left out, because it jumps when one goes offline.
typedef struct {
    CpuList cpus; // those that are online, in order
    double context_switches, forks;
    double running; // the reader included
    double blocked; // on I/O alone
} ProcStat;

ProcStat parse_proc_stat(Arena *arena, const char *text);
// Of each CPU that was online at both ends.
CpuList cpu_increases(Arena *arena, const ProcStat *before, const ProcStat *after);
// The same, of those CPUs together.
CpuTimes machine_increase(const ProcStat *before, const ProcStat *after);
CpuTimes cpu_times_sum(const CpuTimes *cpus, size_t count);
// Of an increase; NAN when no tick passed.
double cpu_share(const CpuTimes *times, CpuState state);
// Niced time included.
double cpu_user_share(const CpuTimes *times);
// Neither idle, nor waiting for I/O, nor stolen.
double cpu_busy_share(const CpuTimes *times);

typedef struct {
    double minute, five_minutes, fifteen_minutes;
    double tasks;
} LoadAverage;

LoadAverage parse_loadavg(const char *text);

// From /proc/interrupts.
double parse_machine_checks(const char *text);
