#include "tools/why/rules.h"

#include "tools/why/delays/runtimes.h"

// Of the costliest delay.
#define MINOR_SHARE 0.25

typedef struct {
    RuleCheck *check;
    unsigned symptoms; // the later causes that it can pass for
    const char *advice;
} Rule;

#define AS(cause) (1u << (cause))
// A thread that is slow for any reason holds its locks longer and answers later.
#define AS_WAITING (AS(POOL_EXHAUSTED) | AS(LOCK_CONTENTION) | AS(DEPENDENCY_WAIT))
#define AS_BURNING (AS(CPU_SATURATION) | AS(HOT_THREAD) | AS(STALL))

static const Rule rules[CAUSE_COUNT] = {
    [OOM_KILL] = {check_oom_kill, 0,
                  "Raise the limit, or find what grows. To catch the next kill as it happens: "
                  "useq -e 'memory.oom: trace()'"},
    [DISK_ERRORS] = {check_disk_errors, 0,
                     "Read the kernel's log for the device, and move the data off it."},
    [LIMIT_REACHED] = {check_limit_reached, 0,
                       "If use only ever grows, look for a leak. Otherwise raise the limit."},
    [MEMORY_PRESSURE] = {check_memory_pressure,
                         AS(SLOW_SYNC) | AS(SMALL_IO) | AS(DISK_SATURATION) | AS_BURNING |
                             AS_WAITING,
                         "Give it more memory, or shrink what it keeps in use."},
    [CPU_THROTTLING] = {check_cpu_throttling, AS_BURNING | AS_WAITING,
                        "Raise the quota, or run fewer threads at once. More CPUs will not help."},
    [LISTEN_OVERFLOW] = {check_listen_overflow, AS(PACKET_LOSS) | AS_WAITING,
                         "Accept sooner. If connections come in bursts, raise listen()'s backlog "
                         "and net.core.somaxconn."},
    [PACKET_LOSS] = {check_packet_loss, AS_WAITING,
                     "To see whether this host drops them: "
                     "useq -d 5s -e 'net.drop: count() by reason, dev'"},
    [PROCESS_CHURN] = {check_process_churn, AS(SMALL_IO) | AS_BURNING | AS_WAITING,
                       "Do the work in one process, or give each new one more to do."},
    [SLOW_SYNC] = {check_slow_sync, AS(SMALL_IO) | AS(DISK_SATURATION) | AS_WAITING,
                   "Sync once for many writes, or move the file to a device that flushes faster."},
    [SMALL_IO] = {check_small_io, AS(DISK_SATURATION) | AS_BURNING | AS_WAITING,
                  "Buffer the data, and move it in fewer, larger calls."},
    [DISK_SATURATION] = {check_disk_saturation, AS_WAITING,
                         "Limit or move that load (io.max, ionice), or use a faster device."},
    [CPU_SATURATION] = {check_cpu_saturation, AS(HOT_THREAD) | AS_WAITING,
                        "Limit or move that load (nice, cpu.weight), or allow it more CPUs."},
    [LOCK_CONTENTION] = {check_lock_contention, 0,
                         "Hold the lock for less time, or split it. More threads will not help."},
    [STOPPED] = {check_delays, 0,
                 "Resume it with kill -CONT, detach its debugger or thaw its cgroup, and find what "
                 "stopped it."},
    [DEADLOCK] = {check_delays, 0,
                  "Restart it. Then take the locks, or make the calls, in one order everywhere."},
    [GC_PAUSE] =
        {check_delays, AS_BURNING | AS_WAITING,
         "Allocate less, give the heap more room, or use a collector with shorter pauses."},
    [DATABASE_LOCK] = {check_delays, AS_WAITING,
                       "Commit sooner, and do no other work inside that transaction."},
    [SLOW_DNS] = {check_delays, AS_WAITING, "Mend or replace that resolver, or cache its answers."},
    [RETRY_STORM] =
        {check_retry_storm, AS(SMALL_IO) | AS_BURNING | AS_WAITING,
         "Mend the server. Make the client wait longer after each failure, and give up."},
    [BUSY_POLLING] =
        {check_busy_polling, AS(SMALL_IO) | AS(INTERPRETER_LOCK) | AS_BURNING,
         "Use a call that blocks until there is something to do, or wait between tries."},
    [DELAYED_ACK] = {check_delays, AS_WAITING,
                     "Send each message in one write, or set TCP_NODELAY on the socket."},
    [SLOW_STATEMENT] = {check_delays, 0,
                        "Make it cheaper, with an index or less work, or run it less often."},
    [POOL_EXHAUSTED] = {check_delays, 0,
                        "Make the pool larger, or hold each member for less time."},
    [INTERPRETER_LOCK] = {check_interpreter_lock, AS(HOT_THREAD),
                          "Move that work to another process. More threads will not help."},
    [BACK_PRESSURE] =
        {check_delays, 0,
         "Make the reader faster, or let the writer drop or buffer what it cannot send."},
    [STALL] = {check_delays, 0, "Move that work off the loop, or do it in small parts."},
    [HOT_THREAD] = {check_delays, 0,
                    "Make that code cheaper, or spread it over more threads or processes."},
    [DEPENDENCY_WAIT] =
        {check_delays, 0,
         "Make the end of the chain faster, ask it less often, or stop waiting for it."},
    [MEMORY_LEAK] =
        {check_memory_leak, 0,
         "A longer -d tells a leak from a cache that is filling. To see what is never freed: "
         "useq -p PID -d 10s -e 'heap: sum(bytes) by stack where live top 3'"},
    [DESCRIPTOR_LEAK] = {check_descriptor_leak, 0, "Close each one, on the paths that fail too."},
    [THREAD_LEAK] = {check_thread_leak, 0, "End each thread when its work is done, or use a pool."},
    [NO_CAUSE] = {check_none, 0, NULL},
};

