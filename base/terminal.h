// What a stream can show, and how to put other people's text on it safely.
#pragma once

#include "base/text.h"

typedef struct {
    bool is_terminal;
    bool color;       // a terminal that is not dumb, and NO_COLOR is unset or empty
    bool utf8;        // by LC_ALL, LC_CTYPE or LANG
    unsigned columns; // 80 when unknown
} Terminal;

Terminal terminal_detect(int fd);

// The length of the valid UTF-8 sequence at `bytes`, or 0 when there is none.
size_t utf8_decode(const char *bytes, size_t available, uint32_t *code_point);
// The columns that a string takes.
size_t display_width(const char *bytes, size_t length);
// Appends with `\xNN` in place of control characters, bytes that are not UTF-8, and, unless
// `utf8`, everything outside ASCII.
void text_add_printable(Text *text, const char *bytes, size_t length, bool utf8);
