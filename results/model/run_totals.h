// Queries and maps added up over a whole run, for the formats that show totals beside windows.
// A total is either exact or left out: `top` never makes one too small.
#pragma once

#include "results/model/totals.h"

// One query or map. A map is kept as a query with one column.
typedef struct {
    Result shape;              // with no rows, and no columns until there has been a row
    const PlanMeasure *of_map; // null for a query
    uint64_t start, duration;  // of all the windows together
    uint64_t window_count;
    uint64_t cut_count; // of windows whose rows past `top` are not known, as in a saved run
    uint64_t most_cut;  // rows, from any one of those
    uint64_t forgotten; // keys, by account_forget_idle_keys()
    Arena arena;        // of what follows
    Totals totals;
    Totals uncleared; // what a map held when it last printed, which its next print will repeat
    Table histories;
} Account;

// Set `arena`; the rest starts zeroed.
typedef struct {
    Arena *arena;
    bool has_plain_keys; // keys are kept as plain_text(), and those that read the same are one
    VEC(Account *) accounts;
} RunTotals;

Account *run_totals_add_result(RunTotals *totals_so_far, const Result *result);
// Whether it holds counts, sums or histograms, which is what the next function needs.
bool map_adds_up(const MapResult *map);
Account *run_totals_add_map(RunTotals *totals_so_far, const MapResult *map);

// Past `most` keys, drops the half that have been idle longest, but none of the last window's.
void account_forget_idle_keys(Account *account, size_t most);

// The rows that some window showed, and whose totals are exact. The others are `omitted`, and the
// result `is_partial` if some total is not known. It lasts until the account next changes.
Result account_result(Arena *arena, Account *account);
// The same, sorted and with its values. A column that cannot be worked out has its last value.
Result account_evaluate(Arena *arena, Account *account);
