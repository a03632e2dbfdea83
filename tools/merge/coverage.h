// When each host was traced, which is what its rates are reckoned over.
#pragma once

#include "base/named_list.h"
#include "results/model/totals.h"

typedef struct {
    const char *name; // of the host
    VEC(Range) spans;
    size_t last_run; // that the last span is of
    uint64_t time;   // that the spans cover
    Totals totals;   // with --by host
} Coverage;

typedef NAMED_LIST(Coverage) Coverages;

// The windows of one run follow one another. Runs count from 1.
void coverage_add(Arena *arena, Coverage *coverage, size_t run, uint64_t start, uint64_t duration);
// Sets each `time`, in which runs that overlap count once. The next two need that done.
void coverages_measure(Coverages *all);
uint64_t coverages_mean_time(const Coverages *all);
// Whether there is a moment after every host's start and before every host's end.
bool coverages_overlap(const Coverages *all);
