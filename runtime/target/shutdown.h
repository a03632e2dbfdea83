// Ends a child of useq's with its descendants. Ending a shell alone would leave its command
// running, and holding useq's output open.
#pragma once

#include <stdbool.h>

typedef struct Shutdown Shutdown;

// Asks them to end, unless the terminal's Ctrl-C has done so already.
Shutdown *shutdown_begin(int pid);
// Waits for them, kills what remains, and frees `shutdown`. A patient wait is for the user's own
// command, and another Ctrl-C ends it.
void shutdown_finish(Shutdown *shutdown, bool is_patient);
