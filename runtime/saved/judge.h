// What a change in one figure means. docs/saved-runs.md gives the rules.
#pragma once

#include "runtime/output/result.h"

typedef enum {
    SENSE_NONE, // neither way is worse
    SENSE_COST, // more is worse
    SENSE_GAIN, // less is worse
} Sense;

// One figure of a query's rows: a column, or a part of a histogram or stats.
typedef struct {
    const char *name;
    size_t column;
    const char *part; // as summary_figures() names it, or null
    Unit unit;
    Sense sense;
    uint64_t least_events;
    bool is_amount;  // a row that is absent has none of it
    bool is_divided; // by the duration
    bool is_count, is_percentile;
    bool grows_with_work; // total time, which more events of the same length add to
} Gauge;

typedef VEC(Gauge) Gauges;

Gauges gauges_of(Arena *arena, const Result *result);

// Of a figure over several windows or runs.
typedef struct {
    long double count, sum, squares;
} Spread;

void spread_add(Spread *spread, double sample);

typedef struct {
    double value;  // NAN when there is none
    double events; // behind it; INFINITY when the run does not say
    double seconds;
    Spread spread;
} Estimate;

// A null row is one that had no events.
Estimate gauge_read(const Gauge *gauge, const Result *result, const Row *row);

typedef enum {
    CHANGE_SAME,
    CHANGE_BETTER,
    CHANGE_WORSE,
    CHANGE_NEUTRAL,
    CHANGE_NOISE,     // beyond the tolerance, but chance can explain it
    CHANGE_TOO_NOISY, // within the tolerance, but chance could hide more
    CHANGE_TOO_FEW,
    CHANGE_CUT,
    CHANGE_ONLY_BEFORE,
    CHANGE_ONLY_AFTER,
} Change;

// `rivals` is how many figures have the same chance to raise a false alarm.
Change judge(const Gauge *gauge, const Estimate *before, const Estimate *after, double tolerance,
             size_t rivals);
// How far `after` has moved the wrong way.
double worsening(const Gauge *gauge, const Estimate *before, const Estimate *after);
