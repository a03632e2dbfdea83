// The order of `useq why`: sweep the counters, then run the steps that the rules ask for, round by
// round, until the time is up.
#pragma once

#include "runtime/output/publisher.h"
#include "runtime/target/process.h"
#include "tools/why/rules.h"

typedef struct {
    Target target;
    const char *target_flags; // see Snapshot
    TargetProcess *process;   // of -c or -p, or null. A command is released, but not ended.
    const char *title;
    uint64_t duration;
    bool is_quiet;
    bool is_length_free; // the user did not choose `duration`, so the run may be shorter or longer
    double max_overhead; // of each step, as a share of one CPU; 0 leaves that to useq
} DiagnosisOptions;

// Its first finding has notes on what could not be seen.
// The run is opened on `out` once nothing that happens can be missed.
RuleResults diagnose(const DiagnosisOptions *options, Publisher *out, RunEnd *end);
