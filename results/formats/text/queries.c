// A query's results as text: a table where every value fits on a line, and otherwise a section for
// each row.
#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "results/formats/text/text.h"

enum { EVENT_DECIMALS = 6 };

#define CLOCK_FORMAT "%H:%M:%S"

// What fits on a line: a key, a measure, or one figure of stats().
typedef struct {
    const char *name;
    Unit unit;
    bool is_key;
    size_t index, figure;
    bool is_mark; // it says whether the row is partial
} TextField;

typedef VEC(TextField) Fields;

static bool is_stack_key(const Result *result, size_t index) {
    const Row *known = vec_find(row, &result->rows, row->key.list.items[index].kind != VALUE_NULL);
    return known && known->key.list.items[index].kind == VALUE_STACK;
}

static void add_stats_fields(Arena *arena, Fields *fields, const Result *result, size_t index) {
    const PlanColumn *column = &result->columns[index];
    Figures figures = summary_figures(&result->rows.items[0].values[index], column->unit);
    for (size_t i = 0; i < figures.count; i++) {
        const char *name = figures.items[i].name;
        if (result->column_count > 1)
            name = arena_printf(arena, "%s.%s", column->name, name);
        vec_push(arena, fields,
                 (TextField){name, figures.items[i].unit, .index = index, .figure = i});
    }
}

static Fields fields_of(Arena *arena, const Result *result, bool *needs_sections) {
    Fields fields = {0};
    for (size_t i = 0; i < result->key_names.count; i++) {
        if (is_stack_key(result, i))
            *needs_sections = true;
        else
            vec_push(
                arena, &fields,
                (TextField){result->key_names.items[i], result->key_units[i], true, .index = i});
    }
    for (size_t i = 0; i < result->column_count; i++) {
        ValueKind kind = result->rows.items[0].values[i].kind;
        if (kind == VALUE_HISTOGRAM)
            *needs_sections = true;
        else if (kind == VALUE_STATS)
            add_stats_fields(arena, &fields, result, i);
        else
            vec_push(arena, &fields,
                     (TextField){result->columns[i].name, result->columns[i].unit, .index = i});
    }
    if (result->is_partial)
        vec_push(arena, &fields, (TextField){"merged", .is_mark = true});
    return fields;
}

static void add_field(Page *page, const TextField *field, const Row *row) {
    if (field->is_mark) {
        text_add(page->text, row->is_partial ? "partial" : "whole");
        return;
    }
    Value value = (field->is_key ? row->key.list.items : row->values)[field->index];
    if (value.kind == VALUE_STATS)
        value = summary_figures(&value, field->unit).items[field->figure].value;
    page_add_value(page, &value, field->unit, field->is_key);
}

typedef struct {
    RowReader *rows;
    const Fields *fields;
} QueryTable;

static bool add_cell(Page *page, const void *context, size_t row_index, size_t column) {
    const QueryTable *table = context;
    const TextField *field = &table->fields->items[column];
    const Row *row = result_row(table->rows, row_index);
    add_field(page, field, row);
    ValueKind kind = field->is_key ? row->key.list.items[field->index].kind : VALUE_NULL;
    return kind == VALUE_NULL || kind == VALUE_INTEGER;
}

static void add_table(Page *page, const Result *result, const Fields *fields) {
    Strings titles = {0};
    vec_each (field, fields)
        vec_push(page->scratch, &titles, field->name);
    RowReader rows = {.result = result};
    page_add_table(page, &titles, result_row_count(result), add_cell, &(QueryTable){&rows, fields});
    arena_free(&rows.arena);
}

// A null prints as an empty stack.
static void add_stack(Page *page, const Value *value, bool follows_another) {
    if (follows_another)
        text_add(page->text, "    --\n");
    page_add_stack(page, value->kind == VALUE_STACK ? &value->stack : &(Stack){0});
}

static void add_section(Page *page, const Result *result, const Fields *fields, const Row *row) {
    if (result->key_names.count)
        text_add_char(page->text, '\n');
    vec_each (field, fields) {
        text_add(page->text, field == fields->items ? "  " : ", ");
        page_add_words(page, INK_PLAIN, field->name);
        text_add(page->text, " = ");
        page_use_ink(page, field->is_key ? INK_KEY : INK_HEADING);
        add_field(page, field, row);
        page_use_ink(page, INK_PLAIN);
    }
    if (fields->count)
        text_add_char(page->text, '\n');
    for (size_t i = 0, stacks = 0; i < row->key.list.count; i++)
        if (is_stack_key(result, i))
            add_stack(page, &row->key.list.items[i], stacks++);
    for (size_t i = 0; i < result->column_count; i++) {
        if (row->values[i].kind != VALUE_HISTOGRAM || !row->updates)
            continue;
        if (result->column_count > 1) {
            text_add(page->text, "  ");
            page_add_words(page, INK_FAINT, result->columns[i].name);
            text_add_char(page->text, '\n');
        }
        page_add_histogram(page, &row->values[i], result->columns[i].unit);
    }
}

