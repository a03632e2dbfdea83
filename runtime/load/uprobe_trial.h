// The kernel looks at a uprobe's instruction only when some process maps it. If none does yet, it
// accepts the probe, and later fails to set it in silence. Kernels differ in what they can probe.
#pragma once

#include "runtime/load/probes.h"

// Asks about a doubtful instruction by probing it in useq itself, and leaves that link among
// `probes` to be closed with them. Returns the errno with which the instruction is refused, or 0.
int uprobe_trial(const PlanProbe *probe, Attachments *probes, Arena *arena);
