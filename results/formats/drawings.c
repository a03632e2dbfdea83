#include "results/formats/drawings.h"

bool result_has_flame(const Result *result, size_t column) {
    return result->is_difference ||
           (result->is_by_stack && formula_adds_up(result->columns[column].formula));
}

static Drawing *find_drawing(Page *page, const Result *result) {
    vec_each (drawing, &page->drawings)
        if (results_share_source(&(*drawing)->totals.shape, result))
            return *drawing;
    Arena *arena = page->lasting;
    Drawing *drawing = arena_new(arena, Drawing);
    drawing->flames = arena_array(arena, Flame *, result->column_count);
    for (size_t i = 0; i < result->column_count; i++) {
        drawing->has_chart |= formula_is_chart(result->columns[i].formula);
        if (result_has_flame(result, i))
            drawing->flames[i] = arena_new(arena, Flame);
        if (result->is_difference)
            drawing->flames[i]->side = i ? FLAME_AFTER : FLAME_BEFORE;
    }
    vec_push(arena, &page->drawings, drawing);
    return drawing;
}

// The rates of several windows add up as what they counted, which is then divided by all the time.
static long double time_factor(const Result *result, size_t column) {
    bool is_rate = formula_has_rate(result->columns[column].formula);
    return is_rate && result->duration ? (long double)result->duration : 1;
}

static void add_to_flames(Arena *arena, Drawing *drawing, const Result *result) {
    for (size_t i = 0; i < result->column_count; i++) {
        long double factor = time_factor(result, i);
        vec_each (row, &result->rows) {
            if (!drawing->flames[i] || !value_is_number(&row->values[i]))
                continue;
            FlameNode *top = flame_add(arena, drawing->flames[i], &row->key,
                                       result->is_map ? NULL : result->key_units,
                                       value_as_real(&row->values[i]) * factor);
            if (result->is_difference && value_is_number(&row->values[!i]))
                top->other += value_figure(&row->values[!i]);
        }
    }
}

// A map is drawn as its histograms, or else as the sum of the values that it printed.
static Result map_as_drawn(Arena *arena, const Result *map) {
    bool is_chart = map->rows.items[0].values->kind == VALUE_HISTOGRAM;
    Result drawn = map_result(arena, map->query, is_chart ? map->measure : NULL);
    drawn.is_by_stack = map->is_by_stack;
    drawn.is_uncleared = map->is_uncleared;
    if (!map->is_uncleared) {
        drawn.rows = map->rows;
        return drawn;
    }
    vec_each (row, &map->rows) {
        Tally sum = {.count = 1, .sum = is_chart ? 0 : row->values->integer};
        vec_push(arena, &drawn.rows,
                 (Row){row->key, 1,
                       .tallies = is_chart ? row->tallies : arena_copy(arena, &sum, sizeof sum)});
    }
    return drawn;
}

void drawings_add(Page *page, const Result *result) {
    Result window = result->is_map ? map_as_drawn(page->scratch, result) : *result;
    Drawing *drawing = find_drawing(page, &window);
    if (window.start + window.duration > drawing->end)
        drawing->end = window.start + window.duration;
    if (!window.is_uncleared) {
        add_to_flames(page->lasting, drawing, &window);
        // A flame holds its own totals.
        window.rows.count = drawing->has_chart ? window.rows.count : 0;
    }
    window.left_out = (Rows){0};
    totals_add(page->lasting, &drawing->totals, &window, &(TotalsOptions){0});
}

// A key that some windows lack is still drawn against the whole run.
static void widen_timelines(const Drawing *drawing, bool joins_runs) {
    const Result *shape = &drawing->totals.shape;
    uint64_t span = joins_runs ? drawing->end - shape->start : shape->duration;
    vec_each (total, &drawing->totals.rows.all) {
        for (size_t i = 0; i < shape->tally_count; i++) {
            Timeline *timeline = (*total)->row.tallies[i].timeline;
            if (timeline && joins_runs && shape->start)
                timeline_start_by(timeline, shape->start);
            if (timeline)
                timeline_cover(timeline, 0, span / HEAT_TICK + 1);
        }
    }
}

static void finish_drawing(Page *page, Drawing *drawing) {
    Result *result = &drawing->result;
    widen_timelines(drawing, page->joins_runs);
    *result = totals_result(page->lasting, &drawing->totals);
    // With no chart, the only rows are those that an uncleared map held at the end.
    if (drawing->has_chart)
        result_sort(result);
    else
        add_to_flames(page->lasting, drawing, result);
    for (size_t i = 0; i < result->column_count; i++)
        if (drawing->flames[i])
            flame_finish(drawing->flames[i], time_factor(result, i));
}

void drawings_finish(Page *page) {
    vec_each (drawing, &page->drawings)
        finish_drawing(page, *drawing);
}

const char *drawing_title(Arena *arena, const Drawing *drawing, size_t column) {
    const Result *result = &drawing->result;
    return result->column_count > 1
               ? arena_printf(arena, "%s [%s]", result->query, result->columns[column].name)
               : result->query;
}
