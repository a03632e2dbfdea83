// `useq lab`: exercises in finding the cause of a real slowdown.
#pragma once

#include "runtime/output/publisher.h"

typedef struct {
    const char *name;  // of a lesson, or "mystery"; null lists them
    uint64_t duration; // 0 for the usual
    bool is_dry;       // only lists the steps, and checks that the lesson could run
    OutputOptions output;
} LabOptions;

// Returns the exit status: 2 when the fix has missed the goal.
int lab_run(const LabOptions *options, Diagnostics *diagnostics);
