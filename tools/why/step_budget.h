// How much a step may cost the traced.
#pragma once

#include "tools/why/rule_context.h"

// Whether it is a server that has no time to spare and does little for each request. Whatever
// useq then takes from a CPU, or adds to a message, comes out of its throughput.
bool is_target_at_limit(const RuleContext *context);
// Yielding is not enough for a long compile, since it does not reach into other cgroups.
bool has_cpu_to_spare(const Snapshot *snapshot);
StepBudget budget_of_step(const Snapshot *snapshot, StepKind step, bool is_at_limit);
