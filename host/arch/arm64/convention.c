// The procedure call standard for arm64. Up to four floats of one type go in a float register each.
// Any other value of up to 16 bytes goes in one or two integer registers, and a larger one is
// copied and passed by its address. The address for a large result has a register of its own.
#include "host/arch/arm64/arm64.h"

enum { WORD = 8, MAX_WORDS = 2, MAX_FLOATS = 4 };

Passing arm64_pass(const ValueLayout *value, bool is_result) {
    uint64_t unit = value->has_mixed_parts ? 0 : value->float_size;
    bool is_of_floats = unit && value->size <= MAX_FLOATS * unit;
    for (uint64_t at = 0; is_of_floats && at < value->size; at += unit)
        is_of_floats = at < LARGEST_IN_REGISTERS && value->bytes[at] != BYTE_EMPTY;
    if (is_of_floats)
        return (Passing){.float_registers = value->size / unit};
    if (value->size > MAX_WORDS * WORD)
        return (Passing){.is_in_memory = is_result, .is_by_address = !is_result};
    return (Passing){.integer_registers = (value->size + WORD - 1) / WORD,
                     .starts_at_even_register = value->alignment == MAX_WORDS * WORD};
}
