// V8's code on arm64. Include host/arch/frame.h; x86_64/v8.h says more of each name.
#pragma once

#include "host/arch/arm64/encoding.h"

enum { V8_BYTECODE_REGISTER = 20, V8_OFFSET_REGISTER = 19 };

enum { V8_CODE_ALIGNMENT = 32, V8_EXIT_BYTES = 4 };

// A frame that has come from optimised code returns to another builtin first, which loads its
// function.
A64_INLINE bool v8_is_interpreter(uint64_t next, uint64_t closure_function) {
    const uint32_t load_bytecode = 0xf85e03b4; // ldur x20, [x29, -32]
    const uint64_t load_closure = 0xf85f03a1;  // ldur x1, [x29, -16]
    const uint64_t load_member = 0xf8400021;   // ldur x1, [x1, 0]
    return ((uint32_t)next == load_bytecode &&
            a64_destination((uint32_t)(next >> 32)) == V8_OFFSET_REGISTER) ||
           next == (load_closure | (load_member | (closure_function - 1) << 12) << 32);
}

A64_INLINE bool v8_follows_call(uint64_t before) {
    return A64_IS_CALL(before >> 32) || A64_IS_CALL_BY_REGISTER(before >> 32);
}

A64_INLINE uint64_t v8_check_reach(uint64_t next) {
    return (uint64_t)a64_branch_reach((uint32_t)next);
}
