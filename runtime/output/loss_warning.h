// Losses, whether of a live run or a saved one.
#pragma once

#include "results/model/result.h"

// Sums them up on standard error, if there are any, with a line of help for each cause.
void losses_warn(Arena *arena, const Losses *lost, const Strings *causes);
// "1 event", "2 events".
const char *count_of(Arena *arena, uint64_t count, const char *noun);
