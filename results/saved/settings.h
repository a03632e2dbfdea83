// The target and the params of several runs, and where they differ.
#pragma once

#include "results/model/result.h"

// Stands for a value on which the runs do not agree.
#define SEVERAL_VALUES "(several)"

// Takes lasting copies into `all`. Returns a param that an earlier run gave another value, or null.
const char *settings_add(Arena *arena, RunSettings *all, const RunSettings *run);
// Null when absent.
const char *settings_param(const RunSettings *settings, const char *name);
