#include "base/system/demangle.h"

#include <libiberty/demangle.h>
#include <stdlib.h>

#include "base/text.h"

const char *demangle(Arena *arena, const char *name, bool with_parameters) {
    if (!starts_with(name, "_Z") && !starts_with(name, "_R"))
        return name;
    // Rust goes first, because its older scheme is also valid C++.
    char *readable = rust_demangle(name, DMGL_NO_OPTS);
    if (!readable)
        readable = cplus_demangle_v3(name, DMGL_ANSI | (with_parameters ? DMGL_PARAMS : 0));
    if (!readable)
        return name;
    const char *copy = arena_strdup(arena, readable);
    free(readable);
    return copy;
}
