#include "tools/why/rules.h"

// Of two that are equally severe, the earlier is put first.
typedef enum {
    OOM_KILL,
    DISK_ERRORS,
    LIMIT_REACHED,
    MEMORY_PRESSURE,
    CPU_THROTTLING,
    LISTEN_OVERFLOW,
    PACKET_LOSS,
    PROCESS_CHURN,
    SLOW_SYNC,
    SMALL_IO,
    DISK_SATURATION,
    CPU_SATURATION,
    LOCK_CONTENTION,
    HOT_THREAD,
    DEPENDENCY_WAIT,
    NO_CAUSE,
    CAUSE_COUNT,
} Cause;

typedef struct {
    const char *cause;
    RuleCheck *check;
    unsigned symptoms; // the later causes that it can pass for
    const char *advice;
} Rule;

#define AS(cause) (1u << (cause))
// A thread that is slow for any reason holds its locks longer and answers later.
#define AS_WAITING (AS(LOCK_CONTENTION) | AS(DEPENDENCY_WAIT))
#define AS_BURNING (AS(CPU_SATURATION) | AS(HOT_THREAD))

static const Rule rules[CAUSE_COUNT] = {
    [OOM_KILL] = {"oom-kill", check_oom_kill, 0,
                  "Raise the limit, or find what grows. To catch the next kill as it happens: "
                  "useq -e 'memory.oom: trace()'"},
    [DISK_ERRORS] = {"disk-errors", check_disk_errors, 0,
                     "Read the kernel's log for the device, and move the data off it."},
    [LIMIT_REACHED] = {"limit-reached", check_limit_reached, 0,
                       "If use only ever grows, look for a leak. Otherwise raise the limit."},
    [MEMORY_PRESSURE] = {"memory-pressure", check_memory_pressure,
                         AS(SLOW_SYNC) | AS(SMALL_IO) | AS(DISK_SATURATION) | AS_BURNING |
                             AS_WAITING,
                         "Give it more memory, or shrink what it keeps in use."},
    [CPU_THROTTLING] = {"cpu-throttling", check_cpu_throttling, AS_BURNING | AS_WAITING,
                        "Raise the quota, or run fewer threads at once. More CPUs will not help."},
    [LISTEN_OVERFLOW] = {"listen-overflow", check_listen_overflow, AS(PACKET_LOSS) | AS_WAITING,
                         "Accept sooner. If connections come in bursts, raise listen()'s backlog "
                         "and net.core.somaxconn."},
    [PACKET_LOSS] = {"packet-loss", check_packet_loss, AS_WAITING,
                     "To see whether this host drops them: "
                     "useq -d 5s -e 'net.drop: count() by reason, dev'"},
    [PROCESS_CHURN] = {"process-churn", check_process_churn, AS(SMALL_IO) | AS_BURNING | AS_WAITING,
                       "Do the work in one process, or give each new one more to do."},
    [SLOW_SYNC] = {"slow-sync", check_slow_sync, AS(SMALL_IO) | AS(DISK_SATURATION) | AS_WAITING,
                   "Sync once for many writes, or move the file to a device that flushes faster."},
    [SMALL_IO] = {"small-io", check_small_io, AS(DISK_SATURATION) | AS_BURNING | AS_WAITING,
                  "Buffer the data, and move it in fewer, larger calls."},
    [DISK_SATURATION] = {"disk-saturation", check_disk_saturation, AS_WAITING,
                         "Limit or move that load (io.max, ionice), or use a faster device."},
    [CPU_SATURATION] = {"cpu-saturation", check_cpu_saturation, AS(HOT_THREAD) | AS_WAITING,
                        "Limit or move that load (nice, cpu.weight), or allow it more CPUs."},
    [LOCK_CONTENTION] = {"lock-contention", check_lock_contention,
                         AS(HOT_THREAD) | AS(DEPENDENCY_WAIT),
                         "Hold the lock for less time, or split it. More threads will not help."},
    [HOT_THREAD] = {"hot-thread", check_hot_thread, AS(DEPENDENCY_WAIT),
                    "Make that code cheaper, or spread it over threads. More CPUs will not help."},
    [DEPENDENCY_WAIT] = {"dependency-wait", check_dependency_wait, 0,
                         "Run `useq why` on the server, or ask it less often."},
    [NO_CAUSE] = {"none", check_none, 0, NULL},
};

// A cause counts for as much as its worst symptom, and so comes before it.
static void inherit_severities(RuleContext *contexts) {
    for (Cause cause = NO_CAUSE; cause-- > 0;) {
        RuleContext *context = &contexts[cause];
        bool spreads = context->severity >= SEVERITY_THAT_SPREADS;
        for (Cause later = cause + 1; context->severity > 0 && later < NO_CAUSE; later++)
            if (rules[cause].symptoms & AS(later) &&
                (spreads || context->finding.pid == contexts[later].finding.pid))
                context->severity = fmax(context->severity, contexts[later].severity);
    }
}

// NO_CAUSE when none is left.
static Cause worst_of(const RuleContext *contexts) {
    Cause worst = NO_CAUSE;
    for (Cause cause = 0; cause < NO_CAUSE; cause++)
        if (contexts[cause].severity > contexts[worst].severity)
            worst = cause;
    return worst;
}

static void add_finding(RuleResults *results, RuleContext *contexts, Cause cause) {
    RuleContext *context = &contexts[cause];
    Finding finding = context->finding;
    finding.cause = rules[cause].cause;
    finding.rank = (unsigned)results->findings.count + 1;
    finding.advice = finding.advice ? finding.advice : rules[cause].advice;
    if (finding.rank == 1)
        results->histograms = context->histograms;
    vec_push(context->arena, &results->findings, finding);
    context->severity = 0;
}

// Those that rest on one command are printed above it together.
static Evidences grouped_by_command(Arena *arena, Evidences all) {
    Evidences grouped = {0};
    vec_each (first, &all) {
        const char *command = first->query;
        vec_each (other, &all) {
            if (command && other->query && equal(other->query, command)) {
                vec_push(arena, &grouped, *other);
                other->query = NULL;
            }
        }
    }
    return grouped;
}

RuleResults run_rules(const Snapshot *snapshot, Arena *arena) {
    RuleResults results = {0};
    RuleContext contexts[CAUSE_COUNT];
    Evidences ruled_out_list = {0};
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++) {
        RuleContext *context = &contexts[cause];
        *context = (RuleContext){snapshot, arena, results.requests,
                                 .missing_lookups = &results.missing_lookups};
        rules[cause].check(context);
        context->ruled_out.cause = rules[cause].cause;
        if (context->ruled_out.text)
            vec_push(arena, &ruled_out_list, context->ruled_out);
        else if (!context->finding.summary)
            vec_push(arena, &results.undecided, rules[cause].cause);
    }
    inherit_severities(contexts);
    do
        add_finding(&results, contexts, worst_of(contexts));
    while (worst_of(contexts) != NO_CAUSE);
    Finding *first = results.findings.items;
    first->ruled_out = grouped_by_command(arena, ruled_out_list);
    if (results.undecided.count && equal(first->cause, rules[NO_CAUSE].cause))
        first->summary = "found nothing wrong in what could be examined";
    return results;
}
