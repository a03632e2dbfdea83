// What a rule works with. It is run again whenever more is known, asks for the steps that it needs,
// and ends by reporting its cause or ruling it out. One that does neither is still waiting for a
// step.
#pragma once

#include <math.h>

#include "tools/why/snapshot.h"

typedef struct {
    bool is_wanted;
    Pids suspects; // with no target: whom to confine it to
} StepRequest;

typedef VEC(Result) Results;

typedef struct {
    const Snapshot *snapshot;
    Arena *arena;
    StepRequest *requests; // one for each step
    Table *missing_lookups;
    const struct Delays *delays; // null until they are known

    // Roughly, the share of a thread's time that it costs. 0 unless it is reported.
    double severity;
    Finding finding;
    Evidence ruled_out;
    bool is_near_miss;  // then `ruled_out` says how near, and it is not ruled out
    bool is_decided;    // it is neither reported nor ruled out here, and waits for no step
    bool is_from_chain; // a delay led to it
    bool is_minor;      // and another delay cost far more
    Results histograms;
    Readings figures; // for the next evidence
} RuleContext;

// Something has failed outright, which matters more than any slowness.
#define SEVERITY_OF_FAILURE 1e9

// From here up, a cause is large enough to account for the troubles of other processes too.
#define SEVERITY_THAT_SPREADS 0.4

#define ALL_COUNTERS RESOURCE_COUNT

// A step's rows. Null until it has run, which this asks for. `suspect` may be 0.
const StepRows *request_step(RuleContext *context, StepKind step, int suspect);
// The same, without asking.
const StepRows *rows_if_run(const RuleContext *context, StepKind step);
// Empty if the snapshot lacks it, in which case it is read and all the rules are run again.
const Lookup *look_up(const RuleContext *context, LookupKind kind, uint64_t id);

// The command that runs a query on the target, or on the whole machine.
const char *command_on_target(const RuleContext *context, const char *query);
const char *command_on_machine(const RuleContext *context, const char *query);
// On a process that may be outside the target. Where it is null or has gone, on the target.
const char *command_on_process(const RuleContext *context, const Process *process,
                               const char *query);
// The one that runs a step's first query again. A step that was confined is given `pid`.
const char *command_of_step(const RuleContext *context, StepKind step, int pid);
// For the counters of one resource, or with ALL_COUNTERS, `useq use`.
const char *command_of_counters(const RuleContext *context, Resource resource);

// As people read it.
const char *amount(const RuleContext *context, double value, Unit unit);
// The same, and kept as a reading of the evidence that comes next.
const char *figure(RuleContext *context, const char *name, double value, Unit unit);
// "40% of the time", or above one thread's worth, "3.2 threads' time". It is kept likewise.
const char *figure_of_time(RuleContext *context, const char *name, double threads);
// "backup (PID 812)". `comm` serves for a process that no scan saw.
const char *name_of(const RuleContext *context, int pid, const char *comm);
const char *comm_of(const RuleContext *context, int pid, const char *comm);
const char *name_of_peer(const RuleContext *context, const char *address, int port);
// "the target" or "any process".
const char *scope_name(const RuleContext *context);

void report_cause(RuleContext *context, double severity, int pid, const char *comm,
                  const char *format, ...) PRINTF_LIKE(5);
void add_culprit(RuleContext *context, const char *name, const char *value);
void add_evidence(RuleContext *context, const char *command, const char *format, ...)
    PRINTF_LIKE(3);
void rule_out(RuleContext *context, const char *command, const char *format, ...) PRINTF_LIKE(3);
// Call it before rule_out(): a figure that is half of what would be reported rules nothing out.
void note_closeness(RuleContext *context, double figure, double reported_from);
void near_miss(RuleContext *context, const char *format, ...) PRINTF_LIKE(2);
// Prints the row's latencies before the findings, under a query that gives the same.
void show_histogram(RuleContext *context, StepKind step, const StepRow *row, const char *format,
                    ...) PRINTF_LIKE(4);
// Gives the finding the row's stack.
void show_stack(RuleContext *context, const StepRow *row);
// Gives the finding a process's heaviest stack on a CPU, or of one thread unless `tid` is 0.
void add_running_stack(RuleContext *context, int pid, int tid);
// Likewise blocked in `call`.
void add_blocked_stack(RuleContext *context, int pid, const char *call);

// Workers of one kind, which are blamed together.
typedef struct {
    const Process *leader; // the heaviest; null if every weight is 0
    size_t count;
    double weight;
} ProcessGroup;

typedef double Weigher(const RuleContext *context, const Process *process, const void *argument);

ProcessGroup heaviest_group(const RuleContext *context, Weigher *weigh, const void *argument);
// "make (PID 7), with 3 more like it,".
const char *name_of_group(const RuleContext *context, const ProcessGroup *group);
// The same for a row that adds up `parts`, which may be of several processes.
const char *name_of_sum(const RuleContext *context, const StepRow *sum, const StepRows *parts);

const OpenFiles *descriptors_held_by(const RuleContext *context, int pid);
const Sockets *tcp_sockets_in(const RuleContext *context, const Network *network);
bool holds_socket(const RuleContext *context, const Process *process, const Network *network,
                  const Socket *socket);
bool holds_listener(const RuleContext *context, const Process *process);
bool is_socket_in_scope(const RuleContext *context, const Network *network, const Socket *socket);
// Null when none that can be seen has it. Of several, one that is in scope.
const Process *owner_of_socket(const RuleContext *context, const Network *network,
                               const Socket *socket);
// Null for a process that was not seen, or whose namespace was not.
const Network *network_of_process(const RuleContext *context, int pid);
bool is_one_of(const char *word, const char *const *words);
bool is_sync_call(const char *call);
// The counters of a cgroup whose CPU quota held the process back at all, or null.
const UseRow *quota_of(const RuleContext *context, const Process *process);
// Whether other processes than useq want more than the CPUs on which this one may run.
bool is_crowded_off_cpus(const RuleContext *context, const Process *process);
