// The kernel's tracepoints, with the fields of their formats or with their raw arguments.
#include <string.h>

#include "compiler/probes/provider.h"
#include "host/kernel/machine.h"
#include "host/kernel/own_container.h"

static const Syscall *syscall_of(const Arch *arch, TracepointName tracepoint) {
    if (!equal(tracepoint.category, "syscalls"))
        return NULL;
    const char *name =
        tracepoint.name +
        strlen(starts_with(tracepoint.name, "sys_exit_") ? "sys_exit_" : "sys_enter_");
    for (size_t i = 0; i < arch->syscalls.count; i++) {
        const Syscall *call = &arch->syscalls.items[i];
        if (equal(name, call->kernel_name ? call->kernel_name : call->name))
            return call;
    }
    return NULL;
}

static void suggest_tracepoint(Search *search, const char *category, const char *name) {
    Compiler *c = search->c;
    Suggestion suggestion = {.word = name};
    TracepointNames others = {0};
    if (search->wants_suggestion)
        others = tracefs_tracepoints(c->tracefs, category, "*");
    if (search->wants_suggestion && !others.count)
        others = tracefs_tracepoints(c->tracefs, "*", "*");
    const char *best_category = category;
    vec_each (other, &others) {
        suggestion_offer(&suggestion, other->name);
        if (equal(other->name, name))
            suggestion = (Suggestion){name, other->name, 0};
        if (suggestion.best == other->name)
            best_category = other->category;
    }
    if (suggestion.best)
        suggestion.best =
            arena_printf(c->arena, "tracepoint:%s:%s", best_category, suggestion.best);
    search_miss(search, search_help(search, &suggestion, "`useq list 'tracepoint:*'` shows them"),
                "this kernel has no tracepoint `%s:%s`", category, name);
}

static void search_tracepoints(Search *search) {
    Compiler *c = search->c;
    const char *category = search->parts.items[0], *name = search->parts.items[1];
    const char *problem = tracefs_problem(c->tracefs);
    if (problem) {
        bool lacks_privilege = machine_missing_capabilities() != NULL;
        search_miss(search,
                    lacks_privilege ? privilege_advice("run it as root, with sudo")
                                    : container_advice(NEEDS_TRACEFS, "`useq doctor` says more"),
                    "cannot read the kernel's tracepoints%s: %s",
                    lacks_privilege ? " without privilege" : "", problem);
        return;
    }
    TracepointNames names = tracefs_tracepoints(c->tracefs, category, name);
    vec_each (found, &names) {
        // These belong to ftrace itself, and take no BPF program.
        if (equal(found->category, "ftrace"))
            continue;
        Probe *probe = search_add(search, "%s:%s", found->category, found->name);
        probe->tracepoint = *found;
        probe->syscall = syscall_of(c->arch, *found);
    }
    if (!search->found.count && !search->is_listing)
        suggest_tracepoint(search, category, name);
}

// A system call's tracepoints are served from the registers at sys_enter and sys_exit.
static Argument syscall_argument(Compiler *c, const Probe *probe, const TracepointField *field,
                                 size_t position) {
    if (position == 0)
        return register_argument(field->name, field->type, c->arch->syscall_number);
    if (starts_with(probe->tracepoint.name, "sys_exit_"))
        return (Argument){field->name, field->type, AT_CONTEXT, 8, 8, {.size = 0}, false};
    return register_argument(field->name, field->type, c->arch->syscall_arguments[position - 1]);
}

static Arguments tracepoint_arguments(Compiler *c, const Probe *probe) {
    Arguments arguments = {0};
    const TracepointFormat *format = tracefs_format(c->tracefs, c->kernel, probe->tracepoint);
    if (!format)
        return arguments;
    vec_each (field, &format->fields) {
        // The kernel writes over the common fields before a BPF program sees them.
        if (starts_with(field->name, "common_"))
            continue;
        Argument argument = {field->name, field->type, AT_CONTEXT, field->offset,
                             field->size, {.size = 0}, false};
        if (field->is_dynamic)
            argument.place = field->is_relative ? AT_RELATIVE : AT_DYNAMIC;
        // Newer kernels add copies of user memory after the arguments, which only ftrace fills.
        if (probe->syscall && (field->is_dynamic || arguments.count > SYSCALL_ARGUMENTS))
            break;
        if (probe->syscall)
            argument = syscall_argument(c, probe, field, arguments.count);
        vec_push(c->arena, &arguments, argument);
    }
    return arguments;
}

static void search_raw_tracepoints(Search *search) {
    Compiler *c = search->c;
    if (!require_btf(c, search->pattern.span))
        return;
    const char *module = search->parts.count > 1 ? search->parts.items[0] : NULL;
    const char *name = vec_last(&search->parts);
    KernelHooks hooks = kernel_hooks(c->kernel, HOOK_TRACEPOINT, module, name);
    vec_each (hook, &hooks)
        search_add_hook(search, hook);
    if (hooks.count || search->is_listing)
        return;
    Suggestion suggestion = {.word = name};
    if (search->wants_suggestion &&
        (!search->pattern.span.file || !search->pattern.span.file->is_library))
        hooks = kernel_hooks(c->kernel, HOOK_TRACEPOINT, "vmlinux", "*");
    vec_each (hook, &hooks)
        suggestion_offer(&suggestion, hook->name);
    search_miss(search,
                search_help(search, &suggestion, "`useq list 'rawtracepoint:*'` shows them"),
                "this kernel has no tracepoint `%s`", name);
}

const Provider tracepoint_providers[] = {
    {"tracepoint", "t", NULL, "tracepoint:CATEGORY:NAME", 2, 2, 0, ATTACH_TRACEPOINT,
     search_tracepoints, tracepoint_arguments, "tracepoint:*:*"},
    {"rawtracepoint", "rt", NULL, "rawtracepoint:NAME", 1, 2, 0, ATTACH_BTF_TRACEPOINT,
     search_raw_tracepoints, hook_arguments, "rawtracepoint:*:*"},
    {0},
};
