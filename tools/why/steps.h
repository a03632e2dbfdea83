// The programs of stdlib/why/.
#pragma once

#include "tools/why/step_rows.h"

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
