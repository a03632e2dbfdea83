// From a step's results and events to rows and spans.
#pragma once

#include "base/table.h"
#include "tools/why/step_rows.h"

typedef struct {
    Arena *arena;
    uint64_t started;
    int64_t epoch; // the date of time 0 on the probes' clock, or 0 before any event
    StepResult result;
    bool has_result;
    Table words, stacks; // so that each is kept once
} StepValues;

void step_values_add_result(StepValues *values, const Result *result);
void step_values_finish(StepValues *values, const RunEnd *end);
// Returns the number of spans so far.
size_t step_values_add_event(StepValues *values, Arena *scratch, const Event *event);
