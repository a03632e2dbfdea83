// The inlined functions and source lines at an address, from DWARF. Only what an address needs is
// read, so the memory that this takes hardly grows with the file.
#pragma once

#include "host/elf/elf_file.h"
#include "host/elf/source/effort.h"
#include "host/elf/source_place.h"

typedef struct DwarfSource DwarfSource;

// Owns both files from now on. `shared` is what dwz made for `holder`, or is closed. `program` is
// the path of the file that has the code, or null. It uses `effort` until it is closed.
DwarfSource *dwarf_source_open(ElfFile *holder, ElfFile *shared, const char *program,
                               Effort *effort);
void dwarf_source_close(DwarfSource *source);

// `address` is as linked, and `root` is the program's. The last place has no function. The strings
// last until the next call. Empty where the file does not say, and once `effort` has stopped.
SourcePlaces dwarf_source_find(DwarfSource *source, const char *root, uint64_t address,
                               Arena *arena);

// Of what it has learnt of units and functions, which it can forget; and of all else.
size_t dwarf_source_learnt_memory(const DwarfSource *source);
size_t dwarf_source_fixed_memory(const DwarfSource *source);
void dwarf_source_forget(DwarfSource *source);
