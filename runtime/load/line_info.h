// The line numbers in an object's .BTF.ext section.
#pragma once

#include "base/arena.h"

typedef struct {
    const uint8_t *bytes;
    size_t size;
} SectionBytes;

// The last line that is given to any byte of `section` from `first` to `last`; 0 when none is.
uint32_t line_info_find(SectionBytes btf, SectionBytes extension, const char *section,
                        uint32_t first, uint32_t last);
