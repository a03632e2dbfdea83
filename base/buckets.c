#include "base/buckets.h"

enum { PARTS = 1 << FINE_BITS };

// 1,000 is in the sixth bar of fine buckets, and each tier but the last has ten bars.
const DurationTier duration_tiers[DURATION_TIER_COUNT] = {
    {.start = 1000, .multiplier = 4, .divisor = 125, .first_index = 6ULL * PARTS},
    {.start = 1000000, .multiplier = 1, .divisor = 31250, .first_index = 16ULL * PARTS},
    {.start = 1000000000, .multiplier = 1, .divisor = 31250000, .first_index = 26ULL * PARTS},
};

static unsigned top_bit(uint64_t value) {
    return 63 - (unsigned)__builtin_clzll(value);
}

static uint64_t binary_index(uint64_t value) {
    unsigned shift = top_bit(value | PARTS) - FINE_BITS;
    return ((uint64_t)shift << FINE_BITS) + (value >> shift);
}

static Wide binary_start(uint64_t index) {
    return index < PARTS ? (Wide)index : (Wide)(PARTS + index % PARTS) << (index / PARTS - 1);
}

// Null below a microsecond, and on a binary scale.
static const DurationTier *tier_of(const Scale *scale, Wide magnitude) {
    for (size_t i = DURATION_TIER_COUNT; scale->kind == SCALE_DURATION && i-- > 0;)
        if (magnitude >= duration_tiers[i].start)
            return &duration_tiers[i];
    return NULL;
}

static uint32_t magnitude_index(const Scale *scale, uint64_t magnitude) {
    const DurationTier *tier = tier_of(scale, magnitude);
    if (!tier)
        return (uint32_t)binary_index(magnitude);
    return (uint32_t)(tier->first_index - PARTS +
                      binary_index(magnitude * tier->multiplier / tier->divisor));
}

// Ends a range of magnitudes where the next tier begins.
static Range within_tier(const Scale *scale, Range range) {
    const DurationTier *last = tier_of(scale, range.max);
    if (last != tier_of(scale, range.min))
        range.max = last->start - 1;
    return range;
}

static Range magnitude_range(const Scale *scale, uint32_t index) {
    for (size_t i = DURATION_TIER_COUNT; scale->kind == SCALE_DURATION && i-- > 0;) {
        const DurationTier *tier = &duration_tiers[i];
        if (index < tier->first_index)
            continue;
        uint64_t binary = index - tier->first_index + PARTS, up = tier->multiplier - 1;
        Wide min = (binary_start(binary) * tier->divisor + up) / tier->multiplier;
        Wide next = (binary_start(binary + 1) * tier->divisor + up) / tier->multiplier;
        return within_tier(scale, (Range){min, next - 1});
    }
    return within_tier(scale, (Range){binary_start(index), binary_start(index + 1) - 1});
}

static Range mirrored(Range range) {
    return (Range){-range.max, -range.min};
}

static uint32_t linear_steps(const Scale *scale) {
    return (uint32_t)(((Wide)scale->high - scale->low + scale->step - 1) / scale->step);
}

static Range linear_range(const Scale *scale, uint32_t bucket) {
    if (bucket == 0)
        return (Range){INT64_MIN, (Wide)scale->low - 1};
    if (bucket > linear_steps(scale))
        return (Range){scale->high, scale->is_signed ? (Wide)INT64_MAX : (Wide)UINT64_MAX};
    Wide min = scale->low + (Wide)(bucket - 1) * scale->step, next = min + scale->step;
    return (Range){min, (next < scale->high ? next : scale->high) - 1};
}

uint32_t scale_bucket_count(const Scale *scale) {
    if (scale->kind == SCALE_NONE)
        return 0;
    if (scale->kind == SCALE_LINEAR)
        return linear_steps(scale) + 2;
    return scale->is_signed ? 2 * BUCKETS_PER_SIGN : BUCKETS_PER_SIGN;
}

uint32_t scale_bucket_of(const Scale *scale, Wide value) {
    if (scale->kind != SCALE_LINEAR)
        return value < 0 ? BUCKETS_PER_SIGN + magnitude_index(scale, (uint64_t)-value)
                         : magnitude_index(scale, (uint64_t)value);
    if (value >= scale->high)
        return linear_steps(scale) + 1;
    return value < scale->low ? 0 : 1 + (uint32_t)((value - scale->low) / scale->step);
}

Range scale_bucket_range(const Scale *scale, uint32_t bucket) {
    if (scale->kind == SCALE_LINEAR)
        return linear_range(scale, bucket);
    return bucket < BUCKETS_PER_SIGN ? magnitude_range(scale, bucket)
                                     : mirrored(magnitude_range(scale, bucket - BUCKETS_PER_SIGN));
}

Range scale_bar_of(const Scale *scale, Wide value) {
    if (scale->kind == SCALE_LINEAR)
        return linear_range(scale, scale_bucket_of(scale, value));
    if (value <= 0)
        return value ? mirrored(scale_bar_of(scale, -value)) : (Range){0, 0};
    const DurationTier *tier = tier_of(scale, value);
    Wide step = tier ? tier->start : 1;
    Wide min = step << top_bit((uint64_t)(value / step));
    return within_tier(scale, (Range){min, 2 * min - 1});
}
