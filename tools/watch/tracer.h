// A child that runs a program for the recorder, and prints the lines of its windows.
#pragma once

#include "compiler/compiler.h"
#include "runtime/run.h"
#include "tools/watch/child.h"

// Exit statuses.
enum { TRACER_DONE, TRACER_FAILED, TRACER_REFUSED_PROGRAM };

typedef struct {
    const char *name; // for messages
    const SourceFile *file;
    CompileOptions compile;
    double max_overhead;
    bool is_built_in, hides_warnings;
    ChildProcess child;
    bool is_live;        // its probes are running
    uint64_t restart_at; // or 0
    uint64_t started_at, pause;
} Tracer;

// The recorder's own queries. Their text lives in `arena`.
const SourceFile *tracer_built_in_program(Arena *arena, bool has_latencies, bool has_profile);
// Whether a result is the profile among those.
bool result_is_profile(const Result *result);

// Most of the pages that a process has touched by the time it records are the compiler's, or were
// needed only to start. Any that is needed again comes back.
void release_unused_memory(void);

bool tracer_start(Tracer *tracer);
// Whether it has run for a good while, and holds far more memory than it began with.
bool tracer_has_grown(const Tracer *tracer);

// What a tracer prints once its probes are running, and how a window of endings starts.
#define LIVE_LINE "{\"type\":\"live\"}\n"
#define ENDINGS_LINE "{\"type\":\"result\",\"id\":0,"
