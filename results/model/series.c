#include "results/model/series.h"

#include <math.h>

static void join_point(Point *into, const Point *from) {
    into->whole_count += from->whole_count;
    into->low = fmin(into->low, from->low);
    into->high = fmax(into->high, from->high);
}

static void halve_line(SeriesLine *line) {
    size_t kept = 0;
    vec_each (point, &line->points) {
        point->step /= 2;
        if (kept && line->points.items[kept - 1].step == point->step)
            join_point(&line->points.items[kept - 1], point);
        else
            line->points.items[kept++] = *point;
    }
    line->points.count = kept;
}

static void halve(Series *series) {
    _Static_assert(MAX_STEPS % 2 == 0, "every step has a neighbour");
    SeriesStep *steps = series->steps.items;
    series->steps.count /= 2;
    for (size_t i = 0; i < series->steps.count; i++) {
        SeriesStep first = steps[2 * i], second = steps[2 * i + 1];
        steps[i] = (SeriesStep){first.start, second.end, first.whole_count + second.whole_count};
    }
    vec_each (line, &series->lines)
        halve_line(*line);
    series->shift++;
}

void series_open_window(Arena *arena, Series *series, uint64_t start, uint64_t duration,
                        bool is_whole) {
    if (series->window_count >> series->shift == MAX_STEPS)
        halve(series);
    if (series->window_count >> series->shift == series->steps.count)
        vec_push(arena, &series->steps, (SeriesStep){.start = start});
    vec_last(&series->steps).end = start + duration;
    vec_last(&series->steps).whole_count += is_whole;
    series->is_window_whole = is_whole;
    series->window_count++;
}

void series_add(Arena *arena, Series *series, const char *name, double figure) {
    // An axis could not be divided up between figures that are near the ends of a double's range.
    const double largest = 1e100;
    if (!(fabs(figure) < largest))
        return;
    figure = fabs(figure) < 1 / largest ? 0 : figure;
    if (series->lines.count == MAX_LINES_KEPT && !table_get(&series->lines.by_name, name)) {
        series->has_more_lines = true;
        return;
    }
    SeriesLine *line = named_list_item(arena, &series->lines, name);
    Point point = {series->steps.count - 1, series->is_window_whole, figure, figure};
    if (line->points.count && vec_last(&line->points).step == point.step)
        join_point(&vec_last(&line->points), &point);
    else
        vec_push(arena, &line->points, point);
    line->weight += fabs(figure);
}

SeriesLine series_line(Arena *arena, const Series *series, const SeriesLine *line) {
    SeriesLine filled = {line->name, .weight = line->weight};
    size_t next = 0;
    for (size_t step = 0; step < series->steps.count; step++) {
        bool has_point = next < line->points.count && line->points.items[next].step == step;
        Point zero = {.step = step}, point = has_point ? line->points.items[next++] : zero;
        bool has_zero = point.whole_count < series->steps.items[step].whole_count;
        if (has_zero)
            join_point(&point, &zero);
        if (has_point || has_zero)
            vec_push(arena, &filled.points, point);
    }
    return filled;
}
