// Which of the tracker's images a ProcessImage means.
//
// User space cannot read the counter behind an exec_id. So BPF records a sighting of each image: a
// moment at which it was in use, and where its code ends. At any moment a pid means one image,
// which settles the matter; and where the tracker was not watching at that moment, the end of the
// code shows whether /proc still has the same program.
#pragma once

#include "runtime/stacks/symbols/symbols.h"
#include "runtime/stacks/symbols/tracker.h"

// The tracker must have caught up since the sighting.
void identify_note(Tracker *tracker, ProcessImage identity, ImageSighting sighting);
// Notes and removes every entry of a BPF hash map from ProcessImage to ImageSighting.
void identify_collect(Tracker *tracker, int map_fd);

// Null unless a sighting has settled it.
const Image *identify_exactly(const Tracker *tracker, ProcessImage identity);

enum { MAX_CANDIDATES = 16 };

typedef struct {
    const Image *items[MAX_CANDIDATES];
    size_t count;
} Candidates;

// The image if it is settled, or else all that it could be. None when it could also be one that is
// unknown.
Candidates identify_candidates(const Tracker *tracker, ProcessImage identity);
