// Variables and assignments.
#include "compiler/generate/generator.h"

void generate_statement(Generator *g, Node *node) {
    SpaceMark mark = mark_space(g);
    generate(g, node);
    if (node->kind != NODE_LET)
        release_space(g, mark);
}

void open_variable(Generator *g, Variable *variable) {
    const Type *type = variable->type;
    variable->home = NULL;
    if (variable->is_in_memory)
        variable->scratch_offset = take_scratch(g, type->size);
    else
        variable->home = type_is_scalar(type) ? ir_stack(g->ir, 8) : take_space(g, type->size);
}

IrValue variable_home(Generator *g, const Variable *variable) {
    return variable->home ? variable->home : scratch_at(g, variable->scratch_offset);
}

// In scratch space, the accesses are exact so that LLVM does not bring the value back to the stack.
IrValue read_variable(Generator *g, const Variable *variable) {
    if (variable->is_in_memory && type_is_scalar(variable->type))
        return ir_load_exactly(g->ir, variable_home(g, variable), 8);
    return load_value(g, variable_home(g, variable), variable->type);
}

void write_variable(Generator *g, const Variable *variable, IrValue value) {
    if (!value)
        zero_bytes(g, variable_home(g, variable), variable->type->size);
    else if (variable->is_in_memory && type_is_scalar(variable->type))
        ir_store_exactly(g->ir, variable_home(g, variable), value);
    else
        store_value(g, variable_home(g, variable), value, variable->type);
}

IrValue apply_assignment(Generator *g, const Node *assignment, IrValue old, IrValue operand) {
    const Type *type = assignment->left->type, *result = assignment->detail->result;
    if (type->is_direct)
        old = ir_as_number(g->ir, old);
    return convert_scalar(g, generate_arithmetic(g, assignment, old, operand, result), result,
                          type);
}

static bool reads_variable(const Node *node, const void *variable) {
    return node->variable == variable;
}

static IrValue assign_variable(Generator *g, Node *node) {
    Variable *variable = node->left->variable;
    if (node->kind == NODE_LET && !variable->is_hoisted)
        open_variable(g, variable);
    SpaceMark mark = mark_space(g);
    IrValue result = NULL;
    if (node->op != OP_NONE) {
        IrValue operand = generate_number(g, node->right), old = read_variable(g, variable);
        IrValue changed = apply_assignment(g, node, old, operand);
        write_variable(g, variable, changed);
        result = node->is_prefix ? changed : old;
    } else if (node->right && !type_is_scalar(variable->type) &&
               !tree_has(node->right, reads_variable, variable)) {
        generate_into(g, node->right, variable_home(g, variable));
    } else {
        write_variable(g, variable, node->right ? generate(g, node->right) : NULL);
    }
    release_space(g, mark);
    return result;
}

IrValue generate_assignment(Generator *g, Node *node) {
    NodeKind target = node->left->kind;
    return target == NODE_MAP    ? assign_map(g, node)
           : target == NODE_SELF ? assign_self(g, node)
                                 : assign_variable(g, node);
}
