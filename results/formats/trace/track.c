#include "results/formats/trace/track.h"

#include <string.h>
#include <sys/param.h>

// Two sources that see one moment read the clock in different programs, about this far apart at
// most.
enum { CLOCK_SLACK = 20000 };
enum { REMEMBERED_SLICES = 4096, MAX_MOVES = 8 };

// One that holds just one of the slice's edges.
static const Slice *find_crossing(const Track *track, const Slice *slice) {
    for (size_t i = track->count; i-- > 0 && track->items[i].end > slice->start;) {
        const Slice *other = &track->items[i];
        if ((other->start < slice->start && other->end < slice->end) ||
            (other->start > slice->start && other->start < slice->end && other->end > slice->end))
            return other;
    }
    return NULL;
}

// A request that waited while its thread served others starts after those, and does not hold them.
static void skip_earlier_requests(const Track *track, Slice *slice, int64_t read_at) {
    for (size_t i = track->count; i-- > 0 && track->items[i].end > slice->start;)
        if (track->items[i].query == slice->query && track->items[i].end <= read_at)
            slice->start = track->items[i].end;
}

// Makes the least move that brings an edge onto one of the other's.
static bool move_within_slack(Slice *slice, const Slice *other) {
    bool is_earlier = other->start < slice->start;
    const struct {
        int64_t *edge, to;
    } moves[] = {
        {&slice->start, other->start},
        {&slice->end, other->end},
        {is_earlier ? &slice->start : &slice->end, is_earlier ? other->end : other->start}};
    size_t best = 0;
    for (size_t i = 1; i < COUNT_OF(moves); i++)
        if (llabs(*moves[i].edge - moves[i].to) < llabs(*moves[best].edge - moves[best].to))
            best = i;
    if (llabs(*moves[best].edge - moves[best].to) >
        MIN(CLOCK_SLACK, (slice->end - slice->start) / 2))
        return false;
    *moves[best].edge = moves[best].to;
    return true;
}

static void remember(Arena *arena, Track *track, Slice slice) {
    if (track->count == REMEMBERED_SLICES) {
        track->count /= 2;
        memmove(track->items, track->items + track->count, track->count * sizeof slice);
    }
    vec_push(arena, track, slice);
    size_t at = track->count - 1;
    for (; at && track->items[at - 1].end > slice.end; at--)
        track->items[at] = track->items[at - 1];
    track->items[at] = slice;
}

bool track_place(Arena *arena, Track *track, Slice *slice, int64_t queue) {
    Slice placed = *slice;
    int64_t read_at = slice->start + queue;
    skip_earlier_requests(track, &placed, read_at);
    const Slice *other = NULL;
    for (unsigned moves = 0; (other = find_crossing(track, &placed)); moves++) {
        if (moves == MAX_MOVES || other->query == placed.query)
            return false;
        // The thread was in this wait or call when the request came.
        if (queue >= 0 && other->start < placed.start && other->start <= read_at)
            placed.start = other->end;
        else if (!move_within_slack(&placed, other))
            return false;
    }
    remember(arena, track, *slice = placed);
    return true;
}
