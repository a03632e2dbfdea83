#include "host/proc/memory.h"

#include <unistd.h>

#include "results/model/table.h"
#include "runtime/use/resource.h"

enum {
    SWAPPED_IN,
    SWAPPED_OUT,
    RECLAIMED_DIRECTLY,
    RECLAIMED_BY_KSWAPD,
    REREAD,
    MAJOR_FAULTS,
    OOM_KILLS,
    STALLED,
    TOTAL,
    AVAILABLE,
    FREE,
    CACHE,
    SWAP_USED,
    FIGURE_COUNT
};

static const FigureKind kinds[FIGURE_COUNT] = {
    [TOTAL] = FIGURE_GAUGE, FIGURE_GAUGE, FIGURE_GAUGE, FIGURE_GAUGE, FIGURE_GAUGE};

static void read_memory(Watch *watch) {
    CounterFiles *files = &watch->sampler->files;
    double page = (double)sysconf(_SC_PAGESIZE);
    double stalled = parse_stalled_seconds(counter_file(files, "/proc/pressure/memory"));
    MemInfo info = parse_meminfo(counter_file(files, "/proc/meminfo"));
    VmStat vm = parse_vmstat(counter_file(files, "/proc/vmstat"));
    double figures[FIGURE_COUNT] = {[SWAPPED_IN] = vm.pages_swapped_in * page,
                                    [SWAPPED_OUT] = vm.pages_swapped_out * page,
                                    [RECLAIMED_DIRECTLY] = vm.pages_scanned_directly * page,
                                    [RECLAIMED_BY_KSWAPD] = vm.pages_scanned_by_kswapd * page,
                                    [REREAD] = vm.pages_reread * page,
                                    [MAJOR_FAULTS] = vm.major_faults,
                                    [OOM_KILLS] = vm.oom_kills,
                                    [STALLED] = stalled,
                                    [TOTAL] = info.total,
                                    [AVAILABLE] = info.available,
                                    [FREE] = info.free,
                                    [CACHE] = memory_cache(&info),
                                    [SWAP_USED] = info.swap_total - info.swap_free};
    watch_observe(watch, "all", figures);
}

static Measures measure(const Instance *instance, const Stretch *stretch) {
    (void)instance;
    return (Measures){1 - mean_of(stretch, AVAILABLE) / mean_of(stretch, TOTAL),
                      at_most_all(mean_of(stretch, STALLED)), count_of(stretch, OOM_KILLS)};
}

static void judge_stalls(Judgement *judgement) {
    const Stretch *window = judgement->window;
    double stalled = judgement->row.saturation.mean;
    double in = mean_of(window, SWAPPED_IN), out = mean_of(window, SWAPPED_OUT);
    double direct = mean_of(window, RECLAIMED_DIRECTLY);
    const char *in_shown = judgement_note(judgement, "swap_in", UNIT_THROUGHPUT, in);
    const char *out_shown = judgement_note(judgement, "swap_out", UNIT_THROUGHPUT, out);
    const char *direct_shown = judgement_note(judgement, "direct_reclaim", UNIT_THROUGHPUT, direct);
    bool is_straining =
        reaches(in + out, THRESHOLD_SWAPPING) ||
        (reaches(direct, THRESHOLD_SWAPPING) && judgement->row.verdict == VERDICT_BUSY);
    if (isnan(stalled) ? is_straining : reaches(stalled, THRESHOLD_STALLED))
        judgement_find(judgement, VERDICT_SATURATED, LEAD_MEMORY);
    if (reaches(stalled, THRESHOLD_STALLED))
        judgement_say(judgement, "tasks stall %s of the time",
                      figure_text(judgement->arena, stalled, UNIT_SHARE));
    if (in + out > 0)
        judgement_say(judgement, "swapping %s in, %s out", in_shown, out_shown);
    if (direct > 0)
        judgement_say(judgement, "tasks scan %s for pages to reclaim", direct_shown);
    if (isnan(judgement->instance->latest[STALLED]))
        judgement_say(judgement, "no PSI, so stalls are unknown");
}

// PSI counts the wait only for a page that was in active use when it was dropped. Without the
// machine's own reclaim, a cgroup or drop_caches dropped it; and with most of memory for cache, the
// data is merely larger than the machine.
static void judge_cache(Judgement *judgement) {
    const Stretch *window = judgement->window;
    double reread = mean_of(window, REREAD);
    double scanned = mean_of(window, RECLAIMED_DIRECTLY) + mean_of(window, RECLAIMED_BY_KSWAPD);
    const char *shown = judgement_note(judgement, "reread", UNIT_THROUGHPUT, reread);
    bool is_much = reaches(reread, THRESHOLD_SWAPPING) &&
                   reaches(reread / mean_of(window, CACHE), THRESHOLD_REREAD);
    double rereading = disks_share_to_read(judgement->watch->sampler, reread);
    judgement_note(judgement, "rereading", UNIT_SHARE, rereading);
    bool is_slow = reaches(rereading, THRESHOLD_REREAD_TIME);
    if (scanned > reread / 2 && judgement->row.utilization.mean > 0.5 && (is_much || is_slow)) {
        judgement_find(judgement, VERDICT_SATURATED, LEAD_MEMORY);
        judgement_say(judgement, "the cache does not fit: %s that was dropped is read back", shown);
    }
}

static void judge(Judgement *judgement) {
    const double *latest = judgement->instance->latest;
    const char *total = judgement_note(judgement, "total", UNIT_SIZE, latest[TOTAL]);
    const char *available = judgement_note(judgement, "available", UNIT_SIZE, latest[AVAILABLE]);
    const char *cache = judgement_note(judgement, "cache", UNIT_SIZE, latest[CACHE]);
    const char *unused = judgement_note(judgement, "free", UNIT_SIZE, latest[FREE]);
    judgement_note(judgement, "swap_used", UNIT_SIZE, latest[SWAP_USED]);
    judgement_note(judgement, "major_faults", UNIT_RATE, mean_of(judgement->window, MAJOR_FAULTS));
    if (isnan(latest[TOTAL]))
        judgement_say(judgement, "/proc/meminfo cannot be read");
    else
        judgement_say(judgement, "%s of %s available", available, total);
    if (latest[FREE] < latest[AVAILABLE] / 2 &&
        !reaches(1 - latest[FREE] / latest[TOTAL], THRESHOLD_BUSY))
        judgement_say(judgement, "most of that is cache");
    else if (latest[FREE] < latest[AVAILABLE] / 2)
        judgement_say(judgement, "only %s is free, but %s is reclaimable cache", unused, cache);
    judge_stalls(judgement);
    judge_cache(judgement);
    if (judgement->row.errors > 0) {
        judgement_find(judgement, VERDICT_ERRORS, LEAD_OOM);
        judgement_say(judgement, "OOM kills: %.0f", judgement->row.errors);
    }
    double own = cgroups_own_limits(judgement->watch->sampler).bytes;
    if (own < latest[TOTAL])
        judgement_say(judgement, "this is the host's: this cgroup may use %s",
                      judgement_note(judgement, "own_limit", UNIT_SIZE, own));
}

const ResourceRecord memory_record = {
    kinds,       FIGURE_COUNT,       QUARTER_SECOND, THRESHOLD_BUSY, THRESHOLD_STALLED,
    read_memory, .measure = measure, judge};
