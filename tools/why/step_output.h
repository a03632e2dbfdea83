// How a step's rows get from its process to why's. The two are one program, forked, so the structs
// are sent as they are, each followed by what it points to.
#pragma once

#include "results/formats/output.h"
#include "tools/why/step_rows.h"

// Writes one byte when the probes are live, and the rows when the run ends.
extern const OutputFormat step_format;

bool step_output_is_complete(const Text *output);
// Zeroed unless the output is complete.
StepResult step_output_read(Arena *arena, const Text *output);
