// A check's rows as they would be if the events that are still under way had ended.
#pragma once

#include "results/model/result.h"

typedef struct {
    const Row *finished; // null if only unfinished events have this key
    Row certain;         // with the unfinished events that belong in it
    Row possible;        // also with those that may, depending on how they end
} UnfinishedRow;

typedef VEC(UnfinishedRow) UnfinishedRows;

// `unfinished` are the rows of PlanGoal.unfinished_store. Gives one row for each of their keys.
UnfinishedRows unfinished_rows(Arena *arena, const Result *finished, const Rows *unfinished);
