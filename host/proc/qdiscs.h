// The queues in front of interfaces. What they drop is in no file, not even /proc/net/dev.
#pragma once

#include "base/table.h"

typedef struct {
    double drops, overlimits; // counted in 32 bits
    double queued;            // packets
} Qdisc;

// From an interface's name to its root Qdisc. Empty when the kernel will not say.
Table read_qdiscs(Arena *arena);
