// Ends a child of useq's with its descendants. Ending a shell alone would leave its command
// running, and holding useq's output open.
#pragma once

#include <stdbool.h>

typedef struct Shutdown Shutdown;

// Asks them to end, unless the terminal's Ctrl-C has done so already.
Shutdown *shutdown_begin(int pid);
// Waits for them, kills what remains, and frees `shutdown`. The user's own command gets
// longer, and another Ctrl-C ends that wait.
void shutdown_finish(Shutdown *shutdown, bool is_users_command);
