// Finding, reading and writing the entries of maps.
#include <errno.h>

#include "compiler/generate/generator.h"

IrValue map_symbol(Generator *g, int map) {
    return ir_symbol(g->ir, g->c->plan->maps.items[map].symbol);
}

IrValue array_entry(Generator *g, IrValue map, IrValue index) {
    ir_store(g->ir, g->function->array_key, index, 4);
    return ir_helper(g->ir, BPF_FUNC_map_lookup_elem, map, g->function->array_key);
}

IrValue control_at(Generator *g, size_t offset) {
    return ir_offset(g->ir, map_symbol(g, g->c->plan->control_map), offset);
}

IrValue count_at(Generator *g, int counter) {
    IrValue place = control_at(g, sizeof(Control) + (size_t)counter * 8);
    return add_and_fetch_old(g, place, ir_int(g->ir, 1)).value;
}

// A full store matters only to the checks that rest on it.
static void count_for(Generator *g, PlanCounter counter, const Store *store) {
    int index = plan_counter(g->c, counter);
    vec_each (check, &g->block->checks) {
        Indexes *counters = &(*check)->plan.goal->counters;
        bool is_own = !store || store->is_private ||
                      (store->query ? store->query == *check : (*check)->reads_users_state);
        if (is_own && !vec_has(counters, index))
            vec_push(g->c->arena, counters, index);
    }
    count_at(g, index);
}

void count_event(Generator *g, PlanCounter counter) {
    count_for(g, counter, NULL);
}

void count_warning(Generator *g, const char *message, const char *remedy) {
    count_event(g, (PlanCounter){COUNTER_WARNING, g->span, message, remedy});
}

NoRoom no_room_blocks(Generator *g) {
    IrBlock full = ir_block(g->ir);
    return (NoRoom){full, ir_block(g->ir)};
}

static void count_lost_key(Generator *g, const Store *store, const char *trouble) {
    count_for(g, lost_key_counter(g->c, store, trouble), store);
}

void count_lost_keys(Generator *g, const Store *store, NoRoom no_room) {
    Ir *ir = g->ir;
    const PlanGeneration *maps = store->plan.generations;
    IrBlock after = ir_otherwise(ir, no_room.full);
    if (store->key)
        count_lost_key(g, store, "was full");
    ir_jump(ir, after);
    ir_enter(ir, no_room.outrun);
    if (maps->rows.spill_map != NONE || maps->buckets.spill_map != NONE)
        count_lost_key(g, store,
                       "got new keys faster than the kernel found memory for them, and used up "
                       "its reserve, which grows with its size");
    ir_enter(ir, after);
}

Access begin_access(Generator *g, const Store *store) {
    Access access = {.store = store};
    g->function->last_read.store = NULL;
    if (store->plan.gate == NONE)
        return access;
    Ir *ir = g->ir;
    const Plan *plan = g->c->plan;
    uint64_t first = (uint64_t)store->plan.gate * plan->cpu_count;
    IrValue cpu = ir_at_most(ir, current_cpu(g), plan->cpu_count - 1);
    access.gate =
        ir_offset_by(ir, ir_offset(ir, map_symbol(g, plan->gate_map), first * sizeof(Gate)),
                     ir_with(ir, IR_MULTIPLY, cpu, sizeof(Gate)));
    access.generation = enter_gate(g, access.gate);
    return access;
}

void end_access(Generator *g, const Access *access) {
    if (access->gate)
        leave_gate(g, access->gate, access->generation);
}

static IrValue current_map(Generator *g, const Access *access, int first, int second) {
    if (first == NONE || !access->gate)
        return first == NONE ? NULL : map_symbol(g, first);
    return ir_select(g->ir, access->generation, map_symbol(g, second), map_symbol(g, first));
}

static TableMaps current_table(Generator *g, const Access *access, PlanTable first,
                               PlanTable second) {
    return (TableMaps){current_map(g, access, first.map, second.map),
                       current_map(g, access, first.spill_map, second.spill_map)};
}

TableMaps rows_of(Generator *g, const Access *access) {
    const PlanGeneration *generations = access->store->plan.generations;
    return current_table(g, access, generations[0].rows, generations[1].rows);
}

TableMaps buckets_of(Generator *g, const Access *access) {
    const PlanGeneration *generations = access->store->plan.generations;
    return current_table(g, access, generations[0].buckets, generations[1].buckets);
}

static void take_if_present(Generator *g, IrValue map, IrValue key, IrValue entry, IrBlock found) {
    IrValue candidate = ir_helper(g->ir, BPF_FUNC_map_lookup_elem, map, key);
    ir_store(g->ir, entry, candidate, 8);
    ir_jump_if(g->ir, candidate, found);
}

