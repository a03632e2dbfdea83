// What word processors, wikis and other countries' habits do to a program.
#pragma once

#include "base/diagnostic.h"

// The bytes of the no-break, thin or invisible space at `text`, or 0.
size_t odd_space_length(const char *text);
// Adds a line of help to each pending error that a curly quote, a dash or a decimal comma explains.
void explain_typography(Diagnostics *diagnostics);
