// The USE method, from the kernel's counters: no privilege, no BPF and no other program.
// docs/guide/use.md names each resource's instances and readings.
#pragma once

#include "base/target.h"
#include "results/model/verdicts.h"

// Several can be open at once. None of these calls waits on a device or a server for more than a
// moment.
typedef struct UseMonitor UseMonitor;

// Takes the first sample, which starts the first window. `target` may be null.
// Otherwise it must last as long as the monitor.
UseMonitor *use_open(ResourceSet resources, const Target *target);
// For a monitor that stays open for weeks. What is expensive to find out and slow to change is then
// looked at only every few seconds: which cgroups there are, their limits, descriptors, and threads
// in uninterruptible sleep.
void use_economize(UseMonitor *monitor);
// When use_sample() next has work to do, by clock_now().
uint64_t use_next_sample(const UseMonitor *monitor);
// Samples whatever is due, so it is harmless to call early.
void use_sample(UseMonitor *monitor);
// Samples, reports on the time since the last window, and starts the next. The report has a row
// for every instance, in the order of the resources, and lives in `arena`.
UseReport use_close_window(UseMonitor *monitor, Arena *arena);
// Accepts null.
void use_close(UseMonitor *monitor);
