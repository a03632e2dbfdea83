// The process that bounds a run: a command that useq starts (-c), or one that is running (-p).
#pragma once

#include "base/diagnostic.h"
#include "base/target.h"
#include "runtime/target/shutdown.h"

typedef struct Launch Launch;

// With a `pid` of 0 there is none.
typedef struct {
    int pid;
    int fd; // readable once the process has ended
    bool is_child;
    const char *name;
    Launch *launch; // a command's
    Shutdown *shutdown;
    Indexes other_fds; // of the processes that must end too
} TargetProcess;

// These two fill in `target`, or report why they cannot.
//
// The command is split as a shell would, with no expansion. It waits for process_release(), under
// its own name, and its first system call after that is execve.
bool process_prepare(TargetProcess *process, const char *command, bool output_to_stderr,
                     Target *target, Diagnostics *diagnostics);
bool process_watch(TargetProcess *process, int pid, Target *target, Diagnostics *diagnostics);
TargetProcess process_of_child(int pid);
// Takes over `other`, which process_watch() gave. `process` may be none so far.
void process_wait_also_for(TargetProcess *process, TargetProcess other, Arena *arena);
// Call it when `fd` is readable. False if there is another to wait for, which `fd` then is.
bool process_have_all_ended(TargetProcess *process);

void process_release(TargetProcess *process);
// As a shell gives it; negative unless the process is a command that has ended.
int process_exit_status(const TargetProcess *process);
// Says so if a command has ended badly. It is an error only if it could not be run at all.
// Returns whether it has.
bool process_report_end(TargetProcess *process, Diagnostics *diagnostics);
// For a child that is still there, with its descendants.
void process_ask_to_end(TargetProcess *process);
// Asks if need be, and waits for that end.
void process_close(TargetProcess *process);
