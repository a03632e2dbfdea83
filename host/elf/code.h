// Where probes can stand in a function's machine code: at its entry, and wherever a call of it
// ends.
#pragma once

#include "host/elf/binary.h"

typedef struct Code Code;
typedef VEC(uint64_t) Addresses;

void code_close(Code *code);

typedef struct {
    uint64_t address;    // of an instruction that runs once for each call, before the stack moves
    bool is_loop;        // unless this is set: the function loops back to it
    bool is_misexecuted; // some kernels would run that instruction wrongly if it had a uprobe
    bool is_checksummed; // the program may check that the function's code has not changed
    bool is_go;          // so its stack may move during a call
} FunctionEntry;

FunctionEntry code_entry(Binary *binary, const BinarySymbol *function);

typedef enum {
    EXIT_RETURN,
    EXIT_AFTER_CALL, // in a caller, where the call comes back to
    EXIT_JUMP,       // a tail call, or a jump within the function to its start
} ExitKind;

typedef struct {
    ExitKind kind;
    Binary *binary;
    uint64_t address;
    uint64_t target; // of a jump, if it is known and in the same file
    bool is_own;     // in the function's own code, and not in one that it jumps to
} ExitSite;

typedef struct {
    VEC(ExitSite) sites;
    bool has_return;           // among the sites
    bool is_incomplete;        // some path leads where it cannot be followed
    bool leaves_file;          // and one such path leads through the dynamic linker's table
    bool uses_implementations; // of an IFUNC, such as memcpy()
} FunctionExits;

typedef struct {
    // To follow a jump into a library probes functions such as free(), which the whole machine may
    // be using. Null keeps to the file.
    Binaries *libraries;
    int pid;         // whose libraries, or 0
    Binary *program; // one more file in which to look for callers, or null
} ExitSearch;

// The return instructions of the function and of all that it jumps to. Where those are not all
// known, also the instructions after the calls that the same file makes to it.
FunctionExits code_exits(Binary *binary, uint64_t address, ExitSearch search);
