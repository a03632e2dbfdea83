// The JSON format, and in it the lines that blocks print, which are bpftrace's.
#include "results/formats/json/json.h"

#include "base/numbers.h"

static void open_line(Text *text, const char *type) {
    text_add(text, "{\"type\": \"");
    text_add(text, type);
    text_add(text, "\", \"data\": ");
}

static void add_edge(Text *text, const char *name, Wide edge) {
    text_printf(text, "\"%s\": ", name);
    text_add_integer(text, edge);
    text_add(text, ", ");
}

static void add_bars(Page *page, const Histogram *histogram, uint64_t divisor) {
    Text *text = page->text;
    Bars bars = tally_block_bars(page->scratch, histogram->tally, histogram->bar_bits);
    text_add_char(text, '[');
    vec_each (bar, &bars) {
        text_add(text, bar == bars.items ? "{" : ", {");
        if (!bar->is_open_below)
            add_edge(text, "min", bar->range.min);
        if (!bar->is_open_above)
            add_edge(text, "max", bar->range.max);
        text_add(text, "\"count\": ");
        text_add_integer(text, bar->count / divisor);
        text_add_char(text, '}');
    }
    text_add_char(text, ']');
}

static void add_points(Page *page, const ValueList *points) {
    Text *text = page->text;
    text_add_char(text, '[');
    for (size_t i = 0; i < points->count; i++) {
        const Value *point = points->items[i].list.items;
        text_printf(text, "%s{\"interval_start\": \"", i ? ", " : "");
        page_add_time(page, text, (uint64_t)point[0].integer, "%Y-%m-%dT%H:%M:%S", false, 9);
        text_add(text, "Z\", \"value\": ");
        text_add_integer(text, point[1].integer);
        text_add_char(text, '}');
    }
    text_add_char(text, ']');
}

static const char *map_type(const Result *map) {
    if (map->series_interval)
        return "tseries";
    if (map->rows.items[0].values->kind == VALUE_HISTOGRAM)
        return "hist";
    MeasureKind kind = map->columns->formula->measure.kind;
    return kind == MEASURE_AVG || kind == MEASURE_STATS ? "stats" : "map";
}

static void add_map(Page *page, const Result *map) {
    Text *text = page->text, key = {0};
    bool is_keyed = map->rows.items[0].key.list.count > 0;
    open_line(text, map_type(map));
    text_add_char(text, '{');
    json_add_string(text, map->query);
    text_add(text, is_keyed ? ": {" : ": ");
    const char *separator = "";
    result_each_row (row, map) {
        if (is_keyed) {
            text_add(text, separator);
            separator = ", ";
            key.length = 0;
            text_add_items(&key, &row->key.list, ",");
            json_add_bytes(text, (Bytes){key.bytes, key.length});
            text_add(text, ": ");
        }
        if (row->values->kind == VALUE_HISTOGRAM)
            add_bars(page, &row->values->histogram, map->divisor);
        else if (map->series_interval)
            add_points(page, &row->values->list);
        else
            json_add_value(text, row->values, JSON_FOR_BLOCK);
    }
    text_add(text, is_keyed ? "}}}\n" : "}}\n");
    text_free(&key);
}

static void add_value(Page *page, const Value *value) {
    open_line(page->text, "value");
    json_add_value(page->text, value, JSON_FOR_BLOCK);
    text_add(page->text, "}\n");
}

const char *const message_types[] = {
    [MESSAGE_PRINTF] = "printf", [MESSAGE_TIME] = "time",      [MESSAGE_CAT] = "cat",
    [MESSAGE_JOIN] = "join",     [MESSAGE_SYSTEM] = "syscall", NULL};

static void add_message(Page *page, const Message *message) {
    open_line(page->text, message_types[message->kind]);
    json_add_bytes(page->text, message->text);
    text_add(page->text, "}\n");
}

static void add_complaint(Page *page, const Complaint *complaint) {
    Text *text = page->text;
    text_printf(text, "{\"type\": \"%s\", \"msg\": ", complaint->is_error ? "errorf" : "warnf");
    json_add_bytes(text, complaint->text);
    text_add(text, ", \"filename\": ");
    json_add_string(text, complaint->file);
    text_printf(text, ", \"line\": %u, \"col\": %u}\n", complaint->line, complaint->column);
}

const OutputFormat json_format = {
    .name = "json",
    .endings = {".json", ".jsonl", ".ndjson"},
    .explanations = EXPLANATIONS_AS_ROWS,
    .is_verbatim = true,
    .keeps_runs_apart = true,
    .start = json_add_start,
    .end = json_add_end,
    .result = json_add_result,
    .event = json_add_event,
    .check = json_add_check,
    .map = add_map,
    .value = add_value,
    .message = add_message,
    .complaint = add_complaint,
    .use = json_add_use,
    .table = json_add_table,
    .finding = json_add_finding,
};
