// What a probe can see: the clock, the task, and its own name and arguments.
#include <stdlib.h>

#include "compiler/builtins/builtin.h"
#include "compiler/probes/provider.h"

static const Type *check_nsecs(Checker *k, Node *call) {
    const char *clock = call->list.count ? expect_literal(k, call->list.items[0]) : "boot";
    unsigned helper = !clock || equal(clock, "boot")                  ? BPF_FUNC_ktime_get_boot_ns
                      : equal(clock, "monotonic")                     ? BPF_FUNC_ktime_get_ns
                      : equal(clock, "tai") || equal(clock, "sw_tai") ? BPF_FUNC_ktime_get_tai_ns
                                                                      : 0;
    detail_of(k->c, call)->number = helper;
    return helper ? &type_uint64 : reject(k, call, "the clocks are boot, monotonic and tai");
}

static IrValue generate_nsecs(Generator *g, Node *call) {
    if (call->detail->number == BPF_FUNC_ktime_get_tai_ns)
        require_feature(g, FEATURE_TAI, "this clock");
    return ir_call_helper(g->ir, (unsigned)call->detail->number, NULL, 0);
}

// One reading serves the whole run, so that the parts of a latency add up.
static IrValue generate_now(Generator *g, Node *call) {
    (void)call;
    Ir *ir = g->ir;
    // What settles accounts at either end of the trace must agree with the probes on its length.
    if (g->probe->plan.moment == MOMENT_START)
        return ir_load(ir, control_at(g, offsetof(Control, live_from)), 8);
    if (g->probe->plan.moment == MOMENT_STOP || g->probe->attach == ATTACH_END)
        return ir_load(ir, control_at(g, offsetof(Control, live_until)), 8);
    IrBlock known = ir_when(ir, ir_test_with(ir, IR_EQUAL, ir_load(ir, g->function->clock, 8), 0));
    ir_store(ir, g->function->clock, read_clock(g), 8);
    ir_enter(ir, known);
    return ir_load(ir, g->function->clock, 8);
}

static const Type *check_curtask(Checker *k, Node *call) {
    const CType *task =
        require_btf(k->c, call->span) ? kernel_type(k->c->kernel, "struct task_struct") : NULL;
    if (!task)
        return &type_unknown;
    CType *pointer = ctype_pointer_to(k->arena, task);
    pointer->is_verifier_typed = true;
    return type_of_c(k->arena, pointer, true);
}

static IrValue generate_curtask(Generator *g, Node *call) {
    (void)call;
    return current_task(g);
}

static const Type *check_cpu(Checker *k, Node *call) {
    (void)call;
    return type_integer(k->arena, 32, SIGN_UNSIGNED);
}

static IrValue generate_cpu(Generator *g, Node *call) {
    (void)call;
    return current_cpu(g);
}

static const Type *check_probe_name(Checker *k, Node *call) {
    bool is_function = !is_call_to(call, "probe");
    if (is_call_to(call, "func") && !first_probe(k)->function)
        return reject(k, call, "%s is not in a function, so it has no `func`",
                      first_probe(k)->plan.name);
    return type_named(k->arena, type_uint64,
                      is_function ? &k->c->function_names : &k->c->probe_names, NAMING_OPEN);
}

static IrValue generate_probe_name(Generator *g, Node *call) {
    IrValue index = call->list.count ? generate_number(g, call->list.items[0]) : probe_index(g);
    return ir_narrow(g->ir,
                     ir_with(g->ir, IR_SHIFT_RIGHT, index, is_call_to(call, "probe") ? 0 : 16), 16,
                     false);
}

// As bpftrace has them: whole registers, unsigned, whatever the function declared.
static const Type *check_raw_argument(Checker *k, Node *call, Argument argument) {
    argument.type = ctype_integer(8, false);
    Type type = *check_argument(k, call, &argument);
    type.is_register = true;
    return type_copy(k->arena, type);
}

