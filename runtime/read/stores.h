// Reads a store's maps into rows, and clears or zeroes them.
#pragma once

#include "results/model/result.h"
#include "runtime/read/cells.h"
#include "runtime/read/decode.h"

typedef enum { STORE_KEEP, STORE_CLEAR, STORE_ZERO } Afterwards;

// Set the pointers; `is_zeroed` has a flag for each store, false at first.
typedef struct {
    const Plan *plan;
    const Maps *maps;
    Decoder *decoder;
    Diagnostics *diagnostics;
    bool *is_zeroed;  // a keyless aggregate has no other way to say that it is there but empty
    bool keeps_lines; // the rows of a query are only drawn, and stay apart if their stacks' lines
                      // differ
} Stores;

// The rows of an aggregate come with settled tallies, and plain ones with a value. Rows whose keys
// print alike are one row. Reading and what comes `afterwards` are one step if the store has a
// gate.
Rows store_read(Stores *stores, Arena *arena, int index, Afterwards afterwards);
// The same in far less memory, for a store that allows it.
bool store_can_pack(const PlanStore *store, Afterwards afterwards);
PackedRows store_read_packed(Stores *stores, Arena *arena, int index, Afterwards afterwards,
                             bool keeps_empty_rows);
// The same without the rows.
void store_reset(Stores *stores, int index, Afterwards afterwards);
// Whether its key has a stack or a part of one, and whether that prints as frames.
bool store_needs_stacks(const PlanStore *store);
bool store_is_by_stack(const PlanStore *store);
