// How much more work one file's debug information is worth, and whether reading it has stopped.
#pragma once

#include "host/kernel/clock.h"

typedef enum { EFFORT_GOING, EFFORT_DAMAGED, EFFORT_TOO_COMPRESSED, EFFORT_TOO_LARGE } EffortState;

typedef struct {
    uint64_t inflatable; // bytes
    uint64_t deadline;   // in the CPU time of the thread, so that a busy machine changes no answer
    uint8_t steps;
    EffortState state;
} Effort;

// Keeps the first reason, since what is read after it makes no sense. Always false.
static inline bool effort_stop(Effort *effort, EffortState reason) {
    effort->state = effort->state ? effort->state : reason;
    return false;
}

static inline uint64_t effort_clock(void) {
    return clock_read(CLOCK_THREAD_CPUTIME_ID);
}

static inline bool effort_has_time(Effort *effort) {
    return !effort->state &&
           (effort_clock() < effort->deadline || effort_stop(effort, EFFORT_TOO_LARGE));
}

// The same for each small step. That clock takes a system call, so this seldom reads it.
static inline bool effort_goes_on(Effort *effort) {
    return ++effort->steps ? !effort->state : effort_has_time(effort);
}
