// Each program counts its runs and times a few of them, so that useq knows its own cost. The
// kernel's statistics would read the clock twice in every run of every BPF program on the machine.
#include "compiler/generate/generator.h"

// The gap between timed runs varies, so that it cannot fall in step with a workload.
enum { SHORTEST_GAP = 96, GAP_SPREAD = 63 };

// Unlike the clock of `now`, this one stands still while the machine is suspended.
static IrValue read_stopwatch(Generator *g) {
    return ir_call_helper(g->ir, BPF_FUNC_ktime_get_ns, NULL, 0);
}

static IrValue field(Generator *g, IrValue meter, size_t offset) {
    return ir_offset(g->ir, meter, offset);
}

static IrValue add_to_field(Generator *g, IrValue meter, size_t offset, IrValue amount) {
    IrValue sum = ir_apply(g->ir, IR_ADD, ir_load(g->ir, field(g, meter, offset), 8), amount);
    ir_store(g->ir, field(g, meter, offset), sum, 8);
    return sum;
}

IrValue begin_metering(Generator *g, size_t program) {
    Ir *ir = g->ir;
    const Plan *plan = g->c->plan;
    IrValue cpu = ir_at_most(ir, current_cpu(g), plan->cpu_count - 1);
    IrValue first =
        ir_offset(ir, map_symbol(g, plan->meter_map), program * plan->cpu_count * sizeof(Meter));
    IrValue meter = ir_offset_by(ir, first, ir_with(ir, IR_MULTIPLY, cpu, sizeof(Meter)));
    IrValue runs = add_to_field(g, meter, offsetof(Meter, runs), ir_int(ir, 1));
    IrValue next = ir_load(ir, field(g, meter, offsetof(Meter, next_timed_run)), 8);
    IrBlock after = ir_when(ir, ir_test(ir, IR_ABOVE_EQUAL, runs, next));
    // In memory, the start does not make the verifier follow the whole program twice.
    ir_store_exactly(ir, field(g, meter, offsetof(Meter, started)), read_stopwatch(g));
    ir_enter(ir, after);
    return meter;
}

void end_metering(Generator *g, IrValue meter) {
    Ir *ir = g->ir;
    IrValue started = field(g, meter, offsetof(Meter, started));
    IrBlock after = ir_when(ir, ir_load_exactly(ir, started, 8));
    IrValue now = read_stopwatch(g), start = ir_load_exactly(ir, started, 8);
    // A uprobe's run can be preempted by another, which then ends the timing itself.
    ir_jump_unless(ir, start, after);
    ir_jump_if(ir, ir_test(ir, IR_BELOW, now, start), after);
    add_to_field(g, meter, offsetof(Meter, time), ir_apply(ir, IR_SUBTRACT, now, start));
    add_to_field(g, meter, offsetof(Meter, timed_runs), ir_int(ir, 1));
    IrValue gap = ir_with(ir, IR_ADD, ir_with(ir, IR_AND, now, GAP_SPREAD), SHORTEST_GAP);
    IrValue runs = ir_load(ir, field(g, meter, offsetof(Meter, runs)), 8);
    ir_store(ir, field(g, meter, offsetof(Meter, next_timed_run)), ir_apply(ir, IR_ADD, runs, gap),
             8);
    ir_store(ir, started, ir_int(ir, 0), 8);
    ir_enter(ir, after);
}
