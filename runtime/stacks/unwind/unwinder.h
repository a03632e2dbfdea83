// The unwinder's half in the runtime: finishes the stacks that probes could only copy.
#pragma once

#include "runtime/load/maps.h"
#include "runtime/stacks/languages/frame_names.h"
#include "runtime/stacks/symbols/symbols.h"

typedef struct Unwinder Unwinder;

// For a plan that takes user stacks. Null, with errno set, on failure.
Unwinder *unwinder_open(const Plan *plan, const Target *target, const Maps *maps, Symbols *symbols);
// All below take null.
void unwinder_close(Unwinder *unwinder);
// Frees the files' tables of frames, which are read again for code that has not been met yet.
void unwinder_economize(Unwinder *unwinder);
// Readable when unwinder_catch_up() has work, or -1.
int unwinder_fd(const Unwinder *unwinder);
void unwinder_catch_up(Unwinder *unwinder);
// How many stacks the probes have had to copy.
uint64_t unwinder_copy_count(Unwinder *unwinder);

// Why some processes have only native frames.
Strings unwinder_problems(const Unwinder *unwinder);

// Adds the remaining frames to the record that is stored under `id`, if stack_is_sent().
void unwinder_complete(Unwinder *unwinder, uint64_t id, StackRecord *record);
// Forgets every finished stack whose id is not among `ids`. Takes null.
void unwinder_keep_stacks(Unwinder *unwinder, const Table *ids);

// The names of languages' frames, with this word's among them if it has been sent. Takes no null.
const FrameNames *unwinder_names(Unwinder *unwinder, ProcessImage image, uint64_t word);
