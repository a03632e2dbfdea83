// All that is known so far. The rules see nothing else, so a saved snapshot can be judged again on
// any machine.
#pragma once

#include "host/proc/kernel_log.h"
#include "results/model/verdicts.h"
#include "tools/why/lookups.h"
#include "tools/why/steps.h"

typedef struct {
    int pid;
    const char *comm;
    double rss;
    bool is_by_cgroup; // a limit was met, and the machine may have had memory to spare
} Victim;

typedef struct {
    Arena *arena;
    const Target *target;
    const char *target_flags; // as a command would give them, with a space first; or ""
    ProcessTable processes;
    Networks networks;
    VEC(UseRow) counters; // from the start until now
    double counted_seconds;
    VEC(Victim) victims; // of the OOM killer, from the kernel's log
    StepResult step_results[STEP_COUNT];
    VEC(Period) compiling; // when useq itself kept the CPUs busy
    Table lookups;         // from a LookupKey to its Lookup
    uint64_t now;          // when it was brought up to date
} Snapshot;

static inline bool has_target(const Snapshot *snapshot) {
    return snapshot->target->kind != TARGET_NONE;
}

// Whether a process is in scope: the target's, or with no target, any but useq's. Accepts null.
bool is_in_scope(const Snapshot *snapshot, const Process *process);
// The same, or one that the target depends on.
bool is_relevant(const Snapshot *snapshot, const Process *process);
// As is_in_scope(), for the process of a step's row, which may have lived too briefly for any scan.
bool is_row_in_scope(const Snapshot *snapshot, const StepRow *row);

bool snapshot_was_compiling(const Snapshot *snapshot, uint64_t from, uint64_t until);

// Extends `counters` by one window.
void snapshot_add_counters(Snapshot *snapshot, const UseReport *report);
// Of its first instance; null if it has none.
const UseRow *snapshot_usage(const Snapshot *snapshot, Resource resource);
// NAN if it has none of that name.
double usage_reading(const UseRow *usage, const char *name);
void snapshot_add_step(Snapshot *snapshot, StepKind kind, StepResult step_result);
// Reads each of `wanted`, a table like `lookups`, from this machine.
void snapshot_add_lookups(Snapshot *snapshot, Arena *arena, const Table *wanted);

// Takes the OOM kills from it.
void snapshot_add_kernel_log(Snapshot *snapshot, const KernelLog *log);
