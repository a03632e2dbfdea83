// From a stack's id to its named frames.
#pragma once

#include "runtime/decode.h"

// Lives as long as the decoder. Null when the kernel does not have it.
Stack *stack_read(Decoder *decoder, uint64_t id);
