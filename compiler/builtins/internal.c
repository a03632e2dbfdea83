// What only the library calls: the kernel's helpers, a task's saved registers, and the run's state.
#include <string.h>

#include "compiler/builtins/builtin.h"
#include "compiler/probes/provider.h"

// __helper(number, arguments...) calls the kernel, and gives a uint64.
static const Type *check_helper(Checker *k, Node *call) {
    vec_each (argument, &call->list)
        expect_number(k, *argument);
    return &type_uint64;
}

static IrValue generate_helper(Generator *g, Node *call) {
    IrValue arguments[5];
    for (size_t i = 1; i < call->list.count; i++)
        arguments[i - 1] = generate_number(g, call->list.items[i]);
    return ir_call_helper(g->ir, (unsigned)call->list.items[0]->integer, arguments,
                          call->list.count - 1);
}

// Where the registers are that a task had when it entered the kernel.
static IrValue generate_registers_of(Generator *g, Node *call) {
    Ir *ir = g->ir;
    IrValue task = generate(g, call->list.items[0]), registers = ir_variable(ir, ir_int(ir, 0));
    IrBlock done = ir_when(ir, task);
    if (kernel_types_pointers() && kernel_has(FEATURE_TASK_REGISTERS))
        ir_store(ir, registers, ir_helper(ir, BPF_FUNC_task_pt_regs, task), 8);
    else
        ir_store(
            ir, registers,
            ir_with(ir, IR_ADD,
                    ir_as_number(ir, read_kernel_member(g, task, "struct task_struct", "stack")),
                    saved_registers_offset(g->c)),
            8);
    ir_enter(ir, done);
    return ir_load(ir, registers, 8);
}

// __user_word(task, address) is 0 where there is no memory. Outside an iterator the task must be
// the running one. Inside, the helper can sleep, and the loader marks the program so.
static IrValue generate_user_word(Generator *g, Node *call) {
    Ir *ir = g->ir;
    IrValue word = ir_variable(ir, ir_int(ir, 0)), size = ir_int(ir, 8);
    IrValue address = generate_number(g, call->list.items[1]);
    if (g->probe->attach != ATTACH_ITERATOR ||
        (is_call_to(call->list.items[0], "curtask") && !kernel_has(FEATURE_TASK_MEMORY))) {
        ir_helper(ir, BPF_FUNC_probe_read_user, word, size, address);
        return ir_load(ir, word, 8);
    }
    require_feature(g, FEATURE_TASK_MEMORY, "reading another process's memory");
    IrValue task = generate(g, call->list.items[0]);
    IrBlock done = ir_when(ir, task);
    ir_helper(ir, BPF_FUNC_copy_from_user_task, word, size, address, task, ir_int(ir, 0));
    ir_enter(ir, done);
    return ir_load(ir, word, 8);
}

static IrValue generate_control_word(Generator *g, Node *call) {
    size_t offset = is_call_to(call, "__started")           ? offsetof(Control, started)
                    : is_call_to(call, "__command_started") ? offsetof(Control, command_started)
                    : is_call_to(call, "__live_from")       ? offsetof(Control, live_from)
                    : is_call_to(call, "__wants_forks")     ? offsetof(Control, wants_forks)
                    : is_call_to(call, "__is_live")         ? offsetof(Control, is_live)
                                                            : offsetof(Control, command_pid);
    return ir_load_exactly(g->ir, control_at(g, offset), 8);
}

// In a PID namespace, only a program that useq runs itself can learn useq's number outside it.
static IrValue generate_note_own_pid(Generator *g, Node *call) {
    (void)call;
    IrValue both = ir_steady_helper(g->ir, BPF_FUNC_get_current_pid_tgid, false);
    ir_store(g->ir, control_at(g, offsetof(Control, own_pid)),
             ir_with(g->ir, IR_SHIFT_RIGHT, both, 32), 8);
    return both;
}

static IrValue generate_in_compat_syscall(Generator *g, Node *call) {
    Ir *ir = g->ir;
    IrValue task = generate(g, call->list.items[0]), answer = ir_variable(ir, ir_int(ir, 0));
    IrBlock done = ir_when(ir, task);
    ir_store(ir, answer, in_compat_syscall(g, task), 8);
    ir_enter(ir, done);
    return ir_load(ir, answer, 8);
}

// Becomes the member of a `struct pt_regs` that holds a system call's number, result or argument.
static Node *fold_syscall_register(Compiler *c, Node *call) {
    const Arch *arch = c->arch;
    Register wanted = is_call_to(call, "__syscall_result")       ? arch->result
                      : is_call_to(call, "__stack_pointer")      ? arch->stack_pointer
                      : is_call_to(call, "__link_register")      ? arch->link
                      : is_call_to(call, "__goroutine_register") ? arch->goroutine
                      : is_call_to(call, "__refused_result")     ? arch->refused_syscall_result
                                                                 : arch->syscall_number;
    if (call->list.count == 2) {
        Wide position = 0;
        if (!constant_value(NULL, call->list.items[1], &position) || position < 0 ||
            position >= SYSCALL_ARGUMENTS) {
            error_at(c, call->list.items[1]->span,
                     "a system call's arguments are numbered from 0 to %d", SYSCALL_ARGUMENTS - 1);
            position = 0;
        }
        wanted = is_call_to(call, "__compat_argument") ? arch->compat_syscall_arguments[position]
                                                       : arch->syscall_arguments[position];
    }
    CMember member;
    if (arch->register_array &&
        find_kernel_member(c, "struct pt_regs", arch->register_array, &member) &&
        wanted.offset < member.type->size) {
        Node *all =
            make_named(c, NODE_MEMBER, call->span, arch->register_array, call->list.items[0]);
        return arena_make(c->arena, Node, NODE_INDEX, .span = call->span, .left = all,
                          .right = make_integer(c, call->span, wanted.offset / 8));
    }
    for (const NamedRegister *r = arch->registers; r < arch->registers + arch->register_count; r++)
        if (r->place.offset == wanted.offset &&
            find_kernel_member(c, "struct pt_regs", r->name, &member))
            return make_named(c, NODE_MEMBER, call->span, r->name, call->list.items[0]);
    if (require_btf(c, call->span))
        error_at(c, call->span, "this kernel's struct pt_regs is not known");
    return make_integer(c, call->span, 0);
}