IrValue find_or_add(Generator *g, TableMaps table, IrValue key, uint32_t value_size,
                    NoRoom no_room) {
    Ir *ir = g->ir;
    IrValue entry = ir_stack(ir, 8);
    IrBlock found = ir_block(ir);
    take_if_present(g, table.map, key, entry, found);
    IrValue zeros = ir_constant_bytes(ir, arena_alloc(g->c->arena, value_size), value_size);
    // Another CPU may add it first, which is as good.
    IrValue outcome =
        ir_helper(ir, BPF_FUNC_map_update_elem, table.map, key, zeros, ir_int(ir, BPF_NOEXIST));
    take_if_present(g, table.map, key, entry, found);
    if (table.spill_map) {
        ir_jump_if(ir,
                   ir_test_with(ir, IR_EQUAL, ir_narrow(ir, outcome, 32, true), (uint64_t)-E2BIG),
                   no_room.full);
        ir_helper(ir, BPF_FUNC_map_update_elem, table.spill_map, key, zeros,
                  ir_int(ir, BPF_NOEXIST));
        take_if_present(g, table.spill_map, key, entry, found);
    }
    ir_jump(ir, table.spill_map ? no_room.outrun : no_room.full);
    ir_enter(ir, found);
    return ir_load(ir, entry, 8);
}

IrValue generate_key(Generator *g, Node *map) {
    if (!map->list.count)
        return NULL;
    Node *key = map->list.items[0];
    if (!type_is_scalar(key->type))
        return generate(g, key);
    IrValue place = take_space(g, 8);
    generate_into(g, key, place);
    return place;
}

static IrValue find_value(Generator *g, const Access *access, IrValue key) {
    IrValue map = rows_of(g, access).map;
    return key ? ir_helper(g->ir, BPF_FUNC_map_lookup_elem, map, key) : ir_offset(g->ir, map, 8);
}

IrValue generate_map_address(Generator *g, Node *map) {
    Ir *ir = g->ir;
    const Store *store = map->store;
    IrValue key = generate_key(g, map), address = ir_variable(ir, ir_int(ir, 0));
    Access access = begin_access(g, store);
    IrValue found = store->measures.count || (store->key && !key) ? rows_of(g, &access).map
                                                                  : find_value(g, &access, key);
    IrBlock absent = ir_when(ir, found);
    ir_store(ir, address, ir_as_number(ir, found), 8);
    ir_enter(ir, absent);
    end_access(g, &access);
    return ir_load(ir, address, 8);
}

IrValue read_or_zero(Generator *g, IrValue address, uint32_t offset, const Type *type,
                     IrValue into) {
    Ir *ir = g->ir;
    IrValue result = into ? into : ir_stack(ir, 8);
    IrBlock absent = ir_when(ir, address);
    copy_bytes(g, result, ir_offset(ir, address, offset), type->size);
    IrBlock after = ir_otherwise(ir, absent);
    zero_bytes(g, result, type->size);
    ir_enter(ir, after);
    return load_value(g, result, type);
}

static IrValue look_up(Generator *g, const Store *store, IrValue key, IrValue into) {
    Access access = begin_access(g, store);
    IrValue value = store->measures.count
                        ? read_aggregate(g, &access, key)
                        : read_or_zero(g, find_value(g, &access, key), 0, store->value, into);
    end_access(g, &access);
    return value;
}

static IrValue read_uncached(Generator *g, const Store *store, IrValue key, IrValue into) {
    if (!store->uses_thread_slots)
        return look_up(g, store, key, into);
    Ir *ir = g->ir;
    IrValue value = ir_variable(ir, ir_int(ir, 0));
    SlotAccess slot = begin_slot(g, store, key, false);
    if (slot.slot) {
        ir_store(ir, value, read_slot(g, &slot), 8);
        leave_slot(g, &slot);
    }
    ir_store(ir, value, look_up(g, store, key, NULL), 8);
    end_slot(g, &slot);
    if (into)
        ir_store(ir, into, ir_load(ir, value, 8), 8);
    return ir_load(ir, value, 8);
}

// A predicate and its block tend to read one entry, as in `/@start[tid]/ { ... @start[tid] ... }`.
// With no other access between the two, one lookup answers both.
static IrValue read_cached(Generator *g, const Store *store, IrValue key) {
    Ir *ir = g->ir;
    LastRead last = g->function->last_read;
    IrValue wanted = ir_load(ir, key, 8);
    IrBlock look = ir_block(ir), done = ir_block(ir);
    if (last.store == store) {
        ir_jump_unless(ir, ir_load(ir, last.has_happened, 8), look);
        ir_jump_if(ir, ir_test(ir, IR_EQUAL, wanted, ir_load(ir, last.key, 8)), done);
    } else {
        last = (LastRead){store, ir_zeroed_variable(ir), ir_zeroed_variable(ir),
                          ir_zeroed_variable(ir)};
    }
    ir_enter(ir, look);
    ir_store(ir, last.value, read_uncached(g, store, key, NULL), 8);
    ir_store(ir, last.key, wanted, 8);
    ir_store(ir, last.has_happened, ir_int(ir, 1), 8);
    ir_enter(ir, done);
    g->function->last_read = last;
    return ir_load(ir, last.value, 8);
}

