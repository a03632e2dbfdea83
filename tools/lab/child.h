// The processes that a lesson starts.
#pragma once

// As fork(). The child has no signal blocked, and gets `death_signal`, unless that is 0, when its
// parent ends.
int child_fork(int death_signal);
// For both ps and the kernel. It overwrites the command line.
void child_take_name(const char *name);
