// A run of `useq why`. diagnosis.c decides what comes next, observe.c waits for it, and notes.c
// says what was missed.
#pragma once

#include "runtime/output/progress.h"
#include "runtime/use/use.h"
#include "tools/why/diagnosis.h"
#include "tools/why/step_run.h"

// For a step to compile, or to give its results. Only a machine near a standstill takes that long.
#define ANSWER_TIMEOUT (120 * NANOSECONDS_PER_SECOND)

typedef struct {
    const DiagnosisOptions *options;
    Arena *arena;
    Snapshot snapshot;
    UseMonitor *monitor;
    Progress progress;
    int signals, kernel_log;
    const char *missing_capabilities;

    uint64_t started, deadline, scan_due;
    uint64_t set_up_time; // of the last round
    const char *activity;
    bool is_undisturbed; // no step is compiling, so the CPUs are as they would be without us
    bool was_compiling;  // during the last wait
    bool was_interrupted, has_target_ended;

    StepRun runs[STEP_COUNT];
    bool was_tried[STEP_COUNT];
    bool is_slow;                // to compile
    bool is_put_off, is_resumed; // the steps that last wait for what the rounds find
    bool were_waits_cut_short;
    bool is_at_limit;                 // see is_target_at_limit()
    bool is_machine_full;             // as well
    bool lacked_idle_cpu[STEP_COUNT]; // and so never went live
    unsigned rounds;
} Diagnosis;

typedef enum { IN_ROUND = 1 << 0, LASTING = 1 << 1, ANY_STEP = IN_ROUND | LASTING } StepSet;

bool is_over(const Diagnosis *diagnosis);
void scan_processes(Diagnosis *diagnosis);
// Whether one is under way, and not paused.
bool any_step(const Diagnosis *diagnosis, StepSet set, bool must_be_compiling);
// Sleeps until `time` at the latest, and does what has come due.
void wait_once(Diagnosis *diagnosis, uint64_t time);
void watch_until(Diagnosis *diagnosis, uint64_t time);
// Stops them, and adds their results to the snapshot.
void finish_steps(Diagnosis *diagnosis, StepSet set);
void pause_lasting_steps(Diagnosis *diagnosis, bool is_paused);
// For the steps of a round that a finding may rest on. They are quick to compile.
void end_yields(Diagnosis *diagnosis);
// Gives up once one of them has had this much CPU time.
void wait_for_lasting_steps(Diagnosis *diagnosis, uint64_t most_time);

void add_notes(const Diagnosis *diagnosis, RuleResults *results, RunEnd *end);
