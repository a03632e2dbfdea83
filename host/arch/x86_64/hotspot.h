// HotSpot's frames on x86-64, which its own tables do not describe. Include host/arch/frame.h.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "host/arch/compiled_frame.h"

// How far below its frame pointer an interpreted frame keeps these.
enum { HOTSPOT_CALLER_SP = 8, HOTSPOT_METHOD = 24, HOTSPOT_BYTECODE = 64, HOTSPOT_FIXED_PART = 72 };

// The stub that checks a method on its entry pushes this between its return address and its frame.
#define HOTSPOT_ENTRY_CHECK_MARK UINT64_MAX

// The interpreter's registers, as DWARF numbers them.
enum {
    HOTSPOT_BYTECODE_REGISTER = 13,
    // Until a method's frame is built.
    HOTSPOT_ENTRY_SP = 13,
    HOTSPOT_ENTRY_METHOD = 3,
    HOTSPOT_ENTRY_RETURN = 0,
    // Once it has been taken down.
    HOTSPOT_EXIT_SP = 3,
    HOTSPOT_EXIT_RETURN = 13,
};

// How much of a compiled method's frame there is, by the eight bytes of code on either side of the
// instruction pointer. Both compilers use only these prologues and epilogues:
//
//   mov [rsp-N], eax; push rbp; (mov rbp, rsp;) sub rsp, N    or    sub rsp, N; mov [rsp+N], rbp
//   add rsp, N; pop rbp; cmp rsp, [r15+N]; ja; ret
static inline __attribute__((always_inline)) CompiledFrameState hotspot_frame_state(uint64_t before,
                                                                                    uint64_t next) {
    enum { PUSH_BP = 0x55, POP_BP = 0x5d, RETURN = 0xc3, JUMP_IF_ABOVE = 0x870f, COMPARE = 0x3b49 };
    enum { MOVE_SP_TO_BP = 0xec8b48, GROW = 0xec8148, STORE_BP = 0x242c8948, TOUCH = 0x248489 };
    enum { SHORT_FORM = 0x200, ANY_DISPLACEMENT = 0xc00000 };
    uint32_t three = next & 0xffffff;
    if ((uint8_t)next == POP_BP || (three == MOVE_SP_TO_BP && before >> 56 == PUSH_BP))
        return COMPILED_FRAME_POINTER;
    if ((three & ~SHORT_FORM) == GROW)
        return before >> 56 == PUSH_BP || before >> 40 == MOVE_SP_TO_BP ? COMPILED_FRAME_POINTER
                                                                        : COMPILED_FRAME_NONE;
    if (((uint32_t)next & ~ANY_DISPLACEMENT) == STORE_BP && (uint8_t)(before >> 24) == 0xec)
        return COMPILED_FRAME_UNSAVED;
    if ((uint8_t)next == PUSH_BP || (uint8_t)next == RETURN ||
        (three == TOUCH && (uint8_t)(next >> 48) == 0xff) ||
        ((uint16_t)next == COMPARE && before >> 56 == POP_BP) ||
        ((uint16_t)next == JUMP_IF_ABOVE && ((before & 0xffffff) == (COMPARE << 8 | POP_BP) ||
                                             (before >> 24 & 0xffffff) == (COMPARE << 8 | POP_BP))))
        return COMPILED_FRAME_NONE;
    return COMPILED_FRAME_WHOLE;
}

// Whether a stub's code starts with `mov rsp, [r15+N]`, as the one does that brings more of a
// virtual thread's frames back from the heap.
static inline bool hotspot_is_return_barrier(uint64_t next) {
    enum { LOAD_SP_FROM_THREAD = 0xa78b49 };
    return (next & 0xffffff) == LOAD_SP_FROM_THREAD;
}

// What a method has pushed below its frame for the call that returns between the two.
static inline uint64_t hotspot_pushed_for_call(uint64_t before, uint64_t next) {
    (void)before, (void)next;
    return 0;
}