static const Type *check_register_argument(Checker *k, Node *call, size_t position) {
    const Arch *arch = k->c->arch;
    if (probe_has(first_probe(k), PROVIDER_RETURN)) {
        reject(k, call, "by the time a function returns, its arguments are gone");
        advise(k, "save it at the entry, in `self.name` or `@name[tid]`");
        return &type_unknown;
    }
    Abi abi = first_probe(k)->abi;
    const Register *registers = abi == ABI_C ? arch->arguments : arch->go_arguments;
    size_t count = abi == ABI_C    ? arch->argument_count
                   : abi == ABI_GO ? arch->go_argument_count
                                   : 0;
    if (position < count)
        return check_raw_argument(k, call,
                                  register_argument(call->text, NULL, registers[position]));
    Argument argument = register_argument(call->text, NULL, arch->stack_pointer);
    argument.operand.is_in_memory = true;
    size_t first = abi == ABI_C ? arch->first_stack_argument : FIRST_GO_STACK_ARGUMENT;
    argument.operand.displacement = (int64_t)(first + 8 * (position - count));
    return check_raw_argument(k, call, argument);
}

static const Type *check_numbered_argument(Checker *k, Node *call) {
    const Probe *probe = first_probe(k);
    size_t position = strtoul(call->text + 3, NULL, 10);
    if (probe_has(probe, PROVIDER_IN_CALL) && probe_has(probe, PROVIDER_REGISTERS) &&
        !probe->site && !probe->inlined && !probe->is_rewritten)
        return position < 256 ? check_register_argument(k, call, position)
                              : reject(k, call, "no function has so many arguments");
    Arguments arguments = probe_arguments(k->c, probe);
    if (probe->tracepoint.name || probe->attach == ATTACH_PERF_EVENT ||
        !probe->provider->arguments) {
        reject(k, call, "%s has no numbered arguments", probe->plan.name);
        if (arguments.count)
            advise(k, "its fields have names, such as `args.%s`", vec_last(&arguments).name);
        return &type_unknown;
    }
    if (position >= arguments.count)
        return reject(k, call, "%s has only %zu argument%s", probe->plan.name, arguments.count,
                      arguments.count == 1 ? "" : "s");
    const Argument *argument = &arguments.items[position];
    if (!probe->site)
        return check_raw_argument(k, call, *argument);
    const Type *type = check_argument(k, call, argument);
    return type->kind == TYPE_UNKNOWN ? type : type_is_signed(type) ? &type_int64 : &type_uint64;
}

static const Type *check_register(Checker *k, Node *call) {
    const char *name = expect_literal(k, call->list.items[0]);
    Register place;
    if (!probe_has(first_probe(k), PROVIDER_REGISTERS))
        return reject(k, call, "%s has no registers to read", first_probe(k)->plan.name);
    if (!name)
        return &type_unknown;
    if (!arch_register(k->c->arch, name, &place))
        return reject(k, call->list.items[0], "%s has no register `%s`", k->c->arch->name, name);
    return check_raw_argument(k, call, register_argument(name, NULL, place));
}

// `args.name` never comes here. On its own, `args` is a record of them all.
static const Type *check_all_arguments(Checker *k, Node *call) {
    Arguments arguments = probe_arguments(k->c, first_probe(k));
    if (!arguments.count)
        return reject(k, call, "%s has no named arguments", first_probe(k)->plan.name);
    Node *record = node_new(k->arena, NODE_TUPLE, call->span);
    vec_each (argument, &arguments) {
        Node *member = make_named(k->c, NODE_MEMBER, call->span, argument->name,
                                  make_call(k->c, "args", call->span, NULL));
        if (*argument->name && !argument->operand.problem)
            vec_push(k->arena, &record->list,
                     make_named(k->c, NODE_LABELLED, call->span, argument->name, member));
    }
    *call = *record;
    return check(k, call);
}

static Node *fold_ctx(Compiler *c, Node *call) {
    return make_call(c, "args", call->span, NULL);
}

static const Type *check_override(Checker *k, Node *call) {
    expect_number(k, call->list.items[0]);
    if (!kernel_hooks(k->c->kernel, HOOK_FUNCTION, "vmlinux", "bpf_override_return").count)
        return reject(
            k, call,
            "this kernel cannot `override`: it was built without CONFIG_BPF_KPROBE_OVERRIDE");
    return first_probe(k)->attach == ATTACH_KPROBE
               ? &type_void
               : reject(k, call, "`override` works only in a kprobe");
}

