// Go's runtime on x86-64. Include host/arch/frame.h.
#pragma once

enum {
    // Up to 1.20 asmcgocall has no frame pointer. When it stays on the system stack, it keeps the
    // old stack pointer this far above the new one.
    GO_SAVED_SP_IN_CGO_CALL = 40,
    // Holds the return address of syscall.rawVforkSyscall, whose child shares the stack: r12.
    GO_VFORK_RETURN_REGISTER = 12,
};
