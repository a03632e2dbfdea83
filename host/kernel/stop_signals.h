// Ctrl-C, SIGTERM and a hangup, as a request to finish and print.
#pragma once

#include <stdbool.h>

// Blocks them for good, and returns a descriptor that is readable while one is waiting, or -1.
// SIGPIPE and SIGXFSZ become errors from write().
int stop_signals_open(void);
// One that has come since the last call, or 0.
int stop_signals_take(int fd);
// Whether any has ever come, taken or not.
bool stop_signals_came(void);
// Whether a Ctrl-C was taken, which the rest of useq's process group then had too.
bool stop_signals_came_from_terminal(void);
