// Expressions whose value is known before the program runs.
#include <string.h>

#include "compiler/builtins/builtin.h"
#include "compiler/library.h"

static int compare_with_constant(const void *name, const void *constant) {
    return strcmp(name, ((const HeaderConstant *)constant)->name);
}

bool find_header_constant(const char *name, Wide *value) {
    const HeaderConstant *found = bsearch(name, header_constants, header_constant_count,
                                          sizeof *found, compare_with_constant);
    if (found)
        *value = found->value;
    return found != NULL;
}

// Keeps whatever 64 bits can hold, signed or unsigned, and wraps the rest.
static Wide wrapped(Wide value) {
    return value > UINT64_MAX || value < INT64_MIN ? (Wide)(int64_t)value : value;
}

static Wide apply(Operator op, Wide left, Wide right) {
    switch (op) {
    case OP_OR:
        return left || right;
    case OP_AND:
        return left && right;
    case OP_BIT_OR:
        return left | right;
    case OP_BIT_XOR:
        return left ^ right;
    case OP_BIT_AND:
        return left & right;
    case OP_EQUAL:
        return (uint64_t)left == (uint64_t)right;
    case OP_NOT_EQUAL:
        return (uint64_t)left != (uint64_t)right;
    case OP_LESS:
        return left < right;
    case OP_LESS_EQUAL:
        return left <= right;
    case OP_GREATER:
        return left > right;
    case OP_GREATER_EQUAL:
        return left >= right;
    case OP_SHIFT_LEFT:
        return left * ((Wide)1 << (right & 63));
    case OP_SHIFT_RIGHT:
        return left >> (right & 63);
    case OP_ADD:
        return left + right;
    case OP_SUBTRACT:
        return left - right;
    case OP_MULTIPLY:
        (void)__builtin_mul_overflow(left, right, &left);
        return left;
    case OP_DIVIDE:
        return left / right;
    case OP_REMAINDER:
        return left % right;
    case OP_NOT:
        return !left;
    case OP_COMPLEMENT:
        return ~left;
    default:
        return -left;
    }
}

static bool constant_operation(const Scope *scope, const Node *node, Wide *value) {
    Wide left = 0, right = 0;
    if ((node->op == OP_EQUAL || node->op == OP_NOT_EQUAL) && node->left->kind == NODE_STRING &&
        node->right->kind == NODE_STRING) {
        *value = equal(node->left->text, node->right->text) == (node->op == OP_EQUAL);
        return true;
    }
    if (!constant_value(scope, node->left, &left))
        return false;
    bool is_settled = (node->op == OP_AND && !left) || (node->op == OP_OR && left);
    if (node->right && !is_settled && !constant_value(scope, node->right, &right))
        return false;
    if (node->op == OP_DEREFERENCE || node->op == OP_ADDRESS ||
        (!right && (node->op == OP_DIVIDE || node->op == OP_REMAINDER)))
        return false;
    *value = wrapped(apply(node->op, left, right));
    return true;
}

static bool constant_cast(const Scope *scope, const Node *node, Wide *value) {
    const Type *type = node->type;
    if (!type || type->kind != TYPE_INTEGER || !constant_value(scope, node->left, value))
        return false;
    uint64_t shifted = (uint64_t)*value << (64 - type->bits);
    *value = type->sign == SIGN_SIGNED ? (Wide)((int64_t)shifted >> (64 - type->bits))
                                       : (Wide)(shifted >> (64 - type->bits));
    return true;
}

bool constant_value(const Scope *scope, const Node *node, Wide *value) {
    switch (node->kind) {
    case NODE_INTEGER:
    case NODE_BOOL:
        *value = node->integer;
        return true;
    case NODE_SIZEOF:
    case NODE_OFFSETOF:
        *value = node->integer;
        return node->type && node->type->kind == TYPE_INTEGER;
    case NODE_CALL:
        *value = node->integer;
        return node->builtin && node->builtin->flags & BUILTIN_OF_TYPE && node->type &&
               node->type->kind == TYPE_BOOL;
    case NODE_COMPTIME:
        return constant_value(scope, node->left, value);
    case NODE_NAME:
        for (; scope; scope = scope->parent)
            if (table_get(&scope->constants, node->text))
                return constant_value(NULL, table_get(&scope->constants, node->text), value);
        return find_header_constant(node->text, value);
    case NODE_UNARY:
    case NODE_BINARY:
        return constant_operation(scope, node, value);
    case NODE_CAST:
        return constant_cast(scope, node, value);
    case NODE_IF:
        return node->right && node->third && constant_value(scope, node->left, value) &&
               constant_value(scope, *value ? node->right : node->third, value);
    case NODE_BLOCK:
        return node->has_tail && node->list.count == 1 &&
               constant_value(scope, node->list.items[0], value);
    default:
        return false;
    }
}
