// The parser's actions: each makes one piece of the tree.
#pragma once

#include "grammar/tokens.h"

Node *build(Parser *parser, NodeKind kind, Extent extent, Node *left, Node *right, Node *third);
Node *build_named(Parser *parser, NodeKind kind, Extent extent, const char *text, Node *left);
Node *build_list(Parser *parser, NodeKind kind, Extent extent, const char *text, Nodes list);
// Unary when there is no `right`.
Node *build_operator(Parser *parser, Operator op, Extent extent, Node *left, Node *right);
// `symbol` is `++`, `--`, or an assignment such as `+=`.
Node *build_update(Parser *parser, const char *symbol, Extent extent, Node *left, Node *right);
Node *build_number(Parser *parser, const char *text, Extent extent);
Node *build_positional(Parser *parser, const char *text, Extent extent);
// A last statement with no semicolon after it is the block's value.
Node *build_block(Parser *parser, Extent extent, Nodes statements, Node *last);
// `(a)` is just `a`; `(a = 1)` and `(a, b)` are tuples.
Node *build_brackets(Parser *parser, Extent extent, Nodes items);
Nodes append(Parser *parser, Nodes list, Node *node);
Word build_word(Parser *parser, const char *text, Extent extent);

TypeName *build_type(Parser *parser, Extent extent, Strings words, unsigned stars,
                     Nodes dimensions);
// What follows `typeof(...)`.
TypeName *build_derived_type(Parser *parser, Extent extent, TypeName *base, unsigned stars,
                             Nodes dimensions);
// attributes.c: the extent is one or more of `__attribute__((...))`, `__packed` and `__aligned(N)`.
void add_attributes(Parser *parser, TypeAttributes *attributes, Extent extent);
// Gives the declarators of `int a, *b` their types. If the first has no name, it is the last word.
Declarators build_members(Parser *parser, Declarators members, const TypeName *base,
                          Declarators declarators);
TypeDefinition *build_definition(Parser *parser, Extent extent, const char *tag, const char *name,
                                 Declarators members);

// Sets a clause that may stand only once.
void set_clause(Parser *parser, Node **clause, Node *value, const char *word);
// `as NAME` after a clause. The name may have no text.
void name_check(Parser *parser, QuerySyntax *query, Word name);
void add_query(Parser *parser, QuerySyntax *query, Extent extent);
// The word after `worse`.
Direction build_direction(Parser *parser, const char *word, Extent extent);
void set_count_direction(Parser *parser, Direction direction, Extent extent);
// The text of `///` lines, or null.
const char *build_doc(Parser *parser, const char *lines);
// The `///` lines that open the file, unless they stand on an item that takes them.
const char *build_file_doc(Parser *parser);
void open_source(Parser *parser, Word name, Nodes parameters, const char *doc);
// `fields NAME { ... }`, and the `fields NAME;` that copies those into a source.
void open_field_group(Parser *parser, Word name);
void add_field_group(Parser *parser, Word name);
