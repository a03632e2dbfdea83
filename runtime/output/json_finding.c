// A finding as one line of JSON.
#include <math.h>

#include "runtime/output/json_fields.h"
#include "runtime/output/numbers.h"

void json_add_words(Text *text, const char *name, const char *words) {
    json_add_name(text, name);
    if (words)
        json_add_string(text, words);
    else
        text_add(text, "null");
}

void json_add_readings(Page *page, const Readings *readings) {
    Text *text = page->text;
    json_add_name(text, "readings");
    text_add_char(text, '{');
    vec_each (reading, readings) {
        Value value = isfinite(reading->value) ? real_value(reading->value) : NULL_VALUE;
        json_add_name(text, reading->name);
        json_add_value(text, &value, JSON_FOR_QUERY);
    }
    text_add(text, "},\"units\":{");
    vec_each (reading, readings)
        if (!unit_is_none(reading->unit))
            json_add_words(text, reading->name, unit_symbol(page->scratch, reading->unit));
    text_add_char(text, '}');
}

static void add_evidence(Page *page, const char *name, const Evidences *all) {
    Text *text = page->text;
    json_add_name(text, name);
    text_add_char(text, '[');
    vec_each (evidence, all) {
        text_add(text, evidence == all->items ? "{" : ",{");
        if (evidence->cause)
            json_add_words(text, "cause", evidence->cause);
        json_add_words(text, "text", evidence->text);
        json_add_words(text, "query", evidence->query);
        json_add_readings(page, &evidence->readings);
        text_add_char(text, '}');
    }
    text_add_char(text, ']');
}

void json_add_finding(Page *page, const Finding *finding) {
    Text *text = page->text;
    Value pid = finding->pid ? integer_value(finding->pid) : NULL_VALUE;
    text_add(text, "{\"type\":\"finding\"");
    json_add_words(text, "cause", finding->cause);
    text_printf(text, ",\"rank\":%u,\"pid\":", finding->rank);
    json_add_value(text, &pid, JSON_FOR_QUERY);
    json_add_words(text, "comm", finding->comm);
    json_add_words(text, "summary", finding->summary);
    text_add(text, ",\"culprit\":{");
    vec_each (detail, &finding->culprit)
        json_add_words(text, detail->name, detail->value);
    text_add_char(text, '}');
    json_strings_field(text, "stack", &finding->stack);
    json_add_words(text, "advice", finding->advice);
    add_evidence(page, "evidence", &finding->evidence);
    add_evidence(page, "ruled_out", &finding->ruled_out);
    json_strings_field(text, "notes", &finding->notes);
    text_add(text, "}\n");
}
