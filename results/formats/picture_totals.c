#include "results/formats/picture_totals.h"

static PictureTotals *picture_totals_of(Page *page) {
    if (!page->pictures)
        page->pictures = arena_new(page->lasting, PictureTotals);
    return page->pictures;
}

static Exhibit *find_exhibit(Page *page, const Result *result, bool is_map) {
    vec_each (exhibit, &picture_totals_of(page)->exhibits)
        if ((*exhibit)->result.id == result->id && (*exhibit)->is_map == is_map &&
            equal((*exhibit)->result.query, result->query))
            return *exhibit;
    Arena *arena = page->lasting;
    Exhibit *exhibit = arena_new(arena, Exhibit);
    *exhibit = (Exhibit){result_shape(arena, result),
                         arena_array(arena, Flame *, result->column_count), .is_map = is_map};
    exhibit->result.duration = 0;
    exhibit->result.key_units = is_map ? NULL : exhibit->result.key_units;
    const PlanColumn *columns = result->columns;
    for (size_t i = 0; i < result->column_count; i++) {
        exhibit->has_chart |= formula_is_chart(columns[i].formula);
        if (result->is_difference || (result->is_by_stack && formula_adds_up(columns[i].formula)))
            exhibit->flames[i] = arena_new(arena, Flame);
        if (result->is_difference)
            exhibit->flames[i]->side = i ? FLAME_AFTER : FLAME_BEFORE;
    }
    vec_push(arena, &page->pictures->exhibits, exhibit);
    return exhibit;
}

// The rates of several windows add up as what they counted, which is then divided by all the time.
static long double time_factor(const Result *result, size_t column) {
    bool is_rate = formula_has_rate(result->columns[column].formula);
    return is_rate && result->duration ? (long double)result->duration : 1;
}

static void add_rows(Arena *arena, Exhibit *exhibit, const Result *result) {
    for (size_t i = 0; i < result->column_count; i++) {
        long double factor = time_factor(result, i);
        vec_each (row, &result->rows) {
            if (!exhibit->flames[i] || !value_is_number(&row->values[i]))
                continue;
            FlameNode *top = flame_add(arena, exhibit->flames[i], &row->key, result->key_units,
                                       value_as_real(&row->values[i]) * factor);
            if (result->is_difference && value_is_number(&row->values[!i]))
                top->other += (double)value_as_real(&row->values[!i]);
        }
    }
    for (size_t i = 0; exhibit->has_chart && i < result->rows.count; i++)
        totals_add(arena, &exhibit->totals, &result->rows.items[i], result->tally_count);
    exhibit->result.duration += result->duration;
    if (result->start < exhibit->result.start)
        exhibit->result.start = result->start;
    if (result->start + result->duration > exhibit->end)
        exhibit->end = result->start + result->duration;
    exhibit->result.omitted += result->omitted;
}

void picture_totals_add_result(Page *page, const Result *result) {
    add_rows(page->lasting, find_exhibit(page, result, false), result);
}

// A map is drawn as a query with one column: its histograms, or else the sum of its values.
void picture_totals_add_map(Page *page, const MapResult *map) {
    bool is_chart = map->rows.items[0].values->kind == VALUE_HISTOGRAM;
    Formula formula = {FORMULA_MEASURE,
                       .measure = is_chart ? *map->measure : (PlanMeasure){.kind = MEASURE_SUM}};
    PlanColumn column = {map->name, .formula = &formula};
    Result result = {.query = map->name,
                     .columns = &column,
                     .column_count = 1,
                     .tally_count = 1,
                     .rows = map->rows,
                     .is_by_stack = map->is_by_stack};
    Exhibit *exhibit = find_exhibit(page, &result, true);
    totals_zero(&exhibit->uncleared, 1);
    if (map->is_spent) {
        add_rows(page->lasting, exhibit, &result);
        return;
    }
    vec_each (row, &map->rows) {
        Tally sum = {.count = 1, .sum = is_chart ? 0 : row->values->integer};
        totals_add(page->lasting, &exhibit->uncleared,
                   &(Row){row->key, 1, .tallies = is_chart ? row->tallies : &sum}, 1);
    }
}

// A key that some windows lack is still drawn against the whole run.
static void widen_timelines(const Exhibit *exhibit, bool joins_runs) {
    const Result *result = &exhibit->result;
    uint64_t span = joins_runs ? exhibit->end - result->start : result->duration;
    vec_each (row, &exhibit->totals.rows) {
        for (size_t i = 0; i < result->tally_count; i++) {
            Timeline *timeline = (*row)->tallies[i].timeline;
            if (timeline && joins_runs && result->start)
                timeline_start_by(timeline, result->start);
            if (timeline)
                timeline_cover(timeline, 0, span / HEAT_TICK + 1);
        }
    }
}

static void close_exhibit(Page *page, Exhibit *exhibit) {
    Arena *arena = page->lasting;
    Result *result = &exhibit->result;
    Result last = *result;
    last.rows = totals_rows(arena, &exhibit->uncleared, last.tally_count);
    result_evaluate(arena, &last);
    if (last.rows.count)
        add_rows(arena, exhibit, &last);
    for (size_t i = 0; i < result->column_count; i++)
        if (exhibit->flames[i])
            flame_finish(exhibit->flames[i], time_factor(result, i));
    widen_timelines(exhibit, page->joins_runs);
    result->rows = totals_rows(arena, &exhibit->totals, result->tally_count);
    result_finish(arena, result, 0);
}

const PictureTotals *picture_totals_close(Page *page) {
    vec_each (exhibit, &picture_totals_of(page)->exhibits)
        close_exhibit(page, *exhibit);
    return page->pictures;
}

const char *exhibit_title(Arena *arena, const Exhibit *exhibit, size_t column) {
    const Result *result = &exhibit->result;
    return result->column_count > 1
               ? arena_printf(arena, "%s [%s]", result->query, result->columns[column].name)
               : result->query;
}
