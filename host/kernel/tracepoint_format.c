#include "host/kernel/tracepoint_format.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    Arena *arena;
    KernelTypes *types;
    bool is_syscall;
} FormatReader;

// A declaration, taken apart: "const char *const * argv" has the base "char" and two stars.
typedef struct {
    const char *base;
    unsigned stars;
    bool is_array;
    uint64_t count; // 0 when absent or symbolic
} Declared;

static bool is_word_character(char character) {
    return isalnum((unsigned char)character) || character == '_';
}

// Skips a bracketed group, which may hold others: "[sizeof(x[0])]".
static const char *after_group(const char *at) {
    for (int depth = 0; *at; at++) {
        depth += (*at == '[' || *at == '(') - (*at == ']' || *at == ')');
        if (depth == 0)
            return at + 1;
    }
    return at;
}

static Declared parse_declaration(Arena *arena, TracepointField *field) {
    Declared declared = {0};
    Text base = {0};
    for (const char *at = field->declaration; *at;) {
        if (*at == '[') {
            char *end = NULL;
            uint64_t count = strtoull(at + 1, &end, 0);
            declared.count = *end == ']' && !declared.is_array ? count : 0;
            declared.is_array = true;
            at = after_group(at);
            continue;
        }
        if (!is_word_character(*at)) {
            declared.stars += *at++ == '*';
            continue;
        }
        const char *start = at;
        while (is_word_character(*at))
            at++;
        const char *word = arena_strndup(arena, start, (size_t)(at - start));
        if (equal(word, "__data_loc") || equal(word, "__rel_loc")) {
            field->is_dynamic = true;
            field->is_relative = equal(word, "__rel_loc");
        } else if (equal(word, "__attribute__")) {
            at = after_group(at);
        } else if (!equals_one_of(word, "const", "volatile", "__user", "__iomem", "__rcu",
                                  "__force")) {
            // The last word is the name, so each word joins the type only when another follows.
            if (field->name)
                text_printf(&base, "%s%s", base.length ? " " : "", field->name);
            field->name = word;
        }
    }
    declared.base = text_finish(&base, arena);
    return declared;
}

static const CType *pointer_to(const FormatReader *reader, const CType *target,
                               bool is_tagged_user) {
    CType *pointer = ctype_pointer_to(reader->arena, target);
    pointer->points_to_user = reader->is_syscall || is_tagged_user;
    return pointer;
}

static const CType *unknown_target(Arena *arena, const char *base) {
    if (starts_with(base, "struct "))
        return ctype_new_record(arena, CTYPE_STRUCT, base + strlen("struct "), 0);
    if (starts_with(base, "union "))
        return ctype_new_record(arena, CTYPE_UNION, base + strlen("union "), 0);
    return ctype_basic("void");
}

// The declared type without its brackets, or null.
static const CType *resolve(const FormatReader *reader, const Declared *declared) {
    const CType *type = ctype_basic(declared->base);
    if (!type && reader->types)
        type = kernel_type(reader->types, declared->base);
    // To the verifier, whatever is read from a record is a plain number.
    if (type && type->kind == CTYPE_POINTER)
        type = pointer_to(reader, type->target, type->points_to_user);
    if (!type && declared->stars)
        type = unknown_target(reader->arena, declared->base);
    for (unsigned i = 0; i < declared->stars; i++)
        type = pointer_to(reader, type, false);
    return type && type->size ? type : NULL;
}

static const CType *field_type(const FormatReader *reader, const TracepointField *field,
                               const Declared *declared, bool is_signed) {
    const CType *type = resolve(reader, declared), *byte = ctype_integer(1, false);
    if (field->is_dynamic)
        return ctype_array_of(reader->arena, type && declared->is_array ? type : byte, 0);
    if (declared->is_array) {
        if (!type && declared->count)
            type = ctype_integer(field->size / declared->count, is_signed);
        if (!type || field->size % type->size)
            type = byte;
        return ctype_array_of(reader->arena, type, field->size / type->size);
    }
    if (type && (type->size == field->size || (reader->is_syscall && type->size < field->size)))
        return type;
    type = ctype_integer(field->size, is_signed);
    return type ? type : ctype_array_of(reader->arena, byte, field->size);
}

static uint32_t number_after(const char *text, const char *label) {
    const char *at = strstr(text, label);
    return at ? (uint32_t)strtoul(at + strlen(label), NULL, 10) : 0;
}

// "const char * filename;  offset:16;  size:8;  signed:0;"
static void add_field(const FormatReader *reader, TracepointFormat *format, char *line) {
    TracepointField field = {.declaration = strsep(&line, ";")};
    if (!line)
        return;
    field.offset = number_after(line, "offset:");
    field.size = number_after(line, "size:");
    Declared declared = parse_declaration(reader->arena, &field);
    if (!field.name)
        return;
    field.type = field_type(reader, &field, &declared, number_after(line, "signed:"));
    vec_push(reader->arena, &format->fields, field);
}

const TracepointFormat *tracepoint_format_parse(Arena *arena, KernelTypes *types, const char *text,
                                                bool is_syscall) {
    FormatReader reader = {arena, types, is_syscall};
    TracepointFormat *format = arena_new(arena, TracepointFormat);
    // What follows the fields can be a hundred times their length.
    const char *end = strstr(text, "\nprint fmt:");
    char *rest = arena_strndup(arena, text, end ? (size_t)(end - text) : strlen(text));
    while (rest) {
        char *line = strsep(&rest, "\n");
        line += strspn(line, " \t");
        if (starts_with(line, "ID:"))
            format->id = number_after(line, "ID:");
        else if (starts_with(line, "field:"))
            add_field(&reader, format, line + strlen("field:"));
    }
    return format->id ? format : NULL;
}
