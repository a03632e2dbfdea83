// Whom a step traces, and how much it may cost.
#pragma once

#include "tools/why/rule_context.h"

Target scope_of_step(const Snapshot *snapshot, StepKind step, const StepRequest *request);
// As a share of one CPU.
double overhead_allowed_to(const Snapshot *snapshot, StepKind step);
