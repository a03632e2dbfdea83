#include "results/model/tally.h"

#include <math.h>
#include <stdlib.h>

Tally tally_emptied(const Tally *like) {
    return (Tally){.has_sum = like->has_sum,
                   .has_min = like->has_min,
                   .has_max = like->has_max,
                   .scale = like->scale};
}

Tally *tallies_emptied(Arena *arena, const Tally *like, size_t count) {
    Tally *tallies = arena_array(arena, Tally, count);
    for (size_t i = 0; i < count; i++)
        tallies[i] = tally_emptied(&like[i]);
    return tallies;
}

void tally_merge(Arena *arena, Tally *into, const Tally *from) {
    if (from->count && (!into->count || from->min < into->min))
        into->min = from->min;
    if (from->count && (!into->count || from->max > into->max))
        into->max = from->max;
    into->count += from->count;
    into->rate += from->rate;
    // A sum that is read while a probe carries into its high half can be anything.
    (void)__builtin_add_overflow(into->sum, from->sum, &into->sum);
    vec_each (bucket, &from->buckets)
        vec_push(arena, &into->buckets, *bucket);
    if (from->timeline && !into->timeline)
        into->timeline = arena_new(arena, Timeline);
    if (from->timeline)
        timeline_merge(arena, into->timeline, from->timeline);
}

// Negative values come after the others on a logarithmic scale, and in reverse.
static int64_t place_of(const Bucket *bucket) {
    _Static_assert(MAX_LINEAR_BUCKETS + 2 <= BUCKETS_PER_SIGN, "linear buckets are in order");
    int64_t index = bucket->index;
    return index < BUCKETS_PER_SIGN ? index : BUCKETS_PER_SIGN - 1 - index;
}

static int compare_buckets(const void *left, const void *right) {
    return (int)(place_of(left) - place_of(right));
}

void tally_settle(Tally *tally) {
    if (tally->timeline)
        timeline_settle(tally->timeline);
    if (tally->buckets.count < 2)
        return;
    Bucket *buckets = tally->buckets.items;
    qsort(buckets, tally->buckets.count, sizeof(Bucket), compare_buckets);
    size_t last = 0;
    for (size_t i = 1; i < tally->buckets.count; i++) {
        if (buckets[i].index == buckets[last].index)
            buckets[last].count += buckets[i].count;
        else
            buckets[++last] = buckets[i];
    }
    tally->buckets.count = last + 1;
}

void tallies_settle(Tally *tallies, size_t count) {
    for (size_t i = 0; i < count; i++)
        tally_settle(&tallies[i]);
}

// In whole numbers, since 0.9 * 10 must not round up to rank 10.
static uint64_t nearest_rank(uint64_t count, double quantile) {
    const Wide parts = 1000000000000;
    Wide rank = ((Wide)count * llround(quantile * (double)parts) + parts - 1) / parts;
    return rank < 1 ? 1 : rank > count ? count : (uint64_t)rank;
}

bool tally_quantile(const Tally *tally, double quantile, Wide *value) {
    uint64_t total = 0;
    vec_each (bucket, &tally->buckets)
        total += bucket->count;
    if (!total)
        return false;
    uint64_t rank = nearest_rank(total, quantile);
    const Bucket *bucket = tally->buckets.items;
    for (uint64_t seen = bucket->count; seen < rank; seen += bucket->count)
        bucket++;
    Range range = scale_bucket_range(tally->scale, bucket->index);
    *value = range.min + (range.max - range.min) / 2;
    // The first and last ranks are known exactly, unless a bucket was lost.
    bool is_whole = total == tally->count;
    if (tally->has_min && (*value < tally->min || (is_whole && rank == 1)))
        *value = tally->min;
    if (tally->has_max && (*value > tally->max || (is_whole && rank == total)))
        *value = tally->max;
    return true;
}

typedef Bar BarRule(const Scale *scale, Wide value, unsigned bits);

static Bar scale_rule(const Scale *scale, Wide value, unsigned bits) {
    (void)bits;
    bool is_linear = scale->kind == SCALE_LINEAR;
    return (Bar){.range = scale_bar_of(scale, value),
                 .is_open_below = is_linear && value < scale->low,
                 .is_open_above = is_linear && value >= scale->high};
}

static Bar block_rule(const Scale *scale, Wide value, unsigned bits) {
    if (scale->kind != SCALE_BINARY)
        return scale_rule(scale, value, bits);
    if (value < 0)
        return (Bar){.range = {INT64_MIN, -1}, .is_open_below = true};
    Wide width = scale_bar_of(scale, value).min >> bits;
    width = width ? width : 1;
    Wide min = value - value % width;
    return (Bar){.range = {min, min + width - 1}};
}

Range band_of(const Scale *scale, Wide value, unsigned bits) {
    if (value < 0) {
        Range mirror = band_of(scale, -value, bits);
        return (Range){-mirror.max, -mirror.min};
    }
    Range bar = scale_bar_of(scale, value);
    Wide width = bar.min >> bits ? bar.min >> bits : 1;
    Wide min = value - (value - bar.min) % width;
    return (Range){min, min + width - 1 < bar.max ? min + width - 1 : bar.max};
}

static Bar band_rule(const Scale *scale, Wide value, unsigned bits) {
    return (Bar){.range = band_of(scale, value, bits)};
}

static Bars gather(Arena *arena, const Tally *tally, BarRule *rule, unsigned bits) {
    Bars bars = {0};
    vec_each (bucket, &tally->buckets) {
        Wide value = scale_bucket_range(tally->scale, bucket->index).min;
        if (!bars.count)
            vec_push(arena, &bars, rule(tally->scale, value, bits));
        while (vec_last(&bars).range.max < value)
            vec_push(arena, &bars, rule(tally->scale, vec_last(&bars).range.max + 1, bits));
        vec_last(&bars).count += bucket->count;
    }
    return bars;
}

Bars tally_bars(Arena *arena, const Tally *tally) {
    return gather(arena, tally, scale_rule, 0);
}

Bars tally_block_bars(Arena *arena, const Tally *tally, unsigned bits) {
    return gather(arena, tally, block_rule, bits);
}

Bars tally_bands(Arena *arena, const Tally *tally, unsigned bits) {
    return gather(arena, tally, band_rule, bits);
}

uint64_t bars_tallest(const Bars *bars) {
    uint64_t tallest = 0;
    vec_each (bar, bars)
        tallest = bar->count > tallest ? bar->count : tallest;
    return tallest;
}

uint64_t bars_total(const Bars *bars) {
    uint64_t total = 0;
    vec_each (bar, bars)
        total += bar->count;
    return total;
}
