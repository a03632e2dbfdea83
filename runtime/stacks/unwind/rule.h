// How to get from a stretch of x86-64 code to its caller: a row of .eh_frame, in 16 bytes.
#pragma once

#include "base/unwind.h"

// As DWARF numbers them.
enum { REGISTER_BX = 3, REGISTER_BP = 6, REGISTER_SP = 7, REGISTER_IP = 16, REGISTER_COUNT };
// Compilers rest a frame that makes calls on no others. The dynamic loader uses rbx.
enum { KEPT_REGISTERS = 1 << REGISTER_BX | 1 << REGISTER_BP | 1 << REGISTER_SP };

// "The frame" is the caller's stack pointer, with the return address just below it.
typedef enum {
    RULE_ABSENT,   // the file says nothing, so frame pointers are tried
    RULE_DIRECT,   // the frame is base + offset
    RULE_INDIRECT, // the frame is the word at base + offset, plus the addend
    RULE_SIGNAL,
    RULE_OUTERMOST,
    RULE_UNUSABLE, // what the file says does not fit here
} RuleKind;

typedef enum { SAVED_IN_PLACE, SAVED_BY_FRAME, SAVED_BY_BP, SAVED_NOWHERE } SavedPlace;

typedef struct {
    uint16_t start; // within its chunk; it holds until the next rule's
    uint8_t kind, base;
    int32_t offset;
    int16_t bp_offset, bx_offset;
    uint8_t bp_place, bx_place;
    uint8_t addend;
    uint8_t return_register; // REGISTER_IP when the return address is on the stack
} UnwindRule;

_Static_assert(sizeof(UnwindRule) == RULE_BYTES, "the compiler plans the map of rules");
