// Making and searching trees. A made node takes the span of the text that it stands for.
#include "compiler/builtins/builtin.h"

Node *make_integer(Compiler *c, Span span, Wide value) {
    return arena_make(c->arena, Node, NODE_INTEGER, .span = span, .integer = value);
}

Node *make_bool(Compiler *c, Span span, bool value) {
    return arena_make(c->arena, Node, NODE_BOOL, .span = span, .integer = value);
}

Node *make_named(Compiler *c, NodeKind kind, Span span, const char *text, Node *left) {
    return arena_make(c->arena, Node, kind, .span = span, .text = text, .left = left);
}

// A source's own come last, and hide a common field of the same name.
void add_source_field(Compiler *c, Source *source, Field field) {
    table_set(c->arena, &source->field_places, field.syntax->name.text,
              arena_make(c->arena, int, (int)source->fields.count));
    vec_push(c->arena, &source->fields, field);
}

int find_field(const Source *source, const char *name) {
    const int *place = table_get(&source->field_places, name);
    return place ? *place : NONE;
}

Node *make_field(Compiler *c, const Block *block, const char *name) {
    Node *field = make_named(c, NODE_FIELD, block->span, name, NULL);
    field->integer = find_field(block->subject, name);
    return field;
}

Node *make_binary(Compiler *c, Operator op, Node *left, Node *right) {
    return arena_make(c->arena, Node, NODE_BINARY, op, right->span, .left = left, .right = right);
}

Node *make_not(Compiler *c, Node *operand) {
    return arena_make(c->arena, Node, NODE_UNARY, OP_NOT, operand->span, .left = operand);
}

Node *make_and(Compiler *c, Node *left, Node *right) {
    return left && right ? make_binary(c, OP_AND, left, right) : left ? left : right;
}

Node *make_block(Compiler *c, Span span, Node *only_statement) {
    Node *block = node_new(c->arena, NODE_BLOCK, span);
    if (only_statement)
        vec_push(c->arena, &block->list, only_statement);
    return block;
}

Node *make_if(Compiler *c, Node *condition, Node *body) {
    if (!condition || (condition->kind == NODE_BOOL && condition->integer))
        return body;
    Node *node = make_named(c, NODE_IF, condition->span, NULL, condition);
    node->right = body->kind == NODE_BLOCK ? body : make_block(c, body->span, body);
    return node;
}

Variable *make_variable(Compiler *c, const char *name, Span span, Use use) {
    return arena_make(c->arena, Variable, .name = name, .span = span, .type = &type_unknown,
                      .use = use);
}

Node *make_read(Compiler *c, Variable *variable, Span span) {
    return arena_make(c->arena, Node, NODE_VARIABLE, .span = span, .text = variable->name,
                      .variable = variable);
}

Node *make_let(Compiler *c, Variable *variable, Node *value) {
    Span span = value ? value->span : variable->span;
    Node *let = make_named(c, NODE_LET, span, NULL, make_read(c, variable, span));
    let->right = value;
    return let;
}

bool fits_part_limit(Compiler *c, size_t parts, Span span) {
    enum { MAX_PARTS = 1000000 };
    if (parts > MAX_PARTS && !c->cannot_go_on)
        error_at(c, span,
                 "with its macros, sources and wildcards expanded and its loops unrolled, the "
                 "program has over %d parts",
                 MAX_PARTS);
    c->cannot_go_on |= parts > MAX_PARTS;
    return parts <= MAX_PARTS;
}

static void renew(Compiler *c, Node *node, Table *copies) {
    c->node_count++;
    if (node->detail)
        node->detail = arena_copy(c->arena, node->detail, sizeof *node->detail);
    if (node->variable) {
        Variable *original = node->variable;
        while (original->merged_into)
            original = original->merged_into;
        node->variable = table_find(copies, (void *)&original, sizeof(void *));
        if (!node->variable) {
            node->variable = arena_copy(c->arena, original, sizeof *original);
            table_put(c->arena, copies, (void *)&original, sizeof(void *), node->variable);
        }
    }
    node_each_child (child, node)
        renew(c, *child, copies);
}

Node *clone_code(Compiler *c, const Node *node) {
    Node *copy = node_clone(c->arena, node);
    Table copies = {0};
    renew(c, copy, &copies);
    return copy;
}

NodeDetail *detail_of(Compiler *c, Node *node) {
    if (!node->detail)
        node->detail = arena_new(c->arena, NodeDetail);
    return node->detail;
}

bool tree_has(const Node *node, NodeTest *test, const void *context) {
    if (test(node, context))
        return true;
    node_each_child (child, (Node *)node) {
        if (tree_has(*child, test, context))
            return true;
    }
    return false;
}

static bool is_of_kind(const Node *node, const void *kind) {
    return node->kind == *(const NodeKind *)kind;
}

bool tree_has_kind(const Node *node, NodeKind kind) {
    return tree_has(node, is_of_kind, &kind);
}

static bool is_field_named(const Node *node, const void *name) {
    return node->kind == NODE_FIELD && equal(node->text, name);
}

bool tree_reads_field(const Node *node, const char *name) {
    return node && tree_has(node, is_field_named, name);
}

static bool is_call_named(const Node *node, const void *builtin) {
    return is_call_to(node, builtin);
}

bool tree_calls(const Node *node, const char *builtin) {
    return tree_has(node, is_call_named, builtin);
}

Node *labelled_argument(const Node *call, const char *name) {
    Node **found =
        vec_find(each, &call->list, (*each)->kind == NODE_LABELLED && equal((*each)->text, name));
    return found ? *found : NULL;
}

bool is_call_to(const Node *node, const char *builtin) {
    return node->kind == NODE_CALL && node->builtin && equal(node->builtin->name, builtin);
}

void fill_placeholder(Compiler *c, Node **place, const char *text, const Node *code) {
    if ((*place)->kind == NODE_STRING && equal((*place)->text, text)) {
        *place = node_clone(c->arena, code);
        return;
    }
    node_each_child (child, *place)
        fill_placeholder(c, child, text, code);
}

Node *whole_of(const Node *part) {
    while (part->kind == NODE_MEMBER || part->kind == NODE_INDEX)
        part = part->left;
    return (Node *)part;
}
