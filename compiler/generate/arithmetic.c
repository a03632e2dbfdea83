#include "compiler/generate/generator.h"

// Past this many waiting operands, the next waits in scratch space and not on the stack.
enum { MAX_PENDING = 6 };

static IrValue sign_mask(Generator *g, IrValue value) {
    return ir_with(g->ir, IR_SHIFT_SIGNED, value, 63);
}

static IrValue negate_if(Generator *g, IrValue value, IrValue mask) {
    return ir_apply(g->ir, IR_SUBTRACT, ir_apply(g->ir, IR_XOR, value, mask), mask);
}

IrValue absolute(Generator *g, IrValue value) {
    return negate_if(g, value, sign_mask(g, value));
}

IrValue divide_signed(Generator *g, IrOperator op, IrValue left, IrValue right) {
    IrValue magnitude = ir_apply(g->ir, op, absolute(g, left), absolute(g, right));
    return negate_if(g, magnitude,
                     sign_mask(g, op == IR_DIVIDE ? ir_apply(g->ir, IR_XOR, left, right) : left));
}

// The operator itself, where the user wrote one between the two operands.
static Span operator_span(const Node *node) {
    Span left = node->left->span, right = node->right->span;
    for (uint32_t at = left.end; left.file == right.file && at < right.start; at++)
        if (left.file->text[at] == *operator_text(node->op))
            return (Span){left.file, at, at + 1};
    return node->span;
}

static IrValue divide(Generator *g, const Node *node, IrValue left, IrValue right, bool is_signed) {
    Ir *ir = g->ir;
    IrOperator op = node->op == OP_DIVIDE ? IR_DIVIDE : IR_REMAINDER;
    uint64_t constant = 0;
    if (ir_is_constant(right, &constant) && constant)
        return is_signed ? divide_signed(g, op, left, right) : ir_apply(ir, op, left, right);
    IrValue result = ir_variable(ir, ir_int(ir, 1));
    IrBlock by_zero = ir_when(ir, right);
    ir_store(ir, result,
             is_signed ? divide_signed(g, op, left, right) : ir_apply(ir, op, left, right), 8);
    IrBlock after = ir_otherwise(ir, by_zero);
    count_event(g, (PlanCounter){COUNTER_WARNING, operator_span(node),
                                 "this divided by zero, which gives 1", "test the divisor first"});
    ir_enter(ir, after);
    return ir_load(ir, result, 8);
}

static uint64_t stride_of(const Type *type) {
    if (type->kind != TYPE_POINTER)
        return 1;
    const CType *target = type->ctype->target;
    if (ctype_is_record(target))
        ctype_members(target);
    return target->size ? target->size : 1;
}

static IrValue add_or_subtract(Generator *g, const Node *node, IrValue left, IrValue right) {
    Ir *ir = g->ir;
    const Type *left_type = node->left->type, *right_type = node->right->type;
    IrOperator op = node->op == OP_ADD ? IR_ADD : IR_SUBTRACT;
    if (left_type->kind == TYPE_POINTER && right_type->kind == TYPE_POINTER) {
        IrValue bytes = ir_apply(ir, op, left, right);
        bool counts_elements = op == IR_SUBTRACT && stride_of(left_type) == stride_of(right_type);
        return counts_elements
                   ? divide_signed(g, IR_DIVIDE, bytes, ir_int(ir, stride_of(left_type)))
                   : bytes;
    }
    if (op == IR_ADD)
        left = ir_with(ir, IR_MULTIPLY, left, stride_of(right_type));
    return ir_apply(ir, op, left, ir_with(ir, IR_MULTIPLY, right, stride_of(left_type)));
}

IrValue generate_arithmetic(Generator *g, const Node *node, IrValue left, IrValue right,
                            const Type *result) {
    Ir *ir = g->ir;
    switch (node->op) {
    case OP_ADD:
    case OP_SUBTRACT:
        return add_or_subtract(g, node, left, right);
    case OP_DIVIDE:
    case OP_REMAINDER:
        return divide(g, node, left, right, type_is_signed(result));
    case OP_SHIFT_LEFT:
    case OP_SHIFT_RIGHT:
        return ir_apply(ir,
                        node->op == OP_SHIFT_LEFT ? IR_SHIFT_LEFT
                        : type_is_signed(result)  ? IR_SHIFT_SIGNED
                                                  : IR_SHIFT_RIGHT,
                        left, ir_with(ir, IR_AND, right, 63));
    default:
        return ir_apply(ir,
                        node->op == OP_MULTIPLY  ? IR_MULTIPLY
                        : node->op == OP_BIT_AND ? IR_AND
                        : node->op == OP_BIT_OR  ? IR_OR
                                                 : IR_XOR,
                        left, right);
    }
}

static bool can_be_negative(const Node *node) {
    return type_is_signed(node->type) && !(node->kind == NODE_INTEGER && node->integer >= 0);
}

static bool can_pass_int64(const Type *type) {
    return type->kind == TYPE_POINTER || (type->sign == SIGN_UNSIGNED && type->bits == 64);
}

