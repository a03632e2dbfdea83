// The 60-second checklist: ten sheets and a summary, from one sample.
#pragma once

#include "results/model/verdicts.h"
#include "tools/sixty/sample.h"

typedef VEC(ResultTable) ResultTables;

// Long tables keep only their first rows, unless `shows_all`.
ResultTables checklist_tables(Arena *arena, const Sample *sample, bool shows_all);
