// The causes, and how a snapshot decides among them.
#pragma once

#include "tools/why/rule_context.h"

typedef void RuleCheck(RuleContext *context);

RuleCheck check_cpu_saturation, check_cpu_throttling, check_hot_thread, check_process_churn;
RuleCheck check_oom_kill, check_memory_pressure, check_limit_reached;
RuleCheck check_disk_errors, check_disk_saturation, check_slow_sync, check_small_io;
RuleCheck check_listen_overflow, check_packet_loss, check_dependency_wait;
RuleCheck check_lock_contention, check_none;

typedef struct {
    VEC(Finding) findings; // never empty, and the likeliest is first
    Results histograms;    // behind the first
    Strings undecided;     // the causes that still wait for a step
    StepRequest requests[STEP_COUNT];
    Table missing_lookups; // unless it is empty, the rest is provisional
} RuleResults;

// A pure function: it reads nothing of the machine, not even the clock.
RuleResults run_rules(const Snapshot *snapshot, Arena *arena);

// ---- What several rules ask

// Any busy lock, and any exchange with a server, takes a little of a thread's time.
#define BOUND_BY_WAITS 0.25

const char *command_of_cpu_time(const RuleContext *context);
bool is_short_of_cpu(const RuleContext *context);
bool is_cgroup_in_scope(const RuleContext *context, const char *path);
const char *name_of_peer(const RuleContext *context, const char *address, int port);
// Whether others keep the disk that a process uses so busy that its own I/O pattern does not
// matter.
bool is_crowded_out(RuleContext *context, int pid);
// The rows of the `disks` step. Empty if no disk is in use, and null until it has run.
const StepRows *request_disks(RuleContext *context);
