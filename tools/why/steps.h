// The programs of stdlib/why/. Each runs in a process of its own, so that several compile at once,
// and the counters are sampled meanwhile.
#pragma once

#include "base/target.h"
#include "host/kernel/clock.h"
#include "tools/why/step_rows.h"

// Less than this shows too few events to judge by, so a step that decides gets it even when late.
#define SHORTEST_STEP NANOSECONDS_PER_SECOND

typedef enum {
    STEP_WAITS,
    STEP_DISKS,
    STEP_STALLS,
    STEP_FORKS,
    STEP_RETRANSMITS,
    STEP_CONNECTS,
    STEP_REPLIES,
    STEP_FILES,
    STEP_LOCKS,
    STEP_FAILURES,
    STEP_PROFILE,
    STEP_BLOCKED,
    STEP_COUNT,
} StepKind;

typedef struct {
    const char *name, *program;
    const char *shows;      // for the progress bar and the notes
    bool sees_neighbours;   // whatever the target is
    bool is_for_suspects;   // expensive, so it traces only the suspects, if there are any
    bool only_adds_a_stack; // no finding rests on it
} Step;

extern const Step steps[STEP_COUNT];

typedef struct {
    int pid;
    int output, errors; // `output` is -1 once it has ended
    Text received;
    bool is_live; // its probes are
} StepRun;

// False, with errno set, if it cannot be started.
bool step_start(StepRun *run, StepKind kind, const Target *target);
// Takes what `output` has to give.
void step_read(StepRun *run);
// Asks for its results, or ends one that has none yet.
void step_stop(const StepRun *run);
// Once its output has ended, or to give up on it.
StepResult step_finish(StepRun *run, Arena *arena);
