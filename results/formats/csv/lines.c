// Cells and lines as RFC 4180 has them.
#include <string.h>
#include <sys/param.h>

#include "base/numbers.h"
#include "results/formats/csv/csv.h"
#include "results/model/plain.h"

enum { KEY_COLUMNS = 4, TIME_DECIMALS = 6 };

void csv_add_header(Page *page, const RunStart *start) {
    (void)start;
    text_add(page->text, "type,time,seconds,query,row,by,key1,key2,key3,key4,"
                         "measure,figure,from,to,value,unit\r\n");
}

// An apostrophe counts too, so that a reader can always take a leading one off.
static bool looks_like_formula(const char *words) {
    static const char *const signs[] = {"=",      "+",      "-",      "@",     "'",
                                        "\uff1d", "\uff0b", "\uff0d", "\uff20"};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (starts_with(words + strspn(words, " "), signs[i]))
            return true;
    return false;
}

// `words` hold no controls.
static void add_text_cell(Text *text, const char *words) {
    bool is_quoted = strpbrk(words, ",;\"");
    text_add(text, is_quoted ? "\"" : "");
    text_add(text, looks_like_formula(words) ? "'" : "");
    text_add_replacing(text, words, '"', "\"\"");
    text_add(text, is_quoted ? "\"," : ",");
}

static void add_cell(Text *text, Arena *arena, const Value *value) {
    if (value_is_number(value))
        text_add_value(text, value);
    if (value_is_number(value) || value->kind == VALUE_NULL)
        text_add_char(text, ',');
    else
        add_text_cell(text, plain_text(arena, value));
}

static void add_times(Text *text, const CsvRow *row) {
    if (row->time)
        page_add_time(row->page, text, row->time, "%Y-%m-%dT%H:%M:%S", false, TIME_DECIMALS);
    text_add(text, row->time ? "Z," : ",");
    if (row->duration)
        text_add_real(text, (long double)row->duration / NANOSECONDS_PER_SECOND);
    text_add_char(text, ',');
}

void csv_open_row(CsvRow *row) {
    Arena *arena = row->page->scratch;
    Text prefix = {0};
    add_text_cell(&prefix, row->type);
    add_times(&prefix, row);
    add_text_cell(&prefix, plain_words(arena, row->query));
    if (row->number)
        text_add_integer(&prefix, row->number);
    text_add_char(&prefix, ',');
    Strings names = {row->key_names.items, .count = MIN(row->key_names.count, KEY_COLUMNS)};
    add_text_cell(&prefix, plain_words(arena, strings_join(arena, &names, ", ")));
    for (size_t i = 0; i < KEY_COLUMNS; i++)
        add_cell(&prefix, arena, i < row->keys.count ? &row->keys.items[i] : &NULL_VALUE);
    row->prefix = text_finish(&prefix, arena);

    for (size_t i = KEY_COLUMNS; i < row->keys.count; i++) {
        const char *name = i < row->key_names.count ? row->key_names.items[i]
                                                    : arena_printf(arena, "key%zu", i + 1);
        csv_add_line(row, (CsvLine){name, "key", .value = row->keys.items[i]});
    }
}

void csv_add_line(const CsvRow *row, CsvLine line) {
    Text *text = row->page->text;
    Arena *arena = row->page->scratch;
    text_add(text, row->prefix);
    add_text_cell(text, plain_words(arena, line.measure));
    add_text_cell(text, plain_words(arena, line.figure));
    add_cell(text, arena, &line.from);
    add_cell(text, arena, &line.to);
    add_cell(text, arena, &line.value);
    text_add(text, unit_symbol(arena, line.unit));
    text_add(text, "\r\n");
}

void csv_add_words(const CsvRow *row, const char *measure, const char *figure, const char *words) {
    if (words)
        csv_add_line(row, (CsvLine){measure, figure, .value = string_value(words)});
}

void csv_add_omitted(CsvRow window, uint64_t count) {
    if (!count)
        return;
    window.type = "omitted";
    csv_open_row(&window);
    csv_add_line(&window, (CsvLine){"rows", .value = integer_value(count)});
}

void csv_add_fields(CsvRow *row, const CsvField *fields, size_t count) {
    Arena *arena = row->page->scratch;
    VEC(const CsvField *) figures = {0};
    row->key_names = (Strings){0};
    row->keys = (ValueList){.items = arena_array(arena, Value, KEY_COLUMNS)};
    for (const CsvField *field = fields; field < fields + count; field++) {
        if (field->is_key && row->keys.count < KEY_COLUMNS) {
            vec_push(arena, &row->key_names, field->name);
            row->keys.items[row->keys.count++] = field->value;
        } else {
            vec_push(arena, &figures, field);
        }
    }
    csv_open_row(row);
    vec_each (field, &figures)
        csv_add_line(row,
                     (CsvLine){(*field)->name, .value = (*field)->value, .unit = (*field)->unit});
    if (!figures.count)
        csv_add_line(row, (CsvLine){0});
}
