#include "runtime/read/printf.h"

#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"

// Where C would cut a value to an int, the value's own width decides.
static unsigned width_in_bits(const FormatPiece *piece, const Shape *shape) {
    if (piece->bits)
        return piece->bits;
    unsigned bits = shape->bits ? shape->bits : shape->size * 8;
    return bits > 32 ? 64 : 32;
}

static void add_integer(Text *text, const FormatPiece *piece, const Shape *shape, Wide number) {
    bool is_signed = piece->conversion == 'd' || piece->conversion == 'i';
    Wide range = (Wide)1 << width_in_bits(piece, shape);
    number &= range - 1;
    if (is_signed && number >= range / 2)
        number -= range;
    bool has_digit_flags = piece->flags[strspn(piece->flags, "-")] != '\0';
    if ((is_signed || piece->conversion == 'u') && !has_digit_flags && piece->precision < 0) {
        text_add_integer(text, number);
        return;
    }
    Text format = {0};
    text_printf(&format, "%%%s*.*ll%c", piece->flags, piece->conversion);
    text_printf(text, format.bytes, piece->width < 0 ? 0 : piece->width, piece->precision,
                (unsigned long long)number);
    text_free(&format);
}

static void add_pointer(Text *text, const FormatPiece *piece, uint64_t address) {
    bool has_zeros =
        strchr(piece->flags, '0') && !strchr(piece->flags, '-') && piece->precision < 0;
    if (address)
        text_printf(text, "0x%.*" PRIx64, has_zeros ? piece->width - 2 : piece->precision, address);
    else
        text_add(text, "(nil)");
}

static void add_flags(Text *text, const Labels *names, uint64_t flags) {
    size_t start = text->length;
    vec_each (label, &names->names) {
        uint64_t mask = (uint64_t)label->value;
        if ((flags & mask) != mask)
            continue;
        text_printf(text, "%s%s", text->length > start ? "|" : "", label->name);
        flags &= ~mask;
    }
    if (flags || text->length == start)
        text_printf(text, "%s%#" PRIx64, text->length > start ? "|" : "", flags);
}

// As in C, widths count bytes.
static void pad(Text *text, size_t start, const FormatPiece *piece) {
    size_t length = text->length - start;
    if (piece->width < 0 || length >= (size_t)piece->width)
        return;
    size_t missing = (size_t)piece->width - length;
    text_repeat(text, " ", missing);
    if (!strchr(piece->flags, '-')) {
        memmove(text->bytes + start + missing, text->bytes + start, length);
        memset(text->bytes + start, ' ', missing);
    }
}

void printf_convert(Text *text, Decoder *decoder, Arena *arena, const FormatPiece *piece,
                    const ShapeMember *argument, const uint8_t *record) {
    size_t start = text->length;
    if (piece->conversion == 's' || piece->conversion == 'r') {
        Value value = decode_member(decoder, arena, argument, record);
        if (value.kind == VALUE_BUFFER)
            text_add_buffer(text, value.string, piece->buffer_style);
        else
            text_add_value(text, &value);
        if (piece->precision >= 0 && text->length - start > (size_t)piece->precision) {
            text->length = start + (size_t)piece->precision;
            text->bytes[text->length] = '\0';
        }
    } else {
        Wide number = decode_number(argument, record);
        if (piece->conversion == 'c')
            text_add_char(text, (char)number);
        else if (piece->conversion == 'g')
            add_flags(text, piece->flag_names, (uint32_t)number);
        else if (piece->conversion == 'p')
            add_pointer(text, piece, (uint64_t)number);
        else
            add_integer(text, piece, shape_present(argument->shape), number);
    }
    pad(text, start, piece);
}

void printf_format(Text *text, Decoder *decoder, Arena *arena, const PlanAction *action,
                   const uint8_t *record) {
    size_t next = 0;
    vec_each (piece, &action->format) {
        text_add(text, piece->text);
        if (piece->conversion)
            printf_convert(text, decoder, arena, piece, &action->arguments->members.items[next++],
                           record);
    }
}
