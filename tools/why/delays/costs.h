// Whether what one cause cost is enough to call it a fault.
#pragma once

#include "tools/why/delays/delays.h"

// With no baseline, these decide what is a fault. A cause must cost one request this much,
#define COSTLY_ONCE (200.0 * MILLISECOND)
// or this much on several occasions, or half of it on more if it holds others up too,
#define COSTLY_AT_TIMES (80.0 * MILLISECOND)
// or this much for one request in twenty. Plain work is allowed more than a named fault is.
#define COSTLY_OFTEN (30.0 * MILLISECOND)
#define COSTLY_WORK (50.0 * MILLISECOND)
#define OFTEN 0.05
// or less, by its kind, for this share of all requests.
#define ALWAYS 0.3
// A thread that serves no requests must lose this share of its time.
#define COSTLY_SHARE 0.25
// Occasions that are closer than this are one.
#define SAME_OCCASION (30 * MILLISECOND)

typedef struct {
    uint64_t from, until;
    double time, weight;
} Hit;

typedef VEC(Hit) Hits;

typedef struct {
    Delay delay;
    Table examples; // by a hash of the chain and the stack
    Hits hits;      // one for each episode that it was part of
    size_t last_episode;
    double episode_time, thread_time;
} DelayTotal;

// Sets how often the delay came, for how long and how regularly, from its hits of at least `least`.
void find_occasions(const SpanIndex *index, DelayTotal *total, double least);
// `slack` is 1 for a finding, and more for a near miss.
bool is_costly(const SpanIndex *index, DelayTotal *total, double slack);
