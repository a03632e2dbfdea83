// How to get from a stretch of code to its caller: a row of .eh_frame, in 16 bytes.
#pragma once

#include "base/unwind.h"
#include "host/arch/frame.h"

// Compilers rest a frame that makes calls on no others.
#define KEPT_REGISTERS (1ULL << REGISTER_BASE | 1ULL << REGISTER_FP | 1ULL << REGISTER_SP)

// "The frame" is the caller's stack pointer, with the return address just below it. With a link
// register, the return address is instead what the rule recovers for REGISTER_BASE.
typedef enum {
    RULE_ABSENT,    // the file says nothing, so frame pointers are tried
    RULE_DIRECT,    // the frame is base + offset
    RULE_INDIRECT,  // the frame is the word at base + offset, plus the addend
    RULE_INJECTED,  // as RULE_DIRECT, but the caller was interrupted, and made no call
    RULE_GO_SWITCH, // as RULE_DIRECT, after the GoSwitch that is in the addend
    RULE_SIGNAL,
    RULE_OUTERMOST,
    RULE_UNUSABLE, // what the file says does not fit here
} RuleKind;

// Why Go's runtime is on another stack than a function's frame, which says how to find that.
typedef enum {
    GO_BY_FRAME_POINTER,
    GO_FOR_GOROUTINE, // it is working on the system stack
    GO_FOR_GROWTH,    // there too, since the goroutine needs more stack or is being preempted
    GO_IN_CALLBACK,   // it is on the goroutine's, since C has called Go
    GO_IN_SCHEDULER,  // the frame is here, but the thread has left its goroutine
} GoSwitch;

typedef enum {
    SAVED_IN_PLACE,
    SAVED_BY_FRAME,
    SAVED_BY_FP,
    SAVED_NOWHERE,
    SAVED_BY_RULE_BASE, // at the far end of a frame too large for a short offset
} SavedPlace;

typedef struct {
    uint16_t start; // within its chunk; it holds until the next rule's
    uint8_t kind, base;
    int32_t offset;
    int16_t fp_offset, base_offset;
    uint8_t fp_place, base_place;
    uint8_t addend;
    uint8_t return_register; // REGISTER_IP when the return address is in its usual place
} UnwindRule;

_Static_assert(sizeof(UnwindRule) == RULE_BYTES, "the compiler plans the map of rules");
