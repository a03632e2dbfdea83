// Uprobes that are set in the target's processes and in no others.
//
// The kernel sets a tracefs event's breakpoints wherever a task has a perf event on it, and runs
// its program there. useq opens one on each of the target's threads, and the kernel passes it on at
// each fork. The standard library reports the tasks that this would miss: see FollowReason.
//
// Where tracefs cannot be written, each process has links of its own, which nothing inherits.
#pragma once

#include "runtime/load/attach.h"
#include "runtime/load/maps.h"

typedef struct TargetUprobes TargetUprobes;

// Probes of one file that run one program.
typedef struct {
    const PlanProbe *probes;
    size_t count;
    AttachKind kind;
    int program;
    bool is_bulk; // the program was loaded for a bulk link
} UprobeSet;

TargetUprobes *target_uprobes_open(const Plan *plan, const Maps *maps, const Target *target,
                                   Diagnostics *diagnostics);
// Whether programs are attached through tracefs, which takes none that was loaded for a bulk link.
bool target_uprobes_are_inherited(const TargetUprobes *uprobes);
size_t target_uprobes_largest_set(const TargetUprobes *uprobes);
// The cookie that its program will be given, if this is the next set to be added.
uint64_t target_uprobes_cookie(const TargetUprobes *uprobes, UprobeSet set);
// Sets no breakpoint yet. Returns 0 or an errno.
int target_uprobes_add(TargetUprobes *uprobes, UprobeSet set);

// The rest take null too.
// Follows the process of -c or -p, once every set is added. False after reporting why not.
bool target_uprobes_hold_root(TargetUprobes *uprobes);
void target_uprobes_follow(TargetUprobes *uprobes, int pid, int tid, FollowReason reason);
// Sets the breakpoints in the tasks so far. False after reporting why not.
bool target_uprobes_start(TargetUprobes *uprobes);
// The processes that may have run the probed code before useq reached them.
uint64_t target_uprobes_late_count(const TargetUprobes *uprobes);
void target_uprobes_close(TargetUprobes *uprobes);
