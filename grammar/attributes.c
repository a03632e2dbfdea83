// The attributes of C definitions. One that may move a member is followed or refused, never
// skipped.
#include <string.h>

#include "grammar/parser.h"

// What `aligned` alone means to a C compiler, and the size of a page.
enum { DEFAULT_ALIGNMENT = 16, LARGEST_ALIGNMENT = 4096 };

// `__packed__` and `__packed` are `packed`.
static const char *bare_name(Parser *parser, Lexeme name) {
    const char *text = text_of_extent(parser, name.extent);
    text += starts_with(text, "__") ? 2 : 0;
    return arena_strndup(parser->arena, text, strlen(text) - (ends_with(text, "__") ? 2 : 0));
}

// Zero if the brackets after `name` do not hold one.
static uint32_t read_alignment(Parser *parser, Lexeme name) {
    Lexeme bracket = lexeme_at(parser, name.extent.end);
    if (bracket.kind != '(')
        return DEFAULT_ALIGNMENT;
    Lexeme digits = lexeme_at(parser, bracket.extent.end);
    const char *problem = NULL;
    const Node *number =
        parse_number(parser->arena, text_of_extent(parser, digits.extent), NO_SPAN, &problem);
    Wide bytes = number && lexeme_at(parser, digits.extent.end).kind == ')' ? number->integer : 0;
    return bytes > 0 && bytes <= LARGEST_ALIGNMENT && !(bytes & (bytes - 1)) ? (uint32_t)bytes : 0;
}

void add_attributes(Parser *parser, TypeAttributes *attributes, Extent extent) {
    for (uint32_t at = extent.start; at < extent.end;) {
        Lexeme lexeme = lexeme_at(parser, at);
        at = lexeme.kind == YYEOF ? extent.end : lexeme.extent.end;
        if (lexeme.kind != NAME)
            continue;
        const char *name = bare_name(parser, lexeme);
        Span span = span_of_extent(parser, lexeme.extent);
        uint32_t alignment = equal(name, "aligned") ? read_alignment(parser, lexeme) : 0;
        if (alignment) {
            attributes->alignment =
                alignment > attributes->alignment ? alignment : attributes->alignment;
        } else if (equal(name, "aligned")) {
            report_error(parser->diagnostics, span, "write `aligned` with a power of two, up to %d",
                         LARGEST_ALIGNMENT);
            return;
        } else if (equal(name, "packed")) {
            attributes->is_packed = true;
        } else if (!equals_one_of(name, "attribute", "deprecated", "designated_init", "may_alias",
                                  "nonstring", "preserve_access_index", "unused")) {
            report_error(parser->diagnostics, span, "useq does not know the attribute `%s`", name);
            return;
        }
    }
}
