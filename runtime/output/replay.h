// Prints entries that come from saved runs, and not from a plan.
#pragma once

#include "runtime/output/publisher.h"

typedef struct {
    Publisher out;
    RunEnd end;       // of all the runs so far
    const char *host; // of the first run
    size_t drawn_count;
} Replay;

// It must then not move.
bool replay_open(Replay *replay, const OutputOptions *options, Diagnostics *diagnostics);
// Waits for a slow reader. A format that makes one document of a run makes one of them all.
Listener replay_add;
// Also sums up the losses on standard error. False if any error has been reported.
bool replay_close(Replay *replay);

// `into` keeps nothing of `from`.
void losses_add(Arena *arena, Losses *into, const Losses *from);

// `useq report`. False after an error.
bool saved_report(const Strings *paths, const OutputOptions *options, Diagnostics *diagnostics);
