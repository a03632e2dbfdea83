// The text format, and in it what blocks print, which is laid out as bpftrace does.
#include "results/formats/text/text.h"

#include "base/numbers.h"

enum { LABEL_WIDTH = 16, COUNT_WIDTH = 8, BAR_WIDTH = 52 };

static void add_edge(Text *text, const Histogram *histogram, Wide edge) {
    const Scale *scale = histogram->tally->scale;
    Wide step = scale->step;
    if (scale->kind != SCALE_LINEAR)
        step = edge > UINT64_MAX ? edge : scale_bar_of(scale, edge).min >> histogram->bar_bits;
    text_add_binary_multiple(text, edge, step);
}

static void add_label(Text *text, const Histogram *histogram, const Bar *bar) {
    text_add(text, bar->is_open_below ? "(..." : "[");
    if (!bar->is_open_below)
        add_edge(text, histogram, bar->range.min);
    if (bar->is_open_above) {
        text_add(text, ", ...)");
    } else if (bar->range.min == bar->range.max && histogram->tally->scale->kind != SCALE_LINEAR) {
        text_add_char(text, ']');
    } else {
        text_add(text, ", ");
        add_edge(text, histogram, bar->range.max + 1);
        text_add_char(text, ')');
    }
}

static void add_bars(Page *page, const Histogram *histogram, uint64_t divisor) {
    Text *text = page->text;
    Bars bars = tally_block_bars(page->scratch, histogram->tally, histogram->bar_bits);
    uint64_t tallest = bars_tallest(&bars);
    vec_each (bar, &bars) {
        size_t start = text->length;
        add_label(text, histogram, bar);
        page_align(page, start, LABEL_WIDTH, false);
        start = text->length;
        text_add_integer(text, bar->count / divisor);
        page_align(page, start, COUNT_WIDTH, true);
        size_t length = (size_t)((Wide)bar->count * BAR_WIDTH / tallest);
        text_add(text, " |");
        text_repeat(text, "@", length);
        text_repeat(text, " ", BAR_WIDTH - length);
        text_add(text, "|\n");
    }
}

static void add_map(Page *page, const Result *map) {
    Text *text = page->text;
    result_each_row (row, map) {
        text_add(text, map->query);
        if (row->key.list.count) {
            text_add_char(text, '[');
            text_add_items(text, &row->key.list, ", ");
            text_add_char(text, ']');
        }
        if (row->values->kind == VALUE_HISTOGRAM) {
            text_add(text, ":\n");
            add_bars(page, &row->values->histogram, map->divisor);
        } else if (map->series_interval) {
            text_add(text, ":\n");
            page_add_plot(page, &row->values->list, map->series_interval);
        } else {
            text_add(text, ": ");
            text_add_value(text, row->values);
        }
        text_add_char(text, '\n');
    }
}

static void add_value(Page *page, const Value *value) {
    text_add_value(page->text, value);
    text_add_char(page->text, '\n');
}

static void add_message(Page *page, const Message *message) {
    text_append(page->text, message->text.bytes, message->text.length);
    if (message->kind == MESSAGE_JOIN)
        text_add_char(page->text, '\n');
}

const OutputFormat text_format = {
    .name = "text",
    .endings = {".txt"},
    .is_verbatim = true,
    .keeps_runs_apart = true,
    .result = text_add_result,
    .event = text_add_event,
    .check = text_add_check,
    .map = add_map,
    .value = add_value,
    .message = add_message,
    .use = text_add_use,
    .table = text_add_table,
    .finding = text_add_finding,
    .before_last_maps = "\n\n",
};
