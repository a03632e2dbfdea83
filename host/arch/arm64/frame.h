// The stack frames of arm64. Include host/arch/frame.h; x86_64/frame.h says more of each name.
#pragma once

#include "host/arch/arm64/encoding.h"

// The third register that a walk recovers is x30, in which a call leaves its return address.
enum { REGISTER_FP = 29, REGISTER_BASE = 30, REGISTER_SP = 31, REGISTER_IP = 32, REGISTER_COUNT };
enum { HAS_LINK_REGISTER = 1 };

enum {
    RETURN_ADDRESS_BYTES = 8,
    PUSHED_BY_CALL = 0,
    FRAME_RECORD_BYTES = 16, // it may lie anywhere in its frame
    RED_ZONE = 16,           // Go keeps the caller's frame pointer there
    // The C library's record of a thread lies below the thread pointer.
    LARGEST_THREAD_RECORD = 4096,
    THREAD_LOCAL_STEP = 8,
};

enum { SIGNAL_FP = 544, SIGNAL_BASE = 552, SIGNAL_SP = 560, SIGNAL_IP = 568 };

// clang-format off
#define SAVED_REGISTER_ORDER {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, \
                              17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32}
// clang-format on
enum { SAVED_REGISTER_WORDS = 34 };

static inline bool frame_is_compat(const uint64_t *saved) {
    enum { PSTATE = 33, IS_32_BIT = 0x10 };
    return saved[PSTATE] & IS_32_BIT;
}

// Pointer authentication signs a return address in its top bits.
#define CODE_ADDRESS_MASK 0xffffffffffffULL

A64_INLINE uint8_t frame_bytes_before_pointer(uint32_t code) {
    const uint32_t move_sp_to_fp = 0x910003fd, jump_by_x17 = 0xd61f0220;
    // A PLT has no rules, and its stubs use only x16 and x17.
    bool is_in_stub = A64_IS(code, 0x9f00001f, 0x90000010) ||
                      A64_IS(code, 0xffc003ff, 0xf9400211) ||
                      A64_IS(code, 0xffc003ff, 0x91000210) || code == jump_by_x17;
    if (is_in_stub || A64_IS_PUSH_RECORD(code) || A64_IS_RETURN(code) || A64_IS_SIGNING(code) ||
        A64_IS_AUTHENTICATION(code) || A64_IS_BRANCH_TARGET(code))
        return RETURN_ADDRESS_BYTES;
    return code == move_sp_to_fp ? FRAME_RECORD_BYTES : 0;
}
