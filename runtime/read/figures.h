// A USE report, as the rows of a query for `utilization`, `saturation` or `errors`.
#pragma once

#include "results/model/result.h"
#include "results/model/verdicts.h"

// Not yet evaluated. With no key, its one row holds the worst known value of each figure.
Result figures_result(Arena *arena, const PlanQuery *query, const UseReport *report);
// An instance whose figure the query's first column needs and does not have, or null.
const char *figures_unknown_instance(const PlanQuery *query, const UseReport *report);
