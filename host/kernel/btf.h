// The kernel's own description of its types, functions and tracepoints. vmlinux is parsed once, on
// first use; a module's BTF is read only when a name is not in vmlinux.
#pragma once

#include "base/ctype.h"
#include "base/text.h"

typedef struct KernelTypes KernelTypes;

// Reads nothing yet. Everything returned below lives in `arena`, or until the close.
KernelTypes *kernel_types_open(Arena *arena);
// The same from a copy of /sys/kernel/btf.
KernelTypes *kernel_types_open_folder(Arena *arena, const char *folder);
void kernel_types_close(KernelTypes *types);
// Null when the kernel's BTF can be read; otherwise why not.
const char *kernel_types_problem(KernelTypes *types);

// "struct request", "union x", "enum y", or a typedef's name. The same name gives the same pointer.
const CType *kernel_type(KernelTypes *types, const char *name);
bool kernel_enumerator(KernelTypes *types, const char *name, int64_t *value);
// The enum that has this enumerator, or null.
const CType *kernel_enum_with(KernelTypes *types, const char *name, int64_t *value);
// Names as kernel_type() takes them.
Strings kernel_type_names(KernelTypes *types, const char *pattern);

typedef enum {
    HOOK_FUNCTION,   // a BTF function
    HOOK_TRACEPOINT, // btf_trace_NAME
    HOOK_ITERATOR,   // bpf_iter_NAME
} HookKind;

typedef struct {
    HookKind kind;
    const char *name;   // without the prefix above
    const char *module; // null for vmlinux
    uint32_t btf_id;    // what bpf_prog_load wants
    void *origin;
} KernelHook;

typedef VEC(KernelHook) KernelHooks;

// Both patterns may hold wildcards. `module` is null for anywhere, or "vmlinux".
KernelHooks kernel_hooks(KernelTypes *types, HookKind kind, const char *module, const char *name);
// A tracepoint's has no leading `void *`, and takes its names from wherever BTF has them.
CSignature kernel_hook_signature(const KernelHook *hook);
