// What the kernel spends on a uprobe's trap, which no program can time from inside.
#pragma once

#include "runtime/load/probes.h"

// Times a probe on a function of useq's own, and leaves it among `probes` to be closed with them.
// Nanoseconds; 0 where it cannot be measured.
uint64_t trap_cost_measure(AttachKind kind, Attachments *probes, Arena *arena);
