// The names of one mapped ELF file's functions, variables and PLT stubs, by address.
#pragma once

#include "host/elf/source_place.h"
#include "runtime/stacks/symbols/downloads.h"
#include "runtime/stacks/symbols/mappings.h"
#include "runtime/stacks/symbols/name_index.h"
#include "runtime/stacks/symbols/sources.h"

typedef struct ElfSymbols ElfSymbols;

// libelf reads a section whole, and a sparse file can claim any size at no cost to its owner.
bool elf_has_modest_tables(Elf *elf);

// Null unless the file can be read as ELF. Only Go's table and `sources` keep descriptors open.
ElfSymbols *elf_symbols_read(MappedFile *file, Downloads *downloads, Sources *sources,
                             bool saves_memory);
// Whether it was read without a debug file that may yet arrive.
bool elf_symbols_await_download(const ElfSymbols *symbols);
void elf_symbols_free(ElfSymbols *symbols);
size_t elf_symbols_memory(const ElfSymbols *symbols);

typedef struct {
    const char *name; // mangled; null when no symbol covers the address
    uint64_t offset;
} ElfPlace;

// An address in a process where `code` is a mapping of this file. It may lie outside the mapping,
// in the file's data. The name lasts until the next call.
ElfPlace elf_symbols_find(ElfSymbols *symbols, const Mapping *code, uint64_t address);
// For an address inside `code`. Empty where the file does not say. They last as long as `symbols`.
SourcePlaces elf_symbols_source(ElfSymbols *symbols, const Mapping *code, uint64_t address);
