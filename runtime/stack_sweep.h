// Gives back the stacks of processes that have gone, once nothing refers to them.
//
// A stack's id covers its process, so a machine that starts many makes new stacks for ever. Without
// this, a run with `every` or trace() would grow until the table was full, and then lose them all.
#pragma once

#include "runtime/decode.h"

// A zeroed one is ready.
typedef struct {
    Arena arena;
    Table known; // what the last sweep found, by id
    uint64_t due;
} StackSweep;

// Does nothing until it is time. Call it only when the event buffer has been drained.
void stack_sweep_if_due(StackSweep *sweep, Decoder *decoder);
void stack_sweep_close(StackSweep *sweep);
