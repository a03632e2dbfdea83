// The section of a query, a map or a trace(): its totals, its charts and its series.
#include <inttypes.h>
#include <sys/param.h>

#include "results/formats/html/html.h"

// A plain value is one figure with no name. A map keeps too little for any but the count to be
// right.
static Figures figures_of(const Result *result, const Row *row, size_t column) {
    const Value *value = &row->values[column];
    Unit unit = result->columns[column].unit;
    if (!value_is_summary(value))
        return (Figures){{{NULL, *value, unit}}, 1};
    Figures figures = summary_figures(value, unit);
    figures.count = result->is_map ? 1 : figures.count;
    return figures;
}

static void add_headings(Canvas *out, const Result *result) {
    html_add_key_headings(out, result);
    for (size_t i = 0; i < result->column_count; i++) {
        const char *name = result->columns[i].name;
        Figures figures = figures_of(result, result->rows.items, i);
        vec_each (figure, &figures) {
            text_add(&out->text, "<th class=\"number\">");
            html_add(out, "small", figure->name && figure == figures.items ? name : NULL);
            svg_add_escaped(out, figure->name ? figure->name : name);
            text_add(&out->text, "</th>");
        }
    }
}

static void add_cells(Canvas *out, const Result *result, const Row *row) {
    html_add_key_cells(out, result, row);
    for (size_t i = 0; i < result->column_count; i++) {
        Figures figures = figures_of(result, row, i);
        vec_each (figure, &figures)
            html_add_cell(out, &figure->value, figure->unit, false);
    }
}

static void add_table(Canvas *out, const Result *result) {
    html_open_table(out);
    add_headings(out, result);
    for (size_t i = 0; i < result->rows.count && i < MAX_TABLE_ROWS; i++) {
        html_open_row(out, !i);
        add_cells(out, result, &result->rows.items[i]);
    }
    html_close_table(out);
    if (result->rows.count > MAX_TABLE_ROWS)
        html_add_note(out, "Only the first %d of %zu rows are shown.", MAX_TABLE_ROWS,
                      result->rows.count);
}

static void add_chart(Canvas *out, const Result *result, const Row *row, size_t column) {
    const Histogram *histogram = &row->values[column].histogram;
    const Tally *tally = histogram->tally;
    if (!tally->buckets.count)
        return;
    Canvas picture = {.arena = out->arena};
    if (histogram->is_heat_map && tally->timeline) {
        // A key that some windows lack is still drawn against the whole run.
        timeline_cover(tally->timeline, 0, result->duration / HEAT_TICK + 1);
        timeline_settle(tally->timeline);
    }
    svg_add_chart(&picture, histogram, result->is_map, result->columns[column].unit);
    const char *key = key_text(out->arena, &result->key_names, result->key_units, &row->key, 1);
    html_add_picture(
        out,
        arena_printf(out->arena, "%s%s%s", result->columns[column].name, *key ? " for " : "", key),
        &picture);
}

static void add_charts(Canvas *out, const Result *result, size_t column) {
    enum { OPEN_CHARTS = 3 };
    size_t count = MIN(result->rows.count, MAX_CHARTS_OF_QUERY);
    for (size_t i = 0; i < count; i++) {
        if (i == OPEN_CHARTS)
            text_printf(&out->text, "<details><summary>%zu more</summary>", count - i);
        add_chart(out, result, &result->rows.items[i], column);
    }
    text_add(&out->text, count > OPEN_CHARTS ? "</details>" : "");
    if (result->rows.count > count)
        html_add_note(out, "Only the first %zu of %zu rows are drawn.", count, result->rows.count);
}

static void add_span(Canvas *out, const Result *result, uint64_t window_count) {
    html_add_note(out, "%s from %s%s", amount_text(out->arena, result->duration, UNIT_DURATION),
                  time_text(out->arena, result->start, DATE_FORMAT, 0),
                  window_count > 1
                      ? arena_printf(out->arena, ", over all %" PRIu64 " windows", window_count)
                      : "");
}

static void add_totals(Canvas *out, const Section *section) {
    const Totals *totals = section->totals;
    Result result = totals_exact_result(out->arena, totals);
    result_sort(&result);
    if (!result.is_map)
        add_span(out, &result, totals->window_count);
    if (result.rows.count)
        add_table(out, &result);
    else if (!result.omitted)
        html_add_note(out, "No events.");
    for (size_t i = 0; totals->window_count > 1 && i < result.column_count; i++)
        if (formula_is_unknown(result.columns[i].formula))
            html_add_note(out, "%s is that of each row's last window.", result.columns[i].name);
    if (result.is_partial)
        html_add_note(out, "top cut rows from this run's windows, and only the keys that it never "
                           "cut have totals.");
    else if (result.omitted)
        html_add_note(out, "Rows left out by top: %" PRIu64 ".", result.omitted);
    vec_each (series, &section->series)
        html_add_series(out, series);
    for (size_t i = 0; i < result.column_count; i++)
        if (formula_is_chart(result.columns[i].formula))
            add_charts(out, &result, i);
}

static void add_flame(Canvas *out, const Drawing *drawing, size_t index) {
    const Flame *flame = drawing->flames[index];
    const PlanColumn *column = &drawing->result.columns[index];
    if (flame->root.total == 0) {
        html_add_note(out, flame->names.count ? "Nothing above zero." : "No events.");
        return;
    }
    Canvas picture = {.arena = out->arena};
    svg_add_flame(&picture, flame, column->unit);
    html_add_picture(out,
                     arena_printf(out->arena, "%s: %s in all", column->name,
                                  amount_text(out->arena, flame->root.total, column->unit)),
                     &picture);
    if (flame->negative_count)
        html_add_note(out, "Stacks left out for being below zero: %zu.", flame->negative_count);
}

static void add_flames(Canvas *out, const Section *section, const Drawing *drawing) {
    if (!section->totals && !drawing->result.is_map && !drawing->result.is_difference)
        add_span(out, &drawing->result, 1);
    for (size_t i = 0; i < drawing->result.column_count; i++)
        if (drawing->flames[i])
            add_flame(out, drawing, i);
    if (drawing->result.omitted)
        html_add_note(out, "Rows left out of the flame graph by top: %" PRIu64 ".",
                      drawing->result.omitted);
}

static void add_events(Canvas *out, const Section *section) {
    uint64_t count = section->event_count, most = 2 * (uint64_t)EVENTS_AT_EACH_END;
    if (count > most)
        html_add_note(
            out, "The first %d and the last %d of %" PRIu64 " events. CSV and JSON hold them all.",
            EVENTS_AT_EACH_END, EVENTS_AT_EACH_END, count);
    text_add(&out->text, text_string(&section->table));
    for (uint64_t i = count > most ? count - EVENTS_AT_EACH_END : EVENTS_AT_EACH_END; i < count;
         i++)
        text_add(&out->text, text_string(&section->last_rows[i % EVENTS_AT_EACH_END]));
    html_close_table(out);
}

void html_add_section(Canvas *out, const Section *section, const Drawings *drawings) {
    if (section->event_count) {
        add_events(out, section);
        return;
    }
    text_add(&out->text, text_string(&section->table));
    if (section->totals)
        add_totals(out, section);
    vec_each (drawing, drawings)
        if ((*drawing)->result.id == section->id && equal((*drawing)->result.query, section->title))
            add_flames(out, section, *drawing);
}
