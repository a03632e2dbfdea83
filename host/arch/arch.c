#include "host/arch/arch.h"

#include "base/text.h"
#include "host/arch/arm64/arm64.h"
#include "host/arch/x86_64/x86_64.h"

const Arch *arch_native(void) {
#ifdef __x86_64__
    return &arch_x86_64;
#elif defined(__aarch64__)
    return &arch_arm64;
#else
#error "host/arch has no table for this processor"
#endif
}

bool arch_register(const Arch *arch, const char *name, Register *found) {
    for (size_t i = 0; i < arch->register_count; i++) {
        if (equal(arch->registers[i].name, name)) {
            *found = arch->registers[i].place;
            return true;
        }
    }
    return false;
}

const Labels *arch_syscall_labels(Arena *arena, const Arch *arch) {
    Labels *labels = arena_new(arena, Labels);
    labels->unnamed_prefix = "syscall_";
    Syscalls native = arch->syscalls, compat = arch->compat_syscalls;
    vec_each (call, &native)
        vec_push(arena, &labels->names, (Label){call->number, call->name});
    vec_each (call, &compat)
        vec_push(arena, &labels->names, (Label){COMPAT_SYSCALL_BASE + call->number, call->name});
    return labels;
}
