// `self.` variables. They all stand in one value of the kernel's task storage, which is freed with
// its thread, and which a run looks up only once for each task. A kernel that has none gets
// a hash map of the same values, which runtime/load/self_table.c keeps clear of dead tasks.
#include "compiler/generate/generator.h"

enum { TABLE_THREADS = 32768 };

void plan_selves(Compiler *c) {
    PlanMap map = {.type = BPF_MAP_TYPE_TASK_STORAGE,
                   .flags = BPF_F_NO_PREALLOC,
                   .key_size = sizeof(int),
                   .value_size = c->self_size};
    if (!kernel_has(FEATURE_TASK_STORAGE) || !kernel_types_pointers()) {
        uint64_t asked = c->settings.max_map_keys;
        map.type = BPF_MAP_TYPE_HASH;
        map.key_size = sizeof(uint64_t);
        map.max_entries = asked > TABLE_THREADS ? (uint32_t)asked : TABLE_THREADS;
    }
    c->self_map = plan_map(c, "self", map);
    c->plan->self_table = map.type == BPF_MAP_TYPE_HASH ? c->self_map : NONE;
}

static IrValue look_up(Generator *g, IrValue task, bool creates) {
    Ir *ir = g->ir;
    IrValue map = map_symbol(g, g->c->self_map), key = g->function->array_key;
    if (g->c->plan->self_table == NONE)
        return ir_helper(ir, BPF_FUNC_task_storage_get, map, task, ir_int(ir, 0),
                         ir_int(ir, creates ? BPF_LOCAL_STORAGE_GET_F_CREATE : 0));
    ir_store(ir, key, task, 8);
    if (!creates)
        return ir_helper(ir, BPF_FUNC_map_lookup_elem, map, key);
    IrValue storage = ir_variable(ir, ir_int(ir, 0));
    IrBlock full = ir_block(ir);
    ir_store(ir, storage,
             find_or_add(g, (TableMaps){map, NULL}, key, g->c->self_size, (NoRoom){full, full}), 8);
    ir_enter(ir, full);
    return ir_load(ir, storage, 8);
}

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
    ir_store(ir, storage, look_up(g, task, creates), 8);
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
        count_event(
            g, (PlanCounter){
                   COUNTER_LOST_KEYS, NO_SPAN,
                   "the kernel could not give a thread its `self.` variables",
                   g->c->plan->self_table == NONE
                       ? NULL
                       : arena_printf(g->c->arena, "raise it: `config = { max_map_keys = %u }`",
                                      g->c->plan->maps.items[g->c->self_map].max_entries * 4)});
    ir_enter(ir, after);
    return ir_load(ir, result, 8);
}
