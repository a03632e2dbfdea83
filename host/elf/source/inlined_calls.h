// The functions of a unit, and the calls that were inlined into each.
#pragma once

#include "host/elf/source/line_table.h"

// An entry's offset in .debug_info, with this bit if it is in the file that dwz made. 0 for none.
typedef uint64_t EntryPlace;
#define ENTRY_IS_SHARED (1ULL << 63)

// The entry that an attribute of `entry` refers to.
EntryPlace entry_reference(const OpenUnit *unit, bool is_shared, Dwarf_Die *entry,
                           unsigned attribute);

// Each span leads to a function's offset in the unit. Unless it `is_thorough`, the search keeps out
// of types and of other functions, which take long to read and seldom hold one.
CodeSpans unit_functions(const SpanLimits *limits, OpenUnit *unit, bool is_thorough);

typedef struct {
    EntryPlace callee;
    FileAndLine place; // of the call
    uint32_t column;
    uint32_t caller; // the number of the call that it was inlined into
} InlinedCall;

typedef struct {
    VEC(InlinedCall) calls; // the first stands for the function itself
    CodeSpans spans;        // each leads to a call, and callers come first
} FunctionBody;

FunctionBody unit_function_body(const SpanLimits *limits, OpenUnit *unit, uint64_t function);
// The number of the innermost call at an address.
uint32_t function_body_find(const FunctionBody *body, uint64_t address);
