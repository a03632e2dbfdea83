// What a saved run holds beyond the plain JSON, so that it prints again as it first did.
#include <inttypes.h>

#include "results/formats/json/fields.h"

const char *const stack_style_names[] = {[STACK_STYLE_BPFTRACE] = "bpftrace",
                                         [STACK_STYLE_PERF] = "perf",
                                         [STACK_STYLE_RAW] = "raw",
                                         NULL};

static bool is_utf8(Bytes bytes) {
    size_t at = 0;
    for (size_t size = 1; size && at < bytes.length; at += size)
        size = utf8_decode(bytes.bytes + at, bytes.length - at, &(uint32_t){0});
    return at == bytes.length;
}

static void add_hex_field(Text *text, const char *name, Bytes bytes) {
    json_open_field(text, name, '"');
    for (size_t i = 0; i < bytes.length; i++)
        text_printf(text, "%02x", (unsigned char)bytes.bytes[i]);
    text_add_char(text, '"');
}

// As a string, since many programs would round so large a number.
static void add_address_field(Text *text, uint64_t address) {
    json_add_name(text, "address");
    text_printf(text, "\"0x%" PRIx64 "\"", address);
}

// With all that a block can print of it: its kind, its bytes, and the addresses of its frames.
static void add_exact(Text *text, const Value *value);

static void add_items_field(Text *text, const char *name, const ValueList *list) {
    json_open_field(text, name, '[');
    for (size_t i = 0; i < list->count; i++) {
        text_add(text, i ? "," : "");
        add_exact(text, &list->items[i]);
    }
    text_add_char(text, ']');
}

static void add_stack(Text *text, const Stack *stack) {
    json_open_field(text, "frames", '[');
    for (size_t i = stack->count; i-- > 0;) {
        const Frame *frame = &stack->frames[i];
        json_open_item(text);
        add_address_field(text, frame->address);
        if (frame->function)
            json_string_field(text, "function", frame->function);
        json_integer_field(text, "offset", frame->offset);
        if (frame->file)
            json_string_field(text, "file", frame->file);
        json_flag_field(text, "kernel", frame->is_kernel);
        json_add_frame_details(text, frame);
        text_add_char(text, '}');
    }
    text_add_char(text, ']');
    json_string_field(text, "style", stack_style_names[stack->style]);
    json_flag_field(text, "truncated", stack->is_truncated);
}

static void add_exact(Text *text, const Value *value) {
    ValueKind kind = value->kind;
    if (kind == VALUE_NULL || kind == VALUE_BOOL || value_is_number(value) ||
        (kind == VALUE_STRING && is_utf8(value->string))) {
        json_add_value(text, value, JSON_FOR_QUERY);
        return;
    }
    text_add_char(text, '{');
    if (kind == VALUE_STRING || kind == VALUE_BUFFER)
        add_hex_field(text, kind == VALUE_STRING ? "bytes" : "buffer", value->string);
    else if (kind == VALUE_ADDRESS)
        add_address_field(text, (uint64_t)value->integer);
    else if (kind == VALUE_STACK)
        add_stack(text, &value->stack);
    else if (value_is_list(value))
        add_items_field(text, kind == VALUE_ARRAY ? "array" : "tuple", &value->list);
    if (kind == VALUE_RECORD)
        json_strings_field(text, "names",
                           &(Strings){(const char **)value->list.names, value->list.count, 0});
    text_add_char(text, '}');
}

static size_t count_kernel_frames(const Value *value) {
    size_t count = 0;
    while (value->kind == VALUE_STACK && count < value->stack.count &&
           value->stack.frames[count].is_kernel)
        count++;
    return count;
}

// Of one value. Each kind of footnote is an object, by the values' names.
typedef struct {
    const char *name;
    bool (*is_needed)(const Value *value);
    void (*add)(Text *text, const char *name, const Value *value);
} Footnote;

static bool has_kernel_frames(const Value *value) {
    return count_kernel_frames(value) > 0;
}

static void add_kernel_frames(Text *text, const char *name, const Value *value) {
    json_integer_field(text, name, count_kernel_frames(value));
}

static void add_exact_field(Text *text, const char *name, const Value *value) {
    json_add_name(text, name);
    add_exact(text, value);
}

void json_add_footnotes(Text *text, const char *const *names, const Value *values, size_t count) {
    static const Footnote footnotes[] = {{"kernel_frames", has_kernel_frames, add_kernel_frames},
                                         {"frames", stack_has_details, json_stack_details_field},
                                         {"exact", value_is_list, add_exact_field}};
    for (const Footnote *note = footnotes; note < footnotes + COUNT_OF(footnotes); note++) {
        size_t start = text->length;
        for (size_t i = 0; i < count; i++) {
            if (!note->is_needed(&values[i]))
                continue;
            if (text->length == start)
                json_open_field(text, note->name, '{');
            note->add(text, names[i], &values[i]);
        }
        if (text->length > start)
            text_add_char(text, '}');
    }
}

static void add_map_row(Text *text, const Result *map, const Row *row) {
    json_open_item(text);
    add_items_field(text, "key", &row->key.list);
    if (row->values->kind != VALUE_HISTOGRAM) {
        json_add_name(text, "value");
        add_exact(text, row->values);
    }
    if (map->measure) {
        json_open_field(text, "tally", '{');
        json_add_tally(text, &row->tallies[map->measure->accumulator]);
        text_add_char(text, '}');
    }
    text_add_char(text, '}');
}

static void add_map(Text *text, const Result *map, bool opens_last_maps) {
    text_add_char(text, '{');
    if (map->measure) {
        json_add_measure(text, map->measure);
        json_add_scale(text, map->rows.items[0].tallies[map->measure->accumulator].scale);
    }
    json_integer_field(text, "divisor", map->divisor);
    if (map->series_interval)
        json_integer_field(text, "interval", map->series_interval);
    json_integer_field(text, "omitted", map->omitted);
    json_flag_field(text, "by_stack", map->is_by_stack);
    json_flag_field(text, "spent", !map->is_uncleared);
    json_flag_field(text, "first_at_exit", opens_last_maps);
    json_open_field(text, "rows", '[');
    result_each_row (row, map)
        add_map_row(text, map, row);
    text_add(text, "]}");
}

// Null where the block's own line tells all.
static const Value *inexact_value(const Entry *entry, Value *room) {
    if (entry->kind == ENTRY_VALUE)
        return entry->value;
    if (entry->kind != ENTRY_MESSAGE && entry->kind != ENTRY_COMPLAINT)
        return NULL;
    *room = (Value){VALUE_STRING, .string = entry->kind == ENTRY_MESSAGE ? entry->message->text
                                                                         : entry->complaint->text};
    return is_utf8(room->string) ? NULL : room;
}

void json_add_saved(Page *page, const Entry *entry) {
    Text *text = page->text;
    Value room;
    const Value *value = inexact_value(entry, &room);
    page->is_saved = true;
    if (!format_add(&json_format, page, entry) || (!value && entry->kind != ENTRY_MAP))
        return;
    text->length -= sizeof "}\n" - 1;
    text_add(text, ", \"exact\": ");
    if (value)
        add_exact(text, value);
    else
        add_map(text, entry->result, entry->opens_last_maps);
    text_add(text, "}\n");
}
