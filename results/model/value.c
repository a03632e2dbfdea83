#include "results/model/value.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/numbers.h"

Value integer_value(Wide integer) {
    return (Value){.kind = VALUE_INTEGER, .integer = integer};
}

Value real_value(long double real) {
    return (Value){.kind = VALUE_REAL, .real = real};
}

Value string_value(const char *string) {
    return (Value){.kind = VALUE_STRING, .string = {string, strlen(string)}};
}

Value optional_string_value(const char *string) {
    return string ? string_value(string) : NULL_VALUE;
}

const char *optional_strdup(Arena *arena, const char *string) {
    return string ? arena_strdup(arena, string) : NULL;
}

static ValueList copy_list(Arena *arena, const ValueList *list) {
    Value *items = arena_array(arena, Value, list->count);
    const char **names = list->names ? arena_array(arena, const char *, list->count) : NULL;
    for (size_t i = 0; i < list->count; i++) {
        items[i] = value_copy(arena, &list->items[i]);
        if (names)
            names[i] = optional_strdup(arena, list->names[i]);
    }
    return (ValueList){items, names, list->count};
}

// Neighbours are often in one file.
static const Frame *copy_frames(Arena *arena, const Stack *stack) {
    Frame *frames = arena_copy(arena, stack->frames, stack->count * sizeof(Frame));
    for (size_t i = 0; i < stack->count; i++) {
        const Frame *from = &stack->frames[i];
        frames[i].function = optional_strdup(arena, from->function);
        frames[i].file = i && from->file == from[-1].file ? frames[i - 1].file
                                                          : optional_strdup(arena, from->file);
        frames[i].source = i && from->source == from[-1].source
                               ? frames[i - 1].source
                               : optional_strdup(arena, from->source);
    }
    return frames;
}

Value value_copy(Arena *arena, const Value *value) {
    Value copy = *value;
    if (copy.kind == VALUE_STRING || copy.kind == VALUE_BUFFER)
        copy.string.bytes = arena_copy(arena, value->string.bytes, value->string.length);
    else if (value_is_list(value))
        copy.list = copy_list(arena, &value->list);
    else if (copy.kind == VALUE_STACK)
        copy.stack.frames = copy_frames(arena, &value->stack);
    return copy;
}

static void keep_common_frames(Arena *arena, Stack *stack, const Stack *other) {
    Frame *copy = NULL;
    for (size_t i = 0; stack->count == other->count && i < stack->count; i++) {
        const Frame *own = &stack->frames[i], *theirs = &other->frames[i];
        bool loses_line = frame_has_line(own) && (!theirs->source || own->line != theirs->line ||
                                                  !equal(own->source, theirs->source));
        if (!loses_line && (!own->is_inlined || theirs->is_inlined))
            continue;
        if (!copy)
            stack->frames = copy = arena_copy(arena, stack->frames, stack->count * sizeof(Frame));
        copy[i].is_inlined &= theirs->is_inlined;
        if (loses_line) {
            copy[i].source = NULL;
            copy[i].line = 0;
        }
    }
}

void key_keep_common(Arena *arena, Value *key, const Value *other) {
    if (key->kind != other->kind)
        return;
    if (key->kind == VALUE_STACK)
        keep_common_frames(arena, &key->stack, &other->stack);
    for (size_t i = 0; value_is_list(key) && i < key->list.count && i < other->list.count; i++)
        key_keep_common(arena, &key->list.items[i], &other->list.items[i]);
}

bool value_is_number(const Value *value) {
    return value->kind == VALUE_INTEGER || value->kind == VALUE_REAL;
}

bool value_is_list(const Value *value) {
    return value->kind == VALUE_ARRAY || value->kind == VALUE_TUPLE || value->kind == VALUE_RECORD;
}

bool value_is_summary(const Value *value) {
    return value->kind == VALUE_HISTOGRAM || value->kind == VALUE_STATS;
}

long double value_as_real(const Value *number) {
    return number->kind == VALUE_REAL ? number->real : (long double)number->integer;
}

double value_figure(const Value *value) {
    return value && value_is_number(value) ? (double)value_as_real(value) : NAN;
}

static int compare_bytes(Bytes left, Bytes right) {
    size_t shared = left.length < right.length ? left.length : right.length;
    int order = shared ? memcmp(left.bytes, right.bytes, shared) : 0;
    return order ? order : COMPARE(left.length, right.length);
}

static int compare_lists(const ValueList *left, const ValueList *right) {
    for (size_t i = 0; i < left->count && i < right->count; i++) {
        int order = value_compare(&left->items[i], &right->items[i]);
        if (order)
            return order;
    }
    return COMPARE(left->count, right->count);
}

static int compare_stacks(const Stack *left, const Stack *right) {
    for (size_t i = 0; i < left->count && i < right->count; i++)
        if (left->frames[i].address != right->frames[i].address)
            return COMPARE(left->frames[i].address, right->frames[i].address);
    return COMPARE(left->count, right->count);
}

