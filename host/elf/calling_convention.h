// Where a function's arguments are on entry, worked out from their DWARF types.
#pragma once

#include "host/elf/debug_info.h"

// What the arguments so far have used up.
typedef struct {
    DebugInfo *info;
    bool passes_records; // as C does; Rust shares only its rules for numbers and pointers
    size_t integer_registers, float_registers;
    uint64_t stack_bytes;
    bool is_lost; // something could not be placed, and so nothing after it can
} Convention;

// Already lost for a language with other rules.
Convention convention_begin(DebugInfo *info, Dwarf_Die *function);
// Places the next parameter. Means nothing if the convention is lost afterwards.
Operand convention_place(Convention *convention, Dwarf_Die *parameter, const CType *type);

// A value of `type` that is all in one register.
Operand operand_in_register(Register place, const CType *type);
