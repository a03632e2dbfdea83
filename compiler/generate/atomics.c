// Changes to memory that another run may be changing too. Before Linux 5.12, BPF's only atomic is
// an addition that returns nothing, and the rest are made of that.
#include "compiler/generate/generator.h"

// Only interruptions on this CPU can make a try fail.
enum { EXCHANGE_TRIES = 8, CACHE_LINE = 64 };

static void add_to_word(Generator *g, IrValue word, int64_t amount) {
    ir_atomic(g->ir, IR_ATOMIC_ADD, word, ir_int(g->ir, (uint64_t)amount));
}

// Without an exchange, the word counts those who want it, and is had by one who finds itself alone.
IrBlock try_lock(Generator *g, IrValue word) {
    Ir *ir = g->ir;
    if (kernel_has(FEATURE_ATOMICS))
        return ir_when(ir, ir_test_with(ir, IR_EQUAL,
                                        ir_atomic(ir, IR_ATOMIC_EXCHANGE, word, ir_int(ir, 1)), 0));
    add_to_word(g, word, 1);
    IrBlock busy = ir_block(ir);
    IrBlock alone = ir_when(ir, ir_test_with(ir, IR_NOT_EQUAL, ir_load_exactly(ir, word, 8), 1));
    add_to_word(g, word, -1);
    ir_jump(ir, busy);
    ir_enter(ir, alone);
    return busy;
}

void unlock(Generator *g, IrValue word) {
    if (kernel_has(FEATURE_ATOMICS))
        ir_atomic(g->ir, IR_ATOMIC_EXCHANGE, word, ir_int(g->ir, 0));
    else
        add_to_word(g, word, -1);
}

void count_collision(Generator *g) {
    count_event(g, (PlanCounter){COUNTER_LOST_PROBES, NO_SPAN,
                                 "a probe interrupted another as both changed one value, and this "
                                 "kernel lacks fetching atomics",
                                 NULL});
}

IrValue compare_exchange_on_cpu(Generator *g, IrValue place, IrValue expected, IrValue value) {
    Ir *ir = g->ir;
    if (kernel_has(FEATURE_ATOMICS))
        return ir_compare_exchange(ir, place, expected, value);
    uint32_t cpus = g->c->plan->cpu_count;
    if (g->lock_map == NONE)
        g->lock_map = plan_array(g->c, "locks", cpus * CACHE_LINE, 1);
    IrValue lock = ir_offset_by(
        ir, map_symbol(g, g->lock_map),
        ir_with(ir, IR_MULTIPLY, ir_at_most(ir, current_cpu(g), cpus - 1), CACHE_LINE));
    IrValue old = ir_variable(ir, ir_with(ir, IR_XOR, expected, 1));
    IrBlock busy = try_lock(g, lock);
    IrValue seen = ir_load_exactly(ir, place, 8);
    ir_store(ir, old, seen, 8);
    IrBlock differs = ir_when(ir, ir_test(ir, IR_EQUAL, seen, expected));
    ir_store_exactly(ir, place, value);
    ir_enter(ir, differs);
    unlock(g, lock);
    IrBlock after = ir_otherwise(ir, busy);
    count_collision(g);
    ir_enter(ir, after);
    return ir_load(ir, old, 8);
}

void raise_on_cpu(Generator *g, IrValue place, IrValue value) {
    Ir *ir = g->ir;
    // With a lock, the second try is only for a value that changed before it was taken.
    CountedLoop loop = begin_counted_loop(g, kernel_has(FEATURE_ATOMICS) ? EXCHANGE_TRIES : 3);
    IrValue seen = ir_load_exactly(ir, place, 8);
    ir_jump_unless(ir, ir_test(ir, IR_ABOVE, value, seen), loop.done);
    compare_exchange_on_cpu(g, place, seen, value);
    end_counted_loop(g, loop);
}

OldValue add_and_fetch_old(Generator *g, IrValue place, IrValue amount) {
    Ir *ir = g->ir;
    if (kernel_has(FEATURE_ATOMICS))
        return (OldValue){ir_atomic(ir, IR_ATOMIC_ADD, place, amount), NULL};
    IrValue before = ir_load_exactly(ir, place, 8);
    ir_atomic(ir, IR_ATOMIC_ADD, place, amount);
    return (OldValue){before, ir_apply(ir, IR_SUBTRACT, ir_load_exactly(ir, place, 8), amount)};
}

IrValue enter_gate(Generator *g, IrValue gate) {
    Ir *ir = g->ir;
    if (kernel_has(FEATURE_ATOMICS))
        return ir_with(ir, IR_SHIFT_RIGHT, ir_atomic(ir, IR_ATOMIC_ADD, gate, ir_int(ir, 1)), 63);
    if (g->c->arch->reorders_stores)
        report_missing(g, FEATURE_ATOMICS, "on this processor, reading a map during the run");
    add_to_word(g, ir_offset(ir, gate, offsetof(Gate, inside)), 1);
    return ir_with(ir, IR_SHIFT_RIGHT, ir_load_exactly(ir, gate, 8), 63);
}

void leave_gate(Generator *g, IrValue gate, IrValue generation) {
    Ir *ir = g->ir;
    if (!kernel_has(FEATURE_ATOMICS)) {
        add_to_word(g, ir_offset(ir, gate, offsetof(Gate, inside)), -1);
        return;
    }
    IrValue offset = ir_with(ir, IR_SHIFT_LEFT, ir_at_most(ir, generation, 1), 3);
    IrValue left = ir_offset(ir, ir_offset_by(ir, gate, offset), offsetof(Gate, left));
    IrValue old = ir_atomic(ir, IR_ATOMIC_ADD, left, ir_int(ir, 1));
    // The runtime must see the row's stores first. Only an addition that fetches is a barrier.
    if (g->c->arch->reorders_stores)
        ir_keep(ir, old);
}
