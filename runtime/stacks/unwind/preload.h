// Loads unwind rules before the probes are live. A stack that a probe has to copy gets another id
// than when the probe can walk it, which matters to a program that compares stacks.
#pragma once

#include "runtime/stacks/languages/spaces.h"
#include "runtime/stacks/unwind/rule_table.h"

// For the code that the target has mapped or will load at its start, and that of probed files.
void preload_rules(RuleTable *table, const Plan *plan, const Target *target);
// If the command is a language's runtime, or links to one, reads that before it starts.
void preload_runtime(Spaces *spaces, const Target *target);
