// Functions on a map's entries.
#include <errno.h>

#include "compiler/builtins/builtin.h"

static bool takes_map(Compiler *c, const Node *call, const Node *argument) {
    if (argument->kind != NODE_MAP)
        error_at(c, argument->span, "`%s` needs a map", call->text);
    return argument->kind == NODE_MAP;
}

// `f(@m, k)` becomes `f(@m[k])`.
static Node *fold_key(Compiler *c, Node *call) {
    Node *map = call->list.items[0];
    if (!takes_map(c, call, map) || call->list.count == 1)
        return NULL;
    if (map->list.count)
        error_at(c, map->span, "write `%s(%s, key)`", call->text, map->text);
    Node *key = call->list.items[1];
    if (call->list.count > 2) {
        key = node_new(c->arena, NODE_TUPLE, call->span);
        for (size_t i = 1; i < call->list.count; i++)
            vec_push(c->arena, &key->list, call->list.items[i]);
    }
    vec_push(c->arena, &map->list, key);
    call->list.count = 1;
    return NULL;
}

// `delete(@a[k], @b[k])` deletes each.
static Node *fold_delete(Compiler *c, Node *call) {
    if (call->list.count == 1 || !call->list.items[0]->list.count)
        return fold_key(c, call);
    Node *block = make_block(c, call->span, NULL);
    vec_each (map, &call->list)
        if (takes_map(c, call, *map))
            vec_push(c->arena, &block->list, make_call(c, "delete", call->span, *map));
    return block;
}

static const Type *check_entry(Checker *k, Node *call) {
    Node *map = call->list.items[0];
    if (!map->list.count && map->store->key) {
        reject(k, map, "`%s` needs a key", call->text);
        advise(k, "write `%s(%s, key)`; `clear(%s)` empties the map", call->text, map->text,
               map->text);
        return &type_bool;
    }
    check_key(k, map);
    is_ever_written(k, map);
    return &type_bool;
}

static IrValue has_scalar(Generator *g, const Access *access, bool deletes) {
    Ir *ir = g->ir;
    const Store *store = access->store;
    if (!store->measures.count) {
        IrValue value = rows_of(g, access).map, was_set = ir_load(ir, value, 8);
        if (deletes)
            zero_bytes(g, value, 8 + store->value->size);
        return was_set;
    }
    IrValue updates = ir_variable(ir, ir_int(ir, 0));
    CountedLoop loop = begin_counted_loop(g, g->c->plan->cpu_count);
    IrValue row = row_of_cpu(g, access, loop.index);
    ir_jump_unless(ir, row, loop.done);
    ir_store(ir, updates, ir_apply(ir, IR_OR, ir_load(ir, updates, 8), ir_load(ir, row, 8)), 8);
    if (deletes)
        zero_bytes(g, row, store->plan.cell_count * 8);
    end_counted_loop(g, loop);
    return ir_load(ir, updates, 8);
}

static IrValue generate_entry(Generator *g, Node *call) {
    Ir *ir = g->ir;
    bool deletes = !is_call_to(call, "has_key");
    Node *map = call->list.items[0];
    note_compared(g, map->store->key);
    IrValue key = generate_key(g, map), found = NULL;
    IrValue result = ir_variable(ir, ir_int(ir, 0));
    SlotAccess slot = begin_slot(g, map->store, key, false);
    if (slot.slot) {
        ir_store(ir, result, slot_has_entry(g, &slot, deletes), 8);
        leave_slot(g, &slot);
    }
    Access access = begin_access(g, map->store);
    if (!key) {
        found = has_scalar(g, &access, deletes);
    } else if (deletes) {
        IrValue outcome = ir_helper(ir, BPF_FUNC_map_delete_elem, rows_of(g, &access).map, key);
        found = ir_test_with(ir, IR_EQUAL, ir_narrow(ir, outcome, 32, false), 0);
        delete_buckets(g, &access, key);
    } else {
        found = ir_helper(ir, BPF_FUNC_map_lookup_elem, rows_of(g, &access).map, key);
    }
    // A branch, since arithmetic on a pointer that may be null is refused.
    IrBlock absent = ir_when(ir, found);
    ir_store(ir, result, ir_int(ir, 1), 8);
    ir_enter(ir, absent);
    end_access(g, &access);
    end_slot(g, &slot);
    return ir_load(ir, result, 8);
}

static Node *fold_abandon(Compiler *c, Node *call) {
    takes_map(c, call, call->list.items[0]);
    return NULL;
}

static const Type *check_abandon(Checker *k, Node *call) {
    check_entry(k, call);
    expect_literal(k, call->list.items[1]);
    return &type_void;
}

