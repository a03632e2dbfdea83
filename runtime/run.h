// Runs a plan from loading to its last result.
#pragma once

#include "runtime/output/publisher.h"
#include "runtime/target/process.h"

typedef enum {
    BUFFER_LINE, // written as soon as nothing more is waiting to be printed
    BUFFER_FULL,
    BUFFER_NONE,
} Buffering;

typedef struct {
    Target target;
    TargetProcess *process; // of -c or -p, or null. The run asks a command to end.
    uint64_t duration;      // nanoseconds from going live; 0 for no limit
    OutputOptions output;
    double max_overhead; // a share of one CPU; 0 for no limit
    uint64_t grace;      // nanoseconds from going live, before that limit applies
    bool stops_sooner;   // when far over it, and so is less sure that this lasts
    bool has_yielded;    // priority_yield() holds until the probes are about to go live
    Buffering buffering;
    bool is_dry, is_quiet, is_verbose;
    // For a run that has no end to wait for. Windows end just after round times of day, each has
    // its own verdicts, and the format is told of losses as they come.
    bool is_recorded;
    bool saves_memory; // see symbols_economize()
} RunOptions;

// Returns the exit status, and leaves errors in `diagnostics` for the caller to print. Unless the
// run is dry, the signals that end it stay blocked, so that a late one cannot change that status.
int run_plan(const Plan *plan, const RunOptions *options, Diagnostics *diagnostics);
