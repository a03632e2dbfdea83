// The rows of a query with a heat map. The kernel keys them by tick as well, and they are moved out
// often, so that it never holds more than a few ticks.
#pragma once

#include "results/model/row_totals.h"
#include "runtime/read/stack_tests.h"
#include "runtime/read/stores.h"

#define HEAT_DRAIN_PERIOD (10 * HEAT_TICK)

// A zeroed one is empty.
typedef struct {
    Arena arena;
    StackMatches *matches; // the query's
    RowTotals totals;
} HeatRows;

void heat_drain(HeatRows *heat, Stores *stores, const PlanQuery *query);
// All the rows of a window, whose times are from `origin`, the time of tick 0 since the epoch.
// Their memory goes to `arena`, which must be empty.
Rows heat_take(HeatRows *heat, Arena *arena, Stores *stores, const PlanQuery *query,
               uint64_t origin, Range window);
