#include "tools/merge/coverage.h"

#include <stdlib.h>

Coverage *coverage_of(Arena *arena, Coverages *all, const char *host) {
    Coverage *coverage = table_get(&all->by_host, host);
    if (!coverage) {
        coverage = arena_new(arena, Coverage);
        coverage->host = host;
        table_set(arena, &all->by_host, host, coverage);
        vec_push(arena, &all->hosts, coverage);
    }
    return coverage;
}

void coverage_add(Arena *arena, Coverage *coverage, size_t run, uint64_t start, uint64_t duration) {
    if (coverage->last_run != run)
        vec_push(arena, &coverage->spans, (Range){start, start});
    coverage->last_run = run;
    vec_last(&coverage->spans).max += duration;
}

static int earliest_first(const void *left, const void *right) {
    Wide a = ((const Range *)left)->min, b = ((const Range *)right)->min;
    return (a > b) - (a < b);
}

void coverages_measure(Coverages *all) {
    vec_each (each, &all->hosts) {
        Coverage *coverage = *each;
        Wide reached = 0;
        if (coverage->spans.count)
            qsort(coverage->spans.items, coverage->spans.count, sizeof(Range), earliest_first);
        vec_each (span, &coverage->spans) {
            reached = span->min > reached ? span->min : reached;
            coverage->time += span->max > reached ? (uint64_t)(span->max - reached) : 0;
            reached = span->max > reached ? span->max : reached;
        }
    }
}

uint64_t coverages_mean_time(const Coverages *all) {
    Wide total = 0;
    vec_each (coverage, &all->hosts)
        total += (*coverage)->time;
    return all->hosts.count ? (uint64_t)(total / (Wide)all->hosts.count) : 0;
}

bool coverages_overlap(const Coverages *all) {
    Wide last_start = 0, first_end = (Wide)UINT64_MAX;
    vec_each (each, &all->hosts) {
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
