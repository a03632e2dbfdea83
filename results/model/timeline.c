#include "results/model/timeline.h"

#include <stdlib.h>

#include "base/plan.h"

void timeline_cover(Timeline *timeline, uint64_t first, uint64_t end) {
    if (!timeline->end || first < timeline->first)
        timeline->first = first;
    if (end > timeline->end)
        timeline->end = end;
}

TimeColumns timeline_columns(const Timeline *timeline) {
    for (uint64_t width = 1;; width *= 2) {
        uint64_t first = timeline->first - timeline->first % width;
        uint64_t count = round_up(timeline->end - first, width) / width;
        if (count <= MAX_TIMELINE_COLUMNS)
            return (TimeColumns){first, width, count};
    }
}

static int compare_cells(const void *left, const void *right) {
    const Cell *a = left, *b = right;
    return a->tick != b->tick ? (a->tick > b->tick ? 1 : -1) : (int)a->bucket - (int)b->bucket;
}

void timeline_settle(Timeline *timeline) {
    Cell *cells = timeline->cells.items;
    if (!timeline->cells.count)
        return;
    uint64_t width = timeline_columns(timeline).width;
    vec_each (cell, &timeline->cells)
        cell->tick -= cell->tick % width;
    qsort(cells, timeline->cells.count, sizeof(Cell), compare_cells);
    Cell *kept = cells;
    for (const Cell *cell = cells + 1; cell < cells + timeline->cells.count; cell++) {
        if (compare_cells(kept, cell))
            *++kept = *cell;
        else
            kept->count += cell->count;
    }
    timeline->cells.count = (size_t)(kept - cells) + 1;
}

void timeline_add(Arena *arena, Timeline *timeline, Cell cell) {
    if (timeline->cells.count == timeline->cells.capacity) {
        timeline_settle(timeline);
        vec_grow_if_crowded(&timeline->cells);
    }
    vec_push(arena, &timeline->cells, cell);
}

// 0 unless `to` is the later. A saved heat map with no start may have an origin below zero.
static uint64_t ticks_between(uint64_t from, uint64_t to) {
    return (int64_t)to > (int64_t)from ? (to - from) / HEAT_TICK : 0;
}

void timeline_start_by(Timeline *timeline, uint64_t origin) {
    uint64_t shift = ticks_between(origin, timeline->origin);
    if (!shift)
        return;
    timeline->origin = origin;
    timeline->first += shift;
    timeline->end += shift;
    vec_each (cell, &timeline->cells)
        cell->tick += shift;
}

void timeline_merge(Arena *arena, Timeline *into, const Timeline *from) {
    if (!into->end) {
        into->origin = from->origin;
        into->run = from->run;
    }
    // Within a run the ticks hold, even if the clock is set and the origin moves.
    uint64_t shift = 0;
    if (from->run != into->run) {
        timeline_start_by(into, from->origin);
        shift = ticks_between(into->origin, from->origin);
    }
    timeline_cover(into, from->first + shift, from->end + shift);
    vec_each (cell, &from->cells)
        timeline_add(arena, into, (Cell){cell->tick + shift, cell->bucket, cell->count});
}
