// The programs of stdlib/why/.
#pragma once

#include "host/kernel/clock.h"
#include "tools/why/step_rows.h"

typedef enum {
    STEP_WAITS,
    STEP_DISKS,
    STEP_STALLS,
    STEP_FORKS,
    STEP_RETRANSMITS,
    STEP_CONNECTS,
    STEP_FILES,
    STEP_LOCKS,
    STEP_FAILURES,
    STEP_PROFILE,
    STEP_BLOCKED,
    STEP_PERIODS,
    STEP_EXCHANGES,
    STEP_REQUESTS,
    STEP_GOROUTINES,
    STEP_COUNT,
} StepKind;

typedef struct {
    // Probes that take more of a CPU than this in a busy process have events in plenty, and stop
    // after `grace`.
    double max_overhead;
    uint64_t grace;
    bool stops_sooner; // when far over it
    bool yields;       // until its probes are live, it runs only on idle CPU time
} StepBudget;

typedef struct {
    const char *name, *program;
    const char *shows;      // for the progress bar and the notes
    bool sees_neighbours;   // whatever the target is
    bool is_for_suspects;   // expensive, so it traces only the suspects, if there are any
    bool only_adds_a_stack; // no finding rests on it
    bool sets_uprobes;      // so it traces its first suspect alone
    bool lasts;             // until the end of the run, beside the rounds, to catch what is rare
    StepBudget budget;
} Step;

// Less than this shows too few events to judge by, so a step that decides gets it even when late.
#define SHORTEST_STEP NANOSECONDS_PER_SECOND

extern const Step steps[STEP_COUNT];
