// What `useq stat` prints.
#pragma once

#include "runtime/output/verdicts.h"
#include "runtime/stat/measure.h"

// Of at least one run. `subject` names what was counted.
Sheet stat_counters_sheet(Arena *arena, const StatRun *runs, size_t count, const char *subject);
// `target` is the flag that would choose the same process again.
Sheet stat_reading_sheet(Arena *arena, const StatRun *runs, size_t count, const char *target);
