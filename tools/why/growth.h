// How a figure has changed over the run.
#pragma once

#include "base/vec.h"

typedef struct {
    double time, value;
} GrowthSample;

typedef struct {
    double seconds, latest;
    double rate, early_rate, late_rate; // over the run, its first third and its last
    double rising;                      // the share of its sixths in which it rose
    double fallen;                      // the sum of its falls
    VEC(GrowthSample) samples;
} Growth;

// `time` is in seconds. A value that is not known is ignored.
void growth_add(Growth *growth, Arena *arena, double time, double value);
