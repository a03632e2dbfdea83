// Uprobes that are defined in tracefs. Only these can be inherited: a perf event on one passes to
// the task's new threads and children before they run. One event holds any number of probes.
//
// A definition sets no breakpoint by itself, but it outlives useq, and keeps its file system busy.
// So a child process removes the definitions when useq ends, however it ends.
#pragma once

#include "base/plan.h"

typedef struct {
    int root, list; // tracefs, and its file of definitions
    int cleaner, cleaner_pipe;
    char group[48];
    unsigned count;
} UprobeEvents;

// False where tracefs cannot be written.
bool uprobe_events_open(UprobeEvents *events);
// The probes are in one file. Returns the new event's id, or a negative errno.
int uprobe_events_define(UprobeEvents *events, const PlanProbe *probes, size_t count);
// Once every perf event on them is closed.
void uprobe_events_close(UprobeEvents *events);
