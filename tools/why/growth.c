#include "tools/why/growth.h"

#include <math.h>

enum { MAX_SAMPLES = 32, PARTS = 6 };

static double value_at(const Growth *growth, double share) {
    const GrowthSample *samples = growth->samples.items;
    double time = samples[0].time + share * growth->seconds;
    size_t after = vec_bisect(sample, &growth->samples, sample->time <= time);
    if (after == growth->samples.count)
        return growth->latest;
    GrowthSample left = samples[after - 1], right = samples[after];
    return left.value + (right.value - left.value) * (time - left.time) / (right.time - left.time);
}

static double rate_between(const Growth *growth, double from, double to) {
    return (value_at(growth, to) - value_at(growth, from)) / ((to - from) * growth->seconds);
}

// A long run keeps samples further apart, and always the latest.
void growth_add(Growth *growth, Arena *arena, double time, double value) {
    if (isnan(value))
        return;
    size_t count = growth->samples.count;
    const GrowthSample *samples = growth->samples.items;
    growth->fallen += count ? fmax(0, growth->latest - value) : 0;
    if (count == MAX_SAMPLES) {
        size_t kept = 0;
        vec_keep(sample, &growth->samples, kept++ % 2 == 0);
    } else if (count > 2 &&
               samples[count - 1].time - samples[count - 2].time < growth->seconds / MAX_SAMPLES) {
        growth->samples.count--;
    }
    vec_push(arena, &growth->samples, (GrowthSample){time, value});
    growth->latest = value;
    growth->seconds = time - growth->samples.items[0].time;
    if (growth->seconds <= 0)
        return;
    growth->rate = rate_between(growth, 0, 1);
    growth->early_rate = rate_between(growth, 0, 1.0 / 3);
    growth->late_rate = rate_between(growth, 2.0 / 3, 1);
    growth->rising = 0;
    for (int part = 0; part < PARTS; part++)
        if (rate_between(growth, (double)part / PARTS, (part + 1.0) / PARTS) > growth->rate / 4)
            growth->rising += 1.0 / PARTS;
}
