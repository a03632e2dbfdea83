#include "runtime/read/figures.h"

#include <math.h>

static bool lets_through(const InstanceFilter *filter, const char *instance) {
    if (!filter)
        return true;
    if (filter->name)
        return equal(filter->name, instance) != filter->is_negated;
    bool left = lets_through(filter->left, instance), right = lets_through(filter->right, instance);
    return (filter->needs_both ? left && right : left || right) != filter->is_negated;
}

static double figure_of(const UseRow *row, CounterFigure figure) {
    if (figure == FIGURE_ERRORS)
        return row->errors;
    return (figure == FIGURE_UTILIZATION ? row->utilization : row->saturation).mean * FIGURE_SCALE;
}

static Row empty_row(Arena *arena) {
    static const Scale no_scale = {.kind = SCALE_NONE};
    Row row = {{.kind = VALUE_TUPLE}, 1, .tallies = arena_array(arena, Tally, FIGURE_COUNT)};
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        row.tallies[i] = (Tally){.has_sum = true, .scale = &no_scale};
    return row;
}

static void keep_worst(Row *row, const UseRow *instance) {
    for (CounterFigure i = 0; i < FIGURE_COUNT; i++) {
        double figure = figure_of(instance, i);
        Tally *tally = &row->tallies[i];
        if (isfinite(figure) && (!tally->count || figure > (double)tally->sum)) {
            tally->count = 1;
            tally->sum = (Wide)round(figure);
        }
    }
}

Result figures_result(Arena *arena, const PlanQuery *query, const UseReport *report) {
    Result result = {.query = query->text,
                     .key_names = query->key_names,
                     .key_units = arena_new(arena, Unit),
                     .columns = query->columns.items,
                     .column_count = query->columns.count,
                     .tally_count = FIGURE_COUNT,
                     .start = report->start,
                     .duration = report->duration,
                     .period = query->every};
    if (!query->key_names.count)
        vec_push(arena, &result.rows, empty_row(arena));
    vec_each (instance, &report->rows) {
        if (!lets_through(query->instances, instance->instance))
            continue;
        if (query->key_names.count) {
            Value name = string_value(instance->instance);
            vec_push(arena, &result.rows, empty_row(arena));
            vec_last(&result.rows).key.list =
                (ValueList){arena_copy(arena, &name, sizeof name), NULL, 1};
        }
        keep_worst(&vec_last(&result.rows), instance);
    }
    return result;
}

static bool lacks_figure(const Formula *formula, const UseRow *row) {
    if (formula->left)
        return lacks_figure(formula->left, row) || lacks_figure(formula->right, row);
    return formula->kind == FORMULA_MEASURE &&
           !isfinite(figure_of(row, (CounterFigure)formula->measure.accumulator));
}

const char *figures_unknown_instance(const PlanQuery *query, const UseReport *report) {
    vec_each (row, &report->rows)
        if (lets_through(query->instances, row->instance) &&
            lacks_figure(query->columns.items[0].formula, row))
            return row->instance;
    return NULL;
}
