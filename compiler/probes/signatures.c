// What DWARF or BTF says of a probed function's arguments and result. It is read only for a block
// that uses them, since that can mean a download.
#include <string.h>

#include "compiler/probes/provider.h"

static const BinarySignature *signature_of(const Probe *probe) {
    return probe->binary && !probe->site && !probe->inlined
               ? binary_signature(probe->binary, probe->address)
               : NULL;
}

// Null when it is not known.
static const CType *result_type(Compiler *c, const Probe *probe) {
    if (probe->binary)
        return signature_of(probe) ? signature_of(probe)->result : NULL;
    const char *name = arena_strndup(c->arena, probe->function, strcspn(probe->function, "."));
    KernelHooks hooks = kernel_hooks(c->kernel, HOOK_FUNCTION,
                                     probe->plan.module ? probe->plan.module : "vmlinux", name);
    return hooks.count ? kernel_hook_signature(hooks.items).result : NULL;
}

// Returns why `retval` may not be the function's result, or null.
static const char *settle_result(Compiler *c, Probe *probe) {
    if (probe->plan.traits & CALL_TAKES_STACK)
        return "leaves its results on the stack, as Go's assembly does";
    const CType *type = result_type(c, probe);
    if (!type)
        probe->plan.traits |= RESULT_IS_UNTYPED;
    else if (type->kind == CTYPE_VOID)
        return "returns nothing";
    else if (strstr(type->name, "double") || strstr(type->name, "float"))
        return type->kind == CTYPE_POINTER
                   ? NULL
                   : "returns a floating-point number, which probes cannot read";
    else if ((type->kind == CTYPE_INTEGER || type->kind == CTYPE_BOOL) &&
             ctype_integer(type->size, false))
        probe->plan.traits |= (type->is_signed ? RESULT_IS_SIGNED : 0) |
                              (uint32_t)(64 - 8 * type->size) * RESULT_SPARE_BIT;
    const BinarySignature *signature = signature_of(probe);
    return strstr(probe->plan.name, ".isra.") || (signature && signature->is_rewritten)
               ? "was rewritten by the compiler, which drops a result that no caller uses"
               : NULL;
}

// Only the kernel's DWARF, which is seldom there, could say where a copy has its arguments.
static void report_kernel_copies(Compiler *c, const Block *block) {
    const Probe *replacement = vec_find(probe, &block->probes, probe->in_place_of);
    if (replacement && !block->scope->is_library)
        warn_at(c, replacement->plan.span,
                "the compiler kept only a copy of `%s`, so useq probes `%s`",
                replacement->in_place_of, replacement->function);
    if (!tree_calls(block->body, "argN"))
        return;
    const Probe *guessed = vec_find(probe, &block->probes,
                                    probe->in_place_of && probe->attach == ATTACH_KPROBE &&
                                        binary_is_clone_name(probe->function));
    const Probe *named =
        vec_find(probe, &block->probes,
                 probe->attach == ATTACH_KPROBE && binary_is_clone_name(probe->function));
    if (guessed)
        diagnostic_help(
            error_at(
                c, guessed->plan.span,
                "the arguments of `%s` cannot be read: the compiler may have moved or dropped them",
                guessed->in_place_of),
            "use a tracepoint, or write `%s` to read its registers as they are",
            guessed->plan.name);
    else if (named)
        doubt_probes(c, block,
                     arena_printf(c->arena,
                                  "`arg0` and the like may mean nothing: `%s` is the compiler's "
                                  "copy, which may take other arguments",
                                  named->function));
}

void settle_signatures(Compiler *c, Block *block) {
    bool needs_result = tree_calls(block->body, "retval");
    bool needs_arguments = tree_calls(block->body, "argN") || tree_calls(block->body, "__is_clone");
    const char *doubt = NULL;
    vec_each (probe, &block->probes) {
        if (!probe->function || !probe_has(probe, PROVIDER_REGISTERS))
            continue;
        const BinarySignature *signature = needs_arguments ? signature_of(probe) : NULL;
        probe->is_rewritten = signature && signature->is_rewritten && !probe->is_paired;
        if (strstr(probe->plan.name, ".constprop.") || strstr(probe->plan.name, ".isra.") ||
            (signature && signature->is_rewritten))
            probe->plan.traits |= CALL_IS_TO_CLONE;
        const char *reason =
            needs_result && probe_has(probe, PROVIDER_RETURN) ? settle_result(c, probe) : NULL;
        if (reason && !doubt)
            doubt = arena_printf(c->arena, "`retval` may mean nothing: `%s` %s", probe->function,
                                 reason);
    }
    if (doubt)
        doubt_probes(c, block, doubt);
    report_kernel_copies(c, block);
}
