// The symbols of an ELF file, for those who hold the file themselves.
#pragma once

#include "base/vec.h"
#include "host/elf/elf_file.h"

typedef struct {
    const char *name;
    uint64_t address, size;
    uint8_t type, binding; // STT_*, STB_*
    bool is_old_version;
} ElfSymbol;

typedef struct {
    bool is_read;
    VEC(ElfSymbol) symbols;
} SymbolTable;

// Appends what SHT_SYMTAB or SHT_DYNSYM defines. The names last while both `arena` and `elf` do.
void symbol_table_read(Arena *arena, Elf *elf, GElf_Word type, SymbolTable *table);
// Lower for the name that a programmer would use: malloc, not __libc_malloc or cfree@GLIBC_2.2.5.
uint64_t symbol_obscurity(const ElfSymbol *symbol);
