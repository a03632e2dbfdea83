// C++ and Rust symbol names, as their authors wrote them.
#pragma once

#include "base/arena.h"

// Returns `name` itself when it is not mangled. A Rust name loses its hash, and has no parameters.
const char *demangle(Arena *arena, const char *name, bool with_parameters);