// Order is that of the values themselves, even between int64 and uint64.
static IrValue compare_numbers(Generator *g, const Node *node, IrValue left, IrValue right) {
    Ir *ir = g->ir;
    if (node->op == OP_EQUAL || node->op == OP_NOT_EQUAL)
        return ir_test(ir, node->op == OP_EQUAL ? IR_EQUAL : IR_NOT_EQUAL, left, right);
    int order = (int)node->op - OP_LESS;
    if (!can_pass_int64(node->left->type) && !can_pass_int64(node->right->type))
        return ir_test(ir, IR_LESS + order, left, right);
    IrValue as_unsigned = ir_test(ir, IR_BELOW + order, left, right);
    if (!can_be_negative(node->left) && !can_be_negative(node->right))
        return as_unsigned;
    bool is_left_signed = can_be_negative(node->left), asks_less = node->op <= OP_LESS_EQUAL;
    return ir_select(ir, ir_test_with(ir, IR_LESS, is_left_signed ? left : right, 0),
                     ir_int(ir, is_left_signed == asks_less), as_unsigned);
}

// Negative, zero or positive, as strcmp gives.
static IrValue order_strings(Generator *g, IrValue left, uint32_t left_size, IrValue right,
                             uint32_t right_size) {
    Ir *ir = g->ir;
    IrValue order = ir_variable(ir, ir_int(ir, 0));
    IrBlock done = ir_block(ir);
    for (uint32_t at = 0; at <= left_size && at <= right_size; at += 8) {
        IrValue a = at < left_size ? ir_swap_bytes(ir, ir_load(ir, ir_offset(ir, left, at), 8), 64)
                                   : ir_int(ir, 0);
        IrValue b = at < right_size
                        ? ir_swap_bytes(ir, ir_load(ir, ir_offset(ir, right, at), 8), 64)
                        : ir_int(ir, 0);
        ir_store(ir, order, ir_int(ir, (uint64_t)-1), 8);
        ir_jump_if(ir, ir_test(ir, IR_BELOW, a, b), done);
        ir_store(ir, order, ir_int(ir, 1), 8);
        ir_jump_if(ir, ir_test(ir, IR_ABOVE, a, b), done);
    }
    ir_store(ir, order, ir_int(ir, 0), 8);
    ir_enter(ir, done);
    return ir_load(ir, order, 8);
}

static IrValue equals_name(Generator *g, Node *node) {
    IrValue value = generate(g, node->left), matches = ir_int(g->ir, 0);
    vec_each (number, &node->detail->values)
        matches = ir_apply(g->ir, IR_OR, matches,
                           ir_test_with(g->ir, IR_EQUAL, value, (uint64_t)*number));
    return matches;
}

static IrValue compare_bytes(Generator *g, Node *node) {
    IrValue left = generate(g, node->left), right = generate(g, node->right);
    uint32_t left_size = node->left->type->size, right_size = node->right->type->size;
    if (node->op != OP_EQUAL && node->op != OP_NOT_EQUAL)
        return ir_test_with(g->ir, IR_LESS + (node->op - OP_LESS),
                            order_strings(g, left, left_size, right, right_size), 0);
    // Only zeros follow the end of a string, so one word past the shorter settles it.
    if (node->left->type->kind == TYPE_STRING) {
        left_size = left_size > right_size ? right_size + 8 : left_size;
        right_size = right_size > left_size ? left_size + 8 : right_size;
    }
    return ir_with(g->ir, IR_XOR, bytes_equal(g, left, left_size, right, right_size),
                   node->op == OP_NOT_EQUAL);
}

IrValue generate_binary(Generator *g, Node *node) {
    if (node->right->kind != NODE_INTEGER)
        note_compared(g, node->left->type);
    if (node->right->kind == NODE_STRING && type_is_scalar(node->left->type))
        return ir_with(g->ir, IR_XOR, equals_name(g, node), node->op == OP_NOT_EQUAL);
    if (!type_is_scalar(node->left->type))
        return compare_bytes(g, node);
    IrValue left = generate_number(g, node->left), parked = NULL;
    if (g->pending >= MAX_PENDING || g->block->loop_depth > 1) {
        if (!ir_is_constant(left, &(uint64_t){0}) && node->right->depth > 0)
            ir_store_exactly(g->ir, parked = scratch_at(g, take_scratch(g, 8)), left);
    }
    g->pending++;
    IrValue right = generate_number(g, node->right);
    g->pending--;
    left = parked ? ir_load_exactly(g->ir, parked, 8) : left;
    return node->type->kind == TYPE_BOOL ? compare_numbers(g, node, left, right)
                                         : generate_arithmetic(g, node, left, right, node->type);
}

IrValue generate_unary(Generator *g, Node *node) {
    if (node->op == OP_ADDRESS && node->left->kind == NODE_VARIABLE)
        return ir_as_number(g->ir, variable_home(g, node->left->variable));
    if (node->op == OP_ADDRESS)
        return node->left->kind == NODE_MAP ? generate_map_address(g, node->left)
                                            : generate_address(g, node);
    IrValue operand = generate_number(g, node->left);
    if (node->op == OP_NEGATE)
        return ir_apply(g->ir, IR_SUBTRACT, ir_int(g->ir, 0), operand);
    return ir_narrow(g->ir, ir_with(g->ir, IR_XOR, operand, UINT64_MAX), node->type->bits,
                     type_is_signed(node->type));
}
