#include "grammar/syntax.h"

Node *node_new(Arena *arena, NodeKind kind, Span span) {
    return arena_make(arena, Node, .kind = kind, .span = span);
}

Node *node_clone(Arena *arena, const Node *node) {
    if (!node)
        return NULL;
    Node *copy = arena_copy(arena, node, sizeof *node);
    copy->list = (Nodes){0};
    vec_each (item, &node->list)
        vec_push(arena, &copy->list, *item);
    node_each_child (child, copy)
        *child = node_clone(arena, *child);
    return copy;
}

bool node_is_arithmetic(const Node *node) {
    return (node->kind == NODE_BINARY && node->op >= OP_ADD && node->op <= OP_DIVIDE) ||
           (node->kind == NODE_UNARY && node->op == OP_NEGATE);
}

static const struct {
    const char *text;
    int precedence;
} operators[] = {
    [OP_NONE] = {"", 0},         [OP_OR] = {"||", 1},          [OP_AND] = {"&&", 2},
    [OP_BIT_OR] = {"|", 3},      [OP_BIT_XOR] = {"^", 4},      [OP_BIT_AND] = {"&", 5},
    [OP_EQUAL] = {"==", 6},      [OP_NOT_EQUAL] = {"!=", 6},   [OP_LESS] = {"<", 7},
    [OP_LESS_EQUAL] = {"<=", 7}, [OP_GREATER] = {">", 7},      [OP_GREATER_EQUAL] = {">=", 7},
    [OP_SHIFT_LEFT] = {"<<", 8}, [OP_SHIFT_RIGHT] = {">>", 8}, [OP_ADD] = {"+", 9},
    [OP_SUBTRACT] = {"-", 9},    [OP_MULTIPLY] = {"*", 10},    [OP_DIVIDE] = {"/", 10},
    [OP_REMAINDER] = {"%", 10},  [OP_NOT] = {"!", 11},         [OP_COMPLEMENT] = {"~", 11},
    [OP_NEGATE] = {"-", 11},     [OP_DEREFERENCE] = {"*", 11}, [OP_ADDRESS] = {"&", 11},
};

const char *operator_text(Operator op) {
    return operators[op].text;
}

int operator_precedence(Operator op) {
    return operators[op].precedence;
}
