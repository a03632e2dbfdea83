#include "tools/merge/coverage.h"

#include <stdlib.h>

void coverage_add(Arena *arena, Coverage *coverage, size_t run, uint64_t start, uint64_t duration) {
    if (coverage->last_run != run)
        vec_push(arena, &coverage->spans, (Range){start, start});
    coverage->last_run = run;
    vec_last(&coverage->spans).max += duration;
}

static int earliest_first(const void *left, const void *right) {
    return COMPARE(((const Range *)left)->min, ((const Range *)right)->min);
}

void coverages_measure(Coverages *all) {
    vec_each (each, all) {
        Coverage *coverage = *each;
        Wide reached = 0;
        vec_sort(&coverage->spans, earliest_first);
        vec_each (span, &coverage->spans) {
            reached = span->min > reached ? span->min : reached;
            coverage->time += span->max > reached ? (uint64_t)(span->max - reached) : 0;
            reached = span->max > reached ? span->max : reached;
        }
    }
}

uint64_t coverages_mean_time(const Coverages *all) {
    Wide total = 0;
    vec_each (coverage, all)
        total += (*coverage)->time;
    return all->count ? (uint64_t)(total / (Wide)all->count) : 0;
}

bool coverages_overlap(const Coverages *all) {
    Wide last_start = 0, first_end = (Wide)UINT64_MAX;
    vec_each (each, all) {
        const Coverage *coverage = *each;
        Wide end = 0;
        vec_each (span, &coverage->spans)
            end = span->max > end ? span->max : end;
        if (coverage->spans.count && coverage->spans.items[0].min > last_start)
            last_start = coverage->spans.items[0].min;
        first_end = end < first_end ? end : first_end;
    }
    return last_start <= first_end;
}
