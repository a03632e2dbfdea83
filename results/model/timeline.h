// When a tally's values came: counts by time and size, in memory that does not grow with the run.
//
// Time is in ticks of HEAT_TICK from the origin. A column is a power of two of ticks and starts at
// a multiple of that, so neighbours merge exactly, and so do the timelines of two windows.
#pragma once

#include "base/vec.h"

enum { MAX_TIMELINE_COLUMNS = 512 };

typedef struct {
    uint64_t tick;   // once settled, the first of its column
    uint32_t bucket; // stands for the band of values that holds it
    uint64_t count;
} Cell;

// A zeroed one covers no time.
typedef struct {
    uint64_t origin;     // nanoseconds since the Unix epoch
    uint64_t first, end; // the ticks that it covers, with or without events; `end` is past them
    VEC(Cell) cells;     // once settled, each is there once, and earliest first
    size_t run;          // tells saved runs apart
} Timeline;

void timeline_cover(Timeline *timeline, uint64_t first, uint64_t end);
void timeline_add(Arena *arena, Timeline *timeline, Cell cell);
// Moves the origin back to this one, if it is later. Events keep their times.
void timeline_start_by(Timeline *timeline, uint64_t origin);
// Those of two runs are lined up by their origins.
void timeline_merge(Arena *arena, Timeline *into, const Timeline *from);
void timeline_settle(Timeline *timeline);

typedef struct {
    uint64_t first, width; // in ticks
    size_t count;
} TimeColumns;

TimeColumns timeline_columns(const Timeline *timeline);
