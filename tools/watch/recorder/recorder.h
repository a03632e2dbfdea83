// `useq watch`. The recorder samples the kernel's counters each second, and does nothing that can
// wait for a disk. Threads write for it, and children trace, diagnose and roll up.
#pragma once

#include "compiler/compiler.h"
#include "runtime/run.h"
#include "tools/watch/retention.h"

typedef enum { PART_LATENCY, PART_PROFILE, PART_WHY } RecorderPart;

static const char *const recorder_part_names[] = {"latency", "profile", "why", NULL};

typedef struct {
    const char *path;
    StorageLimits retention;
    unsigned left_out;        // a bit for each RecorderPart
    const SourceFile *script; // may be null
    const CompileOptions *compile;
    const RunOptions *run; // its output, if it has a path, is the file of metrics
    Strings target_words;  // the flags that give `why` the same target
} RecorderOptions;

// Returns the exit status.
int record(const RecorderOptions *options, Diagnostics *diagnostics);
