// A function's result, and what stdlib/returns.useq needs in order to pair calls with their
// returns.
#include "compiler/builtins/builtin.h"
#include "compiler/probes/provider.h"

// The errors that C functions return.
enum { LOWEST_ERROR = -4095 };

// ---- The result

static const Type *check_result_register(Checker *k, Node *call) {
    uint32_t first = first_probe(k)->plan.traits & RESULT_TRAITS, any = 0;
    bool is_uniform = true;
    vec_each (probe, &k->block->probes) {
        any |= probe->plan.traits;
        is_uniform &= (probe->plan.traits & RESULT_TRAITS) == first;
    }
    detail_of(k->c, call)->number = is_uniform;
    Type type = any & RESULT_IS_SIGNED ? type_int64 : type_uint64;
    if (is_uniform && first & RESULT_IS_SIGNED)
        type = *type_integer(k->arena, 64 - (first & RESULT_SPARE_BITS) / RESULT_SPARE_BIT,
                             SIGN_SIGNED);
    type.is_register = !(any & RESULT_IS_SIGNED) || any & RESULT_IS_UNTYPED;
    type.is_untyped_result = any & RESULT_IS_UNTYPED;
    return type_copy(k->arena, type);
}

static const Type *check_retval(Checker *k, Node *call) {
    const Probe *probe = first_probe(k);
    if (!probe_has(probe, PROVIDER_RETURN)) {
        reject(k, call, "only a return probe has `retval`");
        advise(k, "%s",
               probe->tracepoint.name ? "a system call's exit has `args.ret`"
                                      : "use kretprobe, fexit or uretprobe");
        return &type_unknown;
    }
    if (probe_has(probe, PROVIDER_REGISTERS))
        return check_result_register(k, call);
    Arguments arguments = probe_arguments(k->c, probe);
    if (!arguments.count || !equal(vec_last(&arguments).name, "retval"))
        return reject(k, call, "%s returns nothing", probe->function);
    return check_argument(k, call, &vec_last(&arguments));
}

// The rest of the register is not the result's, and may hold anything.
static IrValue generate_retval(Generator *g, Node *call) {
    Ir *ir = g->ir;
    IrValue traits = call->detail->number ? ir_int(ir, g->probe->plan.traits)
                                          : ir_with(ir, IR_SHIFT_RIGHT, probe_cookie_of(g), 32);
    IrValue spare =
        ir_with(ir, IR_DIVIDE, ir_with(ir, IR_AND, traits, RESULT_SPARE_BITS), RESULT_SPARE_BIT);
    IrValue raised = ir_apply(ir, IR_SHIFT_LEFT, read_register(g, g->c->arch->result), spare);
    return ir_select(ir, ir_with(ir, IR_AND, traits, RESULT_IS_SIGNED),
                     ir_apply(ir, IR_SHIFT_SIGNED, raised, spare),
                     ir_apply(ir, IR_SHIFT_RIGHT, raised, spare));
}

void doubt_untyped_result(Checker *k, Node **value, bool is_compared_as_signed) {
    if (!k->is_last_round || !(*value)->type->is_untyped_result)
        return;
    Node *call = make_call(k->c, "__untyped_result", (*value)->span, *value);
    detail_of(k->c, call)->number = is_compared_as_signed;
    call->type = is_compared_as_signed ? &type_int64 : (*value)->type;
    *value = call;
}

static const Type *check_untyped_result(Checker *k, Node *call) {
    (void)k;
    return call->type;
}

