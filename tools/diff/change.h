// What a change in one figure means. docs/guide/saved-runs.md gives the rules.
#pragma once

#include "results/model/result.h"

// One figure of a query's rows: a column, or a part of a histogram or stats.
typedef struct {
    const char *name;
    size_t column;
    const char *part; // as summary_figures() names it, or null
    Unit unit;
    Direction worse; // once it is settled: higher, lower, neither or unknown
    uint64_t least_events;
    bool is_amount;   // a row that is absent has none of it
    bool is_divided;  // by the duration
    double job_count; // where it is a job's total, it is divided by this instead
    bool is_count, is_percentile;
    bool grows_with_work; // total time, which more events of the same length add to
} Gauge;

typedef VEC(Gauge) Gauges;

Gauges gauges_of(Arena *arena, const Result *result);
// Gives a gauge its column's direction. With a `job_count`, counts and sums become one job's
// totals.
void gauge_settle(Gauge *gauge, Direction worse, size_t job_count);

static inline bool gauge_is_judged(const Gauge *gauge) {
    return gauge->worse == DIRECTION_HIGHER || gauge->worse == DIRECTION_LOWER;
}

// Of a figure over several windows or runs.
typedef struct {
    long double count, sum, squares;
} Spread;

void spread_add(Spread *spread, double sample);

typedef struct {
    double value;   // NAN when there is none
    double events;  // behind it; INFINITY when the run does not say
    double seconds; // that it was divided by; for a job's total, the number of jobs
    Spread spread;
} Estimate;

// A null row is one that had no events.
Estimate gauge_read(const Gauge *gauge, const Result *result, const Row *row);

typedef enum {
    CHANGE_SAME,
    CHANGE_UNDER_FLOOR,
    CHANGE_BETTER,
    CHANGE_WORSE,
    CHANGE_NEUTRAL,
    CHANGE_NOISE,     // beyond the tolerance, but chance can explain it
    CHANGE_TOO_NOISY, // within the tolerance, but chance could hide more
    CHANGE_TOO_FEW,
    CHANGE_CUT,
    CHANGE_OTHER_LIMIT,
    CHANGE_ONLY_BEFORE,
    CHANGE_ONLY_AFTER,
} Change;

// The changes that do not count. The floors are in the figure's own unit.
typedef struct {
    double tolerance;
    double floor;
    double noise_floor; // only for a change that chance can explain
} Margins;

// `test_count` is how many figures have the same chance to raise a false alarm.
Change judge(const Gauge *gauge, const Estimate *before, const Estimate *after, Margins margins,
             size_t test_count);
// How far `after` has moved the wrong way.
double worsening(const Gauge *gauge, const Estimate *before, const Estimate *after);
