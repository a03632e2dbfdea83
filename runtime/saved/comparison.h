// A comparison under way. Its parts are printed as sheets, so that every format can show them.
#pragma once

#include "runtime/output/sheet.h"
#include "runtime/saved/replay.h"
#include "runtime/saved/side.h"

typedef struct {
    Arena *arena;
    Replay *out;
    Side before, after;
    double tolerance;
    size_t compared_count, difference_count;
    Strings regressions, noise, doubts; // in words
} Diff;

// Fills a row's last four cells, which these columns head.
enum { CHANGE_CELLS = 4 };
void diff_add_change_columns(Diff *diff, Sheet *sheet);
void diff_add_row(Diff *diff, Sheet *sheet, Value *cells, Unit unit, double before, double after,
                  Change change);
// Notes what `change` means for the outcome. `what` names the figure.
void diff_conclude(Diff *diff, const char *what, Unit unit, double before, double after,
                   Change change);
void diff_doubt(Diff *diff, const char *format, ...) PRINTF_LIKE(2);
void diff_print(Diff *diff, const Sheet *sheet);
// As "dev = vda, op = read".
const char *key_words(Arena *arena, const Strings *names, const Unit *units, const Value *key);

void diff_query(Diff *diff, const Series *before, const Series *after);
void diff_histograms(Diff *diff, const Series *before, const Series *after);
void diff_stacks(Diff *diff, const Series *before, const Series *after);
void diff_use(Diff *diff);
void diff_checks(Diff *diff);
void diff_findings(Diff *diff);
// The gauge of `series` that answers to another's, or NONE.
int series_find_gauge(const Series *series, const Gauge *other);
