// The CSV format, and in it the lines of queries and maps.
#include "results/formats/csv/csv.h"

#include "base/numbers.h"
#include "results/model/plain.h"

static void add_bars(const CsvRow *row, const char *measure, const Bars *bars, Unit unit,
                     uint64_t divisor) {
    vec_each (bar, bars)
        csv_add_line(row, (CsvLine){measure, "bar",
                                    bar->is_open_below ? NULL_VALUE : integer_value(bar->range.min),
                                    bar->is_open_above ? NULL_VALUE : integer_value(bar->range.max),
                                    integer_value(bar->count / divisor), unit});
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

static void add_summary(const CsvRow *row, const PlanColumn *column, const Value *summary) {
    Figure figures[MAX_FIGURES];
    size_t count = summary_figures(summary, figures);
    for (size_t i = 0; i < count; i++)
        csv_add_line(row, (CsvLine){column->name, figures[i].name, .value = figures[i].value,
                                    .unit = i ? column->unit : UNIT_NONE});
    if (summary->kind != VALUE_HISTOGRAM)
        return;
    const Tally *tally = summary->histogram.tally;
    Bars bars = tally_bars(row->page->scratch, tally);
    add_bars(row, column->name, &bars, column->unit, 1);
    if (summary->histogram.is_heat_map && tally->timeline)
        add_cells(*row, column->name, tally, column->unit);
}

static void add_result(Page *page, const Result *result) {
    CsvRow window = {page, "result", result->query, result->start, .duration = result->duration};
    CsvRow out = window;
    out.key_names = result->key_names;
    vec_each (row, &result->rows) {
        out.number++;
        out.keys = row->key.list;
        csv_open_row(&out);
        for (size_t i = 0; i < result->column_count; i++) {
            const PlanColumn *column = &result->columns[i];
            const Value *value = &row->values[i];
            if (value_is_summary(value))
                add_summary(&out, column, value);
            else
                csv_add_line(&out, (CsvLine){column->name, .value = *value, .unit = column->unit});
        }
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

static void add_map(Page *page, const Result *map) {
    CsvRow out = {page, "map", .query = map->query};
    vec_each (row, &map->rows) {
        const Value *value = row->values;
        out.number++;
        out.keys = row->key.list;
        csv_open_row(&out);
        if (value->kind == VALUE_HISTOGRAM) {
            Bars bars =
                tally_block_bars(page->scratch, value->histogram.tally, value->histogram.bar_bits);
            add_bars(&out, map->query, &bars, UNIT_NONE, map->divisor);
        } else if (value->kind == VALUE_RECORD) {
            for (size_t i = 0; i < value->list.count; i++)
                csv_add_line(&out, (CsvLine){map->query, value->list.names[i],
                                             .value = value->list.items[i]});
        } else {
            csv_add_line(&out, (CsvLine){map->query, .value = *value});
        }
    }
    csv_add_omitted((CsvRow){page, .query = map->query}, map->omitted);
}

static void add_start(Page *page, const RunStart *start) {
    (void)start;
    csv_add_header(page);
}

static void add_end(Page *page, const RunEnd *end) {
    Figure lost[LOSS_KINDS];
    losses_figures(&end->lost, lost);
    CsvRow row = {page, "lost", .duration = end->duration};
    csv_open_row(&row);
    for (size_t i = 0; i < LOSS_KINDS; i++)
        if (lost[i].value.integer)
            csv_add_line(&row, (CsvLine){lost[i].name, .value = lost[i].value});
    csv_add_words(&row, "end", NULL, end->lost.is_end_missing ? "missing" : NULL);
}

const OutputFormat csv_format = {
    .name = "csv",
    .endings = {".csv"},
    .is_verbatim = true,
    .frames_every_run = true,
    .start = add_start,
    .end = add_end,
    .result = add_result,
    .event = add_event,
    .map = add_map,
    .use = csv_add_use,
    .check = csv_add_check,
    .finding = csv_add_finding,
    .table = csv_add_table,
};
