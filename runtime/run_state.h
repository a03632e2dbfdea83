// What the parts of a run share. run.c sets the order in which they work.
#pragma once

#include "host/kernel/clock.h"
#include "runtime/checks.h"
#include "runtime/load/probes.h"
#include "runtime/load/ring.h"
#include "runtime/read/heat.h"
#include "runtime/read/stack_sweep.h"
#include "runtime/read/stack_tests.h"
#include "runtime/read/stores.h"
#include "runtime/run.h"
#include "runtime/use/use.h"

// Output is pushed on once this much waits, and no more is made while the second amount does.
enum { BACKLOG_WORTH_WRITING = 64 * 1024, BACKLOG_LIMIT = 1024 * 1024 };

// How long the end of a run waits, in all, for a reader or for system(): it must end in a second.
#define EXIT_TIMEOUT (700 * MILLISECOND)

typedef struct {
    const PlanQuery *plan;
    uint64_t window_start, window_due;
    uint64_t drain_due; // of `heat`
    HeatRows heat;
    Trace trace;
    UseMonitor *monitor;
    Judge judge;
    uint64_t lost_before; // this window, in a recorded run
    StackMatches matches;
    bool has_seen_events;
} QueryState;

typedef struct {
    Meter meter; // all CPUs', at the last look
    double time; // estimated, without traps
} ProgramCost;

typedef struct {
    ProgramCost *programs;
    uint64_t looked, due;
    double share;           // of a CPU, between the last two looks
    uint64_t trap_costs[2]; // of a uprobe and a uretprobe; 0 until measured
    bool has_warned, has_stopped_run;
} Overhead;

typedef struct {
    Table by_id;
    uint64_t seen;       // a bit for each of the plan's names that some cgroup has had
    uint64_t late_count; // cgroups whose program began before they had their marks
    uint64_t made_count, lost_records;
    uint64_t due, retry_after; // of the next look at all cgroups
    const char *unprobed_file;
} GroupWatch;

typedef struct {
    const Plan *plan;
    const RunOptions *options;
    Diagnostics *diagnostics;
    Arena *arena;

    Maps maps;
    Control *control;
    Attachments probes;
    Ring ring;
    int signal_fd;

    Decoder decoder;
    GroupWatch groups;
    StackSweep sweep;
    Stores stores;
    VEC(QueryState) queries;
    uint64_t *deferred_done; // for each action
    uint8_t *padded_record;  // room for the largest

    Publisher out;
    Arena scratch;
    Text message;
    bool keeps_events;       // begin's and end's are results, and never dropped
    uint64_t shell_deadline; // system() is skipped from then on

    uint64_t duration; // 0 for no limit
    Overhead overhead;
    Score score;
    bool has_command_failed;
    uint64_t started, stopped; // the span in which probes were live
    bool was_signalled;
    int stop_signal;       // the first that came
    const char *early_end; // why the run stopped before its planned end, or null
    uint64_t dropped_events, skipped_commands, skipped_ticks;
    uint64_t *missed_runs, *missed_before; // for each program
} Run;

static inline uint64_t run_counter(const Run *run, int index) {
    return __atomic_load_n(control_counters(run->control) + index, __ATOMIC_RELAXED);
}

static inline bool run_exit_requested(const Run *run) {
    return __atomic_load_n(&run->control->exit_requested, __ATOMIC_ACQUIRE) != 0;
}

// ---- actions.c

void actions_prepare(Run *run);
// Performs the ring buffer's records, for as long as the output keeps up and `deadline` allows.
// Returns whether it got through all that were there.
bool actions_drain(Run *run, uint64_t deadline);
// Performs every record, and loses none of their output.
void actions_drain_all(Run *run);
// Performs every record, but drops and counts the events that the reader is too slow for.
void actions_drain_backlog(Run *run);
// Performs the actions on maps that found the ring buffer full.
void actions_catch_up(Run *run);

// ---- groups.c

// Marks the cgroups that exist.
void groups_prepare(Run *run);
// Marks those that were made before the probes went live.
void groups_start(Run *run);
void groups_note_made(Run *run, uint64_t id, const char *path);
void groups_note_started(Run *run, uint64_t id, uint64_t marks, int pid);
// Looks again for the names that were missing, and for cgroups whose records may have been lost.
void groups_catch_up(Run *run, bool is_last);
// Why a check may have missed what it asks about, or null.
const char *groups_doubt(const Run *run, const PlanQuery *query);
void groups_report(Run *run);

// ---- results.c

void results_prepare(Run *run);
// Prints a map unless it is empty.
void results_print_map(Run *run, const PlanAction *action);
void results_print_last_maps(Run *run);

// ---- windows.c

void windows_start_counters(Run *run);
void windows_open(Run *run);
uint64_t windows_next_due(const Run *run);
void windows_close_due(Run *run);
void windows_close_last(Run *run);
// Prints the checks' rows, and fills in the score.
void windows_give_verdicts(Run *run);
void windows_free(Run *run);

// ---- loop.c

// Calls a program that the runtime runs itself, and reports a failure.
bool run_call(Run *run, const Callable *callable);
// Returns when the run should end.
void loop_until_end(Run *run);
// Takes the signals that have come, and says whether there were any.
bool run_take_signals(Run *run);

// ---- notices.c

void notices_say(Run *run, const char *note);
void notices_announce(Run *run);
void notices_explain_silence(Run *run);
void notices_explain_stacks(Run *run);

// ---- overhead.c

void overhead_start(Run *run);
// False when the probes cost more than --max-overhead allows.
bool overhead_watch(Run *run);
void overhead_report(Run *run);

// ---- doubts.c

// Why the run stopped before its planned end, or null. Ask as soon as the probes have stopped.
const char *doubts_early_end(Run *run);
Doubt doubts_about(Run *run, const QueryState *state);

// ---- losses.c

// Brings `missed_runs` up to date, with the help of the scratch arena.
void losses_read_missed_runs(Run *run);
Losses losses_count(const Run *run, Arena *arena);
// How many events a check may have missed, once the probes have been live.
uint64_t losses_of_check(const Run *run, const PlanQuery *query);
void losses_report(Run *run);
