// Room for values, and moving them about.
//
// What does not fit the stack goes in scratch space: a slot of an array that a run claims with a
// lock, since another probe can interrupt it on its CPU, and a uprobe can be preempted.
#include "compiler/generate/generator.h"

// A task, a softirq, an interrupt and an NMI may each hold one; the rest are for preempted runs.
enum { SLOTS_PER_CPU = 8, SLOTS_TRIED = 16, LARGEST_SCRATCH = 1 << 20 };
// Up to here, a move is cheaper in line than through a helper.
enum { LARGEST_INLINE = 128 };

uint32_t take_scratch(Generator *g, uint32_t size) {
    uint32_t offset = g->scratch_used;
    if (size > LARGEST_SCRATCH - offset) {
        error_at(g->c, g->block->span, "this block's values take more than %d bytes at once",
                 LARGEST_SCRATCH);
        return 0;
    }
    g->scratch_used += size;
    g->scratch_size = g->scratch_used > g->scratch_size ? g->scratch_used : g->scratch_size;
    return offset;
}

IrValue scratch_at(Generator *g, uint32_t offset) {
    g->uses_scratch = true;
    return ir_offset(g->ir, ir_load(g->ir, g->function->scratch, 8), offset);
}

IrValue take_space(Generator *g, uint32_t size) {
    Function *function = g->function;
    size = (uint32_t)round_up(size, 8);
    size_t at = 0;
    while (at < function->slots.count &&
           (function->slots.items[at].is_taken || function->slots.items[at].size < size))
        at++;
    if (at == function->slots.count) {
        if (size > function->stack_left)
            return scratch_at(g, take_scratch(g, size));
        function->stack_left -= size;
        vec_push(g->c->arena, &function->slots, (StackSlot){ir_stack(g->ir, size), size, false});
    }
    function->slots.items[at].is_taken = true;
    vec_push(g->c->arena, &g->taken, at);
    return function->slots.items[at].address;
}

SpaceMark mark_space(const Generator *g) {
    return (SpaceMark){g->taken.count, g->scratch_used};
}

void release_space(Generator *g, SpaceMark mark) {
    while (g->taken.count > mark.slots)
        g->function->slots.items[g->taken.items[--g->taken.count]].is_taken = false;
    g->scratch_used = mark.scratch;
}

IrValue scratch_map(Generator *g) {
    uint32_t slots = g->c->plan->cpu_count * SLOTS_PER_CPU;
    if (g->scratch_map == NONE)
        g->scratch_map = plan_map(g->c, "scratch",
                                  (PlanMap){.type = BPF_MAP_TYPE_ARRAY,
                                            .key_size = 4,
                                            .max_entries = slots + SLOTS_TRIED});
    return map_symbol(g, g->scratch_map);
}

void claim_scratch(Generator *g, IrBlock failed) {
    Ir *ir = g->ir;
    g->scratch_size = g->scratch_size ? g->scratch_size : sizeof(ScratchHeader);
    IrBlock claimed = ir_block(ir);
    CountedLoop loop = begin_counted_loop(g, SLOTS_TRIED);
    IrValue index =
        ir_apply(ir, IR_ADD, ir_with(ir, IR_MULTIPLY, current_cpu(g), SLOTS_PER_CPU), loop.index);
    IrValue slot = array_entry(g, scratch_map(g), index);
    ir_jump_unless(ir, slot, loop.done);
    IrBlock busy = try_lock(g, slot);
    ir_store(ir, g->function->scratch, slot, 8);
    // Read back, the index is any number to the verifier, which need not follow each one.
    if (g->function->scratch_index) {
        IrValue word = ir_offset(ir, slot, 8);
        ir_store_exactly(ir, word, index);
        ir_store(ir, g->function->scratch_index, ir_load_exactly(ir, word, 8), 8);
    }
    if (g->block->loop_depth)
        zero_bytes(g, ir_offset(ir, slot, 8), sizeof(ScratchHeader) - 8);
    ir_jump(ir, claimed);
    ir_enter(ir, busy);
    end_counted_loop(g, loop);
    count_event(g, (PlanCounter){COUNTER_LOST_PROBES, NO_SPAN,
                                 "too many probes were running at once on one CPU", NULL});
    ir_jump(ir, failed);
    ir_enter(ir, claimed);
}

void release_scratch(Generator *g) {
    IrValue slot = ir_load(g->ir, g->function->scratch, 8);
    IrBlock after = ir_when(g->ir, slot);
    unlock(g, slot);
    ir_enter(g->ir, after);
}

void copy_bytes(Generator *g, IrValue to, IrValue from, uint32_t size) {
    Ir *ir = g->ir;
    if (size > LARGEST_INLINE) {
        ir_helper(ir, BPF_FUNC_probe_read_kernel, to, ir_int(ir, size), from);
        return;
    }
    for (uint32_t at = 0; at < size; at += 8)
        ir_store(ir, ir_offset(ir, to, at), ir_load(ir, ir_offset(ir, from, at), 8), 8);
}

void zero_bytes(Generator *g, IrValue to, uint32_t size) {
    Ir *ir = g->ir;
    // A read that fails clears its buffer.
    if (size > LARGEST_INLINE) {
        ir_helper(ir, BPF_FUNC_probe_read_kernel, to, ir_int(ir, size), ir_int(ir, 0));
        return;
    }
    for (uint32_t at = 0; at < size; at += 8)
        ir_store(ir, ir_offset(ir, to, at), ir_int(ir, 0), 8);
}

static IrValue word_at(Generator *g, IrValue bytes, uint32_t size, uint32_t at) {
    if (at >= size)
        return ir_int(g->ir, 0);
    // Left free, LLVM would load every word of a long value first, and spill them all.
    return (size > LARGEST_INLINE ? ir_load_exactly : ir_load)(g->ir, ir_offset(g->ir, bytes, at),
                                                               8);
}

IrValue bytes_equal(Generator *g, IrValue left, uint32_t left_size, IrValue right,
                    uint32_t right_size) {
    Ir *ir = g->ir;
    IrValue difference = ir_int(ir, 0);
    for (uint32_t at = 0; at < left_size || at < right_size; at += 8) {
        IrValue word = word_at(g, left, left_size, at);
        difference = ir_apply(ir, IR_OR, difference,
                              ir_apply(ir, IR_XOR, word, word_at(g, right, right_size, at)));
    }
    return ir_test_with(ir, IR_EQUAL, difference, 0);
}

IrValue string_length(Generator *g, IrValue string, uint32_t size) {
    Ir *ir = g->ir;
    SpaceMark mark = mark_space(g);
    IrValue copied = ir_helper(ir, BPF_FUNC_probe_read_kernel_str, take_space(g, size + 1),
                               ir_int(ir, size + 1), string);
    release_space(g, mark);
    return ir_with(ir, IR_SUBTRACT, copied, 1);
}

void store_value(Generator *g, IrValue to, IrValue value, const Type *type) {
    if (type_is_scalar(type))
        ir_store(g->ir, to, value, 8);
    else
        copy_bytes(g, to, value, type->size);
}

IrValue load_value(Generator *g, IrValue from, const Type *type) {
    return type_is_scalar(type) ? ir_load(g->ir, from, 8) : from;
}
