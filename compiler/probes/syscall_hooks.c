// The probes of the `syscall` source. Its tracepoints slow every system call on the machine, so
// when the queries name a few calls, it hooks the kernel's functions for those alone.
#include "compiler/probes/provider.h"
#include "host/kernel/trampolines.h"

// Each takes two programs, which are slow to attach and detach.
enum { MAX_HOOKED_CALLS = 4 };

// False unless the condition holds only for the names that this adds.
static bool add_named_calls(Compiler *c, const Node *where, Strings *names) {
    if (!where || where->kind != NODE_BINARY)
        return false;
    size_t before = names->count;
    if (where->op == OP_OR)
        return add_named_calls(c, where->left, names) && add_named_calls(c, where->right, names);
    if (where->op == OP_AND) {
        if (add_named_calls(c, where->left, names))
            return true;
        names->count = before;
        return add_named_calls(c, where->right, names);
    }
    if (where->op != OP_EQUAL || where->left->kind != NODE_NAME ||
        !equal(where->left->text, "name") || where->right->kind != NODE_STRING)
        return false;
    if (!vec_any(name, names, equal(*name, where->right->text)))
        vec_push(c->arena, names, where->right->text);
    return true;
}

static bool is_on_syscall(Compiler *c, const Words *subjects) {
    return vec_any(subject, subjects,
                   equal(split_pattern(c, c->user, subject->text).items[0], "syscall"));
}

// None if anything may want to hear of every call.
static Strings wanted_calls(Compiler *c) {
    Strings names = {0};
    vec_each (file, &c->user_files) {
        if ((*file)->sources.count ||
            vec_any(block, &(*file)->blocks, is_on_syscall(c, &block->probes)))
            return (Strings){0};
        vec_each (query, &(*file)->queries)
            if (is_on_syscall(c, &(*query)->probes) && !add_named_calls(c, (*query)->where, &names))
                return (Strings){0};
    }
    return names.count > MAX_HOOKED_CALLS || is_defined_by_user(c, "name") ? (Strings){0} : names;
}

static const KernelHook *kernel_function(Compiler *c, const char *name) {
    KernelHooks hooks = kernel_hooks(c->kernel, HOOK_FUNCTION, "vmlinux", name);
    return hooks.count == 1 ? hooks.items : NULL;
}

// BTF knows a call with no arguments by its other name.
static const KernelHook *function_of_call(Compiler *c, const char *name) {
    const Syscall *call = vec_find(each, &c->arch->syscalls, equal(each->name, name));
    if (!call)
        return NULL;
    name = call->kernel_name ? call->kernel_name : name;
    const KernelHook *hook =
        kernel_function(c, arena_printf(c->arena, "%s%s", c->arch->syscall_prefix, name));
    hook = hook ? hook : kernel_function(c, arena_printf(c->arena, "__do_sys_%s", name));
    CSignature taken = hook ? kernel_hook_signature(hook) : (CSignature){0};
    bool takes_registers =
        taken.parameters.count == 1 &&
        wildcard_match("*struct pt_regs *", taken.parameters.items[0].type->name);
    return takes_registers ? hook : NULL;
}

static bool add_function(Compiler *c, Strings *functions, const KernelHook *hook) {
    if (hook)
        vec_push(c->arena, functions, hook->name);
    return hook != NULL;
}

bool choose_syscall_hooks(Compiler *c) {
    const Arch *arch = c->arch;
    Strings names = wanted_calls(c), entries = {0}, exits = {0}, refusals = {0};
    if (!names.count || !arch->syscall_prefix || kernel_may_preempt(c->arena))
        return false;
    // The first two never return. An interrupted call ends in one of the others.
    vec_each (name, &names)
        if (equals_one_of(*name, "exit", "exit_group", "restart_syscall", "rt_sigreturn") ||
            !add_function(c, &entries, function_of_call(c, *name)))
            return false;
    if (kernel_function(c, arch->compat_entry) &&
        !add_function(c, &entries, kernel_function(c, arch->compat_dispatcher)))
        return false;
    vec_each (function, &entries)
        vec_push(c->arena, &exits, *function);
    const KernelHook *restart = function_of_call(c, "restart_syscall");
    if (!add_function(c, &exits, restart) ||
        !add_function(c, &exits, function_of_call(c, "rt_sigreturn")) ||
        !add_function(c, &refusals, kernel_function(c, "__secure_computing")) ||
        !kernel_attaches_fexit(restart->btf_id))
        return false;
    c->syscall_hooks = (SyscallHooks){entries, exits, refusals};
    return true;
}

static void add_matches_of(Search *search, const char *kind, const char *name) {
    Compiler *c = search->c;
    Word pattern = {arena_printf(c->arena, "%s:%s", kind, name), search->pattern.span};
    Search inner = search_probes(c, NULL, pattern, false);
    vec_each (probe, &inner.found)
        vec_push(c->arena, &search->found, *probe);
    if (!inner.found.count)
        vec_push(c->arena, &search->skips, inner.miss);
}

static void search_syscall_hooks(Search *search) {
    const SyscallHooks *hooks = &search->c->syscall_hooks;
    const char *moment = search->parts.items[0];
    bool is_entry = equal(moment, "enter");
    if (!hooks->entries.count) {
        add_matches_of(search, "rawtracepoint", is_entry ? "sys_enter" : "sys_exit");
        return;
    }
    const Strings *functions = is_entry                ? &hooks->entries
                               : equal(moment, "exit") ? &hooks->exits
                                                       : &hooks->refusals;
    vec_each (function, functions)
        add_matches_of(search, is_entry ? "fentry:vmlinux" : "fexit:vmlinux", *function);
}

const Provider syscall_providers[] = {
    {"__syscall", NULL, NULL, "syscall:enter|exit|refusal", 1, 1, PROVIDER_LIBRARY,
     ATTACH_BTF_TRACEPOINT, search_syscall_hooks, NULL, NULL},
    {0},
};