IrValue read_map(Generator *g, const Store *store, IrValue key, IrValue into) {
    note_compared(g, store->key);
    bool is_word_by_word =
        key && store->key->size == 8 && !store->measures.count && type_is_scalar(store->value);
    return is_word_by_word && !into && !g->saves_stack ? read_cached(g, store, key)
                                                       : read_uncached(g, store, key, into);
}

// `+=` and `++` are atomic, so that two CPUs lose nothing.
static IrValue change_in_place(Generator *g, const Node *assignment, IrValue place,
                               IrValue operand) {
    Ir *ir = g->ir;
    bool is_atomic = (assignment->op == OP_ADD || assignment->op == OP_SUBTRACT) &&
                     assignment->left->type->kind == TYPE_INTEGER &&
                     assignment->right->type->kind != TYPE_POINTER;
    IrValue old = is_atomic ? ir_atomic(ir, IR_ATOMIC_ADD, place,
                                        assignment->op == OP_ADD
                                            ? operand
                                            : ir_apply(ir, IR_SUBTRACT, ir_int(ir, 0), operand))
                            : ir_load(ir, place, 8);
    IrValue changed = apply_assignment(g, assignment, old, operand);
    if (!is_atomic)
        ir_store(ir, place, changed, 8);
    return assignment->is_prefix ? changed : old;
}

static bool uses_store(const Node *node, const void *store) {
    return node->store == store;
}

// `@m[k] += x` or `@m[k] = @m[k] + x`: rows whose keys print alike can then be added up.
static bool keeps_total(Generator *g, const Node *assignment) {
    const Node *entry = assignment->left, *sum = assignment->right;
    if (assignment->op != OP_NONE)
        return assignment->op == OP_ADD || assignment->op == OP_SUBTRACT;
    if (sum->kind != NODE_BINARY || (sum->op != OP_ADD && sum->op != OP_SUBTRACT))
        return false;
    bool is_swapped = sum->op == OP_ADD && sum->right->store == entry->store;
    const Node *old = is_swapped ? sum->right : sum->left;
    return old->store == entry->store &&
           !tree_has(is_swapped ? sum->left : sum->right, uses_store, entry->store) &&
           equal(syntax_text(g->c->arena, old), syntax_text(g->c->arena, entry));
}

IrValue assign_map(Generator *g, Node *assignment) {
    Ir *ir = g->ir;
    const Store *store = assignment->left->store;
    bool is_plain = assignment->op == OP_NONE;
    if (!keeps_total(g, assignment)) {
        g->c->plan->stores.items[store->index].is_overwritten = true;
        note_compared(g, store->key);
    }
    IrValue value = NULL;
    if (is_plain) {
        value = type_is_scalar(store->value) ? take_space(g, 8) : generate(g, assignment->right);
        if (type_is_scalar(store->value))
            generate_into(g, assignment->right, value);
    } else {
        value = generate_number(g, assignment->right);
    }
    IrValue key = generate_key(g, assignment->left), result = ir_variable(ir, ir_int(ir, 0));
    SlotAccess slot = begin_slot(g, store, key, true);
    if (slot.slot) {
        write_slot(g, &slot, ir_load(ir, value, 8));
        leave_slot(g, &slot);
    }
    Access access = begin_access(g, store);
    TableMaps rows = rows_of(g, &access);
    NoRoom no_room = no_room_blocks(g);
    if (!key)
        ir_store(ir, rows.map, ir_int(ir, 1), 8);
    if (!is_plain) {
        IrValue place = key ? find_or_add(g, rows, key, 8, no_room) : find_value(g, &access, NULL);
        ir_store(ir, result, change_in_place(g, assignment, place, value), 8);
    } else if (key && store->is_private && !store->is_lru && type_is_scalar(store->value)) {
        // A source's keys tend to come again, and a store in place takes no lock.
        ir_store(ir, find_or_add(g, rows, key, 8, no_room), ir_load(ir, value, 8), 8);
    } else if (key && store->has_one_writer) {
        copy_bytes(g, find_or_add(g, rows, key, store->value->size, no_room), value,
                   store->value->size);
    } else if (key) {
        ir_jump_if(ir,
                   ir_narrow(ir,
                             ir_helper(ir, BPF_FUNC_map_update_elem, rows.map, key, value,
                                       ir_int(ir, BPF_ANY)),
                             32, false),
                   no_room.full);
    } else {
        copy_bytes(g, find_value(g, &access, NULL), value, store->value->size);
    }
    count_lost_keys(g, store, no_room);
    end_access(g, &access);
    end_slot(g, &slot);
    return ir_load(ir, result, 8);
}
