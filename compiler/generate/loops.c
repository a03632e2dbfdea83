// Loops. `while` and `for` run their bodies as callbacks, which the verifier checks in constant
// time however long they run. All that a body shares with the code around it is in scratch space.
#include "compiler/builtins/builtin.h"

// The kernel's limit for one loop, and ours for all the loops of a run, which holds its CPU.
enum { MAX_ITERATIONS = 1 << 23 };

CountedLoop begin_counted_loop(Generator *g, uint64_t count) {
    Ir *ir = g->ir;
    CountedLoop loop = {
        .variable = ir_variable(ir, ir_int(ir, 0)), .again = ir_block(ir), .done = ir_block(ir)};
    ir_enter(ir, loop.again);
    loop.index = ir_load(ir, loop.variable, 8);
    ir_jump_unless(ir, ir_test_with(ir, IR_BELOW, loop.index, count), loop.done);
    return loop;
}

void end_counted_loop(Generator *g, CountedLoop loop) {
    ir_store(g->ir, loop.variable, ir_with(g->ir, IR_ADD, loop.index, 1), 8);
    ir_jump(g->ir, loop.again);
    ir_enter(g->ir, loop.done);
}

static void generate_unrolled(Generator *g, Node *node) {
    Function *function = g->function;
    IrBlock outer_break = function->on_break, outer_continue = function->on_continue;
    function->on_break = ir_block(g->ir);
    for (int i = 0; i < node->integer; i++) {
        function->on_continue = ir_block(g->ir);
        generate_statement(g, node->third);
        ir_enter(g->ir, function->on_continue);
    }
    ir_enter(g->ir, function->on_break);
    function->on_break = outer_break;
    function->on_continue = outer_continue;
}

static void count_iteration(Generator *g) {
    Ir *ir = g->ir;
    IrValue counter = scratch_at(g, offsetof(ScratchHeader, iterations));
    IrValue count = ir_with(ir, IR_ADD, ir_load(ir, counter, 8), 1);
    ir_store(ir, counter, count, 8);
    IrBlock within = ir_when(ir, ir_test_with(ir, IR_ABOVE_EQUAL, count, MAX_ITERATIONS));
    count_warning(g, "this loop was cut short, since one run can take only 8 million iterations",
                  NULL);
    ir_jump(ir, g->function->on_break);
    ir_enter(ir, within);
}

static void bind_entry(Generator *g, const Node *loop, LoopTurn turn) {
    const Variable *variable = loop->left->variable;
    const Store *store = loop->right->store;
    const TypeMembers *members = &variable->type->members;
    SpaceMark mark = mark_space(g);
    IrValue entry = take_space(g, variable->type->size), key = take_space(g, store->key->size);
    copy_bytes(g, key, turn.key, store->key->size);
    convert_into(g, entry, load_value(g, key, store->key), store->key, members->items[0].type);
    if (members->count > 1) {
        const TypeMember *member = &members->items[1];
        IrValue value = store->measures.count ? read_map(g, store, key, NULL)
                                              : load_value(g, turn.value, store->value);
        convert_into(g, ir_offset(g->ir, entry, member->offset), value,
                     store->measures.count ? member->type : store->value, member->type);
    }
    write_variable(g, variable, entry);
    release_space(g, mark);
}

static void generate_turn(Generator *g, Node *loop, LoopTurn turn) {
    Ir *ir = g->ir;
    count_iteration(g);
    if (loop->kind == NODE_WHILE) {
        generate_jump_unless(g, loop->left, g->function->on_break);
    } else {
        open_variable(g, loop->left->variable);
        if (loop->right)
            bind_entry(g, loop, turn);
        else
            write_variable(g, loop->left->variable,
                           ir_apply(ir, IR_ADD, ir_load(ir, scratch_at(g, turn.start_offset), 8),
                                    ir_narrow(ir, turn.index, 32, false)));
    }
    generate_statement(g, loop->third);
}

void begin_turn(Generator *g) {
    g->function->on_break = ir_block(g->ir);
    g->function->on_continue = ir_block(g->ir);
    g->function->on_return = ir_block(g->ir);
}

void finish_turn(Generator *g, Node *loop, LoopTurn turn) {
    Ir *ir = g->ir;
    const Function *function = g->function;
    SpaceMark mark = mark_space(g);
    generate_turn(g, loop, turn);
    release_space(g, mark);
    ir_enter(ir, function->on_continue);
    ir_return(ir, ir_int(ir, 0));
    ir_enter(ir, function->on_return);
    ir_store(ir, scratch_at(g, offsetof(ScratchHeader, is_returning)), ir_int(ir, 1), 8);
    ir_enter(ir, function->on_break);
    ir_return(ir, ir_int(ir, 1));
}

