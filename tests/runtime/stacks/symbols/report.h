// What the subject says about itself: the truth that names are held against.
#pragma once

#include <stdint.h>

typedef struct {
    uint64_t pid, started, time, code_end;
    uint64_t function;        // NAME, as it was built
    uint64_t function_offset; // in the file, by the linker's account
    uint64_t variable, cpp_function, rust_function;
    uint64_t sized, after_sized; // a function of 4 bytes, and code with no symbol right after it
    uint64_t stub;               // getppid's, in the PLT
    uint64_t in_libc, in_vdso;
    uint64_t loaded, generated; // after `load` and `generate`
} Report;
