// From a stack's id to its named frames.
#pragma once

#include "runtime/read/decode.h"

// Lasts until decoder_keep_stacks(). Null when nothing is stored under that id.
Stack *stack_read(Decoder *decoder, uint64_t id);
// A query shows inlined frames, so they count towards the depth of `ustack(N)`.
void stacks_cut_for_query(Value *value);

// The user addresses of stacks that are about to be read. Looked up in order, they take one pass
// through a file's debug information, where the stacks' own order would take many.
struct StackAddresses {
    Arena arena;
    Table seen;
    VEC(UserAddress) all;
};

void stack_addresses_add(StackAddresses *addresses, Decoder *decoder, uint64_t id);
// Frees them too.
void stack_addresses_look_up(StackAddresses *addresses, Decoder *decoder);