typedef struct {
    Cause cause;
    RuleContext context;
} Judged;

typedef VEC(Judged) AllJudged;

// A cause counts for as much as its worst symptom, and so comes before it. What a chain has led to
// is known not to be the symptom of another process's trouble, unless it only ends in a wait.
static void inherit_severities(AllJudged *all) {
    for (Judged *each = all->items + all->count; each-- > all->items;) {
        RuleContext *context = &each->context;
        bool spreads = context->severity >= SEVERITY_THAT_SPREADS && !context->is_from_chain;
        vec_each (later, all)
            if (context->severity > 0 && rules[each->cause].symptoms & AS(later->cause) &&
                (context->finding.pid == later->context.finding.pid ||
                 (spreads && (!later->context.is_from_chain || later->cause == CPU_SATURATION ||
                              later->cause == DEPENDENCY_WAIT))))
                context->severity = fmax(context->severity, later->context.severity);
    }
}

// Null when none is left.
static Judged *worst_of(const AllJudged *all) {
    Judged *worst = NULL;
    vec_each (each, all)
        if (each->context.severity > (worst ? worst->context.severity : 0))
            worst = each;
    return worst;
}

static void add_finding(RuleResults *results, Judged *judged) {
    RuleContext *context = &judged->context;
    Finding finding = context->finding;
    finding.cause = cause_names[judged->cause];
    finding.rank = (unsigned)results->findings.count + 1;
    finding.advice = finding.advice ? finding.advice : rules[judged->cause].advice;
    if (judged->cause == PROCESS_CHURN && finding.comm && is_database(finding.comm))
        finding.advice =
            "It starts one for each connection, so make its clients keep theirs in a pool.";
    if (finding.rank == 1)
        results->histograms = context->histograms;
    vec_push(context->arena, &results->findings, finding);
    context->severity = 0;
}

// Whether its requests, or those of a worker like it, wait for something that never comes.
static bool has_stuck_requests(const RuleContext *context, const Process *process) {
    const Delays *delays = context->delays;
    if (!delays || !process)
        return false;
    vec_each (delay, &delays->all) {
        vec_each (link, &delay->example.chain) {
            const Process *waiter = process_table_find(&context->snapshot->processes, link->pid);
            if (delay->is_certain && delay->example.victim->is_unfinished && waiter &&
                (waiter == process || processes_are_alike(waiter, process)))
                return true;
        }
    }
    return false;
}

// A process that is slow for one reason is also found computing, idle and late to answer.
static bool is_aside(const RuleResults *results, const Judged *judged) {
    Cause cause = judged->cause;
    // Nor is the same trouble, seen at another link or in a process that has gone, a second one.
    const Process *culprit =
        process_table_find(&judged->context.snapshot->processes, judged->context.finding.pid);
    if (judged->context.is_minor &&
        vec_any(finding, &results->findings,
                (equal(finding->cause, cause_names[cause]) || cause == DEPENDENCY_WAIT) &&
                    (!culprit || !culprit->is_present ||
                     vec_any(link, &finding->chain, link->pid == culprit->pid))))
        return true;
    // Requests that are stuck pile up, with all that they hold.
    if (cause >= MEMORY_LEAK && has_stuck_requests(&judged->context, culprit))
        return true;
    if ((cause >= MEMORY_LEAK || cause == LOCK_CONTENTION) &&
        equal(results->findings.items[0].cause, cause_names[DEADLOCK]))
        return true;
    return judged->context.is_from_chain &&
           (cause == HOT_THREAD || cause == DEPENDENCY_WAIT || cause == STALL ||
            cause == SMALL_IO || judged->context.is_minor) &&
           vec_any(finding, &results->findings, finding->pid == judged->context.finding.pid);
}

// The count of waits on futexes cannot tell a lock from a pool, or from the wait for a holder that
// is itself held up.
static bool is_lock_explained(const Delays *delays, int pid) {
    return delays && vec_any(delay, &delays->all,
                             delay->is_certain &&
                                 (delay->example.root.pid == pid ||
                                  vec_any(link, &delay->example.chain,
                                          link->pid == pid &&
                                              equals_one_of(link->on, "futex", "file-lock"))));
}

