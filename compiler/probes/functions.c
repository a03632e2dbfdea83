// The kernel's functions and iterators.
#include <string.h>

#include "compiler/probes/provider.h"
#include "host/kernel/machine.h"

static void miss_function(Search *search, const char *name) {
    Suggestion suggestion = {.word = name};
    KernelHooks all = {0};
    if (search->wants_suggestion && !has_wildcard(name))
        all = kernel_hooks(search->c->kernel, HOOK_FUNCTION, "vmlinux", "*");
    vec_each (hook, &all)
        suggestion_offer(&suggestion, hook->name);
    search_miss(search,
                search_help(search, &suggestion,
                            "it may have been inlined or renamed, or its module may not be loaded; "
                            "a source or a tracepoint is more stable (`useq list`)"),
                "this kernel has no function `%s` to trace", name);
}

static KernelFunctions traceable_functions(Search *search, const char *module, const char *name) {
    Compiler *c = search->c;
    KernelFunctions functions = {0};
    if (has_wildcard(name) && tracefs_functions(c->tracefs, module, name, &functions))
        return functions;
    // BTF is already in memory, where the kernel's lists take far longer to read.
    if (!has_wildcard(name) && !module &&
        kernel_hooks(c->kernel, HOOK_FUNCTION, "vmlinux", name).count) {
        vec_push(c->arena, &functions, (KernelFunction){name, NULL});
        return functions;
    }
    return kallsyms_functions(c->kallsyms, module, name);
}

// The copies that the compiler made of a function, where it did not keep the function itself.
// `.part` and `.cold` are only pieces of one.
static KernelFunctions copies_in_place_of(Search *search, const char *module, const char *name) {
    Compiler *c = search->c;
    if (has_wildcard(name) || kallsyms_address(c->kallsyms, name) ||
        kallsyms_functions(c->kallsyms, module, name).count)
        return (KernelFunctions){0};
    KernelFunctions copies =
        kallsyms_functions(c->kallsyms, module, arena_printf(c->arena, "%s.*", name));
    vec_keep(copy, &copies, !strstr(copy->name, ".part") && !strstr(copy->name, ".cold"));
    return copies;
}

static void search_kprobes(Search *search) {
    const char *module = search->parts.count > 1 ? search->parts.items[0] : NULL;
    const char *written = vec_last(&search->parts), *name = written;
    uint64_t offset = 0;
    if (!search_offset(search, &name, &offset))
        return;
    if (!machine_has_kprobes()) {
        search->miss =
            (Miss){search->pattern.span, "this kernel has no kprobes",
                   .help = "use a source, such as `disk`, `cpu` or `syscall`, or a tracepoint: "
                           "`useq list` shows them"};
        return;
    }
    KernelFunctions functions = copies_in_place_of(search, module, name);
    bool is_replaced = functions.count > 0;
    if (is_replaced && offset) {
        search_miss(
            search,
            arena_printf(search->c->arena, "write `%s` in its place", functions.items[0].name),
            "the compiler kept only a copy of `%s`, in which an offset may mean another place",
            name);
        return;
    }
    if (!is_replaced)
        functions = traceable_functions(search, module, name);
    vec_each (function, &functions) {
        KernelAddresses copies =
            search->is_listing ? (KernelAddresses){0}
                               : kallsyms_namesakes(search->c->kallsyms, module, function->name);
        if (offset && copies.count > 1) {
            search_miss(search, "leave the offset out, and all of them are probed",
                        "%zu functions are named `%s`, and an offset fits only one", copies.count,
                        name);
            return;
        }
        for (size_t i = 0; i == 0 || i < copies.count; i++) {
            Probe *probe = search_add(
                search, "%s%s%s%s", module && function->module ? function->module : "",
                module && function->module ? ":" : "", function->name, written + strlen(name));
            probe->function = function->name;
            probe->in_place_of = is_replaced ? name : NULL;
            probe->plan.event = copies.count ? NULL : function->name;
            probe->plan.module = function->module;
            probe->plan.offset = offset + (copies.count ? copies.items[i] : 0);
            probe->plan.is_optional = copies.count > 1;
        }
    }
    if (!functions.count)
        miss_function(search, name);
}

