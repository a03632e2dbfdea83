// One USE row for two windows of the same instance.
#pragma once

#include "results/model/verdicts.h"

// The worse window speaks for the row, but averages and counts are over both. `share` is the part
// of the whole time that `later` covers. The readings of either may be overwritten.
void use_row_extend(UseRow *row, const UseRow *later, double share);
