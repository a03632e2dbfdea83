// What /proc says about a process that is running now.
#pragma once

#include <sys/types.h>

#include "base/vec.h"
#include "host/proc/regions.h"

#define NANOSECONDS_PER_SECOND 1000000000ULL

// A time namespace shifts the CLOCK_BOOTTIME that useq reads, but not that of BPF and perf. Every
// time in this folder is on the kernel's unshifted clock.
typedef struct {
    int64_t shift;
} BootClock;

BootClock boot_clock_find(void);
uint64_t boot_clock_now(BootClock clock);
// The CLOCK_REALTIME of that moment, which is how files are dated.
int64_t boot_clock_date(BootClock clock, uint64_t time);
int64_t present_date(void);

// Inclusive at both ends.
typedef struct {
    uint64_t from, until;
} Period;

static inline bool periods_meet(Period left, Period right) {
    return left.from <= right.until && right.from <= left.until;
}

typedef struct {
    int thread; // one that has the address space: the leader may have left
    Period born;
    uint64_t code_end;
    Regions regions;
} Snapshot;

// False when the process has gone, is not ours to read, or is in the middle of an exec.
bool procfs_snapshot(Arena *arena, BootClock clock, int pid, Snapshot *snapshot);

typedef VEC(int) Pids;

Pids procfs_processes(Arena *arena);
Pids procfs_threads(Arena *arena, int pid);
// `pid` and its descendants, parents first.
Pids procfs_family(Arena *arena, int pid);
// The pid by which a process knows itself, and the owner of the files that it makes.
bool procfs_identity(int pid, int *own_pid, uid_t *owner);
