// The probes of the `syscall` and `fs` sources. The tracepoints slow every system call on the
// machine, so where they can, these hook the kernel's functions for the calls that are asked about.
#include "compiler/probes/provider.h"
#include "host/kernel/trampolines.h"

// Each takes two programs, which are slow to attach and detach.
enum { MAX_NAMED_CALLS = 4 };

enum { FOR_READ = 1, FOR_WRITE = 2, FOR_SYNC = 4, FOR_ANY_OP = 7 };

typedef enum { NOT_HOOKED, PLAIN_BLOCK, FULL_BLOCK } FsBlock;

// The calls of purpose_of() in stdlib/fs.useq, but those that only 32-bit programs have.
static const struct {
    unsigned operations;
    FsBlock entry, exit;
    const char *names[6];
} file_calls[] = {
    {FOR_READ, PLAIN_BLOCK, PLAIN_BLOCK, {"read", "pread64", "readv", "preadv", "preadv2"}},
    {FOR_WRITE, PLAIN_BLOCK, PLAIN_BLOCK, {"write", "pwrite64", "writev", "pwritev", "pwritev2"}},
    {FOR_SYNC,
     PLAIN_BLOCK,
     PLAIN_BLOCK,
     {"fsync", "fdatasync", "sync_file_range", "syncfs", "sync"}},
    {FOR_READ | FOR_WRITE, PLAIN_BLOCK, PLAIN_BLOCK, {"copy_file_range", "splice", "sendfile"}},
    {FOR_SYNC, FULL_BLOCK, PLAIN_BLOCK, {"msync"}},
    {FOR_WRITE, FULL_BLOCK, NOT_HOOKED, {"mprotect", "pkey_mprotect"}},
    {FOR_READ | FOR_WRITE, FULL_BLOCK, NOT_HOOKED, {"mmap"}},
    {FOR_ANY_OP, FULL_BLOCK, NOT_HOOKED, {"io_destroy"}},
    {FOR_ANY_OP, FULL_BLOCK, FULL_BLOCK, {"io_submit"}},
    {FOR_ANY_OP, NOT_HOOKED, FULL_BLOCK, {"io_getevents", "io_pgetevents"}},
};

// False unless the condition holds only where `field` has one of the values that this adds.
static bool add_values(Compiler *c, const Node *where, const char *field, Strings *values) {
    if (!where || where->kind != NODE_BINARY)
        return false;
    size_t before = values->count;
    if (where->op == OP_OR)
        return add_values(c, where->left, field, values) &&
               add_values(c, where->right, field, values);
    if (where->op == OP_AND) {
        if (add_values(c, where->left, field, values))
            return true;
        values->count = before;
        return add_values(c, where->right, field, values);
    }
    if (where->op != OP_EQUAL || where->left->kind != NODE_NAME ||
        !equal(where->left->text, field) || where->right->kind != NODE_STRING)
        return false;
    if (!vec_any(value, values, equal(*value, where->right->text)))
        vec_push(c->arena, values, where->right->text);
    return true;
}

static bool is_on_source(Compiler *c, const Words *subjects, const char *source) {
    return vec_any(subject, subjects,
                   equal(split_pattern(c, c->user, subject->text).items[0], source));
}

static bool is_source_named(Compiler *c, const char *source) {
    return vec_any(
        file, &c->user_files,
        vec_any(block, &(*file)->blocks, is_on_source(c, &block->probes, source)) ||
            vec_any(query, &(*file)->queries, is_on_source(c, &(*query)->probes, source)));
}

// None if anything may want to hear of events with any value.
static Strings wanted_values(Compiler *c, const char *source, const char *field) {
    Strings values = {0};
    vec_each (file, &c->user_files) {
        if ((*file)->sources.count ||
            vec_any(block, &(*file)->blocks, is_on_source(c, &block->probes, source)))
            return (Strings){0};
        vec_each (query, &(*file)->queries)
            if (is_on_source(c, &(*query)->probes, source) &&
                !add_values(c, (*query)->where, field, &values))
                return (Strings){0};
    }
    return is_defined_by_user(c, field) ? (Strings){0} : values;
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
    const CType *type = taken.parameters.count == 1 ? taken.parameters.items[0].type : NULL;
    // The verifier lets no program read the registers if the function's file only declared them.
    bool takes_registers =
        type && type->is_verifier_typed && wildcard_match("*struct pt_regs *", type->name);
    return takes_registers ? hook : NULL;
}

static bool add_function(Compiler *c, Strings *functions, const KernelHook *hook) {
    if (hook)
        vec_push(c->arena, functions, hook->name);
    return hook != NULL;
}

static bool may_hook(Compiler *c) {
    return c->arch->syscall_prefix && !c->options->is_brief && !kernel_may_preempt(c->arena);
}

