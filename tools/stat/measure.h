// One run of `useq stat`.
#pragma once

#include "runtime/output/progress.h"
#include "runtime/target/process.h"
#include "tools/stat/events.h"

typedef enum { RUN_ENDED, RUN_FAILED, RUN_TIMED_OUT, RUN_INTERRUPTED } StatEnding;

typedef struct {
    StatFigures figures;
    EventLimits limits;
    StatEnding ending;
    bool was_cut_off;      // perf stopped counting partway
    bool may_miss_threads; // some ran before their counters were open
} StatRun;

// Releases a command. A `duration` of 0 is no limit; `signals` is from stop_signals_open().
StatRun stat_measure(const Target *target, TargetProcess *process, uint64_t duration, int signals,
                     Progress *progress, const char *label);
