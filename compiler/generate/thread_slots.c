// A map whose key is always `tid`, as in `@start[tid] = nsecs`, keeps most of its entries in an
// array, which takes no hashing and no lock. base/plan.h describes a ThreadSlot.
#include <string.h>

#include "compiler/builtins/builtin.h"
#include "compiler/generate/generator.h"

// Any key would give the right results, but only a thread's number comes again and again.
static bool is_thread_key(const Node *map) {
    Span key = map->list.count ? map->list.items[0]->span : NO_SPAN;
    return key.file && key.end - key.start == 3 && !memcmp(key.file->text + key.start, "tid", 3);
}

// It has to be read, assigned, looked for or deleted, one entry at a time.
static void rule_out_other_uses(const Node *node, const Node *parent) {
    bool is_changed_in_place =
        parent && parent->left == node &&
        (parent->kind == NODE_STEP || (parent->kind == NODE_ASSIGN && parent->op != OP_NONE) ||
         (parent->kind == NODE_UNARY && parent->op == OP_ADDRESS));
    if (node->store && (node->kind != NODE_MAP || !is_thread_key(node) || is_changed_in_place))
        node->store->uses_thread_slots = false;
    node_each_child (child, (Node *)node)
        rule_out_other_uses(*child, node);
}

// A size that the user chose stays the limit.
static bool can_use_thread_slots(const Compiler *c, const Store *store) {
    return store->kind == STORE_MAP && store->first_write && !store->is_private &&
           !store->measures.count && !store->capacity && !store->is_lru &&
           (!c->settings.max_map_keys || c->settings.max_map_keys >= THREAD_SLOTS) && store->key &&
           store->key->kind == TYPE_INTEGER && store->key->size == 8 && store->value->size == 8 &&
           (store->value->kind == TYPE_INTEGER || store->value->kind == TYPE_POINTER) &&
           kernel_has(FEATURE_ATOMICS);
}

void choose_thread_slots(Compiler *c) {
    vec_each (store, &c->stores)
        (*store)->uses_thread_slots = can_use_thread_slots(c, *store);
    vec_each (block, &c->blocks)
        if ((*block)->probes.items[0].attach != ATTACH_END)
            rule_out_other_uses((*block)->body, NULL);
}

SlotAccess begin_slot(Generator *g, const Store *store, IrValue key, bool claims) {
    if (!store->uses_thread_slots || g->probe->attach == ATTACH_END)
        return (SlotAccess){0};
    Ir *ir = g->ir;
    IrValue thread = ir_load(ir, key, 8);
    IrValue index = ir_at_most(ir, ir_with(ir, IR_AND, thread, THREAD_SLOTS - 1), THREAD_SLOTS - 1);
    SlotAccess access = {ir_offset_by(ir, map_symbol(g, store->plan.slot_map),
                                      ir_with(ir, IR_MULTIPLY, index, sizeof(ThreadSlot))),
                         ir_block(ir), ir_block(ir)};
    IrBlock owned = ir_block(ir);
    ir_jump_unless(ir, thread, access.in_map);
    IrValue owner = ir_load_exactly(ir, access.slot, 8);
    ir_jump_if(ir, ir_test(ir, IR_EQUAL, owner, thread), owned);
    ir_jump_if(ir, owner, access.in_map);
    if (claims) {
        owner = ir_compare_exchange(ir, access.slot, ir_int(ir, 0), thread);
        ir_jump_if(ir, ir_test(ir, IR_EQUAL, owner, thread), owned);
        ir_jump_if(ir, owner, access.in_map);
    } else {
        ir_jump(ir, access.done);
    }
    ir_enter(ir, owned);
    return access;
}

void leave_slot(Generator *g, const SlotAccess *access) {
    ir_jump(g->ir, access->done);
    ir_enter(g->ir, access->in_map);
}

void end_slot(Generator *g, const SlotAccess *access) {
    if (access->slot)
        ir_enter(g->ir, access->done);
}

static IrValue value_in(Generator *g, const SlotAccess *access) {
    return ir_offset(g->ir, access->slot, offsetof(ThreadSlot, value));
}

static IrValue zero_flag_in(Generator *g, const SlotAccess *access) {
    return ir_offset(g->ir, access->slot, offsetof(ThreadSlot, had_zero));
}

IrValue read_slot(Generator *g, const SlotAccess *access) {
    return ir_load_exactly(g->ir, value_in(g, access), 8);
}

void write_slot(Generator *g, const SlotAccess *access, IrValue value) {
    Ir *ir = g->ir;
    IrBlock is_not_zero = ir_when(ir, ir_test_with(ir, IR_EQUAL, value, 0));
    ir_store_exactly(ir, zero_flag_in(g, access), ir_int(ir, 1));
    ir_enter(ir, is_not_zero);
    ir_store_exactly(ir, value_in(g, access), value);
}

IrValue slot_has_entry(Generator *g, const SlotAccess *access, bool deletes) {
    Ir *ir = g->ir;
    IrValue found = ir_apply(ir, IR_OR, ir_load(ir, value_in(g, access), 8),
                             ir_load(ir, zero_flag_in(g, access), 8));
    if (deletes) {
        ir_store_exactly(ir, zero_flag_in(g, access), ir_int(ir, 0));
        ir_store_exactly(ir, value_in(g, access), ir_int(ir, 0));
    }
    return ir_test_with(ir, IR_NOT_EQUAL, found, 0);
}
