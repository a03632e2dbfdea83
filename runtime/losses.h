// Losses, whether of a live run or a saved one.
#pragma once

#include "runtime/output/result.h"

// Sums them up on standard error, if there are any, with a line of help for each cause.
void losses_warn(Arena *arena, const Losses *lost, const Strings *causes);
