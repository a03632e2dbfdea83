// The stack frames of x86-64. Include host/arch/frame.h.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// As DWARF numbers them. The frame pointer is rbp, and the base pointer, on which the dynamic
// loader rests its frames, is rbx.
enum { REGISTER_BASE = 3, REGISTER_FP = 6, REGISTER_SP = 7, REGISTER_IP = 16, REGISTER_COUNT };
// Whether REGISTER_BASE is instead where a call leaves its return address.
enum { HAS_LINK_REGISTER = 0 };

enum {
    RETURN_ADDRESS_BYTES = 8, // just below the caller's stack pointer
    PUSHED_BY_CALL = 8,
    FRAME_RECORD_BYTES = 16,   // that, and below it the caller's frame pointer
    RED_ZONE = 128,            // below the stack pointer, where an epilogue's rules may still point
    LARGEST_THREAD_RECORD = 0, // how far pthread_self() may be below the thread pointer
    THREAD_LOCAL_STEP = -8,
};

// In the ucontext_t that the kernel gives a signal handler.
enum { SIGNAL_FP = 120, SIGNAL_BASE = 128, SIGNAL_SP = 160, SIGNAL_IP = 168 };

// For each of DWARF's registers, its word in struct pt_regs.
#define SAVED_REGISTER_ORDER {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16}
enum { SAVED_REGISTER_WORDS = 20 };

// Whether a struct pt_regs is that of 32-bit code.
static inline bool frame_is_compat(const uint64_t *saved) {
    enum { CS = 17, COMPAT_CODE_SEGMENT = 0x23 };
    return (uint16_t)saved[CS] == COMPAT_CODE_SEGMENT;
}

#define CODE_ADDRESS_MASK UINT64_MAX

// How far a function has moved the stack pointer, if the four bytes of code that it is about to run
// show that the frame pointer is still its caller's; otherwise 0.
static inline uint8_t frame_bytes_before_pointer(uint32_t code) {
    enum { PUSH_BP = 0x55, RETURN = 0xc3, MOVE_SP_TO_BP = 0xe58948 };
    const uint32_t end_branch = 0xfa1e0ff3;
    if ((uint8_t)code == PUSH_BP || (uint8_t)code == RETURN || code == end_branch)
        return RETURN_ADDRESS_BYTES;
    return (code & 0xffffff) == MOVE_SP_TO_BP ? FRAME_RECORD_BYTES : 0;
}
