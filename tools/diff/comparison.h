// A comparison under way. Its parts are printed as tables, so that every format can show them.
#pragma once

#include "results/formats/text/text.h"
#include "results/model/table.h"
#include "runtime/output/replay.h"
#include "tools/diff/diff.h"
#include "tools/diff/diff_input.h"

typedef struct {
    Arena *arena;
    Replay *out;
    DiffInput before, after;
    const DiffOptions *options;
    bool compares_jobs; // commands that ran to their end
    size_t compared_count, difference_count, floored_count;
    size_t small_regression_count; // of times, by less than the floor that is usual for noise
    Strings regressions, improvements, noise, doubts; // in words
    Conclusions conclusions;
    const char *undirected_column; // one that changed, and has no direction
} Diff;

Margins diff_margins(const Diff *diff, Unit unit);

// Fills a row's last four cells, which these columns head.
enum { CHANGE_CELLS = 4 };
void diff_add_change_columns(Diff *diff, ResultTable *table);
void diff_add_row(Diff *diff, ResultTable *table, Value *cells, Unit unit, double before,
                  double after, Change change);
// Notes what `change` means for the outcome. `what` names the figure.
void diff_conclude(Diff *diff, const char *what, Unit unit, double before, double after,
                   Change change);
// `what` names the figure, and `words` say how it got worse.
void diff_regression(Diff *diff, const char *what, const char *words);
void diff_doubt(Diff *diff, const char *format, ...) PRINTF_LIKE(2);
void diff_print(Diff *diff, const ResultTable *table);
// Of two tables by a query's text, what `other` has for one of `own`: by that text, or else by
// query_identity() where that leaves no choice. Null if nothing.
void *find_partner(const Table *own, const Table *other, const char *query);

// A number among the params that differs between the sides and acts on `query`, or null. A check
// can spare the one use that is its limit.
const char *diff_moved_param(const Diff *diff, const char *query, size_t spared_uses);

void diff_settings(Diff *diff);
void diff_length(Diff *diff);
void diff_stat(Diff *diff);
void diff_query(Diff *diff, const FigureSeries *before, const FigureSeries *after);
void diff_histograms(Diff *diff, const FigureSeries *before, const FigureSeries *after);
void diff_stacks(Diff *diff, const FigureSeries *before, const FigureSeries *after);
void diff_use(Diff *diff);
void diff_checks(Diff *diff);
void diff_findings(Diff *diff);
