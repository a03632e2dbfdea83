// How values fall into histogram buckets. compiler/generate/buckets.c does the same in BPF.
//
// A logarithmic scale cuts each bar into at most 32 fine buckets, so a bucket's midpoint is within
// 1/64 of every value in it. Magnitudes take indexes below BUCKETS_PER_SIGN; a negative value takes
// BUCKETS_PER_SIGN plus the index of its magnitude.
#pragma once

#include "base/arena.h"

// Holds any signed or unsigned 64-bit value, and exact sums of them.
__extension__ typedef __int128 Wide;

typedef enum {
    SCALE_NONE,
    SCALE_BINARY,   // bars at powers of two
    SCALE_DURATION, // bars at 1, 2 ... 512 of ns, us and ms, then at doubling seconds
    SCALE_LINEAR,   // bucket 0 is below `low`, the last is from `high` up
} ScaleKind;

typedef struct {
    ScaleKind kind;
    bool is_signed;
    int64_t low, high, step; // SCALE_LINEAR; a last step that would pass `high` ends there
} Scale;

enum { FINE_BITS = 5, BUCKETS_PER_SIGN = 2048, MAX_LINEAR_BUCKETS = 1000 };

// From `start` nanoseconds up, a duration's index is `first_index - 32` plus the binary index of
// `value * multiplier / divisor`, which is the value in 32nds of `start`.
typedef struct {
    uint64_t start, multiplier, divisor, first_index;
} DurationTier;

enum { DURATION_TIER_COUNT = 3 };
extern const DurationTier duration_tiers[DURATION_TIER_COUNT];

// Inclusive at both ends.
typedef struct {
    Wide min, max;
} Range;

uint32_t scale_bucket_count(const Scale *scale);
uint32_t scale_bucket_of(const Scale *scale, Wide value);
// `bucket` must be one that some value falls into.
Range scale_bucket_range(const Scale *scale, uint32_t bucket);
// The bar that holds a value. Zero has its own, and negative bars mirror positive ones. On a
// linear scale a bar is a bucket.
Range scale_bar_of(const Scale *scale, Wide value);
