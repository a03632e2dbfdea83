// An open program or library. Private to the files behind binary.h.
#pragma once

#include <gelf.h>

#include "base/table.h"
#include "host/elf/binary.h"
#include "host/elf/elf_file.h"
#include "host/elf/go_table.h"
#include "host/elf/symbol_table.h"

typedef struct DebugInfo DebugInfo;

struct Binary {
    Arena *arena;
    const char *root; // of its mount namespace, or null
    BinaryInfo info;
    ElfFile file, debug_file;
    bool has_looked_for_debug_file;
    Abi go_abi;              // once it is known
    VEC(GElf_Phdr) segments; // those that are loaded
    SymbolTable own_symbols, debug_symbols;
    DebugInfo *debug_info;
    struct Code *code;
    bool has_looked_for_go_table, has_indexed_go_inlined;
    GoTable *go_table;
    Table go_inlined; // a function's name to its GoInlinedCalls
};

struct Binaries {
    Arena *arena;
    Table by_identity; // FileIdentity to Binary
    VEC(Binary *) all;
};

typedef struct {
    uint64_t device, inode;
} FileIdentity;

// Null for a program or library of this processor; otherwise what it is instead.
const char *elf_unsuitability(Elf *elf);

// Null when there is none.
const ElfFile *binary_debug_file(Binary *binary);
// The table that has the local symbols too.
const SymbolTable *binary_fullest_symbols(Binary *binary);
// Whether things at different addresses have this name, as static variables may.
bool binary_symbol_is_ambiguous(Binary *binary, const char *name);
// Whether the function here is a copy for which the compiler may have changed the parameters.
bool binary_is_clone(Binary *binary, uint64_t address);
void debug_info_close(DebugInfo *info);

// ---- go_symbols.c

// Null when there is none.
GoTable *binary_go_table(Binary *binary);
bool binary_go_function(Binary *binary, uint64_t address, GoFunction *function);
// Appends Go's functions, with the names that its linker gives their symbols.
void go_symbols_read(Binary *binary, SymbolTable *symbols);
// None of them can be probed.
InlineSites go_inline_sites(Binary *binary, const char *name);
