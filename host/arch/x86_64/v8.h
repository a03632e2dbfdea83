// V8's code on x86-64, which its own symbols do not describe. Include host/arch/frame.h.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// The interpreter's registers, as DWARF numbers them.
enum { V8_BYTECODE_REGISTER = 12, V8_OFFSET_REGISTER = 9 };

enum { V8_CODE_ALIGNMENT = 64, V8_EXIT_BYTES = 4 };

// Whether a return address is the interpreter's, by the eight bytes of code at it. They load the
// first register from the frame, and then the second: after a bytecode from the frame too, and
// after the check at a function's entry from a constant.
static inline bool v8_is_interpreter(uint64_t next, uint64_t closure_function) {
    (void)closure_function;
    const uint64_t after_bytecode = 0xdc4d8b44e0658b4c, at_entry = 0xb941e0658b4c;
    return next == after_bytecode || (next & ~(0xffULL << 48)) == at_entry;
}

// Whether the eight bytes of code before an address end in a call of a kind that V8 generates.
static inline __attribute__((always_inline)) bool v8_follows_call(uint64_t before) {
    enum { RELATIVE = 0xe8, BY_REGISTER = 0xd0ff, BY_SHORT_OFFSET = 0x50ff, BY_OFFSET = 0x90ff };
    enum { ANY_BUT_REGISTER = 0xf8ff };
    return (uint8_t)(before >> 24) == RELATIVE ||
           (before >> 48 & ANY_BUT_REGISTER) == BY_REGISTER ||
           (before >> 40 & ANY_BUT_REGISTER) == BY_SHORT_OFFSET ||
           (before >> 16 & ANY_BUT_REGISTER) == BY_OFFSET;
}

// How far from its start a failed check jumps, by the eight bytes of code there; or 0.
static inline uint64_t v8_check_reach(uint64_t next) {
    enum { JUMP_IF = 0x800f, ANY_CONDITION = 0xf0ff, JUMP_BYTES = 6 };
    return (next & ANY_CONDITION) == JUMP_IF ? JUMP_BYTES + (uint64_t)(uint32_t)(next >> 16) : 0;
}
