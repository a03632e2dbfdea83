// A USE report as one line of JSON.
#include "runtime/output/json_fields.h"
#include "runtime/output/sheet.h"

static void add_figure(Text *text, const char *name, double figure) {
    Value value = figure_value(figure);
    json_add_name(text, name);
    json_add_value(text, &value, JSON_FOR_QUERY);
}

static void open_instance(Text *text, const UseRow *row) {
    text_add_char(text, '{');
    json_add_words(text, "resource", resource_name(row->resource));
    json_add_words(text, "instance", row->instance);
}

void json_add_use(Page *page, const UseReport *report) {
    Text *text = page->text;
    text_add(text, "{\"type\":\"use\"");
    json_time_field(page, "start", report->start, TIME_DECIMALS);
    json_seconds_field(text, report->duration);
    text_add(text, ",\"rows\":[");
    vec_each (row, &report->rows) {
        text_add(text, row == report->rows.items ? "" : ",");
        open_instance(text, row);
        add_figure(text, "utilization", row->utilization.mean);
        add_figure(text, "saturation", row->saturation.mean);
        add_figure(text, "errors", row->errors);
        json_add_words(text, "verdict", verdict_name(row->verdict));
        add_figure(text, "utilization_peak", row->utilization.peak);
        add_figure(text, "saturation_peak", row->saturation.peak);
        json_add_words(text, "evidence", row->evidence);
        json_add_readings(page, &row->readings);
        text_add_char(text, '}');
    }
    text_add(text, "],\"lead\":");
    if (report->lead) {
        open_instance(text, report->lead);
        json_add_words(text, "reason", report->reason);
        json_add_words(text, "next", report->next);
    }
    text_add(text, report->lead ? "}}\n" : "null}\n");
}
