// How full each file system is, without ever waiting for one that has hung.
#pragma once

#include "host/kernel/mounts.h"
#include "host/proc/counter_files.h"

typedef struct {
    int error;                    // an errno, or 0
    double size, used, available; // bytes, where `available` leaves out root's reserve
    double inodes, free_inodes;
    bool is_shut_down;
} MountSpace;

typedef struct {
    const Mount *mount;
    MountSpace space;  // NAN where there is no answer
    double silent_for; // nanoseconds that a question has gone unanswered, or 0
} MountState;

typedef VEC(MountState) MountStates;
typedef struct MountSurvey MountSurvey;

// One state for each file system that can fill. `*survey` starts null, and remembers the questions
// that are still open. With `is_wanted_now`, it waits a moment for their answers.
MountStates mount_survey(MountSurvey **survey, Arena *arena, CounterFiles *files,
                         bool is_wanted_now);
// Accepts null.
void mount_survey_close(MountSurvey *survey);
