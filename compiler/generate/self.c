// `self.` variables. They all stand in one value of the kernel's task storage, which is freed with
// its thread, and which a run looks up only once for each task.
#include "compiler/generate/generator.h"

// Null where the task may differ from one use to the next.
static IrValue cache_for(Generator *g, const Node *task) {
    bool is_argument = task && task->detail && task->detail->argument.type;
    if (task && !is_argument && !is_call_to(task, "curtask"))
        return NULL;
    const char *name =
        is_argument ? arena_printf(g->c->arena, "%u", task->detail->argument.offset) : "";
    vec_each (cache, &g->function->selves)
        if (equal(cache->task, name))
            return cache->storage;
    vec_push(g->c->arena, &g->function->selves, (SelfCache){name, ir_zeroed_variable(g->ir)});
    return vec_last(&g->function->selves).storage;
}

static IrValue find_storage(Generator *g, Node *self, bool creates) {
    Ir *ir = g->ir;
    IrValue storage = cache_for(g, self->left);
    storage = storage ? storage : ir_variable(ir, ir_int(ir, 0));
    IrBlock done = ir_block(ir);
    ir_jump_if(ir, ir_load(ir, storage, 8), done);
    IrValue task = self->left ? generate(g, self->left) : current_task(g);
    ir_jump_unless(ir, task, done);
    ir_store(ir, storage,
             ir_helper(ir, BPF_FUNC_task_storage_get, map_symbol(g, g->c->self_map), task,
                       ir_int(ir, 0), ir_int(ir, creates ? BPF_LOCAL_STORAGE_GET_F_CREATE : 0)),
             8);
    ir_enter(ir, done);
    return ir_load(ir, storage, 8);
}

IrValue read_self(Generator *g, Node *node, IrValue into) {
    return read_or_zero(g, find_storage(g, node, false), (uint32_t)node->store->index, node->type,
                        into);
}

IrValue assign_self(Generator *g, Node *assignment) {
    Ir *ir = g->ir;
    const Store *store = assignment->left->store;
    bool is_plain = assignment->op == OP_NONE;
    IrValue value =
        is_plain ? generate(g, assignment->right) : generate_number(g, assignment->right);
    // A task with no storage already reads as zero.
    uint64_t constant = 1;
    bool creates = !is_plain || !ir_is_constant(value, &constant) || constant;
    IrValue storage = find_storage(g, assignment->left, creates),
            result = ir_variable(ir, ir_int(ir, 0));
    IrBlock absent = ir_when(ir, storage);
    IrValue place = ir_offset(ir, storage, (uint64_t)store->index);
    if (!is_plain) {
        IrValue old = ir_load(ir, place, 8);
        value = apply_assignment(g, assignment, old, value);
        ir_store(ir, result, assignment->is_prefix ? value : old, 8);
    }
    store_value(g, place, value, store->value);
    IrBlock after = ir_otherwise(ir, absent);
    if (creates)
        count_event(g, (PlanCounter){COUNTER_LOST_KEYS, NO_SPAN,
                                     "the kernel could not give a thread its `self.` variables",
                                     NULL});
    ir_enter(ir, after);
    return ir_load(ir, result, 8);
}
