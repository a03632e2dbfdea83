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

static IrValue in_memory(Generator *g, Node *number) {
    IrValue place = take_space(g, 8);
    ir_store(g->ir, place, generate_number(g, number), 8);
    return place;
}

static IrValue marks_of(Generator *g, Node *key) {
    IrValue place = in_memory(g, key), map = map_symbol(g, g->c->plan->mark_map);
    return read_or_zero(g, ir_helper(g->ir, BPF_FUNC_map_lookup_elem, map, place), 0, &type_uint64,
                        NULL);
}

static IrValue generate_marks_of(Generator *g, Node *call) {
    return marks_of(g, call->list.items[1]);
}

static IrValue generate_set_marks(Generator *g, Node *call) {
    Ir *ir = g->ir;
    IrValue key = in_memory(g, call->list.items[1]), marks = in_memory(g, call->list.items[2]);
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
