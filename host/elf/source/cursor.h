// Reading little-endian numbers from bytes that may end too soon.
#pragma once

#include <string.h>

#include "base/arena.h"

// What is left to read. Once a read has run past the end, `at` is null and every number is 0.
typedef struct {
    const uint8_t *at;
    uint64_t left;
} ByteCursor;

static inline ByteCursor cursor_after(ByteCursor bytes, uint64_t offset) {
    return bytes.at && offset <= bytes.left ? (ByteCursor){bytes.at + offset, bytes.left - offset}
                                            : (ByteCursor){0};
}

static inline ByteCursor cursor_take(ByteCursor *cursor, uint64_t size) {
    const uint8_t *start = cursor->at;
    *cursor = cursor_after(*cursor, size);
    return cursor->at ? (ByteCursor){start, size} : (ByteCursor){0};
}

static inline uint64_t cursor_number(ByteCursor *cursor, uint64_t size) {
    ByteCursor bytes = cursor_take(cursor, size);
    uint64_t number = 0;
    while (bytes.at && bytes.left)
        number = number << 8 | bytes.at[--bytes.left];
    return number;
}

static inline uint64_t cursor_number_at(ByteCursor bytes, uint64_t offset, uint64_t size) {
    bytes = cursor_after(bytes, offset);
    return cursor_number(&bytes, size);
}

static inline uint64_t cursor_leb128(ByteCursor *cursor, bool is_signed) {
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = cursor_number(cursor, 1);
        number |= (byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return is_signed && (byte & 0x40) ? number | ~0ULL << shift << 7 : number;
    }
    *cursor = (ByteCursor){0};
    return 0;
}

// Null unless it ends within the bytes.
static inline const char *cursor_string(ByteCursor *cursor) {
    size_t length = cursor->at ? strnlen((const char *)cursor->at, cursor->left) : 0;
    return (const char *)cursor_take(cursor, length + 1).at;
}

// The contents of a DWARF table, which starts with its length. That also tells how wide the offsets
// in it are.
static inline ByteCursor cursor_take_table(ByteCursor *cursor, uint8_t *offset_size) {
    uint64_t length = cursor_number(cursor, 4);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    return cursor_take(cursor, length == UINT32_MAX ? cursor_number(cursor, 8) : length);
}
