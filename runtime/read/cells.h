// The cells of an aggregate's row, as one CPU keeps them: see PlanAccumulator.
#pragma once

#include "base/plan.h"
#include "results/model/row.h"

enum { CELL = sizeof(uint64_t) };

uint64_t cell_at(const uint8_t *cells, size_t index);
// Tallies of no events.
Row store_empty_row(Arena *arena, const PlanStore *store);
void cells_add_to_row(Arena *arena, Row *row, const PlanStore *store, const uint8_t *cells);
// `length` counts of `size` bytes each.
void cells_add_buckets(Arena *arena, Tally *tally, uint32_t first, const uint8_t *counts,
                       uint32_t length, size_t size);
// For a store with neither buckets nor a series.
void cells_merge(const PlanStore *store, uint8_t *into, const uint8_t *from);
