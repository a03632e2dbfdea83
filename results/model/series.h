// Figures against time, one for each window, in memory that does not grow with the run. Past
// MAX_STEPS windows neighbours join, and a step keeps their least and greatest: a mean of
// percentiles would be no percentile, and would hide the spike that the reader is after.
#pragma once

#include "base/named_list.h"
#include "base/unit.h"

enum { MAX_STEPS = 480, MAX_LINES_KEPT = 1000 };

typedef struct {
    uint64_t start, end;
    uint64_t whole_count; // of its windows, those in which a missing key means 0
} SeriesStep;

typedef struct {
    size_t step;
    uint64_t whole_count; // of those windows, the ones that had this key
    double low, high;
} Point;

typedef struct {
    const char *name;
    VEC(Point) points;
    double weight; // the sum of its magnitudes
} SeriesLine;

// Set `title` and `unit`; the rest starts zeroed.
typedef struct {
    const char *title;
    Unit unit;
    uint64_t window_count;
    unsigned shift; // a step holds 2^shift windows
    bool is_window_whole, has_more_lines;
    VEC(SeriesStep) steps;
    NAMED_LIST(SeriesLine) lines;
} Series;

// `is_whole`: a key that the window lacks is 0 in it, and not unknown.
void series_open_window(Arena *arena, Series *series, uint64_t start, uint64_t duration,
                        bool is_whole);
// Passes over a figure that is NAN or infinite.
void series_add(Arena *arena, Series *series, const char *name, double figure);
// A point for each step that the line has a figure in, zeros included.
SeriesLine series_line(Arena *arena, const Series *series, const SeriesLine *line);
