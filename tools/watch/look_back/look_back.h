// `useq report`, `why` and `diff` on a recording.
#pragma once

#include "runtime/output/publisher.h"

typedef struct {
    const char *path;
    const char *at;  // as it was written, or null
    uint64_t length; // of --for, or 0
} LookBackOptions;

// These return false after an error.
//
// Without a time, the timeline and the incidents.
bool look_back_report(const LookBackOptions *options, const OutputOptions *output,
                      Diagnostics *diagnostics);
bool look_back_why(const LookBackOptions *options, const OutputOptions *output,
                   Diagnostics *diagnostics);

// A span as a saved run, in a file that lasts as long as the arena of the diagnostics.
typedef struct {
    const char *path, *name;
} ExportedSpan;

// `flag` is the one that gave the time.
bool look_back_export(const LookBackOptions *options, const char *flag, ExportedSpan *exported,
                      Diagnostics *diagnostics);