static IrValue generate_override(Generator *g, Node *call) {
    IrValue result = generate_number(g, call->list.items[0]);
    return ir_helper(g->ir, BPF_FUNC_override_return, context_for(g, "`override`"), result);
}

static Node *fold_signal(Compiler *c, Node *call) {
    Node **signal = &call->list.items[0];
    if ((*signal)->kind != NODE_STRING)
        return NULL;
    const char *text = (*signal)->text;
    const char *name = starts_with(text, "SIG") ? text : arena_printf(c->arena, "SIG%s", text);
    Wide number = 1;
    if (!constant_value(c->library, make_named(c, NODE_NAME, call->span, name, NULL), &number))
        error_at(c, (*signal)->span, "there is no signal `%s`", text);
    *signal = make_integer(c, (*signal)->span, number);
    return NULL;
}

static const Type *check_signal(Checker *k, Node *call) {
    Wide number = 0;
    if (expect_number(k, call->list.items[0]) && constant_value(NULL, call->list.items[0], &number))
        expect_constant(k, call->list.items[0], 1, 64, &number);
    return probe_has(first_probe(k), PROVIDER_TIMED)
               ? reject(k, call, "%s runs in no process to signal", first_probe(k)->plan.name)
               : &type_void;
}

static IrValue generate_signal(Generator *g, Node *call) {
    Ir *ir = g->ir;
    IrValue outcome = ir_helper(ir, BPF_FUNC_send_signal, generate_number(g, call->list.items[0]));
    IrBlock sent = ir_when(ir, ir_narrow(ir, outcome, 32, false));
    count_warning(g, "this signal could not be sent", NULL);
    ir_enter(ir, sent);
    return NULL;
}

static const Type *check_emit(Checker *k, Node *call) {
    return reject(k, call, "`emit` belongs in a block inside a `source`");
}

enum { OF_ARGUMENTS = BUILTIN_BARE | BUILTIN_OF_PROBE | BUILTIN_OF_ARGUMENTS };

const Builtin context_builtins[] = {
    {"nsecs", 0, 1, BUILTIN_BARE, " boot monotonic tai sw_tai ", .check = check_nsecs,
     .generate = generate_nsecs},
    {"now", 0, 0, BUILTIN_BARE, .type = &type_duration, .generate = generate_now},
    {"curtask", 0, 0, BUILTIN_BARE | BUILTIN_OF_TASK, .check = check_curtask,
     .generate = generate_curtask},
    {"cpu", 0, 0, BUILTIN_BARE, .check = check_cpu, .generate = generate_cpu},
    {"probe", 0, 0, BUILTIN_BARE | BUILTIN_OF_PROBE, .check = check_probe_name,
     .generate = generate_probe_name},
    {"func", 0, 0, BUILTIN_BARE | BUILTIN_OF_PROBE, .check = check_probe_name,
     .generate = generate_probe_name},
    {"__function_of", 1, 1, .check = check_probe_name, .generate = generate_probe_name},
    {"argN", 0, 0, OF_ARGUMENTS, .check = check_numbered_argument},
    {"args", 0, 0, OF_ARGUMENTS, .check = check_all_arguments},
    {"ctx", 0, 0, OF_ARGUMENTS, .fold = fold_ctx},
    {"reg", 1, 1, BUILTIN_OF_PROBE, .check = check_register},
    {"override", 1, 1, BUILTIN_EFFECT | BUILTIN_UNSAFE | BUILTIN_OF_PROBE, .check = check_override,
     .generate = generate_override},
    {"signal", 1, 1, BUILTIN_EFFECT | BUILTIN_UNSAFE | BUILTIN_OF_TASK, .fold = fold_signal,
     .check = check_signal, .generate = generate_signal},
    {"emit", 0, ANY_NUMBER, BUILTIN_EFFECT | BUILTIN_LABELS, .check = check_emit},
    {0},
};
