// One frame of a stack, with its name.
#pragma once

#include "base/vec.h"

typedef struct {
    uint64_t address;     // 0 for a frame of Python, Java or JavaScript
    const char *function; // demangled; null when no symbol covers the address
    uint64_t offset;      // from the function's start, or else in the file
    const char *file;     // the mapped file or kernel module; may be null
    bool is_kernel;
    bool is_inlined;     // into the next frame
    bool is_interpreter; // a function of an interpreter, working for the next frame that is not
    bool is_language;    // of Python, Java or JavaScript
    bool is_installed;   // in Python's own library, or a package there
    uint32_t line;
    const char *source; // the file that `line` is in; null when that is not known
} Frame;

// With the next frame: it is native code that was inlined.
static inline bool frame_shares_address(const Frame *frame) {
    return frame->is_inlined && frame->address;
}

static inline bool frame_has_line(const Frame *frame) {
    return frame->source && frame->line;
}

typedef VEC(Frame) Frames;

// In the place of a stack that there was no room for, and of a language's frame that has no name.
#define LOST_FRAME "[lost]"
#define UNKNOWN_FRAME "[unknown]"