// A rule that reads counters knows more about a resource, and a delay knows whom it holds up.
static void add_delay(AllJudged *all, const RuleContext *blank, Cause cause, RuleContext *counted) {
    bool has_reported = false;
    for (size_t i = 0; blank->delays && i < blank->delays->all.count; i++) {
        const Delay *delay = &blank->delays->all.items[i];
        if (delay->cause != cause)
            continue;
        if (counted->finding.summary && !has_reported) {
            if (delay->is_certain)
                add_delay_evidence(counted, delay);
            counted->severity = fmax(counted->severity, severity_of_delay(delay));
        } else if (delay->is_certain) {
            Judged judged = {cause, *blank};
            report_delay(&judged.context, delay);
            judged.context.is_from_chain = true;
            judged.context.is_minor = delay->time < MINOR_SHARE * blank->delays->all.items[0].time;
            vec_push(blank->arena, all, judged);
            counted->ruled_out.text = NULL;
            counted->is_decided = true;
        } else if (!has_reported) {
            counted->finding.pid = delay->example.root.pid;
            near_miss(counted, "%s, which cost up to %s", describe_delay(counted, delay),
                      amount(counted, delay->longest, UNIT_DURATION));
        }
        has_reported = true;
    }
}

// Tracing requests by protocol costs the most, and is of no use without sockets.
static void request_lasting_steps(RuleContext *context) {
    const Snapshot *snapshot = context->snapshot;
    request_step(context, STEP_PERIODS, 0);
    request_step(context, STEP_EXCHANGES, 0);
    bool has_traffic = (!has_target(snapshot) || snapshot->target->kind == TARGET_COMMAND) &&
                       vec_any(network, &snapshot->networks, network->count[TRAFFIC_SENT] > 0);
    vec_each (process, &snapshot->processes.all)
        has_traffic = has_traffic ||
                      ((*process)->is_target && (*process)->is_present &&
                       vec_any(file, descriptors_held_by(context, (*process)->pid), file->socket));
    if (context->delays && context->delays->parked_pid)
        request_step(context, STEP_GOROUTINES, context->delays->parked_pid);
    if (has_traffic)
        request_step(context, STEP_REQUESTS, 0);
}

// Those that rest on one command are printed above it together.
static Evidences grouped_by_command(Arena *arena, Evidences all) {
    Evidences grouped = {0};
    vec_each (first, &all) {
        const char *command = first->query;
        if (!command && first->text)
            vec_push(arena, &grouped, *first);
        vec_each (other, &all) {
            if (command && other->query && equal(other->query, command)) {
                vec_push(arena, &grouped, *other);
                *other = (Evidence){0};
            }
        }
    }
    return grouped;
}

RuleResults run_rules(const Snapshot *snapshot, Arena *arena) {
    RuleResults results = {0};
    RuleContext blank = {snapshot, arena, results.requests,
                         .missing_lookups = &results.missing_lookups};
    blank.delays = find_delays(&blank);
    request_lasting_steps(&blank);
    AllJudged all = {0}, near = {0};
    Evidences ruled_out = {0};
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++) {
        RuleContext context = blank;
        rules[cause].check(&context);
        if ((cause == LOCK_CONTENTION || cause == INTERPRETER_LOCK) && context.finding.summary &&
            is_lock_explained(blank.delays, context.finding.pid)) {
            context = blank;
            context.is_decided = true;
        }
        // Counters measure it by the thread, and many threads do not make one cause more urgent.
        if (context.severity < SEVERITY_OF_FAILURE)
            context.severity = fmin(context.severity, 1);
        add_delay(&all, &blank, cause, &context);
        context.ruled_out.cause = cause_names[cause];
        if (context.finding.summary)
            vec_push(arena, &all, (Judged){cause, context});
        else if (context.ruled_out.text && context.is_near_miss)
            vec_push(arena, &near, (Judged){cause, context});
        else if (context.ruled_out.text)
            vec_push(arena, &ruled_out, context.ruled_out);
        else if (!context.is_decided)
            vec_push(arena, &results.undecided, cause_names[cause]);
    }
    inherit_severities(&all);
    // A shortage of CPUs may do a target no harm.
    results.has_answer = vec_any(each, &all,
                                 each->context.severity >= SEVERITY_THAT_SPREADS &&
                                     (each->cause != CPU_SATURATION || !has_target(snapshot)) &&
                                     each->cause < POOL_EXHAUSTED);
    add_finding(&results, worst_of(&all) ? worst_of(&all) : &vec_last(&all));
    for (Judged *next; (next = worst_of(&all));)
        if (is_aside(&results, next))
            next->context.severity = 0;
        else
            add_finding(&results, next);
    vec_each (miss, &near)
        if (!miss->context.finding.pid ||
            !vec_any(finding, &results.findings, finding->pid == miss->context.finding.pid))
            vec_push(arena, &results.near_misses,
                     arena_printf(arena, "Near miss, %s: %s.", cause_names[miss->cause],
                                  miss->context.ruled_out.text));
    Finding *first = results.findings.items;
    first->ruled_out = grouped_by_command(arena, ruled_out);
    if (results.undecided.count && equal(first->cause, cause_names[NO_CAUSE]))
        first->summary = "found nothing wrong in what could be examined";
    return results;
}
