// useq --complete: what could come next on a command line, from the tables that useq itself uses.
#pragma once

#include "cli/options.h"

typedef struct {
    Arena *arena;
    const char *stem; // the end of the line, which a candidate replaces
    Text lines;
} Completion;

// Adds `word` if it starts with the stem. Of `help`, which may be null, the first line is shown.
void completion_offer(Completion *completion, const char *word, const char *help);
// Sources and probes. Both of these set the stem.
void complete_subject(Completion *completion, const char *stem, const char *source_suffix);
void complete_program(Completion *completion, const char *program);
