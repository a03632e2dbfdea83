#include "results/formats/json/fields.h"

#include "base/numbers.h"
#include "results/model/plain.h"

void json_string_field(Text *text, const char *name, const char *string) {
    json_value_field(text, name, optional_string_value(string));
}

void json_optional_field(Text *text, const char *name, const char *string) {
    if (string && *string)
        json_string_field(text, name, string);
}

void json_integer_field(Text *text, const char *name, Wide integer) {
    json_add_name(text, name);
    text_add_integer(text, integer);
}

void json_value_field(Text *text, const char *name, Value value) {
    json_add_name(text, name);
    json_add_value(text, &value, JSON_FOR_QUERY);
}

void json_record_field(Text *text, const char *name, const Strings *names, const Value *values) {
    json_open_field(text, name, '{');
    for (size_t i = 0; i < names->count; i++)
        json_value_field(text, names->items[i], values[i]);
    text_add_char(text, '}');
}

void json_flag_field(Text *text, const char *name, bool flag) {
    if (flag)
        json_value_field(text, name, (Value){VALUE_BOOL, .integer = true});
}

void json_unit_field(Page *page, const char *name, Unit unit) {
    if (!unit_is_none(unit))
        json_string_field(page->text, name, unit_symbol(page->scratch, unit));
}

void json_time_field(Page *page, const char *name, uint64_t time, int decimals) {
    json_open_field(page->text, name, '"');
    page_add_time(page, page->text, time, "%Y-%m-%dT%H:%M:%S", false, decimals);
    text_add(page->text, "Z\"");
}

void json_seconds_field(Text *text, uint64_t duration) {
    json_add_name(text, "seconds");
    text_printf(text, "%llu.%09llu", duration / NANOSECONDS_PER_SECOND,
                duration % NANOSECONDS_PER_SECOND);
}

void json_strings_field(Text *text, const char *name, const Strings *strings) {
    json_open_field(text, name, '[');
    vec_each (string, strings) {
        text_add(text, string == strings->items ? "" : ",");
        json_add_string(text, *string);
    }
    text_add_char(text, ']');
}

void json_open_field(Text *text, const char *name, char bracket) {
    json_add_name(text, name);
    text_add_char(text, bracket);
}

void json_open_item(Text *text) {
    text_add(text, text->bytes[text->length - 1] == '[' ? "{" : ",{");
}

void json_losses_field(Text *text, const Losses *lost) {
    json_open_field(text, "lost", '{');
    Figures figures = losses_figures(lost);
    vec_each (figure, &figures)
        json_value_field(text, figure->name, figure->value);
    text_add_char(text, '}');
}
