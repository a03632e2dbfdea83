// The lines of a query's JSON, which is also the saved format: docs/guide/saved-runs.md.
//
// Percentiles, averages and arithmetic cannot be merged from their values. So a result's "columns"
// say how each value follows from numbered tallies, and each row's "tallies" hold those that its
// "values" do not already give in full.
#include "results/formats/json/fields.h"
#include "results/model/explanation.h"
#include "results/model/formula.h"
#include "results/model/plain.h"

static void add_job_end(Text *text, JobEnd job) {
    if (job.has_ended)
        json_integer_field(text, "exit_status", job.exit_status);
}

static void add_params(Text *text, const PlanParams *params) {
    json_open_field(text, "params", '{');
    vec_each (param, params)
        json_string_field(text, param->name, param->value);
    text_add_char(text, '}');
}

static void add_parts(Text *text, const RunParts *parts) {
    json_open_field(text, "runs", '[');
    vec_each (part, parts) {
        json_open_item(text);
        json_string_field(text, "id", part->id);
        json_seconds_field(text, part->duration);
        add_job_end(text, part->job);
        text_add_char(text, '}');
    }
    text_add_char(text, ']');
}

void json_add_start(Page *page, const RunStart *start) {
    Text *text = page->text;
    page->is_of_blocks = start->is_of_blocks;
    if (page->is_of_blocks && !page->is_saved)
        return;
    text_add(text, "{\"type\":\"run\"");
    json_integer_field(text, "format", SAVED_FORMAT);
    json_string_field(text, "version", start->version);
    json_string_field(text, "host", start->host);
    json_string_field(text, "kernel", start->kernel);
    json_time_field(page, "start", start->start, 0);
    json_string_field(text, "program", start->program);
    json_flag_field(text, "blocks_only", start->is_of_blocks);
    if (start->hosts.count)
        json_strings_field(text, "hosts", &start->hosts);
    json_optional_field(text, "id", start->id);
    json_optional_field(text, "target", start->settings.target);
    if (start->settings.params.count)
        add_params(text, &start->settings.params);
    if (start->parts.count)
        add_parts(text, &start->parts);
    text_add(text, "}\n");
}

void json_add_end(Page *page, const RunEnd *end) {
    Text *text = page->text;
    if (end->lost.is_end_missing || (page->is_of_blocks && !page->is_saved))
        return;
    text_add(text, "{\"type\":\"end\"");
    json_seconds_field(text, end->duration);
    add_job_end(text, end->job);
    json_losses_field(text, &end->lost);
    if (end->lost.advice.count)
        json_strings_field(text, "advice", &end->lost.advice);
    text_add(text, "}\n");
}

static void add_trace_columns(Page *page, const Trace *trace) {
    Text *text = page->text;
    json_open_field(text, "columns", '[');
    vec_each (column, &trace->columns) {
        json_open_item(text);
        json_string_field(text, "name", column->name);
        json_unit_field(page, "unit", column->unit);
        json_flag_field(text, "numeric", column->is_number);
        json_integer_field(text, "width", column->width);
        text_add_char(text, '}');
    }
    text_add_char(text, ']');
}

static void add_place(Text *text, const EventPlace *place) {
    json_open_field(text, "place", '{');
    json_integer_field(text, "pid", place->pid);
    json_integer_field(text, "tid", place->tid);
    json_string_field(text, "comm", place->comm);
    json_integer_field(text, "end", place->end);
    if (place->is_queued)
        json_integer_field(text, "queue", place->queue);
    text_add_char(text, '}');
}

