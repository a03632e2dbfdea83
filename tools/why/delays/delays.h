// Adds up, by root cause, the time for which the target and its clients were kept waiting.
#pragma once

#include "tools/why/delays/links.h"
#include "tools/why/delays/roots.h"

// The commonest way in which a cause held something up.
typedef struct {
    Root root;
    const TracedSpan *victim,
        *span; // where the walk began, and the period that it ended in or null
    PieceEnd end;
    int parked_pid; // as below
    Chain chain;
    Strings cycle; // of a deadlock: what each of its threads waits for
    double time;
} Example;

typedef struct {
    Cause cause;
    double time, threads; // nanoseconds in all, and for each nanosecond of the run
    double share;         // of the time of the episodes that it held up
    double episodes, mean, longest;
    double out_of; // the requests that were served in all, or 0
    // Where it comes and goes: how often, for how long, and how far apart if that is regular.
    double occasions, occasion_time, period;
    bool is_certain; // otherwise it is a near miss
    Example example;
} Delay;

typedef struct Delays {
    const SpanIndex *index;
    VEC(Delay) all;    // the costliest first
    double long_polls; // the episodes that were meant to last
    int parked_pid;    // a Go process in which requests were held up with no thread to show why
} Delays;

// Null until the threads' periods have been traced.
const Delays *find_delays(const RuleContext *context);