// Adds the way in for 32-bit programs, and the ends of a call that a signal or seccomp has met.
static bool complete_hooks(Compiler *c, SyscallHooks *hooks, Strings *signal_exits) {
    if (kernel_function(c, c->arch->compat_entry)) {
        const KernelHook *dispatcher = kernel_function(c, c->arch->compat_dispatcher);
        if (!add_function(c, &hooks->entries, dispatcher))
            return false;
        add_function(c, &hooks->exits, dispatcher);
    }
    const KernelHook *restart = function_of_call(c, "restart_syscall");
    return add_function(c, signal_exits, restart) &&
           add_function(c, signal_exits, function_of_call(c, "rt_sigreturn")) &&
           add_function(c, &hooks->refusals, kernel_function(c, "__secure_computing")) &&
           kernel_attaches_fexit(restart->btf_id);
}

bool choose_syscall_hooks(Compiler *c) {
    Strings names = wanted_values(c, "syscall", "name");
    SyscallHooks hooks = {0};
    if (!names.count || names.count > MAX_NAMED_CALLS || !may_hook(c))
        return false;
    // The first two never return. An interrupted call ends in one of the others.
    vec_each (name, &names) {
        const KernelHook *function = function_of_call(c, *name);
        if (equals_one_of(*name, "exit", "exit_group", "restart_syscall", "rt_sigreturn") ||
            !add_function(c, &hooks.entries, function))
            return false;
        add_function(c, &hooks.exits, function);
    }
    if (!complete_hooks(c, &hooks, &hooks.exits))
        return false;
    c->syscall_hooks = hooks;
    return true;
}

static unsigned wanted_operations(Compiler *c) {
    Strings names = wanted_values(c, "fs", "op");
    unsigned operations = names.count ? 0 : FOR_ANY_OP;
    vec_each (name, &names)
        operations |= equal(*name, "read")    ? FOR_READ
                      : equal(*name, "write") ? FOR_WRITE
                                              : FOR_SYNC;
    return operations;
}

static bool add_file_call(Compiler *c, FsBlock kind, Strings *plain, Strings *full,
                          const char *name) {
    return kind == NOT_HOOKED ||
           add_function(c, kind == PLAIN_BLOCK ? plain : full, function_of_call(c, name));
}

bool choose_fs_hooks(Compiler *c) {
    // Hooks save nothing while the tracepoints run for another source.
    if (!is_source_named(c, "fs") || is_source_named(c, "fs.open") ||
        (is_source_named(c, "syscall") && !c->syscall_hooks.entries.count) || !may_hook(c))
        return false;
    unsigned operations = wanted_operations(c);
    SyscallHooks hooks = {0};
    for (size_t i = 0; i < COUNT_OF(file_calls); i++)
        for (const char *const *name = file_calls[i].names;
             file_calls[i].operations & operations && *name; name++)
            if (!add_file_call(c, file_calls[i].entry, &hooks.plain_entries, &hooks.entries,
                               *name) ||
                !add_file_call(c, file_calls[i].exit, &hooks.plain_exits, &hooks.exits, *name))
                return false;
    if (!complete_hooks(c, &hooks, &hooks.plain_exits))
        return false;
    c->fs_hooks = hooks;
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

static void search_hooks(Search *search, const SyscallHooks *hooks) {
    const char *moment = search->parts.items[0];
    bool is_entry = equals_one_of(moment, "enter", "plain_enter");
    if (!hooks->entries.count) {
        add_matches_of(search, "rawtracepoint", is_entry ? "sys_enter" : "sys_exit");
        return;
    }
    const Strings *functions = equal(moment, "enter")        ? &hooks->entries
                               : is_entry                    ? &hooks->plain_entries
                               : equal(moment, "exit")       ? &hooks->exits
                               : equal(moment, "plain_exit") ? &hooks->plain_exits
                                                             : &hooks->refusals;
    vec_each (function, functions)
        add_matches_of(search, is_entry ? "fentry:vmlinux" : "fexit:vmlinux", *function);
}

static void search_syscall_hooks(Search *search) {
    search_hooks(search, &search->c->syscall_hooks);
}

static void search_fs_hooks(Search *search) {
    search_hooks(search, &search->c->fs_hooks);
}

const Provider syscall_providers[] = {
    {"__syscall", NULL, NULL, "syscall:enter|exit|refusal", 1, 1, PROVIDER_LIBRARY,
     ATTACH_BTF_TRACEPOINT, search_syscall_hooks, NULL, NULL},
    {"__file_call", NULL, NULL, "file_call:enter|exit|plain_enter|plain_exit|refusal", 1, 1,
     PROVIDER_LIBRARY, ATTACH_BTF_TRACEPOINT, search_fs_hooks, NULL, NULL},
    {0},
};
