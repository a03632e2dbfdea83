// A process that works for the recorder. Whatever may be slow, may wait for a disk or may crash is
// done in one, so that sampling goes on.
#pragma once

#include "results/model/value.h"

// A zeroed one is not running.
typedef struct {
    int pid;
    int fd;      // its standard output
    Text output; // that has been read and not yet taken
    int status;  // once it has ended, as a shell gives it
} ChildProcess;

// `work` runs in a copy of this process, and returns its exit status. The child gets
// `parting_signal` if the recorder dies, and keeps no descriptor but the standard ones and `kept`.
bool child_start(ChildProcess *child, int (*work)(const void *context), const void *context,
                 int parting_signal, int kept);
// Reads what is waiting. False once the child has ended.
bool child_read(ChildProcess *child);
// Forgets the first `length` bytes of its output.
void child_take(ChildProcess *child, size_t length);
void child_signal(const ChildProcess *child, int signal);
// Its own and its children's; 0 if it is not running.
unsigned child_runnable_threads(const ChildProcess *child);
// Kills it if need be.
void child_close(ChildProcess *child);
