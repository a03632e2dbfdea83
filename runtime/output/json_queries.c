// The lines of a query's JSON, which is also the saved format.
//
// Percentiles, averages and arithmetic cannot be merged from their values. So a result's "columns"
// say how each value follows from numbered tallies, and each row's "tallies" hold those that its
// "values" do not already give in full.
#include "runtime/output/json.h"
#include "runtime/output/numbers.h"

enum { FORMAT_VERSION = 1, TIME_DECIMALS = 6 };

static void add_string_field(Text *text, const char *name, const char *string) {
    json_add_name(text, name);
    json_add_string(text, string);
}

static void add_integer_field(Text *text, const char *name, Wide integer) {
    json_add_name(text, name);
    text_add_integer(text, integer);
}

static void add_value_field(Text *text, const char *name, const Value *value) {
    json_add_name(text, name);
    json_add_value(text, value, JSON_FOR_QUERY);
}

static void open_field(Text *text, const char *name, char bracket) {
    json_add_name(text, name);
    text_add_char(text, bracket);
}

static void add_time_field(Page *page, const char *name, uint64_t time, int decimals) {
    open_field(page->text, name, '"');
    page_add_time(page, time, "%Y-%m-%dT%H:%M:%S", false, decimals);
    text_add(page->text, "Z\"");
}

static void add_seconds(Text *text, uint64_t duration) {
    json_add_name(text, "seconds");
    text_printf(text, "%llu.%09llu", duration / NANOSECONDS_PER_SECOND,
                duration % NANOSECONDS_PER_SECOND);
}

void json_add_start(Page *page, const RunStart *start) {
    Text *text = page->text;
    text_add(text, "{\"type\":\"run\"");
    add_integer_field(text, "format", FORMAT_VERSION);
    add_string_field(text, "version", USEQ_VERSION);
    add_string_field(text, "host", start->host);
    add_string_field(text, "kernel", start->kernel);
    add_time_field(page, "start", start->start, 0);
    add_string_field(text, "program", start->program);
    text_add(text, "}\n");
}

void json_add_end(Page *page, const RunEnd *end) {
    Text *text = page->text;
    Value probes = end->lost.probes_are_unknown ? NULL_VALUE : integer_value(end->lost.probes);
    text_add(text, "{\"type\":\"end\"");
    add_seconds(text, end->duration);
    open_field(text, "lost", '{');
    add_integer_field(text, "events", end->lost.events);
    add_integer_field(text, "keys", end->lost.keys);
    add_integer_field(text, "stacks", end->lost.stacks);
    add_value_field(text, "probes", &probes);
    add_integer_field(text, "unpaired", end->lost.unpaired);
    text_add(text, "}}\n");
}

void json_add_event(Page *page, const Event *event) {
    Text *text = page->text;
    const Trace *trace = event->trace;
    text_add(text, "{\"type\":\"event\"");
    add_string_field(text, "query", trace->query);
    add_time_field(page, "time", event->time, TIME_DECIMALS);
    open_field(text, "values", '{');
    for (size_t i = 0; i < trace->columns.count; i++)
        add_value_field(text, trace->columns.items[i].name, &event->values[i]);
    text_add(text, "}}\n");
}

static void end_bucket(Text *text, Range range, uint64_t count) {
    add_integer_field(text, "min", range.min);
    add_integer_field(text, "max", range.max);
    add_integer_field(text, "count", count);
    text_add_char(text, '}');
}

// The outer buckets of a linear scale have no edge of their own, so they end at the extremes.
static void add_buckets(Text *text, const Tally *tally, const Tally *extremes) {
    const Scale *scale = tally->scale;
    open_field(text, "buckets", '[');
    vec_each (bucket, &tally->buckets) {
        Range range = scale_bucket_range(scale, bucket->index);
        if (scale->kind == SCALE_LINEAR && range.max < scale->low && extremes->has_min)
            range.min = extremes->min;
        if (scale->kind == SCALE_LINEAR && range.min >= scale->high && extremes->has_max)
            range.max = extremes->max;
        text_add(text, bucket == tally->buckets.items ? "{" : ",{");
        end_bucket(text, range, bucket->count);
    }
    text_add_char(text, ']');
}

// `stats` has the names that it has in a block.
static const char *figure_name(const Value *summary, const char *name) {
    if (summary->kind == VALUE_STATS)
        return equal(name, "sum") ? "total" : equal(name, "avg") ? "average" : name;
    return equal(name, "p99.9") ? "p999" : name;
}

static void add_cells(Page *page, const Tally *tally) {
    Text *text = page->text;
    const Timeline *timeline = tally->timeline;
    TimeColumns columns = timeline_columns(timeline);
    add_time_field(page, "start", timeline->origin + columns.first * HEAT_TICK, TIME_DECIMALS);
    add_integer_field(text, "step", (Wide)columns.width * HEAT_TICK);
    add_integer_field(text, "columns", columns.count);
    open_field(text, "cells", '[');
    vec_each (cell, &timeline->cells) {
        Wide value = scale_bucket_range(tally->scale, cell->bucket).min;
        text_add(text, cell == timeline->cells.items ? "{" : ",{");
        add_integer_field(text, "column", (cell->tick - columns.first) / columns.width);
        end_bucket(text, band_of(tally->scale, value, BAND_BITS), cell->count);
    }
    text_add_char(text, ']');
}

