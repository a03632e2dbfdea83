// Whom a step traces.
#pragma once

#include "tools/why/rule_context.h"

Target scope_of_step(const Snapshot *snapshot, StepKind step, const StepRequest *request);
