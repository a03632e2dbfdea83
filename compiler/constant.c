// Expressions whose value is known before the program runs.
#include "compiler/program.h"

// Keeps whatever 64 bits can hold, signed or unsigned, and wraps the rest.
static Wide wrapped(Wide value) {
    return value > UINT64_MAX || value < INT64_MIN ? (Wide)(int64_t)value : value;
}

static bool apply(Operator op, Wide left, Wide right, Wide *value) {
    switch (op) {
    case OP_OR:
        *value = left || right;
        break;
    case OP_AND:
        *value = left && right;
        break;
    case OP_BIT_OR:
        *value = left | right;
        break;
    case OP_BIT_XOR:
        *value = left ^ right;
        break;
    case OP_BIT_AND:
        *value = left & right;
        break;
    case OP_EQUAL:
        *value = (uint64_t)left == (uint64_t)right;
        break;
    case OP_NOT_EQUAL:
        *value = (uint64_t)left != (uint64_t)right;
        break;
    case OP_LESS:
        *value = left < right;
        break;
    case OP_LESS_EQUAL:
        *value = left <= right;
        break;
    case OP_GREATER:
        *value = left > right;
        break;
    case OP_GREATER_EQUAL:
        *value = left >= right;
        break;
    case OP_SHIFT_LEFT:
        *value = left * ((Wide)1 << (right & 63));
        break;
    case OP_SHIFT_RIGHT:
        *value = left >> (right & 63);
        break;
    case OP_ADD:
        *value = left + right;
        break;
    case OP_SUBTRACT:
        *value = left - right;
        break;
    case OP_MULTIPLY:
        (void)__builtin_mul_overflow(left, right, value);
        break;
    case OP_DIVIDE:
    case OP_REMAINDER:
        if (!right)
            return false;
        *value = op == OP_DIVIDE ? left / right : left % right;
        break;
    case OP_NOT:
        *value = !left;
        break;
    case OP_COMPLEMENT:
        *value = ~left;
        break;
    case OP_NEGATE:
        *value = -left;
        break;
    default:
        return false;
    }
    *value = wrapped(*value);
    return true;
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
    return apply(node->op, left, right, value);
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
    case NODE_NAME:
        for (; scope; scope = scope->parent)
            if (table_get(&scope->constants, node->text))
                return constant_value(NULL, table_get(&scope->constants, node->text), value);
        return false;
    case NODE_UNARY:
    case NODE_BINARY:
        return constant_operation(scope, node, value);
    case NODE_CAST:
        return constant_cast(scope, node, value);
    case NODE_IF:
        return node->third && constant_value(scope, node->left, value) &&
               constant_value(scope, *value ? node->right : node->third, value);
    case NODE_BLOCK:
        return node->has_tail && node->list.count == 1 &&
               constant_value(scope, node->list.items[0], value);
    default:
        return false;
    }
}
