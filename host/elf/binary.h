// Programs and libraries on disk: their symbols, USDT notes and debug information.
#pragma once

#include "base/ctype.h"
#include "base/file_version.h"
#include "host/arch/arch.h"

typedef struct Binary Binary;
typedef struct Binaries Binaries; // opens each file once

Binaries *binaries_open(Arena *arena);
void binaries_close(Binaries *binaries);

// The files that the path part of a probe means: a path, perhaps with wildcards; a command on PATH;
// or a library by its short name ("libc", "libssl"). With a `pid`, what that process has mapped
// comes first, paths are seen from its mount namespace, and "" or "*" is everything that it has
// mapped. Each result is a path in useq's own namespace.
Strings binaries_locate(Binaries *binaries, const char *name, int pid);

// Null, with the reason in `*problem`, for anything but a readable ELF file for this processor.
Binary *binary_open(Binaries *binaries, const char *path, const char **problem);

typedef struct {
    const char *path; // as the kernel knows it
    // A path that leads to this very file for as long as it is open, even after an upgrade.
    const char *handle;
    FileVersion version;      // as it was when it was opened
    uint64_t entry;           // where a process begins
    bool has_fixed_addresses; // false for a position-independent program or a library
    bool is_go;
} BinaryInfo;

const BinaryInfo *binary_info(const Binary *binary);

typedef struct {
    const char *name; // without a version
    uint64_t address, size;
    uint64_t file_offset;
    bool is_indirect; // an IFUNC: the address is the resolver's
    bool is_global;
} BinarySymbol;

typedef VEC(BinarySymbol) BinarySymbols;

// Defined functions, from the symbol tables or a separate debug file, each address once, sorted by
// name with a default version first. A C++ or Rust function also matches by its demangled name,
// with or without its parameters. The `.cold` parts of functions match only a pattern that says
// ".cold".
BinarySymbols binary_functions(Binary *binary, const char *pattern);
// One of the functions that "*" matches, if it starts there.
bool binary_function_at(Binary *binary, uint64_t address, BinarySymbol *found);
// A function or a variable, by its exact name.
bool binary_symbol(Binary *binary, const char *name, BinarySymbol *found);
// Where the file's own code finds a variable's address, since a program that refers to a library's
// variable gets its own copy, which all then use. False if the code uses the file's.
bool binary_address_slot(Binary *binary, uint64_t address, uint64_t *slot);

// How a function takes its arguments.
typedef enum { ABI_C, ABI_GO, ABI_GO_STACK } Abi;

Abi binary_abi(Binary *binary, const BinarySymbol *function);
// Whether it is a Go program whose table of functions cannot be read, as before Go 1.18.
bool binary_has_unknown_go(Binary *binary);
// False when no loaded segment holds the address.
bool binary_file_offset(Binary *binary, uint64_t address, uint64_t *file_offset);

typedef struct {
    const char *provider, *name;
    uint64_t address;
    uint64_t file_offset, semaphore_offset; // the latter 0 for none
    // In a process that starts later, the kernel raises a copy that the program never reads.
    bool is_semaphore_mapped_twice;
    VEC(Operand) arguments;
} UsdtSite;

typedef VEC(UsdtSite) UsdtSites;

// Every site: one probe may stand in several places. Both patterns may hold wildcards.
UsdtSites binary_usdt_sites(Binary *binary, const char *provider, const char *name);

typedef struct {
    const char *name;
    const CType *type;
    // At the function's first instruction. For a struct passed in memory, `size` is 0; one of up to
    // 8 bytes may instead be in a register.
    Operand location;
} BinaryParameter;

typedef struct {
    VEC(BinaryParameter) parameters;
    const CType *result;
    bool is_rewritten; // it keeps its name, but the compiler changed how it is called
} BinarySignature;

// From DWARF, here or in a separate debug file; null when there is none for that address.
const BinarySignature *binary_signature(Binary *binary, uint64_t address);

// A place where the compiler put a function's body inside a caller.
typedef struct {
    uint64_t address, id;
    const char *place;   // of the call: "file.c:12"
    const char *problem; // why a probe there would not count the calls, or null
} InlineSite;

typedef VEC(InlineSite) InlineSites;

InlineSites binary_inline_sites(Binary *binary, const BinarySymbol *function);
// For a function that has no symbol.
InlineSites binary_inline_sites_named(Binary *binary, const char *name);
const BinarySignature *binary_inline_signature(Binary *binary, const InlineSite *site);

// "struct x", "union x", "enum x" or a typedef's name, from DWARF; or null.
const CType *binary_type(Binary *binary, const char *name);

// Whether a symbol is a copy or a piece of a function that the compiler made, such as `f.isra.0`.
bool binary_is_clone_name(const char *name);
