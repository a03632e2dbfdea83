#include "grammar/build.h"

#include <stdlib.h>
#include <string.h>

#include "grammar/typography.h"

static Node *measured(Parser *parser, Node *node) {
    node_each_child (child, node) {
        if ((*child)->depth >= node->depth)
            node->depth = (*child)->depth + 1;
    }
    if (node->depth == DEEPEST_NESTING)
        report_error(parser->diagnostics, node->span, "this nests more than %d deep",
                     DEEPEST_NESTING);
    return node;
}

Node *build(Parser *parser, NodeKind kind, Extent extent, Node *left, Node *right, Node *third) {
    Node *node = node_new(parser->arena, kind, span_of_extent(parser, extent));
    node->left = left;
    node->right = right;
    node->third = third;
    return measured(parser, node);
}

Node *build_named(Parser *parser, NodeKind kind, Extent extent, const char *text, Node *left) {
    Node *node = build(parser, kind, extent, left, NULL, NULL);
    node->text = text;
    return node;
}

Node *build_list(Parser *parser, NodeKind kind, Extent extent, const char *text, Nodes list) {
    Node *node = build_named(parser, kind, extent, text, NULL);
    node->list = list;
    return measured(parser, node);
}

Node *build_operator(Parser *parser, Operator op, Extent extent, Node *left, Node *right) {
    Node *node = build(parser, right ? NODE_BINARY : NODE_UNARY, extent, left, right, NULL);
    node->op = op;
    return node;
}

Node *build_update(Parser *parser, const char *symbol, Extent extent, Node *left, Node *right) {
    Node *node = build(parser, right ? NODE_ASSIGN : NODE_STEP, extent, left, right, NULL);
    const char *text = arena_strndup(parser->arena, symbol, strlen(symbol) - 1);
    while (!equal(operator_text(node->op), text))
        node->op++;
    return node;
}

Node *build_number(Parser *parser, const char *text, Extent extent) {
    const char *problem = NULL;
    Span span = span_of_extent(parser, extent);
    Node *node = parse_number(parser->arena, text, span, &problem);
    if (!node)
        report_error(parser->diagnostics, span, "%s", problem);
    return node ? node : node_new(parser->arena, NODE_INTEGER, span);
}

Node *build_positional(Parser *parser, const char *text, Extent extent) {
    Node *node = build_named(parser, NODE_POSITIONAL, extent, text, NULL);
    parser->top->reads_arguments = true;
    node->integer = text[1] == '#' ? -1 : strtol(text + 1, NULL, 10);
    if (node->integer == 0)
        report_error(parser->diagnostics, node->span, "arguments are numbered from $1");
    return node;
}

static bool can_be_value(const Node *node) {
    if (node->kind == NODE_IF && !node->is_ternary)
        return node->third && can_be_value(node->right) && can_be_value(node->third);
    return node->kind == NODE_BLOCK ? node->has_tail : node->kind < NODE_ASSIGN;
}

Node *build_block(Parser *parser, Extent extent, Nodes statements, Node *last) {
    Node *block = build_list(parser, NODE_BLOCK, extent, NULL,
                             last ? append(parser, statements, last) : statements);
    if (!last && statements.count &&
        (vec_last(&statements)->kind == NODE_BLOCK ||
         (vec_last(&statements)->kind == NODE_IF && !vec_last(&statements)->is_ternary)))
        last = vec_last(&statements);
    block->has_tail = last && can_be_value(last);
    return block;
}

Node *build_brackets(Parser *parser, Extent extent, Nodes items) {
    if (items.count != 1 || items.items[0]->kind == NODE_LABELLED)
        return build_list(parser, NODE_TUPLE, extent, NULL, items);
    return items.items[0];
}

Nodes append(Parser *parser, Nodes list, Node *node) {
    vec_push(parser->arena, &list, node);
    return list;
}

Word build_word(Parser *parser, const char *text, Extent extent) {
    return (Word){text, span_of_extent(parser, extent)};
}

TypeName *build_type(Parser *parser, Extent extent, Strings words, unsigned stars,
                     Nodes dimensions) {
    return arena_make(parser->arena, TypeName, span_of_extent(parser, extent), words,
                      .stars = stars, .dimensions = dimensions);
}

TypeName *build_derived_type(Parser *parser, Extent extent, TypeName *base, unsigned stars,
                             Nodes dimensions) {
    base->span = span_of_extent(parser, extent);
    if (stars && base->dimensions.count)
        report_error(parser->diagnostics, base->span, "a pointer to an array needs a typedef");
    base->stars += stars;
    vec_each (inner, &base->dimensions)
        dimensions = append(parser, dimensions, *inner);
    base->dimensions = dimensions;
    return base;
}

// That of `unsigned int :3` belongs to the type.
static bool ends_in_name(const Strings *words) {
    return words->count > 1 &&
           !equals_one_of(vec_last(words), "char", "short", "int", "long", "signed", "unsigned");
}

Declarators build_members(Parser *parser, Declarators members, const TypeName *base,
                          Declarators declarators) {
    Strings words = base->words;
    vec_each (declarator, &declarators) {
        if (!declarator->name)
            declarator->name = ends_in_name(&words) ? words.items[--words.count] : "";
        declarator->type->span = declarator->span = base->span;
        declarator->type->words = words;
        declarator->type->definition = base->definition;
        vec_push(parser->arena, &members, *declarator);
    }
    return members;
}

