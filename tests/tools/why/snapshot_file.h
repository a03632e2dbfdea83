// A snapshot of `useq why` as text, with what the rules must find in it. snapshots/README.md gives
// the format.
#pragma once

#include "tools/why/snapshot.h"

// From whoever planted the fault, and never from useq.
typedef struct {
    const char *cause; // of the first finding
    Strings pids;      // its culprit is one of these, or with none, no process
    Strings details;   // "device=sda"
    Strings says;      // phrases of its summary or advice
    Readings readings; // all those of its first evidence, if any are given
    Strings also;      // the other causes that may be reported
} Expectation;

// An accepted answer to one of the faults of a case in cases/.
typedef struct {
    Strings causes, pids;
    int number; // of the fault
} FaultAnswer;

typedef struct {
    Snapshot snapshot;
    Expectation expected;
    VEC(FaultAnswer) answers; // where there is no `expected`
    const char *error;        // null if the text was understood
} SnapshotFile;

SnapshotFile *snapshot_parse(Arena *arena, const char *text);
// Leaves out what no verdict rests on: idle kernel threads, histograms and the lighter stacks.
const char *snapshot_format(Arena *arena, const Snapshot *snapshot);
SnapshotFile *snapshot_read(Arena *arena, const char *path);
