#include "tools/why/delays/costs.h"

enum { FEWEST_OFTEN = 5, FEWEST_RECURRENCES = 4 };

static int begins_earlier(const void *left, const void *right) {
    return COMPARE(((const Hit *)left)->from, ((const Hit *)right)->from);
}

// All who wait are let go at an occasion's end, whenever they came. One that nobody met is missing.
static double period_of(const Hits *occasions) {
    const Hit *items = occasions->items;
    double shortest = INFINITY, periods = 0;
    if (occasions->count < 2)
        return 0;
    for (size_t i = 1; i < occasions->count; i++)
        shortest = fmin(shortest, (double)(items[i].until - items[i - 1].until));
    for (size_t i = 1; i < occasions->count; i++) {
        double gaps = (double)(items[i].until - items[i - 1].until) / shortest;
        if (fabs(gaps - round(gaps)) > 1.0 / 4)
            return 0;
        periods += round(gaps);
    }
    return periods < 2 * (double)(occasions->count - 1)
               ? (double)(vec_last(occasions).until - items[0].until) / periods
               : 0;
}

void find_occasions(const SpanIndex *index, DelayTotal *total, double least) {
    Arena *arena = index->arena;
    Delay *delay = &total->delay;
    Hits occasions = {0};
    vec_sort(&total->hits, begins_earlier);
    vec_each (hit, &total->hits) {
        if (hit->time < least)
            continue;
        if (occasions.count && hit->from <= vec_last(&occasions).until + SAME_OCCASION)
            vec_last(&occasions).until = clock_later(vec_last(&occasions).until, hit->until);
        else
            vec_push(arena, &occasions, *hit);
    }
    delay->occasions = (double)occasions.count;
    delay->occasion_time = 0;
    vec_each (occasion, &occasions)
        delay->occasion_time += (double)(occasion->until - occasion->from) / delay->occasions;
    if (occasions.count && vec_last(&occasions).until + SAME_OCCASION > index->until)
        occasions.count--;
    // One gap is no pace.
    delay->period = occasions.count < 3 && delay->occasions > 2 ? 0 : period_of(&occasions);
}

// A wait for a lock does no work at all, while any server may take a while to answer.
static double cost_if_usual(Cause cause) {
    switch (cause) {
    case INTERPRETER_LOCK:
    case LOCK_CONTENTION:
    case CPU_THROTTLING:
        return 8.0 * MILLISECOND;
    case DEPENDENCY_WAIT:
    case CPU_SATURATION:
        return COSTLY_WORK;
    case HOT_THREAD:
        return 25.0 * MILLISECOND;
    default:
        return 18.0 * MILLISECOND;
    }
}

bool is_costly(const SpanIndex *index, DelayTotal *total, double slack) {
    Delay *delay = &total->delay;
    bool is_work = delay->cause == HOT_THREAD || delay->cause == DEPENDENCY_WAIT ||
                   delay->cause == SLOW_STATEMENT || delay->cause == CPU_SATURATION ||
                   delay->cause == SMALL_IO || delay->cause == PROCESS_CHURN;
    double often = 0, always = 0;
    vec_each (hit, &total->hits)
        always += hit->weight * (hit->time * slack >= cost_if_usual(delay->cause));
    if (delay->out_of && always >= fmax(FEWEST_OFTEN, ALWAYS * delay->out_of))
        return true;
    vec_each (hit, &total->hits)
        often += hit->weight * (hit->time * slack >= (is_work ? COSTLY_WORK : COSTLY_OFTEN));
    find_occasions(index, total, COSTLY_AT_TIMES / 2 / slack);
    if ((!is_work || delay->cause == SLOW_STATEMENT) && delay->occasions >= FEWEST_RECURRENCES)
        return true;
    find_occasions(index, total, COSTLY_AT_TIMES / slack);
    // Any machine keeps a thread off its CPU now and then.
    double noise = delay->cause == CPU_SATURATION ? 2 : 1;
    return delay->longest * slack >= COSTLY_ONCE * noise || delay->occasions >= 2 * noise ||
           (often >= FEWEST_OFTEN && often >= OFTEN * noise * delay->out_of) ||
           total->thread_time * slack >= COSTLY_SHARE * (double)(index->until - index->began);
}
