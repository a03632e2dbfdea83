// JSON text to trees, one for each value at the top level, however its lines are broken.
#pragma once

#include "results/model/value.h"

typedef enum { JSON_NULL, JSON_BOOL, JSON_NUMBER, JSON_STRING, JSON_ARRAY, JSON_OBJECT } JsonKind;

typedef struct Json Json;

struct Json {
    JsonKind kind;
    uint32_t count;   // of items or members; the length of a string or a number; a bool
    const char *name; // as a member
    union {
        const char *text; // ends in a NUL
        Json *first;
    };
    Json *next;
};

#define json_each(item, parent)                                                                    \
    for (const Json *item = (parent)->first; (item); (item) = (item)->next)

// The tree is in `arena`, which is emptied afterwards. False stops the parser.
typedef bool TreeTaker(void *context, const Json *tree, Arena *arena);

typedef struct TreeParser TreeParser;

TreeParser *tree_parser_open(TreeTaker *take, void *context);
void tree_parser_close(TreeParser *parser);
// False when the taker refused a tree, or else with the text's fault in `problem`.
bool tree_parser_feed(TreeParser *parser, Bytes text, Text *problem);
// Whether a value has been opened and not yet closed.
bool tree_parser_is_inside(const TreeParser *parser);
