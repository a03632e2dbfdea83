// What the figures say that a program is bound by.
#pragma once

#include "tools/stat/figures.h"

typedef struct {
    // "waiting", "memory-bound", "branch-bound" or "compute-bound"; "on-cpu" when the figures
    // cannot choose among the last three, and "unknown" when they cannot tell even that.
    const char *name;
    const char *evidence;
    const char *query; // to run next; null for "unknown"
} StatReading;

StatReading stat_reading(Arena *arena, const StatFigures *figures);
