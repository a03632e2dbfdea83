// HotSpot's compressed numbers. BPF C includes this too.
#pragma once

#include <stdint.h>

// Up to five bytes, each worth 64 of the last, of which all but the last are high. `bytes` are
// those at `*at`, which is moved past the number. It has no branch for the verifier to follow.
static inline __attribute__((always_inline)) uint32_t hotspot_take_number(uint64_t bytes,
                                                                          uint64_t lowest,
                                                                          uint64_t *at) {
    enum { MAX_BYTES = 5, HIGH_BYTES = 64 };
    uint64_t sum = 0, goes_on = 1;
    for (int i = 0; i < MAX_BYTES; i++, bytes >>= 8) {
        sum += goes_on * ((bytes & 0xff) - lowest) << 6 * i;
        *at += goes_on;
        goes_on &= ((bytes & 0xff) + HIGH_BYTES) >> 8;
        __asm__ volatile("" : "+r"(goes_on));
    }
    return (uint32_t)sum;
}
