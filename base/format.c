#include "base/format.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

// A wider field is a mistake, and would let one event take a great deal of memory.
enum { WIDEST_FIELD = 4096 };

#define FLAGS "-+ #0"

static int read_number(const char **cursor) {
    int number = 0;
    for (; isdigit((unsigned char)**cursor); ++*cursor)
        if (number <= WIDEST_FIELD)
            number = number * 10 + (**cursor - '0');
    return number;
}

static unsigned read_length(const char **cursor) {
    static const struct {
        const char *text;
        unsigned bits;
    } lengths[] = {{"hh", 8}, {"h", 16}, {"ll", 64}, {"l", 64}, {"z", 64},
                   {"j", 64}, {"t", 64}, {"L", 64},  {"q", 64}};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        if (starts_with(*cursor, lengths[i].text)) {
            *cursor += strlen(lengths[i].text);
            return lengths[i].bits;
        }
    }
    return 0;
}

// `*cursor` is just past the percent sign.
static const char *read_conversion(Arena *arena, const char **cursor, FormatPiece *piece) {
    const char *start = *cursor;
    size_t flag_count = strspn(start, FLAGS);
    piece->flags = arena_strndup(arena, start, flag_count);
    *cursor += flag_count;
    if (isdigit((unsigned char)**cursor))
        piece->width = read_number(cursor);
    if (**cursor == '.') {
        ++*cursor;
        piece->precision = read_number(cursor);
    }
    piece->bits = read_length(cursor);
    piece->conversion = **cursor;
    if (!piece->conversion)
        return "the format ends inside a conversion; write `%%` for a percent sign";
    int length = (int)(++*cursor - start);
    if (piece->conversion == 'g' && **cursor == 'r')
        ++*cursor;
    else if (strchr("feg", piece->conversion))
        return arena_printf(arena, "`%%%.*s` is for fractions, and a probe has only integers",
                            length, start);
    if (!strchr("diuoxXcpsrg", piece->conversion))
        return arena_printf(arena, "`%%%.*s` is not a conversion; write `%%%%` for a percent sign",
                            length, start);
    if (piece->width > WIDEST_FIELD || piece->precision > WIDEST_FIELD)
        return arena_printf(arena, "a field may be at most %d wide", WIDEST_FIELD);
    if (piece->conversion == 'r' && (**cursor == 'x' || **cursor == 'h'))
        piece->buffer_style = *(*cursor)++;
    return NULL;
}

// A percent sign that no conversion can follow is text, as in "100%\n" or "(5%)".
static bool opens_conversion(const char *text) {
    if (*text != '%')
        return false;
    char next = text[1 + strspn(text + 1, FLAGS)];
    return isalnum((unsigned char)next) || next == '*' ||
           (next == '.' && isalnum((unsigned char)text[2 + strspn(text + 1, FLAGS)]));
}

const char *format_parse(Arena *arena, const char *text, Format *format) {
    while (*text) {
        Text literal = {0};
        while (*text && !opens_conversion(text)) {
            text_add_char(&literal, *text);
            text += starts_with(text, "%%") ? 2 : 1;
        }
        FormatPiece piece = {
            .text = text_finish(&literal, arena), .flags = "", .width = -1, .precision = -1};
        if (*text) {
            text++;
            const char *problem = read_conversion(arena, &text, &piece);
            if (problem)
                return problem;
        }
        vec_push(arena, format, piece);
    }
    return NULL;
}
