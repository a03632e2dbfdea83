// From a stack's id to its named frames.
#pragma once

#include "runtime/read/decode.h"

// Lasts until decoder_keep_stacks(). Null when nothing is stored under that id.
Stack *stack_read(Decoder *decoder, uint64_t id);
