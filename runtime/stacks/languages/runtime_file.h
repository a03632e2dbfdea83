// Tells whether a mapped file holds a language's runtime, and has that language describe it.
#pragma once

#include "runtime/stacks/languages/language.h"
#include "runtime/stacks/symbols/mappings.h"

typedef struct {
    const Language *language;
    void *state;         // from describe(); null if the file is not supported
    const char *problem; // what to say if that, or a process, is not
    CodeRange code;      // as linked
    uint64_t code_offset;
} KnownRuntime;

bool runtime_file_is_likely(const char *name);
// Null for any other file.
KnownRuntime *runtime_file_read(Arena *arena, MappedFile *file);
// False unless the mapping has the start of the file's code: V8 maps a part of it twice.
bool runtime_file_bias(const KnownRuntime *runtime, const Mapping *mapping, uint64_t *bias);
