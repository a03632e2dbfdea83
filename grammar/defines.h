// #define: names that stand for text.
#pragma once

#include "base/diagnostic.h"

// Set `diagnostics`; the rest starts zeroed.
typedef struct {
    Diagnostics *diagnostics;
    Table by_name;
    unsigned depth;
    size_t bytes_read; // of definitions, their arguments and headers, each time that they are used
    bool gave_up;
} Defines;

// `text` is what follows #define, or with `is_removal`, #undef.
void defines_set(Defines *defines, const char *text, Span span, bool is_removal);
// Whether the word at `at` has a definition.
bool defines_have(const Defines *defines, const char *at);
// Appends what the word [at, end) stands for and returns the end of its use; null if nothing.
const char *defines_expand(Defines *defines, Text *out, const char *at, const char *end, Span use);
// False, having given up, when there has been too much.
bool defines_may_read(Defines *defines, size_t bytes, Span span);

// ---- The text, in the units that a definition can replace

const char *skip_blanks(const char *at);
const char *skip_word(const char *at);
// The end of the string, comment, word or single character at `at`. Variables, maps and a probe's
// arguments count as one word with their prefix, so that no definition replaces them.
const char *unit_end(const char *at);
// An odd space becomes as many plain ones as it had bytes, so that nothing after it moves.
void add_unit(Text *out, const char *at, const char *end);
