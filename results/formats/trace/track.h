// The slices on one thread's track. A viewer can draw two there only if one holds the other, or if
// they are apart. Slices come in the order of their ends, or nearly, and none can be taken back.
#pragma once

#include "base/vec.h"

typedef struct {
    int64_t start, end; // nanoseconds
    const void *query;  // tells slices of one kind from others
} Slice;

// The latest, in the order of their ends. A zeroed one is empty.
typedef VEC(Slice) Track;

// Puts the slice on the track, perhaps with an edge moved. False, with no change, if it cannot
// nest. A request is not its thread's work during its first `queue` nanoseconds; any other has -1.
bool track_place(Arena *arena, Track *track, Slice *slice, int64_t queue);
