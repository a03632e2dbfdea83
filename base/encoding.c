#include "base/encoding.h"

#include <utf8proc.h>

enum { HIGH_SURROGATES = 0xd800, LOW_SURROGATES = 0xdc00, SURROGATE_BITS = 10 };

static int32_t unit_at(const uint8_t *bytes, size_t at) {
    bool is_big_endian = bytes[0] == 0xfe;
    return bytes[at + !is_big_endian] << 8 | bytes[at + is_big_endian];
}

static bool is_among(int32_t surrogates, int32_t unit) {
    return unit >> SURROGATE_BITS == surrogates >> SURROGATE_BITS;
}

// iconv() would load a shared library for this, which the static useq cannot.
static bool convert_from_utf16(Arena *arena, SourceFile *file) {
    const uint8_t *bytes = (const uint8_t *)file->text;
    size_t length = file->length, at = 2;
    uint8_t *converted = arena_alloc(arena, length / 2 * 3 + 1);
    *file = (SourceFile){.name = file->name, .text = (const char *)converted};
    for (; at + 2 <= length; at += 2) {
        int32_t code = unit_at(bytes, at), next = at + 4 <= length ? unit_at(bytes, at + 2) : 0;
        if (is_among(HIGH_SURROGATES, code) && is_among(LOW_SURROGATES, next)) {
            code = 0x10000 + ((code - HIGH_SURROGATES) << SURROGATE_BITS) + next - LOW_SURROGATES;
            at += 2;
        }
        if (!utf8proc_codepoint_valid(code))
            return false;
        file->length += (size_t)utf8proc_encode_char(code, converted + file->length);
    }
    return at == length;
}

bool source_file_from(const char *name, Text *bytes, SourceFile *file, Diagnostics *diagnostics) {
    *file = (SourceFile){.name = name, .length = bytes->length};
    file->text = text_finish(bytes, diagnostics->arena);
    if (!starts_with(file->text, "\xff\xfe") && !starts_with(file->text, "\xfe\xff"))
        return true;
    bool is_converted = convert_from_utf16(diagnostics->arena, file);
    if (!is_converted)
        diagnostic_help(report_error(diagnostics, NO_SPAN,
                                     "%s starts as UTF-16, but the rest of it is not", name),
                        "save it as UTF-8");
    return is_converted;
}
