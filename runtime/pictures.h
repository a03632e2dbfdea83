// Which of a program's results a picture has a place for.
#pragma once

#include "results/formats/output.h"

// Whether a result goes to `format`. What does not is printed as text on standard error.
bool format_shows_query(const OutputFormat *format, const Plan *plan, const PlanQuery *query);
bool format_shows_map(const OutputFormat *format, const PlanStore *store);
// False after reporting that the picture would be empty, or its widths a lie.
bool pictures_check(const OutputFormat *format, const Plan *plan, Diagnostics *diagnostics);
