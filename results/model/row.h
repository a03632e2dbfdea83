// One row of a result.
#pragma once

#include "results/model/value.h"

typedef struct {
    Value key; // a tuple, perhaps empty
    uint64_t updates;
    Tally *tallies;  // one for each accumulator
    Value *values;   // one for each column; a map has one
    bool is_partial; // merged from results of which `top` may have cut this row from some
} Row;

typedef VEC(Row) Rows;

// Whoever makes rows only to look at them frees their arena after so many.
enum { ROWS_PER_SCRATCH = 16 };

// By the first value, and then by key.
typedef enum { LARGEST_FIRST, SMALLEST_FIRST, BY_KEY_ALONE } RowOrder;
