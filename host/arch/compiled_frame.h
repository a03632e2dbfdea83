// How much of a compiled Java method's frame has been built.
#pragma once

typedef enum {
    COMPILED_FRAME_NONE,    // only what the call pushed is on the stack
    COMPILED_FRAME_POINTER, // the return address and the caller's frame pointer are
    COMPILED_FRAME_UNSAVED, // the frame has its whole size, but the frame pointer is not in it
    COMPILED_FRAME_WHOLE,
} CompiledFrameState;
