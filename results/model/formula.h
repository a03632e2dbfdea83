// What can be told of a column from its formula alone.
#pragma once

#include "base/plan.h"

// For a column that has only its values, as a saved run's may. Worked out again, it is null.
extern const Formula unknown_formula;
bool formula_is_unknown(const Formula *formula);

// Whether the figure for two stacks together is the sum of their figures, as a width must be.
bool formula_adds_up(const Formula *formula);
bool formula_has_rate(const Formula *formula);
bool formula_is_measure(const Formula *formula, MeasureKind kind);
// A histogram or heat map.
bool formula_is_chart(const Formula *formula);
// One of those, or stats.
bool formula_is_summary(const Formula *formula);
