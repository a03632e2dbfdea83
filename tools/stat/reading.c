#include "tools/stat/reading.h"

#include <math.h>

#include "results/model/table.h"

// docs/guide/stat.md shows this table too.
static const struct {
    double fewest_cpus, queued_per_running;
    double low_ipc, cache_miss_cycles, branch_miss_cycles, costly_share;
    double least_counted, fewest_cycles, shortest_run;
} thresholds = {
    // Below this, no thread ran for most of the time, and faster code would win less than half.
    .fewest_cpus = 0.5,
    // Above this, more CPUs would win more than code that took no time at all.
    .queued_per_running = 1,
    // A core can retire four or more instructions a cycle: below one, it is mostly stalled.
    .low_ipc = 1,
    // Memory is 200 to 400 cycles away, and a core overlaps a few misses.
    .cache_miss_cycles = 100,
    // The depth of the pipeline that a wrong guess empties.
    .branch_miss_cycles = 15,
    // The costs above are rough, and removing a smaller share would hardly show.
    .costly_share = 0.2,
    // Scaling up from less than this mostly magnifies chance.
    .least_counted = 0.05,
    // A shorter run is mostly the dynamic loader and cold caches.
    .fewest_cycles = 1e7,
    // On a busy machine, useq can learn of the end several milliseconds late.
    .shortest_run = 50e6,
};

#define PROFILE "profile: count() by stack top 5"

static double trusted(const StatFigures *figures, StatFigure figure) {
    Amount amount = figures->of[figure];
    return amount.counted >= thresholds.least_counted ? amount.value : NAN;
}

static StatReading read_waiting(Arena *arena, const StatFigures *figures, const char *usage) {
    double running = figures->of[STAT_ON_CPU].value, queued = figures->of[STAT_QUEUED].value;
    double absent = figures->of[STAT_ELAPSED].value - running;
    const char *in_queue = figure_text(arena, queued, UNIT_DURATION);
    if (queued > absent / 2)
        return (StatReading){
            "waiting",
            arena_printf(arena,
                         "It waits for a CPU: %s on the run queue against %s running, and %s. "
                         "Other work or a cgroup's quota has the CPUs, or it has too many threads.",
                         in_queue, figure_text(arena, running, UNIT_DURATION), usage),
            "cpu: sum(latency), p99(latency) by throttled"};
    return (StatReading){
        "waiting",
        isnan(queued)
            ? arena_printf(arena, "It is mostly off the CPU: %s. The kernel does not say why.",
                           usage)
            : arena_printf(arena,
                           "It is mostly blocked, on I/O, a lock or a timer: %s, and only %s was "
                           "seen on the run queue.",
                           usage, in_queue),
        "offcpu: sum(latency) by stack top 5"};
}

static StatReading undecided(Arena *arena, const char *usage, const char *reason) {
    return (StatReading){"on-cpu",
                         arena_printf(arena,
                                      "It is mostly running: %s. Whether it is bound by memory, "
                                      "branches or computation cannot be told %s.",
                                      usage, reason),
                         PROFILE};
}

static StatReading read_running(Arena *arena, const StatFigures *figures, const char *usage) {
    double cycles = trusted(figures, STAT_CYCLES), ipc = trusted(figures, STAT_IPC);
    if (isnan(ipc))
        return undecided(arena, usage, "without counts of cycles and instructions");
    if (cycles < thresholds.fewest_cycles)
        return undecided(arena, usage, "from so short a run");
    if (figures->of[STAT_CYCLES].is_user_only &&
        figures->of[STAT_SYSTEM].value > figures->of[STAT_USER].value)
        return undecided(arena, usage, "while it runs mostly in the kernel, which was not counted");

    double memory = trusted(figures, STAT_CACHE_MISSES) * thresholds.cache_miss_cycles / cycles;
    double branches = trusted(figures, STAT_BRANCH_MISSES) * thresholds.branch_miss_cycles / cycles;
    bool is_stalled = ipc < thresholds.low_ipc;
    if (is_stalled && isnan(memory))
        return undecided(arena, usage, "without a count of cache misses");
    // Every trip to memory misses the inner caches too, so few misses there still rule memory out.
    bool is_inner = figures->of[STAT_CACHE_MISSES].is_inner_cache;
    if (is_stalled && is_inner && memory >= thresholds.costly_share && !(branches > memory))
        return undecided(arena, usage,
                         "from the misses of an inner cache, which is all that this processor's "
                         "generic event counts");
    const char *name = "compute-bound", *meaning = "Only doing less work will speed it up.";
    if (is_stalled && memory >= thresholds.costly_share && !(branches > memory)) {
        name = "memory-bound";
        meaning = "Smaller data, or data read in order, will speed it up.";
    } else if (branches >= thresholds.costly_share) {
        name = "branch-bound";
        meaning = "Fewer or more regular branches will speed it up.";
    } else if (isnan(branches)) {
        return undecided(arena, usage, "without a count of branch misses");
    } else if (is_stalled) {
        meaning = "Neither explains the low IPC: suspect slow or dependent instructions, the inner "
                  "caches, or a busy sibling thread.";
    }
    return (StatReading){
        name,
        arena_printf(arena,
                     "IPC is %s, and %s. At typical costs, the share of cycles lost to cache "
                     "misses is %s%s, and to branch misses %s. %s",
                     figure_text(arena, ipc, UNIT_NONE), usage, is_inner ? "at most " : "",
                     figure_text(arena, memory > 1 ? 1 : memory, UNIT_SHARE),
                     figure_text(arena, branches > 1 ? 1 : branches, UNIT_SHARE), meaning),
        PROFILE};
}

StatReading stat_reading(Arena *arena, const StatFigures *figures) {
    if (figures->of[STAT_ELAPSED].value < thresholds.shortest_run)
        return (StatReading){"unknown", "The run was too short to tell.", NULL};
    Amount cpus = figures->of[STAT_CPUS_USED];
    bool is_mostly_off = cpus.value < thresholds.fewest_cpus;
    if (isnan(cpus.value) || (is_mostly_off && cpus.is_lower_bound))
        return (StatReading){"unknown", "Some of its CPU time could not be counted.", NULL};
    const char *usage =
        arena_printf(arena, "it used %s of one CPU", figure_text(arena, cpus.value, UNIT_SHARE));
    if (is_mostly_off || figures->of[STAT_QUEUED].value >
                             figures->of[STAT_ON_CPU].value * thresholds.queued_per_running)
        return read_waiting(arena, figures, usage);
    return read_running(arena, figures, usage);
}
