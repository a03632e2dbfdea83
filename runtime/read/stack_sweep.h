// Gives back the stacks that nothing refers to any more.
//
// New processes, and samples that fall on new instructions, make new stacks for ever. Without this,
// a run with `every` or trace() would grow until the table was full, and then lose them all.
//
// A probe may find a stack in the table just before it is removed, and use its id just after. So a
// stack is first retired, which moves its record here, and forgotten only if it stays unused.
#pragma once

#include "runtime/read/decode.h"
#include "runtime/read/self_reader.h"

// Both are by id.
typedef struct {
    Arena arena;
    Table known;   // all that the last sweep kept
    Table retired; // StackRecords, each only as long as its frames
} StackTables;

// A zeroed one is ready.
typedef struct {
    StackTables tables;
    SelfReader threads;
    uint64_t due;
} StackSweep;

// Does nothing until it is time. Call it only when the event buffer has been drained.
void stack_sweep_if_due(StackSweep *sweep, Decoder *decoder);
void stack_sweep_close(StackSweep *sweep);