static void add_summary(Page *page, const char *name, const Value *summary) {
    Text *text = page->text;
    Figure figures[MOST_FIGURES];
    size_t count = summary_figures(summary, figures);
    const Tally *tally = summary->histogram.tally;
    open_field(text, name, '{');
    for (size_t i = 0; i < count; i++)
        add_value_field(text, figure_name(summary, figures[i].name), &figures[i].value);
    if (summary->kind == VALUE_HISTOGRAM)
        add_buckets(text, tally, tally->has_min ? tally : summary->histogram.fine);
    if (summary->histogram.is_heat_map)
        add_cells(page, tally);
    text_add_char(text, '}');
}

static void add_tally(Text *text, const Tally *tally) {
    text_add_char(text, '{');
    add_integer_field(text, "count", tally->count);
    if (tally->has_sum)
        add_integer_field(text, "sum", tally->sum);
    if (tally->has_min && tally->count)
        add_integer_field(text, "min", tally->min);
    if (tally->has_max && tally->count)
        add_integer_field(text, "max", tally->max);
    if (tally->scale->kind != SCALE_NONE)
        add_buckets(text, tally, tally);
    text_add_char(text, '}');
}

// Marks in `needed` the tallies that rows must carry.
static void add_measure(Text *text, const PlanMeasure *measure, bool is_operand, bool *needed) {
    static const struct {
        const char *name;
        bool merges_by_value;
    } kinds[] = {
        [MEASURE_COUNT] = {"count", true},     [MEASURE_RATE] = {"rate", false},
        [MEASURE_SUM] = {"sum", true},         [MEASURE_AVG] = {"avg", false},
        [MEASURE_MIN] = {"min", true},         [MEASURE_MAX] = {"max", true},
        [MEASURE_STATS] = {"stats", true},     [MEASURE_HIST] = {"hist", true},
        [MEASURE_LHIST] = {"lhist", true},     [MEASURE_QUANTILE] = {"quantile", false},
        [MEASURE_HEATMAP] = {"heatmap", true},
    };
    add_string_field(text, "measure", kinds[measure->kind].name);
    if (measure->kind == MEASURE_QUANTILE)
        text_printf(text, ",\"quantile\":%.15g", measure->quantile);
    int tally = kinds[measure->kind].merges_by_value && !is_operand ? NONE : measure->accumulator;
    if (measure->kind == MEASURE_LHIST)
        tally = measure->fine_accumulator;
    if (tally != NONE) {
        add_integer_field(text, "tally", tally);
        needed[tally] = true;
    }
}

static void add_formula(Text *text, const Formula *formula, bool is_operand, bool *needed) {
    static const char operators[] = {[FORMULA_ADD] = '+',
                                     [FORMULA_SUBTRACT] = '-',
                                     [FORMULA_MULTIPLY] = '*',
                                     [FORMULA_DIVIDE] = '/'};
    text_add_char(text, '{');
    if (formula->kind == FORMULA_MEASURE) {
        add_measure(text, &formula->measure, is_operand, needed);
    } else if (formula->kind == FORMULA_NUMBER) {
        json_add_name(text, "number");
        text_add_real(text, formula->number);
    } else {
        text_printf(text, "\"operator\":\"%c\",\"left\":", operators[formula->kind]);
        add_formula(text, formula->left, true, needed);
        json_add_name(text, "right");
        add_formula(text, formula->right, true, needed);
    }
    text_add_char(text, '}');
}

static void add_row(Page *page, const Result *result, const Row *row, const bool *needed) {
    Text *text = page->text;
    text_add(text, "{\"key\":{");
    for (size_t i = 0; i < result->key_names.count; i++)
        add_value_field(text, result->key_names.items[i], &row->key.list.items[i]);
    text_add(text, "},\"values\":{");
    for (size_t i = 0; i < result->column_count; i++) {
        const Value *value = &row->values[i];
        if (value->kind == VALUE_HISTOGRAM || value->kind == VALUE_STATS)
            add_summary(page, result->columns[i].name, value);
        else
            add_value_field(text, result->columns[i].name, value);
    }
    const char *before = "},\"tallies\":{";
    for (size_t i = 0; i < result->tally_count; i++) {
        if (!needed[i])
            continue;
        text_printf(text, "%s\"%zu\":", before, i);
        add_tally(text, &row->tallies[i]);
        before = ",";
    }
    text_add(text, "}}");
}

static void add_unit(Page *page, const char *name, Unit unit) {
    if (!unit_is_none(unit))
        add_string_field(page->text, name, unit_symbol(page->scratch, unit));
}

void json_add_result(Page *page, const Result *result) {
    Text *text = page->text;
    text_add(text, "{\"type\":\"result\"");
    add_integer_field(text, "id", result->id);
    add_string_field(text, "query", result->query);
    add_time_field(page, "start", result->start, TIME_DECIMALS);
    add_seconds(text, result->duration);
    add_integer_field(text, "omitted", result->omitted);

    open_field(text, "units", '{');
    for (size_t i = 0; i < result->key_names.count; i++)
        add_unit(page, result->key_names.items[i], result->key_units[i]);
    for (size_t i = 0; i < result->column_count; i++)
        add_unit(page, result->columns[i].name, result->columns[i].unit);

    bool *needed = arena_array(page->scratch, bool, result->tally_count);
    text_add(text, "},\"columns\":{");
    for (size_t i = 0; i < result->column_count; i++) {
        json_add_name(text, result->columns[i].name);
        add_formula(text, result->columns[i].formula, false, needed);
    }

    text_add(text, "},\"rows\":[");
    vec_each (row, &result->rows) {
        if (row != result->rows.items)
            text_add_char(text, ',');
        add_row(page, result, row, needed);
    }
    text_add(text, "]}\n");
}
