// A progress bar on standard error, for the seconds in which a command has nothing to print.
#pragma once

#include "base/terminal.h"

typedef struct {
    Terminal terminal;
    bool is_wanted, is_drawn;
} Progress;

// It shows only on a terminal that can redraw a line, from the foreground, and unless `is_quiet`.
Progress progress_open(bool is_quiet);
// `done` is from 0 to 1, or NAN when the end is not known.
void progress_show(Progress *progress, const char *label, double done);
// Call it before anything else is printed. The bar may be shown again afterwards.
void progress_erase(Progress *progress);
