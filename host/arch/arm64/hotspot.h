// HotSpot's frames on arm64. Include host/arch/frame.h; x86_64/hotspot.h says more of each name.
#pragma once

#include "host/arch/arm64/encoding.h"
#include "host/arch/compiled_frame.h"

enum { HOTSPOT_CALLER_SP = 8, HOTSPOT_METHOD = 24, HOTSPOT_BYTECODE = 72, HOTSPOT_FIXED_PART = 80 };

// No stub pushes one, and no return address has this value.
#define HOTSPOT_ENTRY_CHECK_MARK UINT64_MAX

// The caller's stack pointer is in x13 up to Java 19, and in x19 since.
enum {
    HOTSPOT_BYTECODE_REGISTER = 22,
    HOTSPOT_ENTRY_SP = 13,
    HOTSPOT_ENTRY_RETURN = 30,
    HOTSPOT_EXIT_SP = 19,
    HOTSPOT_EXIT_RETURN = 30,
};

// Both compilers use only these prologues and epilogues, after touching the stack through x9:
//
//   sub sp, sp, N; stp x29, x30, [sp, N-16]    or    stp x29, x30, [sp, -16]!; sub sp, sp, N
//   ldp x29, x30, [sp, N-16]; add sp, sp, N    or    add sp, sp, N; ldp x29, x30, [sp], 16
//   ldr x8, [x28, N]; cmp sp, x8; b.hi; ret
A64_INLINE CompiledFrameState hotspot_frame_state(uint64_t before, uint64_t next) {
    const uint32_t compare_stack = 0xeb2863ff, touch = 0xf900013f, touch_by_index = 0xf8296bff;
    uint32_t last = (uint32_t)(before >> 32), now = (uint32_t)next, then = (uint32_t)(next >> 32);
    if (A64_IS_POP_RECORD(now))
        return COMPILED_FRAME_POINTER;
    if (A64_IS_GROW_STACK(now))
        return A64_IS_PUSH_RECORD(last) || A64_IS_PUSH_RECORD(before) ? COMPILED_FRAME_POINTER
                                                                      : COMPILED_FRAME_NONE;
    if (A64_IS_STORE_RECORD(now) || (A64_IS_SHRINK_STACK(now) && A64_IS_LOAD_RECORD(last)))
        return COMPILED_FRAME_UNSAVED;
    if (A64_IS_PUSH_RECORD(now) || now == A64_RETURN || now == touch || then == touch ||
        now == touch_by_index || then == touch_by_index || now == compare_stack ||
        then == compare_stack || last == compare_stack)
        return COMPILED_FRAME_NONE;
    return COMPILED_FRAME_WHOLE;
}

A64_INLINE bool hotspot_is_return_barrier(uint64_t next) {
    const uint64_t load_from_thread = 0xf9400388, any_offset = 0x3ffc00; // ldr x8, [x28, N]
    const uint64_t set_stack = 0x9100011f;                               // mov sp, x8
    return (next & ~any_offset) == (load_from_thread | set_stack << 32);
}

// Up to Java 21, optimised code pushes two words around a call into the VM, and then drops them.
A64_INLINE uint64_t hotspot_pushed_for_call(uint64_t before, uint64_t next) {
    const uint32_t drop_two_words = 0x910043ff;
    return A64_IS_CALL_BY_REGISTER(before >> 32) && (uint32_t)next == drop_two_words ? 16 : 0;
}
