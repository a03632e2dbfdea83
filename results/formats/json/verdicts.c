// USE reports, checks, findings and tables, each as one line of JSON.
#include <inttypes.h>

#include "results/formats/json/fields.h"
#include "results/model/table.h"

// The members "readings" and "units".
static void add_readings(Page *page, const Readings *readings) {
    Text *text = page->text;
    json_open_field(text, "readings", '{');
    vec_each (reading, readings)
        json_value_field(text, reading->name, figure_value(reading->value));
    text_add(text, "},\"units\":{");
    vec_each (reading, readings)
        json_unit_field(page, reading->name, reading->unit);
    text_add_char(text, '}');
}

static void add_instance(Text *text, const UseRow *row) {
    json_string_field(text, "resource", resource_name(row->resource));
    json_string_field(text, "instance", row->instance);
}

void json_add_use(Page *page, const UseReport *report) {
    Text *text = page->text;
    text_add(text, "{\"type\":\"use\"");
    json_time_field(page, "start", report->start, TIME_DECIMALS);
    json_seconds_field(text, report->duration);
    text_add(text, ",\"rows\":[");
    vec_each (row, &report->rows) {
        json_open_item(text);
        add_instance(text, row);
        json_value_field(text, "utilization", figure_value(row->utilization.mean));
        json_value_field(text, "saturation", figure_value(row->saturation.mean));
        json_value_field(text, "errors", figure_value(row->errors));
        json_string_field(text, "verdict", verdict_name(row->verdict));
        json_value_field(text, "utilization_peak", figure_value(row->utilization.peak));
        json_value_field(text, "saturation_peak", figure_value(row->saturation.peak));
        json_string_field(text, "evidence", row->evidence);
        add_readings(page, &row->readings);
        text_add_char(text, '}');
    }
    text_add(text, report->lead ? "],\"lead\":{" : "],\"lead\":");
    if (report->lead) {
        add_instance(text, report->lead);
        json_string_field(text, "reason", report->reason);
        json_string_field(text, "next", report->next);
    }
    text_add(text, report->lead ? "}}\n" : "null}\n");
}

void json_add_check(Page *page, const CheckResult *check) {
    Text *text = page->text;
    text_add(text, "{\"type\":\"check\"");
    json_optional_field(text, "query", check->query);
    json_optional_field(text, "name", check->name);
    json_record_field(text, "key", &check->key_names, check->key.list.items);
    json_optional_field(text, "status", check_status_name(check->status));
    json_value_field(text, "value", check->value);
    json_value_field(text, "limit", check->limit);
    json_unit_field(page, "unit", check->unit);
    text_add(text, ",\"units\":{");
    for (size_t i = 0; i < check->key_names.count; i++)
        json_unit_field(page, check->key_names.items[i], check->key_units[i]);
    text_add_char(text, '}');
    json_strings_field(text, "keys", &check->key_names);
    json_add_footnotes(text, check->key_names.items, check->key.list.items, check->key_names.count);
    json_optional_field(text, "reason", check->reason);
    json_optional_field(text, "doc", check->doc);
    text_printf(text, ",\"row\":%" PRIu64 ",\"omitted\":%" PRIu64 "}\n", check->row,
                check->omitted);
}

static void add_evidence(Page *page, const char *name, const Evidences *all) {
    Text *text = page->text;
    json_open_field(text, name, '[');
    vec_each (evidence, all) {
        json_open_item(text);
        if (evidence->cause)
            json_string_field(text, "cause", evidence->cause);
        json_string_field(text, "text", evidence->text);
        json_string_field(text, "query", evidence->query);
        add_readings(page, &evidence->readings);
        text_add_char(text, '}');
    }
    text_add_char(text, ']');
}

void json_add_finding(Page *page, const Finding *finding) {
    Text *text = page->text;
    text_add(text, "{\"type\":\"finding\"");
    json_string_field(text, "cause", finding->cause);
    json_integer_field(text, "rank", finding->rank);
    json_value_field(text, "pid", finding->pid ? integer_value(finding->pid) : NULL_VALUE);
    json_string_field(text, "comm", finding->comm);
    json_string_field(text, "summary", finding->summary);
    text_add(text, ",\"culprit\":{");
    vec_each (detail, &finding->culprit)
        json_string_field(text, detail->name, detail->value);
    text_add_char(text, '}');
    json_open_field(text, "chain", '[');
    vec_each (link, &finding->chain) {
        json_open_item(text);
        json_integer_field(text, "pid", link->pid);
        json_string_field(text, "comm", link->comm);
        json_string_field(text, "on", link->on);
        json_string_field(text, "object", link->object);
        json_value_field(text, "share", figure_value(link->share));
        text_add_char(text, '}');
    }
    text_add_char(text, ']');
    json_strings_field(text, "stack", &finding->stack);
    if (finding->inlined.count)
        json_open_field(text, "inlined", '[');
    vec_each (index, &finding->inlined)
        text_printf(text, "%d%c", *index, index == &vec_last(&finding->inlined) ? ']' : ',');
    json_string_field(text, "advice", finding->advice);
    add_evidence(page, "evidence", &finding->evidence);
    add_evidence(page, "ruled_out", &finding->ruled_out);
    json_strings_field(text, "notes", &finding->notes);
    text_add(text, "}\n");
}

void json_add_table(Page *page, const ResultTable *table) {
    Text *text = page->text;
    text_add(text, "{\"type\":\"sheet\"");
    json_string_field(text, "name", table->name);
    json_string_field(text, "title", table->title);
    json_string_field(text, "guide", table->guide);

    Strings names = {0}, row_units = {0};
    vec_each (column, &table->columns)
        vec_push(page->scratch, &names, column->name);
    json_strings_field(text, "columns", &names);
    text_add(text, ",\"units\":{");
    vec_each (column, &table->columns)
        if (column->takes_row_unit || !unit_is_none(column->unit))
            json_string_field(text, column->name,
                              column->takes_row_unit ? "row"
                                                     : unit_symbol(page->scratch, column->unit));
    text_add_char(text, '}');
    vec_each (unit, &table->row_units)
        vec_push(page->scratch, &row_units, unit_symbol(page->scratch, *unit));
    if (row_units.count)
        json_strings_field(text, "row_units", &row_units);

    text_add(text, ",\"rows\":[");
    vec_each (row, &table->rows) {
        Value record = {VALUE_RECORD, .list = {(Value *)*row, names.items, names.count}};
        text_add(text, row == table->rows.items ? "" : ",");
        json_add_value(text, &record, JSON_FOR_QUERY);
    }
    text_add_char(text, ']');
    json_strings_field(text, "remarks", &table->remarks);
    json_string_field(text, "next", table->next);
    text_add(text, "}\n");
}
