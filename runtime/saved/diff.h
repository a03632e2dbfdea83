// `useq diff`: a run against its baseline.
#pragma once

#include "runtime/publisher.h"

typedef struct {
    const char *before, *after; // each a file or a folder
    double tolerance;
    bool has_tolerance; // without one, a regression does not change the exit status
} DiffOptions;

// Returns the exit status.
int saved_diff(const DiffOptions *options, const OutputOptions *output, Diagnostics *diagnostics);
