#include "tools/stat/figures.h"

#include <math.h>
#include <string.h>

static const StatKind kinds[STAT_COUNT] = {
    [STAT_ELAPSED] = {"elapsed", .unit = {.nanoseconds = 1}},
    [STAT_ON_CPU] = {"on CPU", .unit = {.nanoseconds = 1}},
    [STAT_USER] = {"user", .unit = {.nanoseconds = 1}},
    [STAT_SYSTEM] = {"system", .unit = {.nanoseconds = 1}},
    [STAT_OFF_CPU] = {"off CPU", .unit = {.nanoseconds = 1}},
    [STAT_QUEUED] = {"run queue", .unit = {.nanoseconds = 1}},
    [STAT_BLOCKED] = {"blocked", .unit = {.nanoseconds = 1}},
    [STAT_CPUS_USED] = {"CPUs used", .dividend = STAT_ON_CPU, STAT_ELAPSED},
    [STAT_SWITCHES] = {.name = "context switches"},
    [STAT_MIGRATIONS] = {.name = "migrations"},
    [STAT_FAULTS] = {.name = "page faults"},
    [STAT_MAJOR_FAULTS] = {.name = "major faults"},
    [STAT_CYCLES] = {.name = "cycles"},
    [STAT_INSTRUCTIONS] = {.name = "instructions"},
    [STAT_IPC] = {"IPC", .dividend = STAT_INSTRUCTIONS, STAT_CYCLES},
    [STAT_CACHE_REFERENCES] = {.name = "cache references"},
    [STAT_CACHE_MISSES] = {.name = "cache misses"},
    [STAT_CACHE_MISS_RATE] = {"cache miss rate",
                              {.is_share = true},
                              STAT_CACHE_MISSES,
                              STAT_CACHE_REFERENCES},
    [STAT_BRANCHES] = {.name = "branches"},
    [STAT_BRANCH_MISSES] = {.name = "branch misses"},
    [STAT_BRANCH_MISS_RATE] = {"branch miss rate",
                               {.is_share = true},
                               STAT_BRANCH_MISSES,
                               STAT_BRANCHES},
};

const StatKind *stat_kind(StatFigure figure) {
    return &kinds[figure];
}

bool stat_is_ratio(StatFigure figure) {
    return kinds[figure].dividend != kinds[figure].divisor;
}

StatFigures stat_unknown(void) {
    StatFigures figures;
    for (size_t i = 0; i < STAT_COUNT; i++)
        figures.of[i] = (Amount){NAN, .counted = 1};
    return figures;
}

void stat_add_ratios(StatFigures *figures) {
    for (StatFigure i = 0; i < STAT_COUNT; i++) {
        Amount above = figures->of[kinds[i].dividend], below = figures->of[kinds[i].divisor];
        if (stat_is_ratio(i))
            figures->of[i] = (Amount){below.value > 0 ? above.value / below.value : NAN,
                                      fmin(above.counted, below.counted), above.is_user_only,
                                      above.is_lower_bound, above.is_inner_cache};
    }
}

// The kernel maps them to L2 on AMD's and Hygon's processors, and to L1 on Arm's.
bool cache_events_are_last_level(const char *cpuinfo) {
    return cpuinfo && strstr(cpuinfo, "vendor_id\t: GenuineIntel");
}

EventCount event_join_cores(const EventCount *parts, size_t count) {
    EventCount whole = {0};
    for (const EventCount *part = parts; part < parts + count; part++) {
        whole.count += part->count;
        whole.running += part->running;
        whole.enabled = part->enabled > whole.enabled ? part->enabled : whole.enabled;
    }
    return whole;
}

Amount event_scale(const EventCount *threads, size_t count) {
    double scaled = 0, enabled = 0, running = 0, never_counted = 0;
    for (const EventCount *thread = threads; thread < threads + count; thread++) {
        double own = fmin((double)thread->running, (double)thread->enabled);
        enabled += (double)thread->enabled;
        running += own;
        if (own > 0)
            scaled += (double)thread->count * ((double)thread->enabled / own);
        else
            never_counted += (double)thread->enabled;
    }
    // The time enabled stands still while a thread is off the CPU, so with none, nothing happened.
    if (enabled == 0)
        return (Amount){count ? 0 : NAN, .counted = 1};
    // Threads that never had a counter are taken to be like the rest.
    return (Amount){running > 0 ? scaled * (enabled / (enabled - never_counted)) : NAN,
                    .counted = running / enabled};
}

static double mean_of(const StatFigures *runs, size_t count, StatFigure figure) {
    double sum = 0;
    for (size_t run = 0; run < count; run++)
        sum += runs[run].of[figure].value;
    return sum / (double)count;
}

StatFigures stat_mean(const StatFigures *runs, size_t count) {
    StatFigures mean = stat_unknown();
    for (StatFigure i = 0; i < STAT_COUNT; i++) {
        Amount *amount = &mean.of[i];
        amount->value = mean_of(runs, count, i);
        for (size_t run = 0; run < count; run++) {
            amount->counted = fmin(amount->counted, runs[run].of[i].counted);
            amount->is_user_only |= runs[run].of[i].is_user_only;
            amount->is_lower_bound |= runs[run].of[i].is_lower_bound;
            amount->is_inner_cache |= runs[run].of[i].is_inner_cache;
        }
    }
    stat_add_ratios(&mean);
    return mean;
}

StatSpread stat_spread(const StatFigures *runs, size_t count, StatFigure figure) {
    double mean = mean_of(runs, count, figure), squares = 0;
    StatSpread spread = {NAN, NAN, NAN};
    for (size_t run = 0; run < count && !isnan(mean); run++) {
        double value = runs[run].of[figure].value;
        spread.least = fmin(spread.least, value);
        spread.most = fmax(spread.most, value);
        squares += (value - mean) * (value - mean);
    }
    if (count > 1 && !isnan(mean))
        spread.deviation = mean > 0 ? sqrt(squares / (double)(count - 1)) / mean : 0;
    return spread;
}