TypeDefinition *build_definition(Parser *parser, Extent extent, const char *tag, const char *name,
                                 Declarators members) {
    TypeDefinition definition = {span_of_extent(parser, extent), tag, name, .members = members};
    return arena_copy(parser->arena, &definition, sizeof definition);
}

void set_clause(Parser *parser, Node **clause, Node *value, const char *word) {
    if (*clause)
        diagnostic_also(
            report_error(parser->diagnostics, value->span, "a query can have only one `%s`", word),
            (*clause)->span, "the first is here");
    *clause = value;
}

void name_check(Parser *parser, QuerySyntax *query, Word name) {
    Word *alias = &query->measures.items[0].alias;
    if (!name.text)
        return;
    if (alias->text)
        diagnostic_also(report_error(parser->diagnostics, name.span, "this has a name already"),
                        alias->span, "the first is here");
    *alias = name;
    query->late_name = name.span;
}

static void refuse_quoted_names(Parser *parser, const Columns *columns) {
    vec_each (column, columns)
        if (column->alias.text && column->alias.text[0] == '"')
            report_error(parser->diagnostics, column->alias.span,
                         "only a check's name can be in quotes");
}

void add_query(Parser *parser, QuerySyntax *query, Extent extent) {
    Word alias = query->measures.items[0].alias;
    query->span = span_of_extent(parser, extent);
    refuse_quoted_names(parser, &query->keys);
    if (query->is_check && alias.text)
        query->name = alias.text[0] == '"' ? unquote(parser, alias.text, alias.span) : alias.text;
    else if (query->late_name.file)
        diagnostic_help(
            report_error(parser->diagnostics, query->late_name, "only a check takes a name here"),
            "to name a column, write `as` right after it");
    else
        refuse_quoted_names(parser, &query->measures);
    vec_push(parser->arena, &parser->top->queries, query);
}

const char *build_doc(Parser *parser, const char *lines) {
    Text doc = {0};
    while ((lines = strstr(lines, "///"))) {
        lines += strlen("///");
        lines += *lines == ' ' ? 1 : odd_space_length(lines);
        text_add(&doc, doc.length ? "\n" : "");
        while (*lines && *lines != '\r' && *lines != '\n') {
            size_t odd = odd_space_length(lines);
            text_append(&doc, odd ? " " : lines, 1);
            lines += odd ? odd : 1;
        }
    }
    const char *text = text_finish(&doc, parser->arena);
    return *text ? text : NULL;
}

static const char *next_line(const char *at) {
    at += strcspn(at, "\n");
    at += *at == '\n';
    return at + strspn(at, " \t\r");
}

const char *build_file_doc(Parser *parser) {
    const char *start = parser->input.text + strspn(parser->input.text, " \t\r");
    while (*start == '\n' || (starts_with(start, "//") && !starts_with(start, "///")))
        start = next_line(start);
    const char *end = start;
    while (starts_with(end, "///"))
        end = next_line(end);
    if (starts_with(end, "param ") || starts_with(end, "check ") || starts_with(end, "source "))
        return NULL;
    return build_doc(parser, arena_strndup(parser->arena, start, (size_t)(end - start)));
}

void open_source(Parser *parser, Word name, Nodes parameters, const char *doc) {
    SourceSyntax *source = arena_make(parser->arena, SourceSyntax, .name = name,
                                      .parameters = parameters, .doc = build_doc(parser, doc));
    vec_push(parser->arena, &parser->top->sources, source);
    parser->items = &source->body;
}

void open_field_group(Parser *parser, Word name) {
    if (table_get(&parser->field_groups, name.text))
        report_error(parser->diagnostics, name.span, "there are two groups of fields named `%s`",
                     name.text);
    parser->items = arena_new(parser->arena, Syntax);
    table_set(parser->arena, &parser->field_groups, name.text, parser->items);
}

Direction build_direction(Parser *parser, const char *word, Extent extent) {
    Direction direction = direction_find(word);
    if (direction && direction <= DIRECTION_NEITHER)
        return direction;
    report_error(parser->diagnostics, span_of_extent(parser, extent),
                 "`worse` takes `higher`, `lower`, `slower` or `neither`, not `%s`", word);
    return DIRECTION_UNSTATED;
}

void set_count_direction(Parser *parser, Direction direction, Extent extent) {
    if (parser->items->count_worse)
        report_error(parser->diagnostics, span_of_extent(parser, extent),
                     "a source can have only one `count worse`");
    parser->items->count_worse = direction;
}

void add_field_group(Parser *parser, Word name) {
    const Syntax *group = table_get(&parser->field_groups, name.text);
    if (!group) {
        diagnostic_help(report_error(parser->diagnostics, name.span,
                                     "there is no group of fields named `%s`", name.text),
                        "write `fields %s { field ...; }` above this source, in the same file",
                        name.text);
        return;
    }
    vec_each (field, &group->fields)
        vec_push(parser->arena, &parser->items->fields, *field);
}
