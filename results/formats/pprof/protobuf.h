// Writing protocol buffers. A message is the bytes of its fields, in a Text.
#pragma once

#include "base/text.h"

// Alone, it is an item of a packed list.
void protobuf_add_varint(Text *message, uint64_t number);
void protobuf_add_number(Text *message, unsigned field, uint64_t number);
void protobuf_add_bytes(Text *message, unsigned field, const char *bytes, size_t length);
// Adds a message or a packed list, and frees it.
void protobuf_take(Text *message, unsigned field, Text *inner);
