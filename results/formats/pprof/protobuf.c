#include "results/formats/pprof/protobuf.h"

enum { WIRE_VARINT = 0, WIRE_BYTES = 2 };

void protobuf_add_varint(Text *message, uint64_t number) {
    for (; number >= 0x80; number >>= 7)
        text_add_char(message, (char)(number | 0x80));
    text_add_char(message, (char)number);
}

void protobuf_add_number(Text *message, unsigned field, uint64_t number) {
    protobuf_add_varint(message, field << 3 | WIRE_VARINT);
    protobuf_add_varint(message, number);
}

void protobuf_add_bytes(Text *message, unsigned field, const char *bytes, size_t length) {
    protobuf_add_varint(message, field << 3 | WIRE_BYTES);
    protobuf_add_varint(message, length);
    text_append(message, bytes, length);
}

void protobuf_take(Text *message, unsigned field, Text *inner) {
    protobuf_add_bytes(message, field, text_string(inner), inner->length);
    text_free(inner);
}
