// The CSV format, and in it the lines of queries and maps.
#include "results/formats/csv/csv.h"

#include "results/model/plain.h"

static void add_bars(const CsvRow *row, const Result *result, const PlanColumn *column,
                     const Histogram *histogram) {
    Bars bars = histogram_bars(row->page->scratch, histogram, result->is_map);
    vec_each (bar, &bars)
        csv_add_line(row,
                     (CsvLine){column->name, "bar",
                               bar->is_open_below ? NULL_VALUE : integer_value(bar->range.min),
                               bar->is_open_above ? NULL_VALUE : integer_value(bar->range.max),
                               integer_value(bar->count / (result->is_map ? result->divisor : 1)),
                               column->unit});
}

// Each column of the heat map is a short window of its own.
static void add_cells(CsvRow row, const char *measure, const Tally *tally, Unit unit) {
    const Timeline *timeline = tally->timeline;
    row.time = 0;
    row.duration = timeline_columns(timeline).width * HEAT_TICK;
    vec_each (cell, &timeline->cells) {
        if (row.time != timeline->origin + cell->tick * HEAT_TICK) {
            row.time = timeline->origin + cell->tick * HEAT_TICK;
            csv_open_row(&row);
        }
        Range band =
            band_of(tally->scale, scale_bucket_range(tally->scale, cell->bucket).min, BAND_BITS);
        csv_add_line(&row, (CsvLine){measure, "cell", integer_value(band.min),
                                     integer_value(band.max), integer_value(cell->count), unit});
    }
}

// So is each interval of a series.
static void add_points(CsvRow row, const char *measure, const ValueList *points,
                       uint64_t interval) {
    row.duration = interval;
    for (size_t i = 0; i < points->count; i++) {
        row.time = (uint64_t)points->items[i].list.items[0].integer;
        csv_open_row(&row);
        csv_add_line(&row, (CsvLine){measure, .value = points->items[i].list.items[1]});
    }
}

static void add_value(const CsvRow *row, const Result *result, const PlanColumn *column,
                      const Value *value) {
    if (value_is_summary(value)) {
        // A map keeps too little for its figures to be right.
        Figures figures = result->is_map ? (Figures){0} : summary_figures(value, column->unit);
        vec_each (figure, &figures)
            csv_add_line(row, (CsvLine){column->name, figure->name, .value = figure->value,
                                        .unit = figure->unit});
        const Histogram *histogram = &value->histogram;
        if (value->kind == VALUE_HISTOGRAM)
            add_bars(row, result, column, histogram);
        if (histogram->is_heat_map && histogram->tally->timeline)
            add_cells(*row, column->name, histogram->tally, column->unit);
    } else if (result->series_interval) {
        add_points(*row, column->name, &value->list, result->series_interval);
    } else if (value->kind == VALUE_RECORD) {
        for (size_t i = 0; i < value->list.count; i++)
            csv_add_line(
                row, (CsvLine){column->name, value->list.names[i], .value = value->list.items[i]});
    } else {
        csv_add_line(row, (CsvLine){column->name, .value = *value, .unit = column->unit});
    }
}

static void add_result(Page *page, const Result *result) {
    CsvRow window = {page, "result", result->query, result->start, .duration = result->duration};
    if (result->is_map)
        window = (CsvRow){page, "map", .query = result->query};
    CsvRow out = window;
    out.key_names = result->key_names;
    result_each_row (row, result) {
        out.number++;
        out.keys = row->key.list;
        csv_open_row(&out);
        for (size_t i = 0; i < result->column_count; i++)
            add_value(&out, result, &result->columns[i], &row->values[i]);
        csv_add_words(&out, "partial", NULL, row->is_partial ? "true" : NULL);
    }
    csv_add_omitted(window, result->omitted);
}

// What has no unit, such as a name or a pid, tells which event it was.
static void add_event(Page *page, const Event *event) {
    const Trace *trace = event->trace;
    CsvField *fields = arena_array(page->scratch, CsvField, trace->columns.count);
    for (size_t i = 0; i < trace->columns.count; i++) {
        const TraceColumn *column = &trace->columns.items[i];
        fields[i] =
            (CsvField){column->name, event->values[i], column->unit, unit_is_none(column->unit)};
    }
    CsvRow row = {page, "event", trace->query, event->time, .number = trace->event_count + 1};
    csv_add_fields(&row, fields, trace->columns.count);
}

static void add_end(Page *page, const RunEnd *end) {
    Figures lost = losses_figures(&end->lost);
    CsvRow row = {page, "lost", .duration = end->duration};
    csv_open_row(&row);
    vec_each (figure, &lost)
        if (figure->value.integer)
            csv_add_line(&row, (CsvLine){figure->name, .value = figure->value});
    csv_add_words(&row, "end", NULL, end->lost.is_end_missing ? "missing" : NULL);
}

const OutputFormat csv_format = {
    .name = "csv",
    .endings = {".csv"},
    .is_verbatim = true,
    .frames_every_run = true,
    .start = csv_add_header,
    .end = add_end,
    .result = add_result,
    .event = add_event,
    .map = add_result,
    .use = csv_add_use,
    .check = csv_add_check,
    .finding = csv_add_finding,
    .table = csv_add_table,
};
