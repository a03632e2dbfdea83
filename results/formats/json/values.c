#include <string.h>

#include "results/formats/json/json.h"

static void add_escape(Text *text, unsigned char byte) {
    static const char named[] = "\"\\\n\t\r\b\f", letters[] = "\"\\ntrbf";
    const char *found = byte ? strchr(named, byte) : NULL;
    if (found)
        text_printf(text, "\\%c", letters[found - named]);
    else
        text_printf(text, "\\u%04x", byte);
}

void json_add_bytes(Text *text, Bytes bytes) {
    text_add_char(text, '"');
    size_t plain_from = 0;
    for (size_t at = 0; at < bytes.length;) {
        unsigned char byte = (unsigned char)bytes.bytes[at];
        uint32_t code_point = byte;
        size_t size =
            byte < 0x80 ? 1 : utf8_decode(bytes.bytes + at, bytes.length - at, &code_point);
        // Terminals act on the controls from 0x7f to 0x9f too.
        if (!size || code_point < ' ' || code_point == '"' || code_point == '\\' ||
            (code_point >= 0x7f && code_point < 0xa0)) {
            text_append(text, bytes.bytes + plain_from, at - plain_from);
            if (size)
                add_escape(text, (unsigned char)code_point);
            else
                text_printf(text, "\\\\x%02x", byte);
            plain_from = at + (size ? size : 1);
        }
        at += size ? size : 1;
    }
    if (plain_from < bytes.length)
        text_append(text, bytes.bytes + plain_from, bytes.length - plain_from);
    text_add_char(text, '"');
}

void json_add_string(Text *text, const char *string) {
    json_add_bytes(text, (Bytes){string, strlen(string)});
}

void json_add_name(Text *text, const char *name) {
    if (text->bytes[text->length - 1] != '{')
        text_add_char(text, ',');
    json_add_string(text, name);
    text_add_char(text, ':');
}

static void add_frame_names(Text *text, const Stack *stack) {
    Text name = {0};
    text_add(text, stack->is_truncated ? "[\"" TRUNCATED_FRAME "\"" : "[");
    for (size_t i = stack->count; i-- > 0;) {
        if (stack->is_truncated || i + 1 < stack->count)
            text_add_char(text, ',');
        name.length = 0;
        text_add_frame_name(&name, &stack->frames[i]);
        json_add_bytes(text, (Bytes){name.bytes, name.length});
    }
    text_add_char(text, ']');
    text_free(&name);
}

static void add_list(Text *text, const ValueList *list, JsonDialect dialect) {
    bool is_spaced = list->names && dialect == JSON_FOR_BLOCK;
    text_add_char(text, list->names ? '{' : '[');
    for (size_t i = 0; i < list->count; i++) {
        if (i)
            text_add(text, is_spaced ? ", " : ",");
        if (list->names) {
            json_add_string(text, list->names[i]);
            text_add(text, is_spaced ? ": " : ":");
        }
        json_add_value(text, &list->items[i], dialect);
    }
    text_add_char(text, list->names ? '}' : ']');
}

void json_add_value(Text *text, const Value *value, JsonDialect dialect) {
    ValueKind kind = value->kind;
    if (kind == VALUE_NULL) {
        text_add(text, "null");
    } else if (kind == VALUE_BOOL || value_is_number(value)) {
        text_add_value(text, value);
    } else if (kind == VALUE_STRING) {
        json_add_bytes(text, value->string);
    } else if (value_is_list(value)) {
        add_list(text, &value->list, dialect);
    } else if (kind == VALUE_STACK && dialect == JSON_FOR_QUERY) {
        add_frame_names(text, &value->stack);
    } else {
        Text printed = {0};
        text_add_value(&printed, value);
        json_add_bytes(text, (Bytes){printed.bytes, printed.length});
        text_free(&printed);
    }
}
