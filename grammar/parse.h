// Text to syntax tree.
#pragma once

#include "grammar/syntax.h"

// The two things that the text alone cannot settle.
typedef struct {
    void *context;
    // Whether `(name)-x`, `(name)*x` and `(name)&x` are casts.
    bool (*is_type)(void *context, const char *name);
    // The file that an #include means, or null to pass over it.
    const SourceFile *(*find_header)(void *context, const char *name, bool is_system, Span span);
    Strings first_headers; // included before the first line
    // For the library: each macro is left empty, and so is each source, up to the next `}` that
    // starts a line.
    bool skips_bodies;
    Span only; // if it has a file: the whole items that are to be read
} ParseHooks;

// Reports what it cannot read and goes on to the next statement or item.
Syntax *parse(const SourceFile *file, const ParseHooks *hooks, Diagnostics *diagnostics);

// A literal as the language spells it, perhaps with a minus sign. Null, with the reason in
// `*problem`, for any other text.
Node *parse_number(Arena *arena, const char *text, Span span, const char **problem);
