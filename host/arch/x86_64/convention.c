// The System V convention for x86-64. A value of up to 16 bytes is cut into 8-byte words, each of
// which goes in an integer register if any part of it is an integer, and in a float register
// otherwise. A larger value, or one for which too few registers remain, goes whole on the stack.
#include "host/arch/x86_64/x86_64.h"

enum { WORD = 8, MAX_WORDS = 2 };

Passing x86_pass(const ValueLayout *value, bool is_result) {
    size_t words[BYTE_INTEGER + 1] = {0};
    for (size_t word = 0; word < MAX_WORDS; word++) {
        uint8_t kind = BYTE_EMPTY;
        for (size_t at = word * WORD; at < (word + 1) * WORD; at++)
            kind = value->bytes[at] > kind ? value->bytes[at] : kind;
        words[kind]++;
    }
    bool is_awkward = value->size > MAX_WORDS * WORD || value->is_misaligned;
    // A long double is passed on the stack, but returned in the x87's registers.
    bool is_in_memory = is_result ? is_awkward && (value->is_record || !words[BYTE_LONG_DOUBLE])
                                  : is_awkward || words[BYTE_LONG_DOUBLE];
    return (Passing){words[BYTE_INTEGER], words[BYTE_FLOAT], .is_in_memory = is_in_memory};
}
