// Rows added up by key, in memory that grows with the keys and not with how often each is added.
#pragma once

#include "results/model/key_table.h"
#include "results/model/result.h"

// A zeroed one is empty.
typedef struct {
    VEC(Row *) rows;
    KeyTable by_key;
} Totals;

// Returns the key's total. Keeps no pointer into `row`, but for its tallies' scales.
Row *totals_add(Arena *arena, Totals *totals, const Row *row, size_t tally_count);
// Starts again from zero, in the same memory.
void totals_zero(Totals *totals, size_t tally_count);
// The rows that have updates, with settled tallies that still belong to `totals`.
Rows totals_rows(Arena *arena, Totals *totals, size_t tally_count);
