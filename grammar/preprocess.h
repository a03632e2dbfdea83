// #define, #ifdef and #include work on text, as in C, before the lexer sees it.
#pragma once

#include "grammar/parse.h"

// From `offset` in the result up to the next piece, the text comes from `origin`.
typedef struct {
    uint32_t offset;
    Span origin;
    bool is_expansion; // all of it stands for the whole of `origin`
} SourcePiece;

typedef struct {
    const char *text;
    uint32_t length;
    VEC(SourcePiece) pieces;
} Preprocessed;

// The library has no directives, and is left as it is.
Preprocessed preprocess(const SourceFile *file, const ParseHooks *hooks, Diagnostics *diagnostics);
// Where the user wrote bytes [start, end) of the result.
Span preprocessed_span(const Preprocessed *preprocessed, uint32_t start, uint32_t end);
