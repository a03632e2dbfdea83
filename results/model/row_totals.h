// Rows added up by key, in memory that grows with the keys and not with how often each is added.
#pragma once

#include "results/model/key_table.h"
#include "results/model/result.h"

// The numbers that windows gave for one column, for where its tallies cannot give it.
typedef struct {
    Value latest; // null unless it was a number
    double sum;
    uint64_t count;
} StatedValues;

typedef struct {
    Row row;
    // The rest is kept by totals_add().
    StatedValues *stated; // one for each column
    uint64_t last_window;
    uint64_t cut_count; // of the windows that `top` cut, those that had all of this key
    bool was_shown;
} RowTotal;

// A zeroed one is empty.
typedef struct {
    VEC(RowTotal *) all; // in the order of their first rows
    KeyTable by_key;
} RowTotals;

// Returns the key's total. Keeps no pointer into `row`, but for its tallies' scales.
RowTotal *row_totals_add(Arena *arena, RowTotals *totals, const Row *row, size_t tally_count);
// Starts again from zero, in the same memory.
void row_totals_zero(RowTotals *totals, size_t tally_count);
// The rows that have updates, with settled tallies that still belong to `totals`.
Rows row_totals_rows(Arena *arena, const RowTotals *totals, size_t tally_count);
