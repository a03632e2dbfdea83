// What `useq stat` prints.
#pragma once

#include "results/model/verdicts.h"
#include "tools/stat/measure.h"

// Of at least one run. `subject` names what was counted.
ResultTable stat_counters_table(Arena *arena, const StatRun *runs, size_t count,
                                const char *subject);
// `target` is the flag that would choose the same process again.
ResultTable stat_reading_table(Arena *arena, const StatRun *runs, size_t count, const char *target);