static const Type *check_syscall_group(Checker *k, Node *call) {
    expect_number(k, call->list.items[0]);
    return &type_uint64;
}

// __syscall_group(id, VALUE, "name name ...", VALUE, "name ...") gives the value that stands before
// the call's name, or 0. One load from a table takes the place of two comparisons for each name.
static IrValue generate_syscall_group(Generator *g, Node *call) {
    enum { PER_TABLE = 1024 };
    Ir *ir = g->ir;
    uint8_t *groups = arena_array(g->c->arena, uint8_t, 2 * PER_TABLE + 1);
    for (size_t i = 1; i + 1 < call->list.count; i += 2) {
        char *names = arena_strdup(g->c->arena, call->list.items[i + 1]->text);
        for (const char *name; (name = strsep(&names, " "));) {
            vec_each (label, &syscall_names(g->c)->names)
                if (equal(label->name, name))
                    groups[label->value % COMPAT_SYSCALL_BASE * 2 +
                           label->value / COMPAT_SYSCALL_BASE] =
                        (uint8_t)call->list.items[i]->integer;
        }
    }
    IrValue id = generate_number(g, call->list.items[0]);
    IrValue number = ir_with(ir, IR_AND, id, ~(uint64_t)COMPAT_SYSCALL_BASE);
    IrValue is_compat = ir_with(ir, IR_AND, ir_with(ir, IR_DIVIDE, id, COMPAT_SYSCALL_BASE), 1);
    IrValue index = ir_apply(ir, IR_OR, ir_with(ir, IR_SHIFT_LEFT, number, 1), is_compat);
    IrValue table = ir_constant_bytes(ir, groups, 2 * PER_TABLE + 1);
    return ir_load(ir, ir_offset_by(ir, table, ir_at_most(ir, index, 2ULL * PER_TABLE)), 1);
}

static IrValue generate_is_clone(Generator *g, Node *call) {
    (void)call;
    bool has_any = vec_any(probe, &g->block->probes, probe->plan.traits & CALL_IS_TO_CLONE);
    return has_any ? ir_with(g->ir, IR_AND, probe_cookie_of(g), (uint64_t)CALL_IS_TO_CLONE << 32)
                   : ir_int(g->ir, 0);
}

const Builtin internal_builtins[] = {
    {"__helper", 1, 6, .check = check_helper, .generate = generate_helper},
    {"__registers_of", 1, 1, .check = check_helper, .generate = generate_registers_of},
    {"__user_word", 2, 2, .check = check_helper, .generate = generate_user_word},
    {"__in_compat_syscall", 1, 1, .check = check_helper, .generate = generate_in_compat_syscall},
    {"__syscall_group", 3, ANY_NUMBER, .check = check_syscall_group,
     .generate = generate_syscall_group},
    {"__syscall_number", 1, 1, .fold = fold_syscall_register},
    {"__stack_pointer", 1, 1, .fold = fold_syscall_register},
    {"__syscall_result", 1, 1, .fold = fold_syscall_register},
    {"__refused_result", 1, 1, .fold = fold_syscall_register},
    {"__link_register", 1, 1, .fold = fold_syscall_register},
    {"__goroutine_register", 1, 1, .fold = fold_syscall_register},
    {"__native_argument", 2, 2, .fold = fold_syscall_register},
    {"__compat_argument", 2, 2, .fold = fold_syscall_register},
    {"__is_clone", 0, 0, BUILTIN_BARE | BUILTIN_OF_PROBE, .type = &type_uint64,
     .generate = generate_is_clone},
    {"__started", 0, 0, BUILTIN_BARE, .type = &type_uint64, .generate = generate_control_word},
    {"__command_pid", 0, 0, BUILTIN_BARE, .type = &type_uint64, .generate = generate_control_word},
    {"__command_started", 0, 0, BUILTIN_BARE, .type = &type_uint64,
     .generate = generate_control_word},
    {"__live_from", 0, 0, BUILTIN_BARE, .type = &type_uint64, .generate = generate_control_word},
    {"__is_live", 0, 0, BUILTIN_BARE, .type = &type_uint64, .generate = generate_control_word},
    {"__wants_forks", 0, 0, BUILTIN_BARE, .type = &type_uint64, .generate = generate_control_word},
    {"__note_own_pid", 0, 0, BUILTIN_EFFECT, .type = &type_uint64,
     .generate = generate_note_own_pid},
    {0},
};
