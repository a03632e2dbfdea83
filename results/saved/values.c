// Keys and values, back from JSON.
#include <ctype.h>
#include <stdlib.h>

#include "results/formats/json/fields.h"
#include "results/saved/line.h"

static void count_parts(SavedLine *line, size_t count) {
    line->key_parts += count;
    if (line->key_parts > MAX_KEY_PARTS)
        line_refuse(line, "a row has more than %d frames and members", MAX_KEY_PARTS);
}

Value read_list(SavedLine *line, const Json *list, ValueKind kind, ValueReader *read) {
    Value value = {kind, .list = {.items = arena_array(line->arena, Value, list->count)}};
    count_parts(line, kind == VALUE_ARRAY ? 0 : list->count);
    json_each (item, list)
        value.list.items[value.list.count++] = read(line, item);
    return value;
}

Strings read_names(SavedLine *line, const Json *object) {
    Strings names = {0};
    json_each (member, object)
        vec_push(line->arena, &names, member->name);
    return names;
}

Value read_plain(SavedLine *line, const Json *node) {
    switch (node ? node->kind : JSON_NULL) {
    case JSON_NULL:
        break;
    case JSON_BOOL:
        return (Value){VALUE_BOOL, .integer = node->count};
    case JSON_NUMBER:
        return as_number(line, node);
    case JSON_STRING:
        return (Value){VALUE_STRING, .string = {node->text, node->count}};
    case JSON_ARRAY:
        return read_list(line, node, VALUE_TUPLE, read_plain);
    case JSON_OBJECT: {
        Value record = read_list(line, node, VALUE_RECORD, read_plain);
        record.list.names = read_names(line, node).items;
        return record;
    }
    }
    return NULL_VALUE;
}

static Bytes read_hex(SavedLine *line, const Json *node) {
    const Json *hex = as_kind(line, node, JSON_STRING);
    char *bytes = arena_alloc(line->arena, hex->count / 2 + 1);
    for (size_t i = 0; i < hex->count; i += 2) {
        char pair[] = {hex->text[i], hex->text[i + 1], '\0'};
        if (!isxdigit((unsigned char)pair[0]) || !isxdigit((unsigned char)pair[1]))
            line_refuse(line, "\"%s\" should be pairs of hex digits", node->name);
        bytes[i / 2] = (char)strtol(pair, NULL, 16);
    }
    return (Bytes){bytes, hex->count / 2};
}

static uint64_t get_address(SavedLine *line, const Json *object) {
    return strtoull(get_string(line, object, "address"), NULL, 16);
}

static Value read_exact_stack(SavedLine *line, const Json *object) {
    const Json *list = get_array(line, object, "frames");
    Frame *frames = arena_array(line->arena, Frame, list->count), *frame = frames + list->count;
    count_parts(line, list->count);
    json_each (item, list) {
        *--frame = (Frame){get_address(line, item), find_string(line, item, "function"),
                           get_count(line, item, "offset"), find_string(line, item, "file"),
                           .is_kernel = get_flag(line, item, "kernel")};
        read_frame_details(line, item, frame);
    }
    int style = get_choice(line, object, "style", stack_style_names);
    return (Value){VALUE_STACK, .stack = {frames, list->count,
                                          style == NONE ? STACK_STYLE_BPFTRACE : (StackStyle)style,
                                          .is_truncated = get_flag(line, object, "truncated")}};
}

static Value read_exact_tuple(SavedLine *line, const Json *object) {
    Value value = read_list(line, get_array(line, object, "tuple"), VALUE_TUPLE, read_exact);
    if (!json_get(object, "names"))
        return value;
    Strings names = get_strings(line, object, "names");
    if (names.count != value.list.count)
        line_refuse(line, "a record should have as many names as members");
    value.kind = VALUE_RECORD;
    value.list.names = names.items;
    return value;
}

Value read_exact(SavedLine *line, const Json *node) {
    if (!node || node->kind != JSON_OBJECT)
        return read_plain(line, node);
    if (json_get(node, "bytes"))
        return (Value){VALUE_STRING, .string = read_hex(line, json_get(node, "bytes"))};
    if (json_get(node, "buffer"))
        return (Value){VALUE_BUFFER, .string = read_hex(line, json_get(node, "buffer"))};
    if (json_get(node, "address"))
        return (Value){VALUE_ADDRESS, .integer = get_address(line, node)};
    if (json_get(node, "frames"))
        return read_exact_stack(line, node);
    if (json_get(node, "array"))
        return read_list(line, get_array(line, node, "array"), VALUE_ARRAY, read_exact);
    return json_get(node, "tuple") ? read_exact_tuple(line, node) : NULL_VALUE;
}

static bool is_stack(const Json *node) {
    if (node->kind != JSON_ARRAY)
        return false;
    json_each (item, node)
        if (item->kind != JSON_STRING)
            return false;
    return true;
}

static Value read_stack(SavedLine *line, const Json *names, const Json *holder, const char *key) {
    uint64_t kernel_frames = get_count(line, json_get(holder, "kernel_frames"), key);
    bool is_truncated = names->first && equal(names->first->text, TRUNCATED_FRAME);
    size_t count = names->count - is_truncated, place = count;
    Frame *frames = arena_array(line->arena, Frame, count);
    count_parts(line, count);
    for (const Json *name = is_truncated ? names->first->next : names->first; name;
         name = name->next) {
        place--;
        frames[place] = (Frame){.function = name->text, .is_kernel = place < kernel_frames};
    }
    read_stack_details(line, get_object(line, json_get(holder, "frames"), key),
                       (Frames){frames, .count = count}, is_truncated);
    return (Value){VALUE_STACK, .stack = {frames, count, .is_truncated = is_truncated}};
}

Value read_noted(SavedLine *line, const Json *holder, const Json *values, const char *name) {
    const Json *plain = need_any(line, values, name);
    const Json *exact = json_get(json_get(holder, "exact"), name);
    if (exact)
        return read_exact(line, exact);
    return plain && is_stack(plain) ? read_stack(line, plain, holder, name)
                                    : read_plain(line, plain);
}

Value read_key(SavedLine *line, const Json *holder, const Strings *names) {
    const Json *members = get_object(line, holder, "key");
    Value key = {VALUE_TUPLE,
                 .list = {arena_array(line->arena, Value, names->count), NULL, names->count}};
    line->key_parts = 0;
    for (size_t i = 0; i < names->count; i++)
        key.list.items[i] = read_noted(line, holder, members, names->items[i]);
    return key;
}