void json_add_event(Page *page, const Event *event) {
    Text *text = page->text;
    const Trace *trace = event->trace;
    const char **names = NULL;
    text_add(text, "{\"type\":\"event\"");
    json_integer_field(text, "id", trace->id);
    json_string_field(text, "query", trace->query);
    json_time_field(page, "time", event->time, TIME_DECIMALS);
    json_open_field(text, "values", '{');
    for (size_t i = 0; i < trace->columns.count; i++) {
        json_value_field(text, trace->columns.items[i].name, event->values[i]);
        if (event->values[i].kind < VALUE_ARRAY)
            continue;
        names = names ? names : arena_array(page->scratch, const char *, trace->columns.count);
        names[i] = trace->columns.items[i].name;
    }
    text_add_char(text, '}');
    if (names)
        json_add_footnotes(text, names, event->values, trace->columns.count);
    if (event->place)
        add_place(text, event->place);
    if (!trace->event_count)
        add_trace_columns(page, trace);
    text_add(text, "}\n");
}

static bool is_shown_whole(const Result *result, const Tally *tally, size_t index) {
    bool has_buckets = tally->scale->kind != SCALE_NONE;
    for (size_t i = 0; !tally->has_rate && i < result->column_count; i++) {
        const Formula *formula = result->columns[i].formula;
        MeasureKind kind = formula->measure.kind;
        if (formula->kind != FORMULA_MEASURE || formula->measure.accumulator != (int)index)
            continue;
        if (formula_is_chart(formula) || (kind == MEASURE_STATS && !has_buckets) ||
            (kind == MEASURE_COUNT && !has_buckets && !tally->has_sum && !tally->has_min &&
             !tally->has_max))
            return true;
    }
    return false;
}

static void add_tallies(Text *text, const Result *result, const Row *row) {
    size_t start = text->length;
    for (size_t i = 0; i < result->tally_count; i++) {
        if (is_shown_whole(result, &row->tallies[i], i))
            continue;
        text_printf(text, "%s\"%zu\":{", text->length == start ? ",\"tallies\":{" : ",", i);
        json_add_tally(text, &row->tallies[i]);
        text_add_char(text, '}');
    }
    if (text->length > start)
        text_add_char(text, '}');
}

static void add_row(Page *page, const Result *result, const Row *row) {
    Text *text = page->text;
    json_open_item(text);
    json_record_field(text, "key", &result->key_names, row->key.list.items);
    json_open_field(text, "values", '{');
    for (size_t i = 0; i < result->column_count; i++) {
        const Value *value = &row->values[i];
        if (value_is_summary(value))
            json_summary_field(page, result->columns[i].name, value);
        else
            json_value_field(text, result->columns[i].name, *value);
    }
    text_add_char(text, '}');
    json_integer_field(text, "events", row->updates);
    json_flag_field(text, "partial", row->is_partial);
    json_add_footnotes(text, result->key_names.items, row->key.list.items, result->key_names.count);
    add_tallies(text, result, row);
    text_add_char(text, '}');
}

// For whoever reads it; useq works it out again from the rows.
static void add_explanation(Page *page, const Result *result) {
    ResultTable table = explanation_table(page->scratch, result);
    json_open_field(page->text, "explanation", '[');
    vec_each (row, &table.rows) {
        json_open_item(page->text);
        for (size_t i = 0; i < table.columns.count; i++)
            json_value_field(page->text, table.columns.items[i].name, (*row)[i]);
        text_add_char(page->text, '}');
    }
    text_add_char(page->text, ']');
}

void json_add_result(Page *page, const Result *result) {
    Text *text = page->text;
    text_add(text, "{\"type\":\"result\"");
    json_integer_field(text, "id", result->id);
    json_string_field(text, "query", result->query);
    json_time_field(page, "start", result->start, TIME_DECIMALS);
    json_seconds_field(text, result->duration);
    if (result->period)
        json_integer_field(text, "every", result->period);
    json_integer_field(text, "omitted", result->omitted);
    json_flag_field(text, "partial", result->is_partial);
    json_flag_field(text, "difference", result->is_difference);
    json_add_layout(page, result, result->rows.count ? result->rows.items[0].tallies : NULL);
    if (result->is_explanation)
        add_explanation(page, result);
    else
        json_add_functions(page, result);
    json_open_field(text, "rows", '[');
    result_each_row (row, result)
        add_row(page, result, row);
    text_add(text, "]}\n");
}