static void search_fentry(Search *search) {
    Compiler *c = search->c;
    if (!require_btf(c, search->pattern.span))
        return;
    const char *module = search->parts.count > 1 ? search->parts.items[0] : NULL;
    const char *name = vec_last(&search->parts);
    KernelHooks hooks = kernel_hooks(c->kernel, HOOK_FUNCTION, module, name);
    // The kernel would attach to the first of them, and say nothing of the others.
    if (hooks.count == 1 && !search->is_listing &&
        kallsyms_namesakes(c->kallsyms, hooks.items[0].module ? hooks.items[0].module : "vmlinux",
                           hooks.items[0].name)
                .count > 1) {
        search_miss(search,
                    arena_printf(c->arena, "write `%s:%s`, which probes them all",
                                 search->provider->attach == ATTACH_FEXIT ? "kretprobe" : "kprobe",
                                 name),
                    "several functions are named `%s`, and %s reaches only one", name,
                    search->provider->name);
        return;
    }
    KernelFunctions allowed = {0};
    Table traceable = {0};
    bool is_filtered = has_wildcard(name) && tracefs_functions(c->tracefs, module, name, &allowed);
    vec_each (function, &allowed)
        table_set(c->arena, &traceable, function->name, function);
    vec_each (hook, &hooks)
        if (!is_filtered || table_get(&traceable, hook->name))
            search_add_hook(search, hook)->function = hook->name;
    if (!search->found.count)
        miss_function(search, name);
}

static void search_iterators(Search *search) {
    static const char *const known[] = {"task", "task_file", "task_vma"};
    const char *when = search->parts.count > 1 ? search->parts.items[1] : "";
    Moment moment = equal(when, "start")  ? MOMENT_START
                    : equal(when, "stop") ? MOMENT_STOP
                                          : MOMENT_AFTER_BEGIN;
    if (*when && moment == MOMENT_AFTER_BEGIN) {
        search_miss(search, "write `iter:task:start` or `iter:task:stop`",
                    "an iterator cannot run at `%s`", when);
        return;
    }
    if (!require_btf(search->c, search->pattern.span))
        return;
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (!wildcard_match(search->parts.items[0], known[i]))
            continue;
        KernelHooks hooks = kernel_hooks(search->c->kernel, HOOK_ITERATOR, "vmlinux", known[i]);
        vec_each (hook, &hooks)
            search_add_hook(search, hook);
    }
    vec_each (probe, &search->found) {
        probe->plan.moment = moment;
        if (*when)
            probe->plan.name = arena_printf(search->c->arena, "%s:%s", probe->plan.name, when);
    }
    search_miss(search, "there are iter:task, iter:task_file and iter:task_vma",
                "there is no iterator `%s`", search->parts.items[0]);
}

const Provider function_providers[] = {
    {"kprobe", "k", NULL, "kprobe:FUNCTION", 1, 2, PROVIDER_REGISTERS | PROVIDER_IN_CALL,
     ATTACH_KPROBE, search_kprobes, NULL, "kprobe:*"},
    {"kretprobe", "kr", NULL, "kretprobe:FUNCTION", 1, 2,
     PROVIDER_REGISTERS | PROVIDER_IN_CALL | PROVIDER_RETURN, ATTACH_KRETPROBE, search_kprobes,
     NULL, "kretprobe:*"},
    {"fentry", "f", "kfunc", "fentry:FUNCTION", 1, 2, PROVIDER_IN_CALL, ATTACH_FENTRY,
     search_fentry, hook_arguments, "fentry:*:*"},
    {"fexit", "fr", "kretfunc", "fexit:FUNCTION", 1, 2, PROVIDER_IN_CALL | PROVIDER_RETURN,
     ATTACH_FEXIT, search_fentry, hook_arguments, "fexit:*:*"},
    {"iter", "it", NULL, "iter:task", 1, 2, PROVIDER_TIMED, ATTACH_ITERATOR, search_iterators,
     hook_arguments, "iter:*"},
    {0},
};