// One piece of work may have a start in several maps, and only the first of those counts it.
static IrValue generate_abandon(Generator *g, Node *call) {
    const char *why = call->list.items[1]->text;
    const Store *store = call->list.items[0]->store;
    if (!table_get(&g->counting_stores, why))
        table_set(g->c->arena, &g->counting_stores, why, store);
    IrBlock absent = ir_when(g->ir, generate_entry(g, call));
    if (table_get(&g->counting_stores, why) == store)
        count_event(g, (PlanCounter){COUNTER_UNPAIRED, NO_SPAN, why, NULL});
    ir_enter(g->ir, absent);
    return NULL;
}

// For the library: __add_key(@map[key]) says whether this run was the one that added it.
static IrValue generate_add_key(Generator *g, Node *call) {
    Ir *ir = g->ir;
    Node *map = call->list.items[0];
    uint32_t size = map->store->value->size;
    IrValue key = generate_key(g, map);
    Access access = begin_access(g, map->store);
    IrValue outcome = ir_helper(ir, BPF_FUNC_map_update_elem, rows_of(g, &access).map, key,
                                ir_constant_bytes(ir, arena_alloc(g->c->arena, size), size),
                                ir_int(ir, BPF_NOEXIST));
    end_access(g, &access);
    return ir_test_with(ir, IR_NOT_EQUAL, ir_narrow(ir, outcome, 32, true), (uint64_t)-EEXIST);
}

// For the library: __bit(@bitmap, n) and __set_bit(@bitmap, n, on).
static const Type *check_bit(Checker *k, Node *call) {
    (void)k;
    return call->list.count == 2 ? &type_bool : &type_void;
}

static IrValue generate_byte(Generator *g, Node *call) {
    Ir *ir = g->ir;
    IrValue index = ir_at_most(ir, generate_number(g, call->list.items[1]), MAX_PIDS - 1);
    IrValue byte = ir_offset_by(ir, map_symbol(g, g->c->plan->target_map), index);
    if (call->list.count == 2)
        return ir_load(ir, byte, 1);
    ir_store(ir, byte, generate(g, call->list.items[2]), 1);
    return NULL;
}

static IrValue generate_bit(Generator *g, Node *call) {
    if (!kernel_has(FEATURE_ATOMICS))
        return generate_byte(g, call);
    Ir *ir = g->ir;
    IrValue number = generate_number(g, call->list.items[1]), bit = ir_with(ir, IR_AND, number, 63);
    IrValue index = ir_at_most(ir, ir_with(ir, IR_SHIFT_RIGHT, number, 6), MAX_PIDS / 64 - 1);
    IrValue word = ir_offset_by(ir, map_symbol(g, g->c->plan->target_map),
                                ir_with(ir, IR_SHIFT_LEFT, index, 3));
    if (call->list.count == 2)
        return ir_with(ir, IR_AND, ir_apply(ir, IR_SHIFT_RIGHT, ir_load(ir, word, 8), bit), 1);
    IrValue mask = ir_apply(ir, IR_SHIFT_LEFT, ir_int(ir, 1), bit);
    IrBlock off = ir_when(ir, generate(g, call->list.items[2]));
    ir_atomic(ir, IR_ATOMIC_OR, word, mask);
    IrBlock after = ir_otherwise(ir, off);
    ir_atomic(ir, IR_ATOMIC_AND, word, ir_with(ir, IR_XOR, mask, UINT64_MAX));
    ir_enter(ir, after);
    return NULL;
}

const Builtin map_builtins[] = {
    {"delete", 1, ANY_NUMBER, BUILTIN_TAKES_MAP | BUILTIN_WRITES_MAP, .fold = fold_delete,
     .check = check_entry, .generate = generate_entry},
    {"has_key", 1, ANY_NUMBER, BUILTIN_TAKES_MAP, .fold = fold_key, .check = check_entry,
     .generate = generate_entry},
    {"abandon", 2, 2, BUILTIN_TAKES_MAP | BUILTIN_WRITES_MAP, .fold = fold_abandon,
     .check = check_abandon, .generate = generate_abandon},
    {"__add_key", 1, 1, BUILTIN_TAKES_MAP, .check = check_entry, .generate = generate_add_key},
    {"__bit", 2, 2, BUILTIN_TAKES_MAP, .check = check_bit, .generate = generate_bit},
    {"__set_bit", 3, 3, BUILTIN_TAKES_MAP | BUILTIN_WRITES_MAP, .check = check_bit,
     .generate = generate_bit},
    {0},
};
