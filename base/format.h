// printf formats, parsed once by the compiler and followed by the runtime.
#pragma once

#include "base/shape.h"

// Literal text, then at most one conversion.
typedef struct {
    const char *text;         // with `%%` already made `%`
    char conversion;          // one of d i u o x X c p s r, g for `%gr`, or 0 for none
    char buffer_style;        // after r: 'x' (every byte as \xNN), 'h' (spaced hex) or 0
    const char *flags;        // any of "-+ #0"
    int width;                // -1 when absent
    int precision;            // -1 when absent
    unsigned bits;            // 8 for hh, 16 for h, 64 for l, ll, z, j and t; 0 when absent
    const Labels *flag_names; // for g: masks, of which the first that fit are printed
} FormatPiece;

typedef VEC(FormatPiece) Format;

// Returns null, or what is wrong with the format.
const char *format_parse(Arena *arena, const char *text, Format *format);
