// The tables in which HotSpot describes its own structs, for its serviceability agent. They are
// filled in as the library starts, so they are read from a process and not from the file.
#pragma once

#include "runtime/stacks/languages/language.h"

typedef enum { VM_MEMBERS, VM_TYPES, VM_TABLE_COUNT } VmTable;

// The symbols that say where a table is, and how its rows are laid out.
enum {
    VM_ROWS,
    VM_STRIDE,
    VM_TYPE,
    VM_VALUE,
    VM_MEMBER,
    VM_IS_STATIC,
    VM_ADDRESS,
    VM_SYMBOL_COUNT
};

typedef struct {
    uint64_t addresses[VM_TABLE_COUNT][VM_SYMBOL_COUNT];
} VmSymbols;

typedef struct {
    Arena arena;
    Table values;
    bool lacks_one; // that was asked for
} VmStructs;

VmSymbols vm_symbols_find(const RuntimeFile *file);
// Free its arena afterwards. It is empty until the library has started.
VmStructs vm_structs_read(const VmSymbols *symbols, Memory *memory, uint64_t bias);
// A type's size, a member's offset as "Type::member", or a static member's address as linked. Of
// several names with spaces between them, the first that there is.
uint64_t vm_struct(VmStructs *structs, const char *names);
bool vm_struct_exists(const VmStructs *structs, const char *name);
