// The heaviest functions of a result by stack. One cause is often spread over dozens of stacks.
#pragma once

#include "results/model/result.h"

enum { HEAVIEST_FUNCTIONS = 10 };

typedef struct {
    Frame frame;       // only its name, and whether it is the kernel's or was always inlined
    double own, total; // shares of the whole; the second includes all that it calls
} FunctionShare;

struct FunctionShares {
    const char *column; // the first measure that adds up
    const char *key;    // null unless the result has other stacks, which play no part
    uint64_t row_count;
    bool is_partial; // `top` had cut rows that are no longer known
    // Every stack ends in the kernel, where its event was recorded, which tells little. So the
    // kernel's frames count as part of the user function that called them.
    bool is_of_user_code;
    VEC(FunctionShare) heaviest;
};

// Over all rows, shown or not. Null where there is nothing to share out, or only one stack.
const FunctionShares *result_function_shares(Arena *arena, const Result *result);
