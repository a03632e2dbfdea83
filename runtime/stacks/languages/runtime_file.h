// Tells whether a mapped file holds a language's runtime, and has that language describe it.
#pragma once

#include <sys/stat.h>

#include "runtime/stacks/languages/language.h"
#include "runtime/stacks/symbols/mappings.h"

typedef struct {
    const Language *language;
    void *state;         // from describe(); null if the file is not supported
    const char *problem; // what to say if that, or a process, is not
    CodeRange code;      // as linked
    uint64_t code_offset;
    struct stat status; // of the file
} KnownRuntime;

bool runtime_file_is_likely(const char *name);
// Null for any other file. `early` may be null, and is the answer if it is of this file.
KnownRuntime *runtime_file_read(Arena *arena, MappedFile *file, KnownRuntime *early);
// The same, for a file that is not yet mapped. Its name must be a likely one.
KnownRuntime *runtime_file_read_early(Arena *arena, const char *path);
// False unless the mapping has the start of the file's code: V8 maps a part of it twice.
bool runtime_file_bias(const KnownRuntime *runtime, const Mapping *mapping, uint64_t *bias);
