// What word processors, wikis and other countries' habits do to a program.
#pragma once

#include "base/diagnostic.h"
#include "base/unit.h"

// The bytes of the no-break, thin or invisible space at `text`, or 0.
size_t odd_space_length(const char *text);
// What the curly quote, long dash or the like at `text` looks like, or null.
const char *lookalike_meaning(const char *text);
// Adds a line of help to each pending error that a curly quote, a dash or a decimal comma explains.
void explain_typography(Diagnostics *diagnostics);
// Says how to write a number from the command line that should have had this unit. False if it has
// nothing to say.
bool explain_typed_number(Diagnostic *error, const char *text, Unit wanted);
