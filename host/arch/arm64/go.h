// Go's runtime on arm64. Include host/arch/frame.h; x86_64/go.h says more of each name.
//
// A frame has its return address at the stack pointer, and the caller's frame pointer below that.
#pragma once

enum {
    GO_SAVED_SP_IN_CGO_CALL = 0, // asmcgocall always has a frame pointer
    GO_VFORK_RETURN_REGISTER = 30,
    GO_SAVED_SP_IN_CALLBACK = 16,
    // A program without C code has no thread pointer.
    GO_GOROUTINE_REGISTER = 28,
    // A signal handler that makes up a call first pushes x30, in this many bytes.
    GO_PUSHED_BY_INJECTION = 16,
};
