// The processors' counters, and the kernel's measure of time spent stalled.
#pragma once

#include "runtime/counters/scan.h"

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
    int number; // -1 for all together
    double ticks[CPU_STATE_COUNT];
} CpuTimes;

typedef struct {
    CpuTimes all;
    VEC(CpuTimes) cpus; // those that are online
    double interrupts, context_switches, forks;
    double running; // the reader included
    double blocked; // on I/O alone
} ProcStat;

ProcStat parse_proc_stat(Arena *arena, const char *text);
CpuTimes cpu_times_increase(const CpuTimes *before, const CpuTimes *after);
// Of an increase; NAN when no tick passed.
double cpu_share(const CpuTimes *times, CpuState state);
// Neither idle, nor waiting for I/O, nor stolen.
double cpu_busy_share(const CpuTimes *times);

typedef struct {
    double minute, five_minutes, fifteen_minutes;
    double running, tasks;
} LoadAverage;

LoadAverage parse_loadavg(const char *text);

// Seconds since boot in which some task, or every task that was not idle, was stalled.
typedef struct {
    double some, full;
} Pressure;

// From /proc/pressure/*, or a cgroup's *.pressure.
Pressure parse_pressure(const char *text);
// From /proc/interrupts.
double parse_machine_checks(const char *text);
