// All that is known of a set of values. Every measure follows from one, and tallies merge exactly.
#pragma once

#include "base/buckets.h"
#include "results/model/timeline.h"

typedef struct {
    uint32_t index; // on the tally's scale
    uint64_t count;
} Bucket;

typedef struct {
    uint64_t count;
    bool has_sum, has_min, has_max; // which were kept; the extremes also need a count
    Wide sum, min, max;
    // Hosts that were traced for unequal times have a rate together that no one duration gives.
    bool has_rate;
    double rate;
    const Scale *scale;
    VEC(Bucket) buckets; // none empty; once settled, each is there once, in the order of values
    Timeline *timeline;  // only for a heat map
} Tally;

// Of no events, but keeping what `like` keeps.
Tally tally_emptied(const Tally *like);
Tally *tallies_emptied(Arena *arena, const Tally *like, size_t count);
void tally_merge(Arena *arena, Tally *into, const Tally *from);
// Needed after buckets have been added or merged, and before any question below.
void tally_settle(Tally *tally);
void tallies_settle(Tally *tallies, size_t count);

// The middle of the bucket that holds the value of nearest rank, kept within the extremes. False
// when there are no values.
bool tally_quantile(const Tally *tally, double quantile, Wide *value);

typedef struct {
    Range range;
    bool is_open_below, is_open_above;
    uint64_t count;
} Bar;

typedef VEC(Bar) Bars;

// A query's bars, from the first that holds anything to the last.
Bars tally_bars(Arena *arena, const Tally *tally);
// A block's: negative values share one bar, and each power of two is cut into 2^bits.
Bars tally_block_bars(Arena *arena, const Tally *tally, unsigned bits);

// A heat map cuts each bar into at most 2^BAND_BITS bands.
enum { BAND_BITS = 3 };

// The one of the 2^bits parts of its bar that holds a value, on a logarithmic scale.
Range band_of(const Scale *scale, Wide value, unsigned bits);
Bars tally_bands(Arena *arena, const Tally *tally, unsigned bits);

uint64_t bars_tallest(const Bars *bars);
uint64_t bars_total(const Bars *bars);
