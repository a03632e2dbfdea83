// Loops for a kernel that has no callbacks.
//
// The body is a global function, which the verifier checks once and apart from its callers. Plain
// loops call it, and the verifier follows those turn by turn, so a long one is made of two short
// ones. Such a function takes only numbers: it looks its scratch space up again, and reads the
// context as it would any memory. A map's keys come from hash_chains.c.
#include "compiler/builtins/builtin.h"

enum { TURNS = 256, FEW_TURNS = 32, PARAMETERS = 5 };

// Follows the loop's first value, in scratch space.
typedef struct {
    uint64_t start, index, count;
} LoopState;

static IrValue state_at(Generator *g, uint32_t state, size_t member) {
    return scratch_at(g, state + (uint32_t)member);
}

IrValue begin_apart(Generator *g, Function *function, const char *name) {
    Ir *ir = g->ir;
    IrValue begun = ir_begin_function(ir, name, PARAMETERS);
    begin_function(g, function, true);
    function->is_apart = true;
    function->context = ir_parameter(ir, 0);
    ir_store(ir, function->scratch_index, ir_parameter(ir, 1), 8);
    begin_turn(g);
    IrValue scratch = array_entry(g, scratch_map(g), ir_parameter(ir, 1));
    ir_jump_unless(ir, scratch, function->on_break);
    ir_store(ir, function->scratch, scratch, 8);
    return begun;
}

static IrValue call_with(Ir *ir, IrValue function, IrValue context, IrValue scratch_index) {
    IrValue zero = ir_int(ir, 0),
            arguments[PARAMETERS] = {context, scratch_index, zero, zero, zero};
    return ir_call(ir, function, arguments, PARAMETERS);
}

IrValue call_apart(Generator *g, IrValue function) {
    return call_with(g->ir, function, g->function->context,
                     ir_load(g->ir, g->function->scratch_index, 8));
}

static LoopTurn next_in_range(Generator *g, uint32_t state) {
    Ir *ir = g->ir;
    IrValue place = state_at(g, state, offsetof(LoopState, index));
    LoopTurn turn = {.start_offset = state, .index = ir_load(ir, place, 8)};
    IrValue count = ir_load(ir, state_at(g, state, offsetof(LoopState, count)), 8);
    ir_jump_unless(ir, ir_test(ir, IR_BELOW, turn.index, count), g->function->on_break);
    ir_store(ir, place, ir_with(ir, IR_ADD, turn.index, 1), 8);
    return turn;
}

static IrValue generate_body(Generator *g, Node *loop, uint32_t state, const ChainWalk *walk) {
    IrPosition outer_position = ir_position(g->ir);
    Function *outer = g->function, function;
    IrValue body = begin_apart(g, &function, "turn");
    finish_turn(g, loop, loop->right ? next_in_chain(g, walk) : next_in_range(g, state));
    g->function = outer;
    ir_resume(g->ir, outer_position);
    return body;
}

// Goes to `stopped` once the function says so, and falls through if it never does.
static void call_repeatedly(Generator *g, IrValue function, uint64_t times, IrValue context,
                            IrValue scratch_index, IrBlock stopped) {
    Ir *ir = g->ir;
    CountedLoop loop = begin_counted_loop(g, times);
    ir_jump_if(ir, call_with(ir, function, context, scratch_index), stopped);
    end_counted_loop(g, loop);
}

static IrValue generate_many_turns(Generator *g, IrValue body) {
    Ir *ir = g->ir;
    IrPosition outer_position = ir_position(ir);
    IrValue function = ir_begin_function(ir, "turns", PARAMETERS);
    IrBlock stopped = ir_block(ir);
    call_repeatedly(g, body, TURNS, ir_parameter(ir, 0), ir_parameter(ir, 1), stopped);
    ir_return(ir, ir_int(ir, 0));
    ir_enter(ir, stopped);
    ir_return(ir, ir_int(ir, 1));
    ir_resume(ir, outer_position);
    return function;
}

// The most that an expression can be, if its form shows that.
static bool upper_bound(const Node *node, Wide *most) {
    Wide other = 0;
    if (constant_value(NULL, node, most))
        return true;
    if (node->kind == NODE_BLOCK && node->list.count == 1)
        return upper_bound(node->list.items[0], most);
    if (node->kind == NODE_CAST)
        return upper_bound(node->left, most) && *most >= 0 && *most <= FEW_TURNS;
    if (node->kind != NODE_IF || !node->right || !node->third || !upper_bound(node->right, most) ||
        !upper_bound(node->third, &other) || *most < 0 || other < 0)
        return false;
    *most = other > *most ? other : *most;
    return true;
}

static bool has_few_turns(const Node *loop, Wide *most) {
    Wide start = 0;
    return loop->list.count && constant_value(NULL, loop->list.items[0], &start) && start >= 0 &&
           upper_bound(loop->list.items[1], most) && *most >= 0 && *most <= FEW_TURNS;
}

void generate_bounded_loop(Generator *g, Node *loop) {
    Ir *ir = g->ir;
    uint32_t state = take_scratch(g, sizeof(LoopState));
    ChainWalk walk = {0};
    if (loop->right) {
        walk = begin_chain_walk(g, loop->right->store);
    } else {
        IrValue count = loop->list.count ? count_range(g, loop, state) : ir_int(ir, UINT64_MAX);
        ir_store(ir, state_at(g, state, offsetof(LoopState, index)), ir_int(ir, 0), 8);
        ir_store(ir, state_at(g, state, offsetof(LoopState, count)), count, 8);
    }
    uint64_t longest = (uint64_t)TURNS * TURNS;
    longest = walk.max_turns > longest ? walk.max_turns : longest;

    IrValue body = generate_body(g, loop, state, &walk);
    IrValue context = ir_as_number(ir, g->function->context);
    IrValue scratch_index = ir_load(ir, g->function->scratch_index, 8);
    IrBlock done = ir_block(ir);
    Wide most = 0;
    if (has_few_turns(loop, &most)) {
        call_repeatedly(g, body, (uint64_t)most, context, scratch_index, done);
    } else {
        call_repeatedly(g, generate_many_turns(g, body), longest / TURNS + 1, context,
                        scratch_index, done);
        count_warning(
            g, "this loop was cut short after 65536 turns, since this kernel lacks bpf_loop", NULL);
    }
    ir_enter(ir, done);
    end_access(g, &walk.access);
}
