// The 60-second checklist: ten sheets and a summary, from one sample.
#pragma once

#include "runtime/output/verdicts.h"
#include "runtime/sixty/sample.h"

typedef VEC(Sheet) Sheets;

// Long tables keep only their first rows, unless `shows_all`.
Sheets checklist_sheets(Arena *arena, const Sample *sample, bool shows_all);
