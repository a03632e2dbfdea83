#include "results/model/heat_grid.h"

#include <math.h>
#include <sys/param.h>

#include "base/plan.h"

static void choose_shades(HeatGrid *grid, size_t most) {
    uint64_t least = 1;
    while (grid->shade_count < most && least <= grid->hottest) {
        grid->shade_floors[grid->shade_count++] = least;
        double share = (double)grid->shade_count / (double)most;
        uint64_t next = (uint64_t)round(pow((double)grid->hottest, share));
        least = next > least ? next : least + 1;
    }
}

HeatGrid heat_grid(Arena *arena, const Tally *tally, HeatRoom room) {
    TimeColumns stored = timeline_columns(tally->timeline);
    uint64_t width = stored.width * (round_up(stored.count, room.columns) / room.columns);
    uint64_t ticks = tally->timeline->end - stored.first;
    HeatGrid grid = {.rows = tally_bands(arena, tally, BAND_BITS),
                     .column_count = round_up(ticks, width) / width,
                     .step = width * HEAT_TICK,
                     .duration = ticks * HEAT_TICK};
    for (unsigned bits = BAND_BITS; bits > 0 && grid.rows.count > room.rows;)
        grid.rows = tally_bands(arena, tally, --bits);
    grid.counts = arena_array(arena, uint64_t, grid.rows.count *grid.column_count);
    vec_each (cell, &tally->timeline->cells) {
        Wide value = scale_bucket_range(tally->scale, cell->bucket).min;
        size_t row = MIN(vec_bisect(bar, &grid.rows, bar->range.max < value), grid.rows.count - 1);
        uint64_t *count =
            &grid.counts[row * grid.column_count + (cell->tick - stored.first) / width];
        *count += cell->count;
        grid.hottest = *count > grid.hottest ? *count : grid.hottest;
    }
    choose_shades(&grid, room.shades);
    return grid;
}

size_t heat_shade(const HeatGrid *grid, uint64_t count) {
    size_t shade = grid->shade_count - 1;
    while (count < grid->shade_floors[shade])
        shade--;
    return shade;
}

uint64_t heat_label_period(const HeatGrid *grid, size_t most) {
    static const unsigned leads[] = {1, 2, 5};
    for (uint64_t decade = HEAT_TICK;; decade *= 10)
        for (size_t i = 0; i < COUNT_OF(leads); i++)
            if (grid->duration / (decade * leads[i]) < most && decade * leads[i] >= grid->step)
                return decade * leads[i];
}
