// What the page keeps of queries, maps and events as they come.
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "results/formats/html/html.h"

enum { EVENT_DECIMALS = 6 };

static void free_text(void *text) {
    text_free(text);
}

void html_own_text(Page *page, Text *text) {
    arena_on_free(page->lasting, free_text, text);
}

Report *html_report(Page *page) {
    if (page->memory)
        return page->memory;
    Report *report = page->memory = arena_new(page->lasting, Report);
    Text *texts[] = {&report->findings, &report->checks, &report->tables, &report->messages};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        html_own_text(page, texts[i]);
    return report;
}

static Section *html_find_section(Page *page, const char *title, size_t id) {
    Report *report = html_report(page);
    vec_each (section, &report->sections)
        if ((*section)->id == id && equal((*section)->title, title))
            return *section;
    Section *section =
        arena_make(page->lasting, Section, arena_strdup(page->lasting, title), .id = id);
    html_own_text(page, &section->table);
    vec_push(page->lasting, &report->sections, section);
    return section;
}

static void add_to_totals(Page *page, Section *section, const Result *result) {
    Totals *totals = result->is_map ? &section->of_map : &section->of_query;
    totals_add(page->lasting, totals, result, &(TotalsOptions){.keeps_deleted_keys = true});
    section->totals = totals;
}

// ---- Series

// A histogram is followed by two of its percentiles, and stats by its mean and its greatest.
static const char *const *figures_followed(const PlanColumn *column) {
    static const char *const of_bars[] = {"p50", "p99", NULL},
                             *const of_stats[] = {"avg", "max", NULL},
                             *const of_number[] = {"", NULL}, *const none[] = {NULL};
    const Formula *formula = column->formula;
    return formula_is_measure(formula, MEASURE_HEATMAP) ? none
           : formula_is_chart(formula)                  ? of_bars
           : formula_is_summary(formula)                ? of_stats
                                                        : of_number;
}

// A window that ends late holds more, which is no spike, so counts and sums are drawn as rates.
static bool is_drawn_as_rate(const PlanColumn *column) {
    return formula_adds_up(column->formula) && !formula_has_rate(column->formula);
}

static Series new_series(Arena *arena, const PlanColumn *column, const char *figure) {
    if (is_drawn_as_rate(column))
        return (Series){arena_printf(arena, "%s a second", column->name),
                        .unit = unit_multiply(column->unit, (Unit){.seconds = -1})};
    return (Series){
        arena_printf(arena, "%s%s%s in each window", figure, *figure ? " of " : "", column->name),
        .unit = column->unit};
}

static void follow(Page *page, Series *series, const Result *result, const char **names,
                   size_t column, const char *figure) {
    bool is_whole = formula_adds_up(result->columns[column].formula) && !result->omitted;
    double factor = is_drawn_as_rate(&result->columns[column])
                        ? NANOSECONDS_PER_SECOND / (double)result->duration
                        : 1;
    series_open_window(page->lasting, series, result->start, result->duration, is_whole);
    for (size_t i = 0; i < result->rows.count; i++) {
        const Value *whole = &result->rows.items[i].values[column];
        Value value = *figure ? summary_figure(whole, figure) : *whole;
        series_add(page->lasting, series, names[i], value_figure(&value) * factor);
    }
}

static void keep_series(Page *page, Section *section, const Result *result) {
    const char **names = arena_array(page->scratch, const char *, result->rows.count);
    for (size_t i = 0; i < result->rows.count; i++)
        names[i] = key_text(page->scratch, &result->key_names, result->key_units,
                            &result->rows.items[i].key, 1);
    // A few events in a run's short last window would make a rate of any size.
    bool is_short = result->duration <= result->period / 4;
    size_t index = 0;
    for (size_t i = 0; i < result->column_count; i++) {
        const PlanColumn *column = &result->columns[i];
        for (const char *const *figure = figures_followed(column); *figure; figure++, index++) {
            if (index == section->series.count)
                vec_push(page->lasting, &section->series,
                         new_series(page->lasting, column, *figure));
            if (!is_short || !formula_adds_up(column->formula))
                follow(page, &section->series.items[index], result, names, i, *figure);
        }
    }
}

void html_keep_result(Page *page, const Result *result) {
    Section *section = html_find_section(page, result->query, result->id);
    size_t flame_count = 0;
    for (size_t i = 0; result->is_by_stack && i < result->column_count; i++)
        flame_count += result_has_flame(result, i);
    if (flame_count)
        drawings_add(page, result);
    if (flame_count < result->column_count)
        add_to_totals(page, section, result);
    if (!result->is_by_stack)
        keep_series(page, section, result);
}

// ---- Maps

static void add_map_table(Canvas *out, const Result *map) {
    html_add_note(out, "As it last printed.");
    html_open_table(out);
    html_add_key_headings(out, map);
    html_add_heading(out, map->query, value_is_number(map->rows.items[0].values));
    for (size_t shown = 0; shown < map->rows.count && shown < MAX_TABLE_ROWS; shown++) {
        const Row *row = &map->rows.items[map->rows.count - 1 - shown];
        html_open_row(out, !shown);
        html_add_key_cells(out, map, row);
        html_add_cell(out, row->values, UNIT_NONE, true);
    }
    html_close_table(out);
    if (map->rows.count > MAX_TABLE_ROWS)
        html_add_note(out, "Only %d of %zu rows are shown.", MAX_TABLE_ROWS, map->rows.count);
}

void html_keep_map(Page *page, const Result *map) {
    Section *section = html_find_section(page, map->query, 0);
    if (map->is_by_stack && !vec_any(row, &map->rows, row->values->kind != VALUE_INTEGER) &&
        (!map->measure || map_adds_up(map))) {
        drawings_add(page, map);
    } else if (map_adds_up(map)) {
        add_to_totals(page, section, map);
    } else {
        Canvas out = {section->table, .arena = page->scratch};
        out.text.length = 0;
        add_map_table(&out, map);
        section->table = out.text;
    }
}

// ---- Events

static Text *place_of_event(Page *page, Section *section) {
    if (section->event_count < EVENTS_AT_EACH_END)
        return &section->table;
    if (!section->last_rows) {
        section->last_rows = arena_array(page->lasting, Text, EVENTS_AT_EACH_END);
        for (size_t i = 0; i < EVENTS_AT_EACH_END; i++)
            html_own_text(page, &section->last_rows[i]);
    }
    Text *row = &section->last_rows[section->event_count % EVENTS_AT_EACH_END];
    row->length = 0;
    return row;
}

void html_keep_event(Page *page, const Event *event) {
    const Trace *trace = event->trace;
    Section *section = html_find_section(page, trace->query, trace->id);
    Text *place = place_of_event(page, section);
    Canvas out = {*place, .arena = page->scratch};
    if (!section->event_count) {
        html_open_table(&out);
        html_add_heading(&out, "time", false);
        vec_each (column, &trace->columns)
            html_add_heading(&out, column->name, column->is_number);
    }
    html_open_row(&out, !section->event_count++);
    text_add(&out.text, "<td>");
    page_add_time(page, &out.text, event->time, "%H:%M:%S", true, EVENT_DECIMALS);
    text_add(&out.text, "</td>");
    for (size_t i = 0; i < trace->columns.count; i++)
        html_add_cell(&out, &event->values[i], trace->columns.items[i].unit, false);
    *place = out.text;
}
