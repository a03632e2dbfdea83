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
    bool is_paused;
} StepRun;

// False, with errno set, if it cannot be started.
bool step_start(StepRun *run, StepKind kind, const Target *target, double max_overhead);
// Takes what `output` has to give.
void step_read(StepRun *run);
// Keeps one that is still compiling off the CPUs, or lets it go on.
void step_pause(StepRun *run, bool is_paused);
// Asks for its results, or ends one that has none yet.
void step_stop(const StepRun *run);
// Once its output has ended, or to give up on it.
StepResult step_finish(StepRun *run, Arena *arena);
