// What the rows of explain() come to: where the time of typical events went, and of the slowest.
#pragma once

#include "results/model/result.h"
#include "results/model/verdicts.h"

// Whether its keys and columns are those of base/explanation.h, as a saved run's may not be.
bool explanation_is_well_formed(const Result *result);
// Keeps the rows of the `top` groups whose slowest events are slowest. They must have their values.
void explanation_keep_top(Arena *arena, Result *result, uint64_t top);
// For each group, a row of latencies and then one for each part of them.
ResultTable explanation_table(Arena *arena, const Result *result);
// The time of each of the two classes, by group, part and stack.
Result explanation_by_stack(Arena *arena, const Result *result);
