// An index of a file's symbols that leaves their names in the file. It takes a tenth of the memory,
// and each look-up opens the file.
#pragma once

#include "base/text.h"
#include "runtime/stacks/symbols/mapped_file.h"
#include "runtime/stacks/symbols/name_index.h"

enum { LONGEST_SYMBOL_NAME = 16 << 10 };

typedef struct {
    uint32_t start, size;
    uint32_t name_offset; // in the file
} RangeInFile;

// A zeroed one is empty.
typedef struct {
    RangeInFile *items; // in order, and apart
    size_t count;
    Text name; // the last that was found
} NamesInFile;

// Takes out of a sorted index the ranges that overlap no other, and whose names point into the
// tables of strings that `elf` has read.
void names_in_file_take(NamesInFile *names, Elf *elf, NameIndex *index);
void names_in_file_free(NamesInFile *names);
// Null if no range holds the address, or the file has changed or gone.
const char *names_in_file_find(NamesInFile *names, MappedFile *file, uint64_t address,
                               uint64_t *start);