int value_compare(const Value *left, const Value *right) {
    if (left->kind != right->kind)
        return value_is_number(left) && value_is_number(right)
                   ? COMPARE(value_as_real(left), value_as_real(right))
                   : COMPARE(left->kind, right->kind);
    switch (left->kind) {
    case VALUE_NULL:
        break;
    case VALUE_BOOL:
    case VALUE_INTEGER:
    case VALUE_ADDRESS:
        return COMPARE(left->integer, right->integer);
    case VALUE_REAL:
        return COMPARE(left->real, right->real);
    case VALUE_STRING:
    case VALUE_BUFFER:
        return compare_bytes(left->string, right->string);
    case VALUE_ARRAY:
    case VALUE_TUPLE:
    case VALUE_RECORD:
        return compare_lists(&left->list, &right->list);
    case VALUE_STACK:
        return compare_stacks(&left->stack, &right->stack);
    case VALUE_STATS:
    case VALUE_HISTOGRAM:
        return COMPARE(left->histogram.tally->count, right->histogram.tally->count);
    }
    return 0;
}

void text_add_frame_name(Text *text, const Frame *frame) {
    if (frame->function) {
        text_add(text, frame->function);
    } else if (frame->file && !frame->is_kernel) {
        const char *slash = strrchr(frame->file, '/');
        text_printf(text, "%s+0x%" PRIx64, slash ? slash + 1 : frame->file, frame->offset);
    } else {
        text_printf(text, "0x%" PRIx64, frame->address);
    }
}

void text_add_frame_label(Text *text, const Frame *frame) {
    text_add_frame_name(text, frame);
    text_add(text, frame->is_inlined ? INLINED_MARK : "");
}

// By its name, which is all that a saved frame has.
void text_add_frame_group(Text *text, const Frame *frame) {
    size_t start = text->length;
    text_add_frame_name(text, frame);
    const char *name = text_string(text) + start, *offset = strstr(name, "+0x");
    if (!offset && !starts_with(name, "0x"))
        return;
    Text group = {0};
    if (offset)
        text_printf(&group, "[%.*s]", (int)(offset - name), name);
    text->length = start;
    text_add(text, offset ? group.bytes : UNKNOWN_FRAME);
    text_free(&group);
}

static void add_frame(Text *text, const Frame *frame, StackStyle style) {
    if (style != STACK_STYLE_BPFTRACE)
        text_printf(text, "%" PRIx64 "%s", frame->address, style == STACK_STYLE_PERF ? " " : "");
    if (style == STACK_STYLE_RAW)
        return;
    text_add_frame_label(text, frame);
    if (frame->function && frame->address)
        text_printf(text, "+%" PRIu64, frame->offset);
    if (style == STACK_STYLE_PERF && !frame->is_kernel)
        text_printf(text, " (%s)", frame->file ? frame->file : "[unknown]");
}

static void add_stack(Text *text, const Stack *stack) {
    static const char *const indents[] = {[STACK_STYLE_BPFTRACE] = "\n        ",
                                          [STACK_STYLE_PERF] = "\n\t",
                                          [STACK_STYLE_RAW] = "\n"};
    for (size_t i = 0; i < stack->count; i++) {
        if (frame_shares_address(&stack->frames[i]))
            continue; // bpftrace has one line for each address
        text_add(text, indents[stack->style]);
        add_frame(text, &stack->frames[i], stack->style);
    }
    if (stack->is_truncated)
        text_printf(text, "%s" TRUNCATED_FRAME, indents[stack->style]);
    if (stack->count || stack->is_truncated)
        text_add_char(text, '\n');
}

void text_add_buffer(Text *text, Bytes buffer, char style) {
    for (size_t i = 0; i < buffer.length; i++) {
        unsigned char byte = (unsigned char)buffer.bytes[i];
        if (style == 'h')
            text_printf(text, i ? " %02x" : "%02x", byte);
        else if (style == 'x' || byte < ' ' || byte > '~')
            text_printf(text, "\\x%02x", byte);
        else
            text_add_char(text, (char)byte);
    }
}

void text_add_items(Text *text, const ValueList *list, const char *separator) {
    for (size_t i = 0; i < list->count; i++) {
        if (i)
            text_add(text, separator);
        if (list->names)
            text_printf(text, ".%s = ", list->names[i]);
        text_add_value(text, &list->items[i]);
    }
}

static void add_list(Text *text, const ValueList *list, const char *open, const char *separator,
                     const char *close) {
    text_add(text, open);
    text_add_items(text, list, separator);
    text_add(text, close);
}

void text_add_value(Text *text, const Value *value) {
    switch (value->kind) {
    case VALUE_NULL:
        text_add_char(text, '-');
        break;
    case VALUE_BOOL:
        text_add(text, value->integer ? "true" : "false");
        break;
    case VALUE_INTEGER:
        text_add_integer(text, value->integer);
        break;
    case VALUE_REAL:
        text_add_real(text, value->real);
        break;
    case VALUE_ADDRESS:
        text_printf(text, "0x%" PRIx64, (uint64_t)value->integer);
        break;
    case VALUE_STRING:
        text_append(text, value->string.bytes, value->string.length);
        break;
    case VALUE_BUFFER:
        text_add_buffer(text, value->string, 0);
        break;
    case VALUE_ARRAY:
        add_list(text, &value->list, "[", ",", "]");
        break;
    case VALUE_TUPLE:
        add_list(text, &value->list, "(", ", ", ")");
        break;
    case VALUE_RECORD:
        add_list(text, &value->list, "{ ", ", ", " }");
        break;
    case VALUE_STACK:
        add_stack(text, &value->stack);
        break;
    case VALUE_STATS:
    case VALUE_HISTOGRAM:
        text_add_integer(text, value->histogram.tally->count);
        break;
    }
}
