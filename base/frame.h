// One frame of a stack, with its name.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t address;
    const char *function; // demangled; null when no symbol covers the address
    uint64_t offset;      // from the function's start, or else in the file
    const char *file;     // the mapped file or kernel module; may be null
    bool is_kernel;
} Frame;
