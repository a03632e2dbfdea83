// The A64 instructions that useq tells apart. Each has 32 bits, some of which are its operands.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { A64_BYTES = 4 };
// As an operand, 31 is the stack pointer or zero, by the instruction.
enum { A64_FP = 29, A64_LINK = 30, A64_SP = 31 };

#define A64_IS(word, mask, bits) (((uint32_t)(word) & (mask)) == (bits))

#define A64_IS_JUMP(word) A64_IS(word, 0xfc000000, 0x14000000)             // b
#define A64_IS_CALL(word) A64_IS(word, 0xfc000000, 0x94000000)             // bl
#define A64_IS_CALL_BY_REGISTER(word) A64_IS(word, 0xfefff000, 0xd63f0000) // blr, blraa
#define A64_IS_JUMP_BY_REGISTER(word) A64_IS(word, 0xfefff000, 0xd61f0000) // br, braa
#define A64_IS_RETURN(word) A64_IS(word, 0xfffff000, 0xd65f0000)           // ret, retaa
#define A64_IS_BRANCH_ON_FLAGS(word) A64_IS(word, 0xff000000, 0x54000000)  // b.cond
#define A64_IS_BRANCH_ON_ZERO(word) A64_IS(word, 0x7e000000, 0x34000000)   // cbz, cbnz
#define A64_IS_BRANCH_ON_BIT(word) A64_IS(word, 0x7e000000, 0x36000000)    // tbz, tbnz
#define A64_IS_ADDRESS(word) A64_IS(word, 0x9f000000, 0x10000000)          // adr
#define A64_IS_PAGE(word) A64_IS(word, 0x9f000000, 0x90000000)             // adrp
#define A64_IS_LOAD_LITERAL(word) A64_IS(word, 0x3b000000, 0x18000000)     // ldr, from a label
#define A64_IS_LOAD_WORD(word) A64_IS(word, 0xffc00000, 0xf9400000)        // ldr x, [x, #n]
#define A64_IS_ADD(word) A64_IS(word, 0xff800000, 0x91000000)              // add x, x, #n
#define A64_IS_SUBTRACT(word) A64_IS(word, 0xff800000, 0xd1000000)         // sub x, x, #n
#define A64_IS_HINT(word) A64_IS(word, 0xfffff01f, 0xd503201f)
#define A64_IS_BRANCH_TARGET(word) A64_IS(word, 0xffffff3f, 0xd503241f) // bti
#define A64_IS_SIGNING(word) A64_IS(word, 0xffffff9f, 0xd503231f)       // paciasp and its kin
#define A64_IS_AUTHENTICATION(word) A64_IS(word, 0xffffff9f, 0xd503239f)

#define A64_NOP 0xd503201f
#define A64_RETURN 0xd65f03c0

// On x29 and x30 together, at the stack pointer.
#define A64_IS_PUSH_RECORD(word) A64_IS(word, 0xffc07fff, 0xa9807bfd)
#define A64_IS_POP_RECORD(word) A64_IS(word, 0xffc07fff, 0xa8c07bfd)
#define A64_IS_STORE_RECORD(word) A64_IS(word, 0xffc07fff, 0xa9007bfd)
#define A64_IS_LOAD_RECORD(word) A64_IS(word, 0xffc07fff, 0xa9407bfd)

#define A64_IS_GROW_STACK(word) A64_IS(word, 0xff8003ff, 0xd10003ff)
#define A64_IS_SHRINK_STACK(word) A64_IS(word, 0xff8003ff, 0x910003ff)

#define A64_INLINE static inline __attribute__((always_inline))

A64_INLINE uint32_t a64_field(uint32_t word, unsigned lowest, unsigned bits) {
    return word >> lowest & ((1U << bits) - 1);
}

A64_INLINE int64_t a64_signed_field(uint32_t word, unsigned lowest, unsigned bits) {
    int64_t sign = (int64_t)1 << (bits - 1);
    return (a64_field(word, lowest, bits) ^ sign) - sign;
}

A64_INLINE uint32_t a64_destination(uint32_t word) {
    return a64_field(word, 0, 5);
}

A64_INLINE uint32_t a64_source(uint32_t word) {
    return a64_field(word, 5, 5);
}

// Of an addition or a subtraction.
A64_INLINE uint32_t a64_immediate(uint32_t word) {
    return a64_field(word, 10, 12) << 12 * a64_field(word, 22, 1);
}

// How far a conditional branch leads, or 0 for any other instruction.
A64_INLINE int64_t a64_branch_reach(uint32_t word) {
    if (A64_IS_BRANCH_ON_BIT(word))
        return a64_signed_field(word, 5, 14) * A64_BYTES;
    return A64_IS_BRANCH_ON_FLAGS(word) || A64_IS_BRANCH_ON_ZERO(word)
               ? a64_signed_field(word, 5, 19) * A64_BYTES
               : 0;
}
