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
}
