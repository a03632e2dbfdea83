// Go's runtime on x86-64. Include host/arch/frame.h.
#pragma once

enum {
    // Up to 1.20 asmcgocall has no frame pointer. When it stays on the system stack, it keeps the
    // old stack pointer this far above the new one.
    GO_SAVED_SP_IN_CGO_CALL = 40,
    // Holds the return address of syscall.rawVforkSyscall, whose child shares the stack: r12.
    GO_VFORK_RETURN_REGISTER = 12,
    // Above its stack pointer, cgocallback keeps what the system stack's `g` held before.
    GO_SAVED_SP_IN_CALLBACK = 0,
    // Only where there is a link register.
    GO_GOROUTINE_REGISTER = 0,
    GO_PUSHED_BY_INJECTION = 0,
};
