// `useq report DIR`: the timeline of a recording, and its incidents.
#pragma once

#include "tools/watch/history.h"
#include "tools/watch/look_back/look_back.h"

// With a length, only that much of its end. False after an error.
bool report_timeline(const LookBackOptions *options, const OutputOptions *output,
                     Diagnostics *diagnostics);
// The command that explains an incident.
const char *why_command(const History *history, const Incident *incident);
