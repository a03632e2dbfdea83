// A heat map cut to the room that there is to draw it in.
#pragma once

#include "results/model/tally.h"

enum { MAX_SHADES = 9 };

typedef struct {
    Bars rows; // smallest values first
    size_t column_count;
    uint64_t step, duration; // nanoseconds: of a column, and of them all, the last being short
    uint64_t *counts;        // at row * column_count + column
    uint64_t hottest;
    // The least count of each shade. They rise by a ratio, so that rare events show beside common.
    uint64_t shade_floors[MAX_SHADES];
    size_t shade_count;
} HeatGrid;

typedef struct {
    size_t columns, shades;
    size_t rows; // exceeded only to give each bar of the histogram one
} HeatRoom;

// `tally` is settled, and has events and a timeline.
HeatGrid heat_grid(Arena *arena, const Tally *tally, HeatRoom room);
// For a count above 0.
size_t heat_shade(const HeatGrid *grid, uint64_t count);
// A round time between labels, of which at most `most` then fit.
uint64_t heat_label_period(const HeatGrid *grid, size_t most);
