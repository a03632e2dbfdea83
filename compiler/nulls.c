// A field that cannot be had is null, and measures leave it out.
#include "compiler/program.h"

// The field in `field == null` or `field != null`.
static const Node *tested_field(const Node *node) {
    if (node->kind != NODE_BINARY || (node->op != OP_EQUAL && node->op != OP_NOT_EQUAL))
        return NULL;
    const Node *other = node->left->kind == NODE_NULL    ? node->right
                        : node->right->kind == NODE_NULL ? node->left
                                                         : NULL;
    return other && other->kind == NODE_FIELD ? other : NULL;
}

static bool tests_field(const Node *node, const void *field) {
    const Node *tested = node->kind == NODE_HAS_FIELD ? node : tested_field(node);
    return tested && tested->integer == ((const Node *)field)->integer;
}

static Node *make_has(Compiler *c, const Node *field) {
    Node *has = make_named(c, NODE_HAS_FIELD, field->span, field->text, NULL);
    has->integer = field->integer;
    return has;
}

static void collect(Compiler *c, const Node *whole, const Node *node, Node **known) {
    // An expression that asks about a field looks after that field itself.
    if (node->kind == NODE_FIELD && !tree_has(whole, tests_field, node) &&
        !(*known && tree_has(*known, tests_field, node)))
        *known = make_and(c, *known, make_has(c, node));
    node_each_child (child, (Node *)node)
        collect(c, whole, *child, known);
}

Node *when_known(Compiler *c, const Node *value) {
    Node *known = NULL;
    collect(c, value, value, &known);
    return known;
}

static Node *when_is(Compiler *c, Node *condition, bool wanted) {
    if (condition->kind == NODE_UNARY && condition->op == OP_NOT)
        return when_is(c, condition->left, !wanted);
    if (condition->kind == NODE_BINARY && (condition->op == OP_AND || condition->op == OP_OR))
        return make_binary(c, (condition->op == OP_AND) == wanted ? OP_AND : OP_OR,
                           when_is(c, condition->left, wanted),
                           when_is(c, condition->right, wanted));
    return make_and(c, when_known(c, condition), wanted ? condition : make_not(c, condition));
}

Node *when_true(Compiler *c, Node *condition) {
    return when_is(c, condition, true);
}

Node *when_possible(Compiler *c, Node *condition, NodeTest *is_final, const void *context) {
    if (condition->kind == NODE_BINARY && (condition->op == OP_AND || condition->op == OP_OR))
        return make_binary(c, condition->op, when_possible(c, condition->left, is_final, context),
                           when_possible(c, condition->right, is_final, context));
    return is_final && tree_has(condition, is_final, context)
               ? when_true(c, condition)
               : make_not(c, when_is(c, condition, false));
}

Node *make_optional(Compiler *c, Node *value) {
    Node *known = when_known(c, value);
    if (!known)
        return value;
    Node *optional = make_named(c, NODE_OPTIONAL, value->span, NULL, known);
    optional->right = value;
    return optional;
}

// Only what this file made: the user's `true && 5` is still a bool.
static bool is_settled(const Node *node) {
    return node && node->kind == NODE_BOOL && node->integer && node->text;
}

// A container's name becomes null as it is printed, and a test for one implies that there is one.
static bool needs_no_test(const Source *source, const Node *node) {
    if ((node->kind != NODE_OPTIONAL && node->op != OP_AND) || node->left->kind != NODE_HAS_FIELD ||
        !group_kind_of(source, node->left))
        return false;
    const Node *value = node->right;
    if (node->kind == NODE_OPTIONAL)
        return value->kind == NODE_FIELD;
    return value->kind == NODE_BINARY && value->op == OP_EQUAL && value->left->kind == NODE_FIELD &&
           value->right->kind == NODE_STRING && *value->right->text;
}

void settle_nulls(Compiler *c, const Source *source, Node **place) {
    if (needs_no_test(source, *place))
        *place = (*place)->right;
    Node *node = *place;
    if (node->kind == NODE_HAS_FIELD && group_kind_of(source, node)) {
        *place = make_has_group_name(c, node);
        return;
    }
    const Node *field = tested_field(node);
    if (field) {
        Node *has = group_kind_of(source, field) ? make_has_group_name(c, field)
                    : source->fields.items[field->integer].is_nullable
                        ? make_has(c, field)
                        : make_bool(c, node->span, true);
        *place = node->op == OP_EQUAL ? make_not(c, has) : has;
        return;
    }
    node_each_child (child, node)
        settle_nulls(c, source, child);
    if (node->kind == NODE_HAS_FIELD && !source->fields.items[node->integer].is_nullable) {
        node->kind = NODE_BOOL;
        node->integer = true;
    } else if ((node->kind == NODE_OPTIONAL || node->op == OP_AND) && is_settled(node->left)) {
        *place = node->right;
    } else if (node->op == OP_AND && is_settled(node->right)) {
        *place = node->left;
    } else if (node->kind == NODE_SAMPLE && is_settled(node->right)) {
        node->right = NULL;
    }
}
