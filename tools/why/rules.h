// The causes, and how a snapshot decides among them.
#pragma once

#include "tools/why/delays/delays.h"

typedef void RuleCheck(RuleContext *context);

RuleCheck check_cpu_saturation, check_cpu_throttling, check_process_churn;
RuleCheck check_oom_kill, check_memory_pressure, check_limit_reached;
RuleCheck check_disk_errors, check_disk_saturation, check_slow_sync, check_small_io;
RuleCheck check_listen_overflow, check_packet_loss, check_retry_storm, check_busy_polling;
RuleCheck check_memory_leak, check_descriptor_leak, check_thread_leak;
RuleCheck check_lock_contention, check_interpreter_lock, check_none;
// For a cause that only a delay can show.
RuleCheck check_delays;

void report_delay(RuleContext *context, const Delay *delay);
// Gives a finding that is already reported the delay's chain, and whom it held up.
void add_delay_evidence(RuleContext *context, const Delay *delay);
const char *describe_delay(RuleContext *context, const Delay *delay);
double severity_of_delay(const Delay *delay);

typedef struct {
    VEC(Finding) findings; // never empty, and the likeliest is first
    Results histograms;    // behind the first
    Strings undecided;     // the causes that still wait for a step
    StepRequest requests[STEP_COUNT];
    Strings near_misses;
    bool has_answer;       // a resource or a limit accounts for much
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
// Whether others keep the disk that a process uses so busy that its own I/O pattern does not
// matter.
bool is_crowded_out(RuleContext *context, int pid);
// The rows of the `disks` step. Empty if no disk is in use, and null until it has run.
const StepRows *request_disks(RuleContext *context);
