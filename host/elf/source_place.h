// Where in the source an address is: one place for each function that was inlined there, innermost
// first, and last the function that holds the code.
#pragma once

#include "base/vec.h"

typedef struct {
    const char *function; // as the file spells it, which may be mangled
    const char *source;   // null when the line is not known
    uint32_t line;
    bool is_wrapper; // the compiler made it only to call another, and stacks then leave it out
} SourcePlace;

typedef VEC(SourcePlace) SourcePlaces;
