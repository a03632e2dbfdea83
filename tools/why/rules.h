// The causes, and how the facts decide among them.
#pragma once

#include "tools/why/rule_context.h"

typedef void Judge(RuleContext *context);

Judge judge_cpu_saturation, judge_cpu_throttling, judge_hot_thread, judge_process_churn;
Judge judge_oom_kill, judge_memory_pressure, judge_limit_reached;
Judge judge_disk_errors, judge_disk_saturation, judge_slow_sync, judge_small_io;
Judge judge_listen_overflow, judge_packet_loss, judge_dependency_wait;
Judge judge_lock_contention, judge_none;

typedef struct {
    VEC(Finding) findings; // never empty, and the likeliest is first
    Results histograms;    // behind the first
    Strings undecided;     // the causes that still wait for a step
    StepRequest requests[STEP_COUNT];
    Table missing_lookups; // unless it is empty, the rest is provisional
    const Facts *facts;    // that was judged
} RuleResults;

// A pure function: it reads nothing of the machine, not even the clock.
RuleResults judge_facts(const Facts *facts, Arena *arena);

// ---- What several rules ask

// Any busy lock, and any exchange with a server, takes a little of a thread's time.
#define BOUND_BY_WAITS 0.25

const char *command_of_cpu_time(const RuleContext *context);
bool is_short_of_cpu(const RuleContext *context);
bool cgroup_is_in_question(const RuleContext *context, const char *path);
const char *name_of_peer(const RuleContext *context, const char *address, int port);
// Whether others keep the disk that a process uses so busy that its own habits are beside the
// point.
bool is_crowded_out(RuleContext *context, int pid);
// The lines of the `disks` step. Empty if no disk is in use, and null until it has run.
const Lines *consult_disks(RuleContext *context);
