// Finds the runs that are among a merge's inputs more than once: as copies, or in earlier merges.
#pragma once

#include "runtime/output/publisher.h"

// A run as a file has it, which may be a merge of others.
typedef struct {
    const char *file, *program;
    Strings hosts;
    RunParts parts; // what a merge of it holds
    Strings ids;    // of the runs that it is known to hold
    bool is_merge, lists_parts, has_id, is_cut_short;
    uint64_t hash, opening_hash; // of all of it, and up to its first result
    uint64_t start, first_result_start, duration;
    uint64_t entry_count, event_count;
    bool is_repeat;
} InputRun;

// Set the first; the rest starts zeroed.
typedef struct {
    Diagnostics *diagnostics;
    VEC(InputRun) runs;
} Repeats;

// `file` must last.
void repeats_add(Repeats *repeats, const char *file, const Entry *entry);
// Marks the runs to leave out, and returns whether there are any. Reports an error where leaving
// out whole runs cannot count each just once.
bool repeats_find(Repeats *repeats);
