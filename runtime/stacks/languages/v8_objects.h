// The formats of V8's heap, for a walk and for the runtime. An object's pointer is its address + 1.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// The same in every release that is known. An array's length is a small integer.
enum { V8_ARRAY_LENGTH = 8, V8_ARRAY_ITEMS = 16, V8_SMALL_SHIFT = 32 };
// A string's type says how it is made. All but the plain and the external point to another.
enum { V8_FIRST_NON_STRING = 128, V8_STRING_FORM = 7, V8_STRING_IS_NARROW = 8 };
enum { V8_STRING_PLAIN, V8_STRING_PAIR, V8_STRING_EXTERNAL, V8_STRING_SLICE, V8_STRING_THIN = 5 };
enum { V8_STRING_LENGTH = 12, V8_STRING_BODY = 16, V8_STRING_SECOND = 24 };

static inline bool v8_is_object(uint64_t word) {
    const uint64_t tag_and_kernel_bits = 0xffff800000000007;
    return (word & tag_and_kernel_bits) == 1;
}