// A negative int leaves the top half of its register clear. Nothing else returns just under 2^32.
static IrValue generate_untyped_result(Generator *g, Node *call) {
    Ir *ir = g->ir;
    IrValue value = generate_number(g, call->list.items[0]), result = ir_variable(ir, value);
    // Under a wildcard, other functions' types may be known.
    bool is_in_return =
        probe_has(g->probe, PROVIDER_RETURN) && probe_has(g->probe, PROVIDER_REGISTERS);
    IrBlock done =
        ir_when(ir, is_in_return && g->block->probes.count > 1
                        ? ir_with(ir, IR_AND, probe_cookie_of(g), (uint64_t)RESULT_IS_UNTYPED << 32)
                        : ir_int(ir, 1));
    if (call->detail->number)
        value = ir_select(ir,
                          ir_test_with(ir, IR_BELOW,
                                       ir_with(ir, IR_SUBTRACT, value, (uint32_t)LOWEST_ERROR),
                                       -LOWEST_ERROR),
                          ir_narrow(ir, value, 32, true), value);
    ir_store(ir, result, value, 8);
    ir_jump_unless(ir, ir_test_with(ir, IR_EQUAL, ir_with(ir, IR_SHIFT_RIGHT, value, 31), 1), done);
    count_event(g, (PlanCounter){COUNTER_LOST_KEYS, NO_SPAN,
                                 "a result of unknown type may be a negative int, and was taken "
                                 "for a large number",
                                 "write `(int32)retval`, or `(int64)retval` if it is no int"});
    ir_enter(ir, done);
    return ir_load(ir, result, 8);
}

// ---- Pairing

static IrValue generate_site(Generator *g, Node *call) {
    (void)call;
    return site_cookie(g);
}

// As it is at this site, whatever `reg` shows to a return probe.
static IrValue generate_site_register(Generator *g, Node *call) {
    const Arch *arch = g->c->arch;
    const Node *which = call->list.items[0];
    return read_site_register(g, which->kind == NODE_INTEGER  ? arch->arguments[which->integer]
                                 : equal(which->text, "sp")   ? arch->stack_pointer
                                 : equal(which->text, "ip")   ? arch->instruction_pointer
                                 : equal(which->text, "link") ? arch->link
                                                              : arch->result);
}

// An argument's register in Go's convention, or "goroutine".
static IrValue generate_go_register(Generator *g, Node *call) {
    const Arch *arch = g->c->arch;
    const Node *which = call->list.items[0];
    return read_site_register(g, which->kind == NODE_INTEGER ? arch->go_arguments[which->integer]
                                                             : arch->goroutine);
}

static IrValue generate_thread_pointer(Generator *g, Node *call) {
    Ir *ir = g->ir;
    IrValue task = generate(g, call->list.items[0]), pointer = ir_variable(ir, ir_int(ir, 0));
    IrBlock done = ir_when(ir, task);
    const char *member = g->c->arch->thread_pointer_member;
    ir_store(ir, pointer, read_kernel_member(g, task, "struct task_struct", member), 8);
    ir_enter(ir, done);
    return ir_load(ir, pointer, 8);
}

static IrValue generate_set_return(Generator *g, Node *call) {
    static const uint32_t offsets[] = {offsetof(ScratchHeader, returning_probe),
                                       offsetof(ScratchHeader, caller_stack_pointer),
                                       offsetof(ScratchHeader, return_address)};
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        IrValue value = generate_number(g, call->list.items[i]);
        ir_store(g->ir, scratch_at(g, offsets[i]), value, 8);
    }
    return ir_int(g->ir, 0);
}

const Builtin call_builtins[] = {
    {"retval", 0, 0, BUILTIN_BARE | BUILTIN_OF_PROBE | BUILTIN_OF_ARGUMENTS, .check = check_retval,
     .generate = generate_retval},
    {"__untyped_result", 1, 1, .check = check_untyped_result, .generate = generate_untyped_result},
    {"__site", 0, 0, BUILTIN_BARE, .type = &type_uint64, .generate = generate_site},
    {"__site_register", 1, 1, .type = &type_uint64, .generate = generate_site_register},
    {"__go_register", 1, 1, .type = &type_uint64, .generate = generate_go_register},
    {"__thread_pointer", 1, 1, .type = &type_uint64, .generate = generate_thread_pointer},
    {"__set_return", 3, 3, BUILTIN_EFFECT, .type = &type_uint64, .generate = generate_set_return},
    {0},
};
