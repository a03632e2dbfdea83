// Records for the runtime, through the ring buffer.
#include "compiler/generate/generator.h"
#include "compiler/probes/provider.h"

// A last string at least this long is sent only as far as it goes.
enum { SHORTEST_TRIMMED = 256 };

static bool fires_in_call(const Generator *g) {
    const Probe *probe = g->probe;
    const char *event = probe->tracepoint.name ? probe->tracepoint.name : probe->hook.name;
    return probe_has(probe, PROVIDER_IN_CALL) ||
           (event && (starts_with(event, "sys_enter") || starts_with(event, "sys_exit")));
}

void skip_own_calls(Generator *g, IrBlock skip) {
    if (!fires_in_call(g))
        return;
    Ir *ir = g->ir;
    IrValue pid =
        ir_with(ir, IR_SHIFT_RIGHT, ir_steady_helper(ir, BPF_FUNC_get_current_pid_tgid, false), 32);
    IrBlock others = ir_when(
        ir, ir_test(ir, IR_EQUAL, pid, ir_load(ir, control_at(g, offsetof(Control, own_pid)), 8)));
    if (probe_has(g->probe, PROVIDER_IN_CALL) && !probe_has(g->probe, PROVIDER_USER)) {
        // An interrupt that lands on useq is not useq's doing. It runs on a stack of its own.
        IrValue stack =
            ir_as_number(ir, read_kernel_member(g, current_task(g), "struct task_struct", "stack"));
        IrValue depth = ir_apply(ir, IR_SUBTRACT, ir_as_number(ir, g->function->context), stack);
        ir_jump_unless(ir, ir_test_with(ir, IR_BELOW, depth, g->c->arch->kernel_stack_size),
                       others);
    }
    ir_jump(ir, skip);
    ir_enter(ir, others);
}

void send_record(Generator *g, const Node *call, IrValue record, IrValue size) {
    Ir *ir = g->ir;
    const Plan *plan = g->c->plan;
    int index = call->detail->action_index;
    const PlanAction *action = &plan->actions.items[index];
    ir_store(ir, record, ir_int(ir, (uint64_t)index), 8);
    IrBlock sent =
        ir_when(ir, ir_helper(ir, BPF_FUNC_ringbuf_output, map_symbol(g, plan->event_map), record,
                              size, ir_int(ir, 0)));
    if (action->deferred_counter != NONE) {
        count_at(g, action->deferred_counter);
    } else if (action->kind != ACTION_EXIT) {
        uint32_t pages = plan->maps.items[plan->event_map].max_entries / 4096;
        count_event(
            g,
            (PlanCounter){
                COUNTER_LOST_EVENTS, NO_SPAN, "the event buffer was full",
                arena_printf(g->c->arena,
                             "print fewer events, or enlarge it: `config = { perf_rb_pages = %u }`",
                             pages * 4)});
    }
    ir_enter(ir, sent);
}

static IrValue size_to_send(Generator *g, IrValue arguments, const Type *type) {
    Ir *ir = g->ir;
    const TypeMember *last = type->members.count ? &vec_last(&type->members) : NULL;
    if (!last || last->type->kind != TYPE_STRING || last->type->size < SHORTEST_TRIMMED)
        return ir_int(ir, 8 + type->size);
    // The NUL and a mark after it go too.
    IrValue length = string_length(g, ir_offset(ir, arguments, last->offset), last->type->size);
    return ir_with(ir, IR_ADD, ir_at_most(ir, ir_with(ir, IR_ADD, length, 2), last->type->size),
                   8 + last->offset);
}

IrValue generate_action(Generator *g, Node *call) {
    IrBlock done = ir_block(g->ir);
    if (!call->store && call->detail->action.kind != ACTION_EXIT)
        skip_own_calls(g, done);
    const Type *type = call->left->type;
    IrValue record = take_space(g, 8 + type->size), arguments = ir_offset(g->ir, record, 8);
    generate_into(g, call->left, arguments);
    send_record(g, call, record, size_to_send(g, arguments, type));
    ir_enter(g->ir, done);
    return NULL;
}
