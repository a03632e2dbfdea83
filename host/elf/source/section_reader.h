// Any piece of a section, without holding the rest, whether or not the section is compressed.
#pragma once

#include "host/elf/elf_file.h"
#include "host/elf/source/effort.h"

enum { SECTION_PIECE = 32 << 10 };

typedef struct Inflater Inflater;

typedef struct {
    int fd;
    uint64_t offset, stored_size; // in the file
    uint64_t size;                // once inflated
    Inflater *inflater;           // null unless it is compressed
} SectionReader;

// `name` is like "info", for .debug_info or .zdebug_info. It needs the descriptor and the arena for
// as long as it is used, but not the file's `elf`.
bool section_reader_open(Arena *arena, const ElfFile *file, const char *name,
                         SectionReader *reader);
// `start` is a multiple of SECTION_PIECE, and within the section. `piece` has room for a whole
// one, of which the part past the section's end is left with any contents.
bool section_reader_read(SectionReader *reader, uint64_t start, uint8_t *piece, Effort *effort);
// What it holds outside its arena.
size_t section_reader_memory(const SectionReader *reader);
