#include "host/elf/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#include "base/text.h"

typedef int Demangler(const char *name, int options, demangle_callbackref append, void *readable);

typedef struct {
    char text[MAX_DEMANGLED_NAME + 1];
    size_t length;
    jmp_buf overflow;
} Readable;

// A demangler cannot be told to stop, so a name that overflows jumps out of it. These work on the
// stack for just that purpose.
static void append(const char *piece, size_t length, void *opaque) {
    Readable *readable = opaque;
    // An empty piece may have no address.
    if (!length)
        return;
    if (length > MAX_DEMANGLED_NAME - readable->length)
        longjmp(readable->overflow, 1);
    memcpy(readable->text + readable->length, piece, length);
    readable->length += length;
    readable->text[readable->length] = '\0';
}

static bool demangles(Demangler *demangler, const char *name, int options, Readable *readable) {
    readable->length = 0;
    if (setjmp(readable->overflow))
        return false;
    return demangler(name, options, append, readable) && readable->length;
}

static bool may_bind_many_lifetimes(const char *at) {
    if ((*at != 'F' && *at != 'D') || at[1] != 'G')
        return false;
    size_t digits = 0;
    while (isalnum((unsigned char)at[2 + digits]))
        digits++;
    return digits > 1 && at[2 + digits] == '_';
}

// In parts of a Rust name that it does not print, libiberty counts through the lifetimes that a
// type binds, of which "FGzzzzzzzzzz_" claims 2^60. Such letters may also be in a hash or a word,
// and then the name is as valid with H for G.
static bool would_stall(Arena *arena, const char *name, Readable *readable) {
    char *harmless = NULL;
    for (size_t i = 0; name[1] == 'R' && name[i]; i++) {
        if (!may_bind_many_lifetimes(name + i))
            continue;
        harmless = harmless ? harmless : arena_strdup(arena, name);
        harmless[i + 1] = 'H';
    }
    return harmless && !demangles(rust_demangle_callback, harmless, DMGL_NO_OPTS, readable);
}

bool is_mangled(const char *name) {
    return starts_with(name, "_Z") || starts_with(name, "_R");
}

const char *demangle(Arena *arena, const char *name, bool with_parameters) {
    if (!is_mangled(name))
        return name;
    Readable readable;
    if (would_stall(arena, name, &readable))
        return name;
    int cxx_options = DMGL_ANSI | (with_parameters ? DMGL_PARAMS : 0);
    // Rust goes first, because its older scheme is also valid C++.
    if (demangles(rust_demangle_callback, name, DMGL_NO_OPTS, &readable) ||
        demangles(cplus_demangle_v3_callback, name, cxx_options, &readable))
        return arena_strdup(arena, readable.text);
    return name;
}
