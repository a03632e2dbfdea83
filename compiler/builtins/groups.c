// Containers, pods and units: see stdlib/containers.useq.
#include <linux/bpf.h>

#include "compiler/builtins/builtin.h"

// __group_name(@groups, "container", id)
static const Type *check_group_name(Checker *k, Node *call) {
    return type_opaque(k->arena, SHAPE_GROUP_NAME, 8, call->list.items[1]->text);
}

static IrValue generate_group_name(Generator *g, Node *call) {
    return generate_number(g, call->list.items[2]);
}

static IrValue marks_of(Generator *g, Node *key) {
    Ir *ir = g->ir;
    IrValue place = ir_variable(ir, generate_number(g, key)),
            marks = ir_variable(ir, ir_int(ir, 0));
    IrValue found =
        ir_helper(ir, BPF_FUNC_map_lookup_elem, map_symbol(g, g->c->plan->mark_map), place);
    IrBlock absent = ir_when(ir, found);
    ir_store(ir, marks, ir_load(ir, found, 8), 8);
    ir_enter(ir, absent);
    return ir_load(ir, marks, 8);
}

static IrValue generate_marks_of(Generator *g, Node *call) {
    return marks_of(g, call->list.items[1]);
}

static IrValue generate_set_marks(Generator *g, Node *call) {
    Ir *ir = g->ir;
    IrValue key = ir_variable(ir, generate_number(g, call->list.items[1]));
    IrValue marks = ir_variable(ir, generate_number(g, call->list.items[2]));
    ir_helper(ir, BPF_FUNC_map_update_elem, map_symbol(g, g->c->plan->mark_map), key, marks,
              ir_int(ir, BPF_ANY));
    return NULL;
}

// __has_mark(group, bit)
static IrValue generate_has_mark(Generator *g, Node *call) {
    IrValue marks = marks_of(g, call->list.items[0]);
    return ir_with(g->ir, IR_AND,
                   ir_with(g->ir, IR_SHIFT_RIGHT, marks, (uint64_t)call->list.items[1]->integer),
                   1);
}

void compare_with_group_name(Checker *k, Node *node) {
    Compiler *c = k->c;
    // In a block, null reads as "".
    bool means_none = !*node->right->text;
    int bit = plan_group_name(c, node->left->type->text, means_none ? "*" : node->right->text,
                              node->right->span);
    Node *test = make_call(c, "__has_mark", node->span, node->left);
    vec_push(c->arena, &test->list, make_integer(c, node->span, bit));
    *node = *((node->op == OP_EQUAL) == means_none ? make_not(c, test) : test);
    check(k, node);
}

const Builtin group_builtins[] = {
    {"__group_name", 3, 3, BUILTIN_TAKES_MAP, .check = check_group_name,
     .generate = generate_group_name},
    {"__marks_of", 2, 2, BUILTIN_TAKES_MAP, .type = &type_uint64, .generate = generate_marks_of},
    {"__set_marks", 3, 3, BUILTIN_TAKES_MAP | BUILTIN_WRITES_MAP, .type = &type_void,
     .generate = generate_set_marks},
    {"__has_mark", 2, 2, .type = &type_bool, .generate = generate_has_mark},
    {0},
};
