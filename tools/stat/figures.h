// The figures of `useq stat` and what follows from them. Nothing here asks the kernel.
#pragma once

#include "base/unit.h"

// In the order in which they print.
typedef enum {
    STAT_ELAPSED,
    STAT_ON_CPU,
    STAT_USER,
    STAT_SYSTEM,
    STAT_OFF_CPU,
    STAT_QUEUED,
    STAT_BLOCKED,
    STAT_CPUS_USED,
    STAT_SWITCHES,
    STAT_MIGRATIONS,
    STAT_FAULTS,
    STAT_MAJOR_FAULTS,
    STAT_CYCLES,
    STAT_INSTRUCTIONS,
    STAT_IPC,
    STAT_CACHE_REFERENCES,
    STAT_CACHE_MISSES,
    STAT_CACHE_MISS_RATE,
    STAT_BRANCHES,
    STAT_BRANCH_MISSES,
    STAT_BRANCH_MISS_RATE,
    STAT_COUNT,
} StatFigure;

typedef struct {
    const char *name;
    Unit unit;
    StatFigure dividend, divisor; // of a ratio; otherwise they are equal
} StatKind;

const StatKind *stat_kind(StatFigure figure);
bool stat_is_ratio(StatFigure figure);

typedef struct {
    double value;   // NAN when it is not known
    double counted; // the share of the time for which it had a counter
    bool is_user_only;
    bool is_lower_bound;
    bool is_inner_cache; // a miss there need not be a trip to memory
} Amount;

typedef struct {
    Amount of[STAT_COUNT];
} StatFigures;

StatFigures stat_unknown(void);
void stat_add_ratios(StatFigures *figures);

// Of perf's generic cache events, on the processor that this text of /proc/cpuinfo describes.
bool cache_events_are_last_level(const char *cpuinfo);

// As perf_event_open(2) reports a counter.
typedef struct {
    uint64_t count, enabled, running;
} EventCount;

// Estimates what one thread's event would have counted with a counter all to itself. There is one
// part for each kind of core, and each runs only while the thread is on its kind.
EventCount event_join_cores(const EventCount *parts, size_t count);
// The same over several threads, each of which had its own luck with the counters.
Amount event_scale(const EventCount *threads, size_t count);

typedef struct {
    double least, most;
    double deviation; // the sample's standard deviation, as a share of its mean
} StatSpread;

// A ratio is that of the means. A figure that any run lacks is unknown.
StatFigures stat_mean(const StatFigures *runs, size_t count);
StatSpread stat_spread(const StatFigures *runs, size_t count, StatFigure figure);
