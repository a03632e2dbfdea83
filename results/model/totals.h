// The windows of one query, or the prints of one map, added up by key. The formats that show a
// whole run, `merge` and `diff` all add up here.
//
// A map is printed many times, cleared or not. Over a run it holds what each print that cleared it
// showed, and what the last print showed if nothing cleared that.
#pragma once

#include "results/model/row_totals.h"

// A zeroed one is empty.
typedef struct {
    // Of the first window that had rows, with one row of no events for the sake of its scales.
    // The start is the earliest, and the duration and `omitted` are sums.
    Result shape;
    uint64_t first_start; // of the window that came first
    uint64_t window_count;
    uint64_t cut_count; // of windows whose rows past `top` are not known, as in a saved run
    uint64_t most_cut;  // rows, from any one of those
    RowTotals rows, uncleared;
    uint64_t uncleared_omitted;
} Totals;

// A zeroed one adds rows as they are.
typedef struct {
    Value (*rekey)(Arena *arena, const Value *key); // gives a row's new key
    // What a window's amounts count for in a rate: 1 / the seconds that its host was traced.
    double rate_weight;
    uint64_t origin; // unless 0, of the time axis that heat maps share
    bool drops_timelines;
    bool adds_total, drops_rows; // the total is a row with an empty key
    bool keeps_deleted_keys;     // those that have left an uncleared map stay, at zero
    bool counts_joined_rows;     // in `cut_count`, each of the rows that `rekey` makes one
} TotalsOptions;

void totals_add(Arena *arena, Totals *totals, const Result *window, const TotalsOptions *options);
// Past `most` keys, drops the half that have been idle longest, but none of the last window's.
// `arena` must hold nothing else. Returns how many went.
size_t totals_forget_idle_keys(Arena *arena, Totals *totals, size_t most);

// Each of these results lasts until the totals next change.

// The rows that had events, with their values, but not sorted.
Result totals_result(Arena *arena, const Totals *totals);
// The rows that some window showed, and that `top` cannot have made too small. The others are
// `omitted`, and the result `is_partial` if some total is not known. A column that cannot be
// worked out has its last value. Not sorted.
Result totals_exact_result(Arena *arena, const Totals *totals);
// Every row, not sorted, with the rates that `rate_weight` gave. `duration` is the time that they
// count as covering. A column with no formula is null where several rows went into it, unless it
// `takes_means`.
Result totals_merged_result(Arena *arena, const Totals *totals, uint64_t duration,
                            double rate_divisor, bool takes_means);
