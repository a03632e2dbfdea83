#include <string.h>

#include "compiler/builtins/builtin.h"

void mark_site(Generator *g, Span span) {
    Compiler *c = g->c;
    g->span = span;
    const uintptr_t identity[] = {(uintptr_t)span.file, span.start, span.end};
    const unsigned *line = table_find(&g->site_numbers, identity, sizeof identity);
    if (!line) {
        vec_push(c->arena, &c->plan->sites, span);
        line = arena_make(c->arena, unsigned, (unsigned)c->plan->sites.count);
        table_put(c->arena, &g->site_numbers, identity, sizeof identity, line);
    }
    ir_set_line(g->ir, *line);
}

IrValue generate_number(Generator *g, Node *node) {
    IrValue value = generate(g, node);
    return node->type->is_direct ? ir_as_number(g->ir, value) : value;
}

static void generate_jump(Generator *g, Node *condition, bool when, IrBlock to) {
    if (condition->kind == NODE_UNARY && condition->op == OP_NOT) {
        generate_jump(g, condition->left, !when, to);
    } else if (condition->kind == NODE_BINARY &&
               (condition->op == OP_AND || condition->op == OP_OR)) {
        bool left_decides = (condition->op == OP_OR) == when;
        IrBlock after = ir_block(g->ir);
        generate_jump(g, condition->left, condition->op == OP_OR, left_decides ? to : after);
        generate_jump(g, condition->right, when, to);
        ir_enter(g->ir, after);
    } else {
        SpaceMark mark = mark_space(g);
        IrValue value = generate(g, condition);
        if (condition->type->kind == TYPE_STRING)
            value = ir_load(g->ir, value, 1);
        // Some verifiers take a probe's pointer never to be null, and remove a test of it. Others
        // demand that test, so it follows one of the number, which none can remove.
        IrBlock after = ir_block(g->ir);
        if (condition->type->is_direct)
            ir_jump_unless(g->ir, ir_as_number(g->ir, value), when ? after : to);
        (when ? ir_jump_if : ir_jump_unless)(g->ir, value, to);
        ir_enter(g->ir, after);
        release_space(g, mark);
    }
}

void generate_jump_unless(Generator *g, Node *condition, IrBlock to) {
    generate_jump(g, condition, false, to);
}

static IrValue generate_truth(Generator *g, Node *node) {
    IrValue result = ir_variable(g->ir, ir_int(g->ir, 0));
    IrBlock after = ir_block(g->ir);
    generate_jump_unless(g, node, after);
    ir_store(g->ir, result, ir_int(g->ir, 1), 8);
    ir_enter(g->ir, after);
    return ir_load(g->ir, result, 8);
}

static void generate_branch(Generator *g, Node *branch, IrValue into) {
    if (into)
        generate_into(g, branch, into);
    else if (branch)
        generate_statement(g, branch);
}

static IrValue generate_if(Generator *g, Node *node, IrValue into) {
    IrValue result = type_is_scalar(node->type) ? ir_stack(g->ir, 8) : into;
    IrBlock otherwise = ir_block(g->ir);
    generate_jump_unless(g, node->left, otherwise);
    generate_branch(g, node->right, result);
    IrBlock after = ir_otherwise(g->ir, otherwise);
    generate_branch(g, node->third, result);
    ir_enter(g->ir, after);
    return result ? load_value(g, result, node->type) : NULL;
}

static IrValue generate_block(Generator *g, Node *node, IrValue into) {
    SpaceMark mark = mark_space(g);
    IrBlock outer_return = g->function->on_return;
    if (node->ends_return)
        g->function->on_return = ir_block(g->ir);
    IrValue value = NULL;
    vec_each (item, &node->list) {
        if (node->type->kind == TYPE_VOID || item != &vec_last(&node->list))
            generate_statement(g, *item);
        else if (into)
            generate_into(g, *item, into);
        else
            value = generate(g, *item);
    }
    if (node->ends_return) {
        ir_enter(g->ir, g->function->on_return);
        g->function->on_return = outer_return;
    }
    release_space(g, mark);
    return value;
}

static void generate_tuple(Generator *g, Node *node, IrValue into) {
    for (size_t i = 0; i < node->list.count; i++)
        generate_into(g, node->list.items[i],
                      ir_offset(g->ir, into, node->type->members.items[i].offset));
    if (!node->list.count)
        zero_bytes(g, into, node->type->size);
}

static void generate_optional(Generator *g, Node *node, IrValue into) {
    IrBlock absent = ir_block(g->ir);
    generate_jump_unless(g, node->left, absent);
    ir_store(g->ir, into, ir_int(g->ir, 1), 8);
    generate_into(g, node->right, ir_offset(g->ir, into, 8));
    IrBlock after = ir_otherwise(g->ir, absent);
    zero_bytes(g, into, node->type->size);
    ir_enter(g->ir, after);
}

