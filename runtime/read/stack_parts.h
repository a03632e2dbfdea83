// What `stack.user`, `stack.kernel`, `stack.leaf` and `line` are of a stack.
#pragma once

#include "results/model/value.h"

// A stack that shares its frames; or a string, or null.
Value stack_part(Arena *arena, Stack stack, StackPart part);