// The callback's last parameter points at the context and the scratch space.
static IrValue generate_callback(Generator *g, Node *loop, uint32_t start_offset) {
    Ir *ir = g->ir;
    IrPosition outer_position = ir_position(ir);
    Function *outer = g->function, function;
    unsigned parameters = loop->right ? 4 : 2;
    IrValue callback = ir_begin_function(ir, "loop", parameters);
    begin_function(g, &function, true);
    IrValue shared = ir_parameter(ir, parameters - 1);
    function.context = ir_load(ir, shared, 8);
    ir_store(ir, function.scratch, ir_load(ir, ir_offset(ir, shared, 8), 8), 8);
    begin_turn(g);
    finish_turn(g, loop,
                loop->right ? (LoopTurn){.key = ir_parameter(ir, 1), .value = ir_parameter(ir, 2)}
                            : (LoopTurn){start_offset, .index = ir_parameter(ir, 0)});
    g->function = outer;
    ir_resume(ir, outer_position);
    return callback;
}

IrValue count_range(Generator *g, Node *loop, uint32_t start_offset) {
    Ir *ir = g->ir;
    ir_store(ir, scratch_at(g, start_offset), generate_number(g, loop->list.items[0]), 8);
    IrValue end = generate_number(g, loop->list.items[1]),
            start = ir_load(ir, scratch_at(g, start_offset), 8);
    IrValue has_any =
        ir_test(ir, type_is_signed(loop->left->type) ? IR_LESS : IR_BELOW, start, end);
    return ir_at_most(ir,
                      ir_select(ir, has_any, ir_apply(ir, IR_SUBTRACT, end, start), ir_int(ir, 0)),
                      MAX_ITERATIONS);
}

// The verifier must see one map at each call, so each generation has its own.
static void visit_entries(Generator *g, const Store *store, IrValue callback, IrValue shared) {
    Ir *ir = g->ir;
    require_feature(g, FEATURE_MAP_LOOP, "a loop over a map");
    Access access = begin_access(g, store);
    for (int i = 0; i < (access.gate ? 2 : 1); i++) {
        IrBlock other =
            ir_when(ir, access.gate ? ir_test_with(ir, IR_EQUAL, access.generation, (uint64_t)i)
                                    : ir_int(ir, 1));
        ir_helper(ir, BPF_FUNC_for_each_map_elem,
                  map_symbol(g, store->plan.generations[i].rows.map), callback, shared,
                  ir_int(ir, 0));
        ir_enter(ir, other);
    }
    end_access(g, &access);
}

static void call_back(Generator *g, Node *node) {
    Ir *ir = g->ir;
    uint32_t start_offset = take_scratch(g, 8);
    IrValue count =
        node->list.count ? count_range(g, node, start_offset) : ir_int(ir, MAX_ITERATIONS);
    IrValue callback = generate_callback(g, node, start_offset);
    if (!g->function->shared)
        g->function->shared = ir_stack(ir, 16);
    IrValue shared = g->function->shared;
    ir_store(ir, shared, g->function->context, 8);
    ir_store(ir, ir_offset(ir, shared, 8), scratch_at(g, 0), 8);
    if (node->right)
        visit_entries(g, node->right->store, callback, shared);
    else
        ir_helper(ir, BPF_FUNC_loop, count, callback, shared, ir_int(ir, 0));
}

void generate_loop(Generator *g, Node *node) {
    if (node->kind == NODE_UNROLL) {
        generate_unrolled(g, node);
        return;
    }
    Ir *ir = g->ir;
    if (kernel_has(FEATURE_LOOP))
        call_back(g, node);
    else
        generate_bounded_loop(g, node);
    g->function->last_read.store = NULL;
    if (!tree_has_kind(node, NODE_RETURN) && !tree_calls(node, "exit"))
        return;
    IrValue flag = scratch_at(g, offsetof(ScratchHeader, is_returning));
    IrBlock after = ir_when(ir, ir_load(ir, flag, 8));
    ir_store(ir, flag, ir_int(ir, 0), 8);
    ir_jump(g->ir, g->function->on_return);
    ir_enter(ir, after);
}