void page_add_window_heading(Page *page, const char *query, uint64_t start, uint64_t duration,
                             bool shows_milliseconds) {
    page_add_heading(page, query);
    page_use_ink(page, INK_FAINT);
    text_add(page->text, "   [");
    page_add_time(page, page->text, start, CLOCK_FORMAT, true, shows_milliseconds ? 3 : 0);
    text_add(page->text, ", ");
    text_add_rounded(page->text, duration, UNIT_DURATION);
    text_add_char(page->text, ']');
    page_use_ink(page, INK_PLAIN);
    text_add_char(page->text, '\n');
}

static void add_remark(Page *page, const char *remark) {
    text_add(page->text, "  ");
    page_add_words(page, INK_FAINT, remark);
    text_add_char(page->text, '\n');
}

static void add_partial_remark(Page *page, const Result *result) {
    size_t count = 0;
    vec_each (row, &result->rows)
        count += row->is_partial;
    add_remark(page, "top had cut rows before the merge, so some may be missing here");
    if (count)
        add_remark(page,
                   arena_printf(page->scratch,
                                "%zu marked partial may lack the events of runs that cut them",
                                count));
}

void text_add_result(Page *page, const Result *result) {
    // A comparison's tables tell of its stacks, and this is only for drawing them.
    if (result->is_difference)
        return;
    page_add_window_heading(page, result->query, result->start, result->duration,
                            result->period % NANOSECONDS_PER_SECOND != 0);
    if (result->rows.count) {
        page_add_functions(page, result);
        bool needs_sections = false;
        Fields fields = fields_of(page->scratch, result, &needs_sections);
        if (!needs_sections)
            add_table(page, result, &fields);
        for (size_t i = 0; needs_sections && i < result->rows.count; i++)
            add_section(page, result, &fields, &result->rows.items[i]);
    }
    if (!result->rows.count || !result->rows.items[0].updates)
        add_remark(page, "no events");
    if (result->is_partial)
        add_partial_remark(page, result);
    else if (result->omitted)
        add_remark(page, arena_printf(page->scratch, "... %" PRIu64 " more row%s left out by top",
                                      result->omitted, result->omitted == 1 ? "" : "s"));
}

static void add_trace_header(Page *page, const Event *event) {
    Trace *trace = event->trace;
    if (!trace->event_count) {
        page_add_heading(page, trace->query);
        text_add_char(page->text, '\n');
    } else if (!page->open_trace) {
        text_add_char(page->text, '\n');
    }
    page_use_ink(page, INK_FAINT);
    page_add_title(page, "time", sizeof "00:00:00" + EVENT_DECIMALS, false);
    for (size_t i = 0; i < trace->columns.count; i++) {
        TraceColumn *column = &trace->columns.items[i];
        size_t width = display_width(column->name, strlen(column->name));
        column->width = width > column->width ? width : column->width;
        if (event->values[i].kind != VALUE_STACK)
            page_add_title(page, column->name, column->width, column->is_number);
    }
    page_end_titles(page);
    page->open_trace = trace;
}

void text_add_event(Page *page, const Event *event) {
    Trace *trace = event->trace;
    if (page->open_trace != trace)
        add_trace_header(page, event);
    text_add(page->text, "  ");
    page_add_time(page, page->text, event->time, CLOCK_FORMAT, true, EVENT_DECIMALS);
    for (size_t i = 0; i < trace->columns.count; i++) {
        TraceColumn *column = &trace->columns.items[i];
        if (event->values[i].kind == VALUE_STACK)
            continue;
        text_add(page->text, "  ");
        size_t start = page->text->length;
        page_add_value(page, &event->values[i], column->unit, false);
        size_t width = page_align(page, start, column->width, column->is_number);
        if (width > column->width && width <= WIDEST_ALIGNED)
            column->width = width;
    }
    page_end_line(page);
    size_t stacks = 0;
    for (size_t i = 0; i < trace->columns.count; i++)
        if (event->values[i].kind == VALUE_STACK)
            add_stack(page, &event->values[i], stacks++);
    if (stacks)
        text_add_char(page->text, '\n');
}
