// One side of a comparison: all that its runs hold, and how much each figure varies among them.
#pragma once

#include "results/model/totals.h"
#include "results/saved/identity.h"
#include "results/saved/merge_verdicts.h"
#include "tools/diff/change.h"

// The last is a run's total, where the others are per second.
typedef enum { SAMPLE_WINDOW, SAMPLE_RUN, SAMPLE_JOB, SAMPLE_KINDS } SampleKind;

// One query.
typedef struct {
    const char *name; // its text
    Totals whole, run;
    size_t last_run, id; // `id` is the one that it has in `last_run`
    size_t job_count;    // of the runs that have it, those in a merge included
    Gauges gauges;
    KeyTable spreads; // by key: SAMPLE_KINDS for each gauge
    size_t sample_counts[SAMPLE_KINDS];
    // Once the side has been read. The row with an empty key is the total.
    Result result;
    KeyTable rows;
} FigureSeries;

enum { USE_FIGURES = 3 };

// One instance of a resource. Its figures are utilization, saturation and errors a second.
typedef struct {
    const char *name; // of the resource, then of the instance
    Resource resource;
    const char *instance;
    Verdict verdict; // the worst that is known
    bool was_unread; // in some window
    double weighted[USE_FIGURES], seconds[USE_FIGURES];
    Spread spreads[USE_FIGURES];
} UseSeries;

// One figure of `useq stat`.
typedef struct {
    const char *name;
    Unit unit;
    Spread spread; // over its repeats and runs
    bool is_user_only, is_lower_bound;
} StatSeries;

typedef struct {
    Diagnostics *diagnostics;
    const char *name;
    RunStart start; // of the first run, with the settings of them all
    size_t run_count, uncompared_count;
    uint64_t duration;
    Losses lost;
    // These look inside a merged run, at the runs that it holds.
    Spread lengths;
    size_t job_count; // the runs whose command ended by itself
    int lowest_status, highest_status;
    size_t open_part_count; // of the run that is being read
    NAMED_LIST(StatSeries) stat;
    NAMED_LIST(FigureSeries) series;
    NAMED_LIST(UseSeries) use;
    MergedVerdicts verdicts; // its checks and findings
    Arena run_arena;
} DiffInput;

// `path` is a file or a folder of them, and `name` may be null. False after an error.
bool diff_input_read(DiffInput *side, const char *path, const char *name, Diagnostics *diagnostics);
// Whether each of its runs was of a command that ran to its end.
bool diff_input_is_job(const DiffInput *side);
// False for a table that is not of `useq stat`.
bool diff_input_add_stat(DiffInput *side, const ResultTable *table);
Estimate series_estimate(const FigureSeries *series, size_t gauge, const Value *key);
// The gauge of `series` that answers to another's, or NONE.
int series_find_gauge(const FigureSeries *series, const Gauge *other);
