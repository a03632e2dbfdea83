// Each step runs in a process of its own, so that several compile at once, and the counters are
// sampled meanwhile.
#pragma once

#include "base/target.h"
#include "tools/why/steps.h"

typedef struct {
    int pid;
    int output, errors; // `output` is -1 once it has ended
    Text received;
    bool is_live; // its probes are
    bool is_paused, is_yielding;
} StepRun;

// False, with errno set, if it cannot be started.
bool step_start(StepRun *run, StepKind kind, const Target *target, StepBudget budget);
// Takes what `output` has to give.
void step_read(StepRun *run);
// Keeps one that is still compiling off the CPUs, or lets it go on.
void step_pause(StepRun *run, bool is_paused);
// Gives one that is still compiling an ordinary share of the CPUs.
void step_end_yield(StepRun *run);
// Asks for its results, or ends one that has none yet.
void step_stop(StepRun *run);
// Once its output has ended, or to give up on it.
StepResult step_finish(StepRun *run, Arena *arena);
