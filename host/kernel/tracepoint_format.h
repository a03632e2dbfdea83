// Parses a tracepoint's `format` file.
#pragma once

#include "host/kernel/tracefs.h"

// Null when the text has no id. `types` may be null. In a system call's format, every pointer
// leads to user memory.
const TracepointFormat *tracepoint_format_parse(Arena *arena, KernelTypes *types, const char *text,
                                                bool is_syscall);
