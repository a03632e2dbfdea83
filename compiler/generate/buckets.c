// scale_bucket_of() from base/buckets.c, in BPF.
#include "compiler/generate/generator.h"

// BPF cannot count leading zeros. This halves the search with no branch, which would multiply the
// verifier's paths and be mispredicted besides.
static IrValue binary_index(Generator *g, IrValue value) {
    Ir *ir = g->ir;
    IrValue rest = ir_with(ir, IR_SHIFT_RIGHT, value, FINE_BITS), shift = ir_int(ir, 0);
    for (uint64_t half = 32; half; half /= 2) {
        IrValue shortfall = ir_apply(ir, IR_SUBTRACT, ir_int(ir, (1ULL << half) - 1), rest);
        IrValue step = ir_with(ir, IR_AND, ir_with(ir, IR_SHIFT_SIGNED, shortfall, 63), half);
        rest = ir_apply(ir, IR_SHIFT_RIGHT, rest, step);
        shift = ir_apply(ir, IR_OR, shift, step);
    }
    return ir_apply(ir, IR_ADD, ir_with(ir, IR_SHIFT_LEFT, shift, FINE_BITS),
                    ir_apply(ir, IR_SHIFT_RIGHT, value, shift));
}

static IrValue duration_index(Generator *g, IrValue magnitude) {
    Ir *ir = g->ir;
    IrValue scaled = ir_variable(ir, magnitude), first = ir_variable(ir, ir_int(ir, 0));
    IrBlock done = ir_block(ir);
    ir_jump_if(ir, ir_test_with(ir, IR_BELOW, magnitude, duration_tiers[0].start), done);
    for (size_t i = 0; i < DURATION_TIER_COUNT; i++) {
        const DurationTier *tier = &duration_tiers[i];
        IrBlock higher = ir_when(ir, i + 1 < DURATION_TIER_COUNT
                                         ? ir_test_with(ir, IR_BELOW, magnitude, tier[1].start)
                                         : ir_int(ir, 1));
        ir_store(ir, scaled,
                 ir_with(ir, IR_DIVIDE, ir_with(ir, IR_MULTIPLY, magnitude, tier->multiplier),
                         tier->divisor),
                 8);
        ir_store(ir, first, ir_int(ir, tier->first_index - (1 << FINE_BITS)), 8);
        ir_jump(ir, done);
        ir_enter(ir, higher);
    }
    ir_enter(ir, done);
    return ir_apply(ir, IR_ADD, ir_load(ir, first, 8), binary_index(g, ir_load(ir, scaled, 8)));
}

static IrValue linear_index(Generator *g, const Scale *scale, IrValue value) {
    Ir *ir = g->ir;
    IrValue bucket = ir_variable(ir, ir_int(ir, scale_bucket_count(scale) - 1));
    IrBlock done = ir_block(ir);
    if (!scale->is_signed)
        ir_jump_if(ir, ir_test_with(ir, IR_LESS, value, 0), done);
    ir_jump_if(ir, ir_test_with(ir, IR_GREATER_EQUAL, value, (uint64_t)scale->high), done);
    ir_store(ir, bucket, ir_int(ir, 0), 8);
    ir_jump_if(ir, ir_test_with(ir, IR_LESS, value, (uint64_t)scale->low), done);
    IrValue above = ir_with(ir, IR_SUBTRACT, value, (uint64_t)scale->low);
    ir_store(ir, bucket,
             ir_with(ir, IR_ADD, ir_with(ir, IR_DIVIDE, above, (uint64_t)scale->step), 1), 8);
    ir_enter(ir, done);
    return ir_load(ir, bucket, 8);
}

IrValue bucket_of(Generator *g, const Scale *scale, IrValue value) {
    Ir *ir = g->ir;
    if (scale->kind == SCALE_LINEAR)
        return linear_index(g, scale, value);
    IrValue magnitude = scale->is_signed ? absolute(g, value) : value;
    IrValue index =
        scale->kind == SCALE_DURATION ? duration_index(g, magnitude) : binary_index(g, magnitude);
    if (!scale->is_signed)
        return index;
    return ir_apply(ir, IR_ADD, index,
                    ir_with(ir, IR_AND, ir_with(ir, IR_SHIFT_SIGNED, value, 63), BUCKETS_PER_SIGN));
}
