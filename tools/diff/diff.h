// `useq diff`: a run against its baseline.
#pragma once

#include "runtime/output/publisher.h"

// `--worse NAME=WORD`
typedef struct {
    const char *column;
    Direction worse;
} DirectionOverride;

typedef struct {
    const char *before, *after;           // each a file or a folder
    const char *before_name, *after_name; // null to call them by their paths
    double tolerance;
    bool has_tolerance; // without one, a regression does not change the exit status
    uint64_t floor;     // nanoseconds
    bool has_floor;     // without one, there is a default, which a proven change passes
    VEC(DirectionOverride) overrides;
    // For a column whose run does not say. With no `column`, `query` is a check.
    Direction (*find_direction)(const char *program, const char *query, const char *column);
} DiffOptions;

// Returns the exit status.
int saved_diff(const DiffOptions *options, const OutputOptions *output, Diagnostics *diagnostics);
