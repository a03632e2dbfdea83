// Loops for a kernel that has no callbacks.
//
// The body is a global function, which the verifier checks once and apart from its callers. Plain
// loops call it, and the verifier follows those turn by turn, so a long one is made of two short
// ones. Such a function takes only numbers: it looks its scratch space up again, and reads the
// context as it would any memory. A map's keys come from a list that the runtime makes.
#include "compiler/builtins/builtin.h"

enum { TURNS = 256, FEW_TURNS = 32, PARAMETERS = 5 };

// Follows the loop's first value, in scratch space.
typedef struct {
    uint64_t start, index, count;
} LoopState;

static bool writes_outside(const Node *node, const Node *loop) {
    if (node == loop)
        return false;
    if ((node->kind == NODE_ASSIGN || node->kind == NODE_STEP || node->kind == NODE_UPDATE) &&
        node->left->store == loop->right->store)
        return true;
    node_each_child (child, (Node *)node)
        if (writes_outside(*child, loop))
            return true;
    return false;
}

static int plan_key_list(Generator *g, const Store *store, int generation) {
    Plan *plan = g->c->plan;
    PlanKeyList list = {g->program, store->plan.generations[generation].rows.map, NONE};
    vec_each (other, &plan->key_lists)
        if (other->map == list.map)
            list.list_map = other->list_map;
    if (list.list_map == NONE)
        list.list_map =
            plan_array(g->c, "keys", store->key->size, plan->maps.items[list.map].max_entries + 1);
    if (!vec_any(other, &plan->key_lists, other->map == list.map && other->program == g->program))
        vec_push(g->c->arena, &plan->key_lists, list);
    return list.list_map;
}

// The runtime does not switch generations while it runs a program, so each turn finds the same
// list.
static IrValue key_list(Generator *g, const Access *access) {
    IrValue first = map_symbol(g, plan_key_list(g, access->store, 0));
    return access->gate ? ir_select(g->ir, access->generation,
                                    map_symbol(g, plan_key_list(g, access->store, 1)), first)
                        : first;
}

static IrValue count_keys(Generator *g, const Node *loop) {
    Ir *ir = g->ir;
    const char *obstacle =
        is_run_by_kernel(g->probe->attach)     ? "a loop over a map in this kind of probe"
        : writes_outside(g->block->body, loop) ? "a loop over a map that its block also writes"
                                               : NULL;
    if (obstacle)
        report_missing(g, kernel_has(FEATURE_MAP_LOOP) ? FEATURE_LOOP : FEATURE_MAP_LOOP, obstacle);
    Access access = begin_access(g, loop->right->store);
    IrValue head = array_entry(g, key_list(g, &access), ir_int(ir, 0));
    end_access(g, &access);
    return read_or_zero(g, head, 0, &type_uint64, NULL);
}

static IrValue state_at(Generator *g, uint32_t state, size_t member) {
    return scratch_at(g, state + (uint32_t)member);
}

static IrValue generate_body(Generator *g, Node *loop, uint32_t state) {
    Ir *ir = g->ir;
    IrPosition outer_position = ir_position(ir);
    Function *outer = g->function, function;
    IrValue body = ir_begin_function(ir, "turn", PARAMETERS);
    begin_function(g, &function, true);
    function.is_apart = true;
    function.context = ir_parameter(ir, 0);
    ir_store(ir, function.scratch_index, ir_parameter(ir, 1), 8);
    begin_turn(g);
    IrValue scratch = array_entry(g, scratch_map(g), ir_parameter(ir, 1));
    ir_jump_unless(ir, scratch, function.on_break);
    ir_store(ir, function.scratch, scratch, 8);

    IrValue place = state_at(g, state, offsetof(LoopState, index));
    LoopTurn turn = {.start_offset = state, .index = ir_load(ir, place, 8)};
    IrValue count = ir_load(ir, state_at(g, state, offsetof(LoopState, count)), 8);
    ir_jump_unless(ir, ir_test(ir, IR_BELOW, turn.index, count), function.on_break);
    ir_store(ir, place, ir_with(ir, IR_ADD, turn.index, 1), 8);
    if (loop->right) {
        Access access = begin_access(g, loop->right->store);
        IrValue map = rows_of(g, &access).map;
        turn.key = array_entry(g, key_list(g, &access), ir_with(ir, IR_ADD, turn.index, 1));
        end_access(g, &access);
        ir_jump_unless(ir, turn.key, function.on_break);
        turn.value = ir_helper(ir, BPF_FUNC_map_lookup_elem, map, turn.key);
        ir_jump_unless(ir, turn.value, function.on_continue);
    }
    finish_turn(g, loop, turn);
    g->function = outer;
    ir_resume(ir, outer_position);
    return body;
}

// Goes to `stopped` once the function says so, and falls through if it never does.
static void call_repeatedly(Generator *g, IrValue function, uint64_t times, IrValue context,
                            IrValue scratch_index, IrBlock stopped) {
    Ir *ir = g->ir;
    CountedLoop loop = begin_counted_loop(g, times);
    IrValue zero = ir_int(ir, 0),
            arguments[PARAMETERS] = {context, scratch_index, zero, zero, zero};
    ir_jump_if(ir, ir_call(ir, function, arguments, PARAMETERS), stopped);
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
    IrValue count = loop->list.count ? count_range(g, loop, state)
                    : loop->right    ? count_keys(g, loop)
                                     : ir_int(ir, UINT64_MAX);
    uint64_t longest = (uint64_t)TURNS * TURNS;
    if (loop->right)
        longest =
            g->c->plan->maps.items[loop->right->store->plan.generations[0].rows.map].max_entries;
    ir_store(ir, state_at(g, state, offsetof(LoopState, index)), ir_int(ir, 0), 8);
    ir_store(ir, state_at(g, state, offsetof(LoopState, count)), count, 8);

    IrValue body = generate_body(g, loop, state);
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
}
