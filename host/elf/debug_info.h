// A binary's DWARF. Private to the files behind binary.h.
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "host/elf/binary_file.h"

// Bounds every walk from entry to entry, which in a damaged file may go round in a circle.
enum { DEEPEST_DWARF = 64 };

typedef struct {
    uint64_t start, end;
    Dwarf_Die unit;
} DebugRange;

struct DebugInfo {
    Arena *arena;
    Dwarf *dwarf;
    // What dwz moved out of several debug files, since they had it in common.
    ElfFile shared_file;
    Dwarf *shared;

    bool has_indexed_types, has_listed_code, has_indexed_inlined;
    Table types, types_in_namespaces; // "struct ns::x", and "struct x", to Dwarf_Die
    VEC(DebugRange) code;
    Table indexed_units;
    Table functions; // entry address to Dwarf_Die
    Table inlined;   // a function's linked name to its inlined instances
    Table converted; // Dwarf_Die.addr to CType
};

// Null when the binary has none, in itself or in a debug file.
DebugInfo *binary_debug_info(Binary *binary);
// Units are taken without their split halves, which libdw would look for by path.
bool debug_info_next_unit(Dwarf *dwarf, Dwarf_CU **cursor, Dwarf_Die *unit);
// The function whose first instruction is at `address`.
bool debug_info_function(DebugInfo *info, uint64_t address, Dwarf_Die *function);
// The definition of a type, by a name as binary_type() takes it.
bool debug_info_type(DebugInfo *info, const char *name, Dwarf_Die *type);
// Moves from a struct, union or enum that is only declared to its definition, if there is one.
bool debug_info_complete(DebugInfo *info, Dwarf_Die *type);
// The type of a variable, member or function, or what a typedef or pointer leads to.
const CType *debug_info_ctype_of(DebugInfo *info, Dwarf_Die *owner);

// Attributes. Most are also taken from an entry's abstract origin or declaration.
const char *die_name(Dwarf_Die *die); // "" for none
bool die_flag(Dwarf_Die *die, unsigned attribute);
bool die_number(Dwarf_Die *die, unsigned attribute, uint64_t *number);
uint64_t die_number_or(Dwarf_Die *die, unsigned attribute, uint64_t otherwise);
// DW_AT_type without typedefs and qualifiers. False for void.
bool die_plain_type(Dwarf_Die *owner, Dwarf_Die *type);
bool die_is_record(Dwarf_Die *die);
bool die_entry(Dwarf_Die *code, Dwarf_Addr *entry);
// Where a data member or base class starts. False for any other child, and for a virtual base.
bool die_member_offset(Dwarf_Die *member, uint64_t *bit_offset);
// The length of one dimension of an array, which is 0 if it has no fixed one.
uint64_t die_subrange_length(Dwarf_Die *subrange);

// Steps through the children of `parent`. `child` starts zeroed.
bool die_next_child(Dwarf_Die *parent, Dwarf_Die *child);
