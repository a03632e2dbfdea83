// The little BTF that the kernel insists on: for subprograms, and for the values of task storage.
#pragma once

#include <stdint.h>

enum {
    OWN_TYPE_INT = 1,
    OWN_TYPE_LONG,
    OWN_TYPE_BYTE,
    OWN_TYPE_VALUE, // an array of bytes
    OWN_TYPE_PROTOTYPE,
    // Static, and with no stated parameters, so the verifier checks each call as it finds it.
    OWN_TYPE_FUNCTION,
    OWN_TYPE_GLOBAL_PROTOTYPE,
    // Takes five integers, and is checked once whoever calls it.
    OWN_TYPE_GLOBAL_FUNCTION,
};

// A descriptor, or a negative errno.
int own_btf_load(uint32_t value_size);
