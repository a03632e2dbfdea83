// A binary's machine code, and where each function's stretch of it starts and ends. Private to the
// files behind code.h.
#pragma once

#include <elfutils/libdw.h>

#include "host/arch/instruction.h"
#include "host/elf/binary_file.h"
#include "host/elf/code.h"

typedef struct Piece Piece;

typedef struct {
    uint64_t start, end;
    bool has_rules;        // it is from .eh_frame or Go's table, and not from a symbol
    bool has_landing_pads; // where exceptions are caught, or pass through
    uint64_t next_start;   // of the range that .eh_frame lists next, as it does a `.cold` part
    Piece *piece;
    bool is_go;
    bool keeps_jumps_within; // those whose targets are not in the instruction
    bool is_checksummed;     // by the program itself, which a breakpoint would stop
} FunctionRange;

typedef struct {
    bool is_read;
    VEC(FunctionRange) all; // sorted
} FunctionRanges;

typedef struct {
    uint64_t start, size;
    const uint8_t *bytes;
} CodeSegment;

typedef struct {
    uint64_t target, address;
} Transfer;

// Through which the file calls another's function.
typedef struct {
    uint64_t address;
    const char *import;
} ImportStub;

typedef VEC(ImportStub) ImportStubs;

typedef VEC(Binary *) Libraries;

struct Code {
    Binary *binary;
    VEC(CodeSegment) segments;
    FunctionRanges rule_ranges, symbol_ranges;
    bool has_links, has_libraries, has_stubs, has_transfers;
    bool has_no_data; // among its instructions, so one follows even a call that never returns
    Dwarf_CFI *rules;
    Table go_ranges;         // by start
    Table loose_pieces;      // by start: those in no range
    Table slots;             // address to Link
    Table exports, exported; // ElfSymbol, by name and by address
    Libraries libraries;
    ImportStubs stubs;
    VEC(Transfer) transfers; // whatever looks like a direct call or jump, by target
};

Code *binary_code(Binary *binary);
bool code_decode(const Code *code, uint64_t address, Instruction *instruction);
bool code_read_stub(const Code *code, uint64_t address, Instruction *jump);
bool code_is_executable(const Code *code, uint64_t address);
// Null where neither Go's table, .eh_frame nor a symbol covers the address.
FunctionRange *code_range_at(Code *code, uint64_t address);

typedef struct {
    uint64_t end;   // where the next row starts, which is at an instruction
    bool has_frame; // the stack holds more of the function's than its return address
} RuleRow;

bool code_rule_at(const Code *code, uint64_t address, RuleRow *row);

// ---- code_entry.c

// Past the instructions with which a Go function checks that it has enough stack, if it has those.
uint64_t code_past_stack_check(const Code *code, uint64_t entry);

// ---- code_links.c

// What the dynamic linker puts in a slot.
typedef struct {
    const char *import; // another file's function; or else
    uint64_t address;   // this file's
    bool is_indirect;   // and that is the resolver of an IFUNC
    uint64_t slot;
} DynamicLink;

// For `jump` itself, or for the stub at its target. Null if neither jumps through such a slot.
const DynamicLink *code_link_of(Code *code, const Instruction *jump);
bool code_export(Code *code, const char *name, DynamicLink *link);
bool code_is_exported(Code *code, uint64_t address);
// Those that it names, as the process `pid` has them, or as a new one would if that is 0.
const Libraries *code_libraries(Code *code, Binaries *binaries, int pid);

// ---- code_paths.c

typedef struct {
    Instruction instruction;
    const DynamicLink *link; // of a jump through the dynamic linker's table
    Piece *to;               // where it leads, if that is known and in this file
    uint64_t target;         // in `to`
} Exit;

// What has been decoded of one range, from all the places where it is entered.
struct Piece {
    Code *code;
    FunctionRange range;
    bool has_bounds;
    uint8_t *marks; // for each byte
    VEC(Exit) exits;
    VEC(Piece *) continuations; // reached by no jump that was seen
    Addresses references;       // to other code
    bool has_hidden_paths, is_swept;
    bool is_incomplete; // some path could not be followed
};

// Decodes every path from `address`, in this piece and in those that it jumps to.
Piece *code_explore(Code *code, uint64_t address);
// Whether an instruction was decoded there that is part of no other, and that takes a uprobe.
bool piece_can_probe(const Piece *piece, uint64_t address);
bool piece_has_instruction(const Piece *piece, uint64_t address);

// ---- code_callers.c

typedef struct {
    Addresses returns;   // the instructions after the calls
    Addresses functions; // the function, and those that jump to it
    bool has_others;     // some way to reach one of them is not among `returns`
} Callers;

Callers code_callers(Code *code, uint64_t function);
// Those that the file calls.
const ImportStubs *code_import_stubs(Code *code);
// Through its stubs, to a library's function.
Callers code_callers_of_import(Code *code, Code *library, uint64_t function);
// Whether those are all the calls. This reads the whole file.
bool code_has_only(Code *code, const Callers *callers);