// These lend bytes that are already somewhere.
static bool is_borrowed(const Node *node) {
    return node->kind == NODE_STRING || node->kind == NODE_VARIABLE ||
           ((node->kind == NODE_MEMBER || node->kind == NODE_INDEX) &&
            node->left->type->kind == TYPE_RECORD);
}

static IrValue borrow(Generator *g, Node *node) {
    if (node->kind == NODE_VARIABLE)
        return read_variable(g, node->variable);
    if (node->kind != NODE_STRING)
        return load_value(g, ir_offset(g->ir, generate(g, node->left), (uint64_t)node->integer),
                          node->type);
    char *padded = arena_alloc(g->c->arena, node->type->size);
    memcpy(padded, node->text, strlen(node->text) + 1);
    return ir_constant_bytes(g->ir, padded, node->type->size);
}

static IrValue generate_call(Generator *g, Node *call, IrValue into) {
    if (call->detail && call->detail->argument.type)
        return generate_place(g, call, into);
    if (!into)
        return call->builtin->generate(g, call);
    call->builtin->generate_into(g, call, into);
    return NULL;
}

// Returns a scalar, or fills `into`.
static IrValue produce(Generator *g, Node *node, IrValue into) {
    switch (node->kind) {
    case NODE_INTEGER:
    case NODE_BOOL:
    case NODE_SIZEOF:
    case NODE_OFFSETOF:
        return ir_int(g->ir, (uint64_t)node->integer);
    case NODE_MAP:
        return read_map(g, node->store, generate_key(g, node), into);
    case NODE_SELF:
        return read_self(g, node, into);
    case NODE_UNARY:
        return node->op == OP_NOT           ? generate_truth(g, node)
               : node->op == OP_DEREFERENCE ? generate_place(g, node, into)
                                            : generate_unary(g, node);
    case NODE_BINARY:
        return node->op == OP_AND || node->op == OP_OR ? generate_truth(g, node)
                                                       : generate_binary(g, node);
    case NODE_CAST:
        return generate_cast(g, node, into);
    case NODE_MEMBER:
    case NODE_INDEX:
        return node->kind == NODE_MEMBER && type_is_stack(node->left->type)
                   ? generate(g, node->left)
                   : generate_place(g, node, into);
    case NODE_CALL:
        return generate_call(g, node, into);
    case NODE_TUPLE:
        generate_tuple(g, node, into);
        return NULL;
    case NODE_OPTIONAL:
        generate_optional(g, node, into);
        return NULL;
    case NODE_IF:
        return generate_if(g, node, into);
    case NODE_BLOCK:
        return generate_block(g, node, into);
    case NODE_ASSIGN:
    case NODE_STEP:
    case NODE_LET:
        return generate_assignment(g, node);
    case NODE_UPDATE:
        generate_update(g, node);
        return NULL;
    case NODE_BREAK:
    case NODE_CONTINUE:
        ir_jump(g->ir, node->kind == NODE_BREAK ? g->function->on_break : g->function->on_continue);
        return NULL;
    case NODE_RETURN:
        if (node->left)
            generate_statement(g, node->left);
        ir_jump(g->ir, g->function->on_return);
        return NULL;
    default:
        generate_loop(g, node);
        return NULL;
    }
}

static IrValue produce_here(Generator *g, Node *node, IrValue into) {
    Span outer = g->span;
    mark_site(g, node->span);
    SpaceMark mark = mark_space(g);
    IrValue value = produce(g, node, into);
    // A variable's room lasts until its block ends.
    if (node->kind != NODE_LET)
        release_space(g, mark);
    mark_site(g, outer);
    return value;
}

IrValue generate(Generator *g, Node *node) {
    if (node->kind == NODE_LABELLED)
        return generate(g, node->left);
    if (is_borrowed(node))
        return borrow(g, node);
    if (type_is_scalar(node->type) || node->type->kind == TYPE_VOID)
        return produce_here(g, node, NULL);
    IrValue into = take_space(g, node->type->size);
    produce_here(g, node, into);
    return into;
}

void generate_into(Generator *g, Node *node, IrValue into) {
    SpaceMark mark = mark_space(g);
    if (node->kind == NODE_LABELLED)
        generate_into(g, node->left, into);
    else if (type_is_scalar(node->type) || is_borrowed(node))
        store_value(g, into, generate(g, node), node->type);
    else
        produce_here(g, node, into);
    release_space(g, mark);
}
