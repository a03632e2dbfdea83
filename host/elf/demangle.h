// C++ and Rust symbol names, as their authors wrote them.
#pragma once

#include "base/arena.h"

// A mangled name refers back to its own parts, so 200 bytes can stand for megabytes.
enum { MAX_DEMANGLED_NAME = 16 * 1024 };

bool is_mangled(const char *name);
// Returns `name` itself when it is not mangled, or would be longer than the limit. A Rust name
// loses its hash, and has no parameters.
const char *demangle(Arena *arena, const char *name, bool with_parameters);
