// What /proc says about the processes that are running now.
#pragma once

#include <sys/types.h>

#include "host/proc/regions.h"
#include "host/proc/task.h"

// Inclusive at both ends, on the clock of clock_now().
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
} AddressSpace;

// False when the process has gone, is not ours to read, or is in the middle of an exec.
bool procfs_address_space(Arena *arena, int pid, AddressSpace *space);
// Two addresses that an exec sets and a fork keeps. False likewise.
bool procfs_layout(int pid, uint64_t *stack_start, uint64_t *code_end);
// A thread through which /proc shows the process's memory and files: `pid`, unless that has exited.
int procfs_live_thread(int pid);
// Fills all of `bytes`, or is false. The process is neither stopped nor woken.
bool process_read_memory(int pid, uint64_t address, void *bytes, size_t size);

// The working folder, as the process sees it, and then the folder of its first argument that has
// this ending. Either may be missing.
Strings procfs_script_folders(Arena *arena, int pid, const char *ending);
Pids procfs_processes(Arena *arena);
Pids procfs_threads(Arena *arena, int pid);
// The roots and their descendants, each once and parents first. useq is nobody's descendant.
Pids procfs_families(Arena *arena, Pids roots);
Pids procfs_family(Arena *arena, int pid);
// The rest of the line of /proc/PID/status that has this label, or "".
const char *procfs_status(Arena *arena, int pid, const char *label);
// The pid by which a process knows itself, and the owner of the files that it makes.
bool procfs_identity(int pid, int *own_pid, uid_t *owner);
