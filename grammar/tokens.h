// What the lexer, the token stream and the parser share.
//
// lexer.l cuts the text into lexemes with no regard to context, from any offset, so looking ahead
// is only scanning again. tokens.c then settles all that depends on context: where an item ends,
// whether it is a block or a query, which words are keywords, and which brackets open casts.
#pragma once

#include "grammar/preprocess.h"

// Offsets into the preprocessed text.
typedef struct {
    uint32_t start, end;
} Extent;

typedef struct {
    int kind;
    Extent extent;
    bool starts_line;
    Extent doc; // the `///` lines just before it
} Lexeme;

typedef enum {
    ITEM_NONE,      // between items
    ITEM_BRACED,    // ends with its closing brace
    ITEM_MACRO,     // as does this
    ITEM_TYPE,      // likewise, or with an attribute after that
    ITEM_STATEMENT, // ends with a semicolon
    ITEM_IMPORT,
    ITEM_QUERY,
    ITEM_SOURCE, // up to its opening brace
} ItemState;

typedef struct {
    Arena *arena;
    Diagnostics *diagnostics;
    const ParseHooks *hooks;
    const SourceFile *file;
    Preprocessed input;

    void *scanner;
    uint32_t read_offset, scan_offset;
    Lexeme scanned;

    uint32_t offset; // of the first lexeme that is not yet a token
    VEC(Lexeme) queue;
    size_t queue_start;
    Lexeme previous;
    ItemState item;
    int braces, brackets;
    bool is_in_predicate, is_in_source;
    Table value_names;  // declared in this file, so never the name of a type
    Table field_groups; // a name to the Syntax that holds its fields

    Syntax *top, *items; // `items` is where the next item goes
} Parser;

void lexer_open(Parser *parser);
void lexer_close(Parser *parser);
Lexeme lexeme_at(Parser *parser, uint32_t offset);
// Reads a probe's or a source's name as one lexeme.
Lexeme probe_at(Parser *parser, uint32_t offset);

Span span_of_extent(const Parser *parser, Extent extent);
const char *text_of_extent(const Parser *parser, Extent extent);
const char *unquote(Parser *parser, const char *quoted, Span span);
