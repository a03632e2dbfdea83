// Puts a delay into words: what its root is, whom it held up, and the commands that show both.
#include <string.h>

#include "tools/why/delays/runtimes.h"
#include "tools/why/rules.h"

// Beyond this many, it does not come and go.
#define MAX_OCCASIONS 40
#define MUCH_LARGER 1.5

enum { FRAMES_INSIDE_FUNCTION = 2 };

typedef struct {
    RuleContext *context;
    const SpanIndex *index;
    const Delay *delay;
    const Example *example;
    const char *culprit, *object, *function, *request;
} Wording;

// " in checkout (shop.py)", or "".
static const char *clause(const Wording *wording, const char *before, const char *text) {
    return text && *text ? arena_printf(wording->context->arena, " %s %s", before, text) : "";
}

static const char *request_name(Arena *arena, const TracedSpan *request) {
    if (!request || !*request->object)
        return NULL;
    return equal(request->on, "sql") ? arena_printf(arena, "\"%s\"", request->object)
           : equal(request->on, "http")
               ? arena_printf(arena, "%s %s", request->call, request->object)
               : request->object;
}

// What the last thread of the chain does: "sleeps in rotate (log.py)".
static const char *activity_of(const Wording *wording) {
    const Example *example = wording->example;
    const TracedSpan *span = example->span;
    Arena *arena = wording->context->arena;
    const char *where = clause(wording, "in", wording->function);
    if (example->root.cause == GC_PAUSE)
        return "collects garbage";
    if (example->end <= END_RUNNABLE)
        return arena_printf(arena,
                            example->root.cause < SLOW_STATEMENT && example->end == END_RUNNABLE
                                ? "waits for a CPU"
                                : "computes%s",
                            where);
    if (example->end == END_IDLE && span && span->peer_pid && span->peer_pid != span->pid &&
        example->root.cause == DATABASE_LOCK)
        return arena_printf(arena, "waits for its client, %s",
                            name_of(wording->context, span->peer_pid, span->peer));
    if (is_blocking_spawn(wording->index, span))
        return arena_printf(arena, "waits for a child%s", where);
    if (span && is_database_lock_wait(wording->index, span))
        return "waits for the lock";
    if (example->end == END_IDLE || !span)
        return "is idle";
    if (is_sleep(wording->index, span))
        return arena_printf(arena, "sleeps%s", where);
    return arena_printf(arena, "waits on %s%s", span->on, where);
}

static const char *doing(const Wording *wording, const char *lead) {
    const Example *example = wording->example;
    bool is_own = example->end != END_OUTSIDE && example->chain.count &&
                  vec_last(&example->chain).pid == example->root.pid;
    return is_own ? arena_printf(wording->context->arena, "%s %s", lead, activity_of(wording)) : "";
}

static const char *dependency_summary(const Wording *wording) {
    Arena *arena = wording->context->arena;
    const Example *example = wording->example;
    const TracedSpan *subject = example->root.subject;
    if (subject && example->root.pid == subject->pid && example->end == END_OUTSIDE)
        return arena_printf(arena, "%s waits for %s, which is not on this machine",
                            wording->culprit, wording->object ? wording->object : "a peer");
    return arena_printf(arena, "%s is slow to answer%s%s", wording->culprit,
                        wording->request ? clause(wording, "", wording->request) + 1 : "",
                        doing(wording, ": it"));
}

static const char *lock_summary(const Wording *wording) {
    Arena *arena = wording->context->arena;
    const TracedSpan *wait = wording->example->root.subject;
    const char *lock =
        equal(wait->on, "file-lock")
            ? arena_printf(arena, "a lock on %s", wording->object ? wording->object : "a file")
            : "a lock";
    const char *waiter = index_stack(wording->index, wait)->function;
    if (wait == wording->example->span)
        return arena_printf(arena, "%s waits for %s%s", wording->culprit, lock,
                            clause(wording, "in", waiter));
    return arena_printf(arena, "%s holds %s%s, and %s waits for it%s", wording->culprit, lock,
                        doing(wording, " while it"),
                        wait->pid == wording->example->root.pid
                            ? "another thread"
                            : name_of(wording->context, wait->pid, wait->comm),
                        clause(wording, "in", waiter));
}

static const char *pool_summary(const Wording *wording) {
    const Example *example = wording->example;
    const TracedSpan *subject = example->root.subject;
    bool is_of_workers = equal(subject->role, "server") || subject->pid != example->root.pid;
    return arena_printf(wording->context->arena, "%s has too few %s, so requests queue for one%s%s",
                        wording->culprit,
                        is_of_workers ? "workers" : "connections, permits or threads",
                        clause(wording, "in", index_stack(wording->index, subject)->function),
                        example->root.request ? clause(wording, "behind", wording->request)
                                              : doing(wording, " while each"));
}

// The statement that a lock's holder was running for most of the wait, or null.
static const TracedSpan *statement_of_holder(const Wording *wording) {
    const Root *root = &wording->example->root;
    const TracedSpan *wait = root->subject;
    const ProcessLog *holder = root->cause == DATABASE_LOCK && root->pid != wait->pid
                                   ? index_process(wording->index, root->pid)
                                   : NULL;
    for (size_t i = 0; holder && i < holder->served.count; i++) {
        const TracedSpan *served = holder->served.items[i];
        if (2 * time_in_common(served->began, served->until, wait->began, wait->until) >
            span_length(wait))
            return index_request_of(wording->index, served);
    }
    return NULL;
}

static const char *database_lock_summary(const Wording *wording, const char *waiter) {
    RuleContext *context = wording->context;
    const Root *root = &wording->example->root;
    const char *statement = request_name(context->arena, statement_of_holder(wording));
    if (statement || wording->example->end == END_RUNNING)
        context->finding.advice = "Make the holder's statement shorter, run it at a quieter time, "
                                  "or use a form of it that takes a weaker lock.";
    if (root->subject->peer_pid)
        return arena_printf(
            context->arena, "%s waits for a lock that %s holds%s", waiter, wording->culprit,
            statement ? clause(wording, "while it runs", statement) : doing(wording, " while it"));
    context->finding.advice =
        "Ask the database who holds it, as with pg_blocking_pids(), and end that transaction.";
    return arena_printf(context->arena, "%s waits for a lock that was not released%s", waiter,
                        root->pid == root->subject->pid
                            ? ""
                            : arena_printf(context->arena,
                                           ". %s has the only other open transaction",
                                           wording->culprit));
}

static const char *summary_of(const Wording *wording) {
    RuleContext *context = wording->context;
    Arena *arena = context->arena;
    const Root *root = &wording->example->root;
    const char *who = wording->culprit, *where = clause(wording, "in", wording->function);
    const char *waiter =
        root->subject ? name_of(context, root->subject->pid, root->subject->comm) : "";
    if (root->goroutines)
        return arena_printf(arena, "goroutines of %s wait for a %s%s%s", who,
                            goroutines_wait_on(root), where,
                            root->cause == DEADLOCK ? ", which is never released" : "");
    switch (root->cause) {
    case PROCESS_CHURN:
        return arena_printf(arena, "%s starts short-lived processes, and waits for them", who);
    case SMALL_IO:
        if (!root->subject)
            return arena_printf(arena, "%s reads or writes a few bytes at a time%s%s", who, where,
                                clause(wording, "for", wording->request));
        context->finding.advice =
            "Ask for many things in one request, or send the requests together.";
        return arena_printf(arena, "%s makes many short round trips%s%s%s", who,
                            clause(wording, "to", wording->object), where,
                            clause(wording, "for", wording->request));
    case STOPPED:
        return arena_printf(arena, "%s is stopped or frozen", who);
    case DEADLOCK:
        return arena_printf(arena,
                            wording->example->cycle.count == 1 ? "%s waits for itself"
                            : wording->example->cycle.count
                                ? "threads wait for each other, among them one of %s"
                                : "threads of %s seem to wait for each other",
                            who);
    case MEMORY_PRESSURE:
        return arena_printf(arena, "%s waits for memory%s", who, where);
    case CPU_THROTTLING:
        return arena_printf(arena, "%s uses up its CPU quota, and is paused", who);
    case GC_PAUSE:
        return arena_printf(arena, "%s pauses to collect garbage", who);
    case DATABASE_LOCK:
        return database_lock_summary(wording, wording->request ? wording->request : waiter);
    case SLOW_DNS:
        return arena_printf(arena, "%s waits for DNS%s%s%s", waiter,
                            clause(wording, "to look up", wording->request),
                            clause(wording, "at", wording->object),
                            root->pid == root->subject->pid ? "" : clause(wording, "from", who));
    case DELAYED_ACK:
        return arena_printf(arena,
                            "%s sends a message in parts, and TCP holds the last until the "
                            "peer's delayed ACK%s",
                            who, clause(wording, "on", wording->object));
    case SLOW_SYNC:
        return arena_printf(arena, "%s waits for its writes%s to be made durable%s", who,
                            clause(wording, "to", wording->object), where);
    case DISK_SATURATION:
        return arena_printf(arena, "%s waits for a disk%s%s", who,
                            clause(wording, "to read or write", wording->object), where);
    case CPU_SATURATION:
        return arena_printf(arena, "%s takes the CPU that %s waits for",
                            root->pid ? who : "a process in another PID namespace", waiter);
    case SLOW_STATEMENT:
        return arena_printf(arena, "%s is slow to run %s", who,
                            wording->request ? wording->request : "a statement or a command");
    case POOL_EXHAUSTED:
        return pool_summary(wording);
    case INTERPRETER_LOCK:
        return arena_printf(arena, "threads of %s wait for Python's interpreter lock%s", who,
                            doing(wording, " while one"));
    case LOCK_CONTENTION:
        return lock_summary(wording);
    case BACK_PRESSURE:
        return root->pid == root->subject->pid && wording->example->end == END_OUTSIDE
                   ? arena_printf(arena, "%s waits to send, since its peer reads too slowly", who)
                   : arena_printf(arena, "%s reads too slowly, so %s waits to write%s", who, waiter,
                                  doing(wording, ". The reader"));
    case STALL:
        if (root->subject)
            return arena_printf(
                arena, "the event loop of %s does nothing else while it waits on %s%s%s", who,
                root->subject->on, clause(wording, "for", wording->object),
                clause(wording, "in", index_stack(wording->index, root->subject)->function));
        return arena_printf(arena, "%s does nothing else while it %s%s", who, activity_of(wording),
                            clause(wording, "for", wording->request));
    case HOT_THREAD:
        return arena_printf(arena, "%s keeps others waiting while it computes%s%s", who, where,
                            clause(wording, "for", wording->request));
    default:
        return dependency_summary(wording);
    }
}

// ---- Evidence

// A worker may be gone by the time that the command is run, and its siblings do the same.
static const char *command_for(const Wording *wording, int pid, const char *query) {
    const ProcessTable *processes = &wording->context->snapshot->processes;
    const Process *process = process_table_find(processes, pid);
    const Process *parent = process ? process_table_find(processes, process->parent) : NULL;
    bool is_worker = parent && equal(parent->comm, process->comm) &&
                     (parent->is_target || parent->is_dependency || is_database(parent->comm));
    process = is_worker ? parent : process;
    return command_on_process(wording->context, process, query);
}

static const char *query_of_victims(const Wording *wording) {
    const TracedSpan *victim = wording->example->victim;
    const TracedSpan *request = *victim->role ? index_request_of(wording->index, victim) : NULL;
    const char *key = !request                      ? NULL
                      : equal(request->on, "http")  ? "route"
                      : equal(request->on, "sql")   ? "statement"
                      : equal(request->on, "redis") ? "command"
                                                    : "name";
    if (key)
        return arena_printf(
            wording->context->arena,
            "%s: max(latency), p50(latency), count() by %s where role == \"%s\" top 5", request->on,
            key, request->role);
    if (*victim->role && equal(victim->on, "tcp") && !victim->is_unfinished)
        return "tcp.reply: max(latency), p50(latency), count() by comm, role top 5";
    if (!*victim->on)
        return "oncpu.burst: max(latency), p50(latency), count() by comm top 5";
    return victim->is_owed || *victim->role
               ? "offcpu: sum(latency), max(latency) by comm, on, object where owed top 5"
               : "offcpu: sum(latency), max(latency) by comm, on, object, waker top 5";
}

static void add_victim_evidence(const Wording *wording) {
    RuleContext *context = wording->context;
    const Delay *delay = wording->delay;
    const TracedSpan *victim = wording->example->victim;
    const char *command = command_for(wording, victim->pid, query_of_victims(wording));
    const char *name = comm_of(context, victim->pid, victim->comm);
    if (!*victim->role) {
        add_evidence(context, command, "%s loses %s to it, up to %s at once", name,
                     figure_of_time(context, "blocked", delay->threads),
                     figure(context, "longest", delay->longest, UNIT_DURATION));
    } else {
        const char *all = delay->out_of > delay->episodes
                              ? arena_printf(context->arena, " of about %s",
                                             figure(context, "requests", delay->out_of, UNIT_NONE))
                              : "";
        add_evidence(
            context, command, "%s%s request%s %s %s lost %s to it on average, and up to %s",
            figure(context, "delayed", delay->episodes, UNIT_NONE), all,
            delay->episodes > 1 || *all ? "s" : "", equal(victim->role, "client") ? "from" : "to",
            name, figure(context, "latency", delay->mean, UNIT_DURATION),
            figure(context, "longest", delay->longest, UNIT_DURATION));
    }
    double window = (double)(wording->index->until - wording->index->began);
    if (delay->occasions > MAX_OCCASIONS ||
        (delay->out_of && 2 * delay->episodes > delay->out_of) ||
        2 * delay->occasions * delay->occasion_time > window)
        return;
    const char *length = figure(context, "lasts", delay->occasion_time, UNIT_DURATION);
    const char *seconds = figure(context, "watched", window, UNIT_DURATION);
    const char *times = figure(context, "occasions", delay->occasions, UNIT_NONE);
    if (delay->period && delay->occasions > 2)
        add_evidence(context, command, "it comes every %s and lasts %s: %s times in %s",
                     figure(context, "period", delay->period, UNIT_DURATION), length, times,
                     seconds);
    else if (delay->period)
        add_evidence(context, command, "it came twice in %s, %s apart, and lasted %s", seconds,
                     figure(context, "period", delay->period, UNIT_DURATION), length);
    else if (delay->occasions > 1)
        add_evidence(context, command, "it came %s times in %s, and lasted %s", times, seconds,
                     length);
    else
        add_evidence(context, command,
                     "it came once in %s and lasted %s; a longer -d shows how often", seconds,
                     length);
}

static const char *query_of_root(const Wording *wording) {
    const Example *example = wording->example;
    const TracedSpan *request = example->root.request;
    if (request && equal(request->on, "sql"))
        return "sql: max(latency), count() by statement where role == \"server\" top 5";
    if (request && equal(request->on, "redis"))
        return "redis: max(latency), count() by command where role == \"server\" top 5";
    if (example->end == END_RUNNABLE)
        return "cpu: sum(latency), max(latency) by comm, throttled top 5";
    if (example->end == END_RUNNING)
        return "oncpu.burst: max(latency), sum(latency) by comm, stack top 3";
    if (example->end != END_WAIT)
        return NULL;
    return arena_printf(
        wording->context->arena,
        "offcpu: sum(latency), max(latency) by comm, stack where on == \"%s\" top 3",
        example->span->on);
}

// Work is spread over many functions, so the last link alone can make a sole cause look minor.
static const char *share_of_process(RuleContext *context, const Chain *chain) {
    const ChainLink *last = &vec_last(chain), *into = last - 1;
    return into->share > MUCH_LARGER * last->share
               ? arena_printf(context->arena, "; in all, that process accounts for %s",
                              figure(context, "process_share", into->share, UNIT_SHARE))
               : "";
}

static void add_root_evidence(const Wording *wording) {
    RuleContext *context = wording->context;
    const Example *example = wording->example;
    const char *query = query_of_root(wording);
    const ChainLink *last = example->chain.count ? &vec_last(&example->chain) : NULL;
    int pid = example->root.request && example->root.cause != SLOW_DNS &&
                      equal(example->root.request->role, "server")
                  ? example->root.request->pid
              : last ? last->pid
                     : 0;
    vec_each (step, &example->cycle)
        add_evidence(context,
                     command_for(wording, example->root.pid,
                                 "offcpu: max(latency) by tid, on, object, stack where owed top 5"),
                     "%s", *step);
    if (example->root.goroutines)
        add_evidence(
            context,
            command_for(wording, pid,
                        context->snapshot->step_results[STEP_GOROUTINES]
                            .queries[!equal(goroutines_wait_on(&example->root), "mutex")]),
            "%s waits for it took %s on average",
            figure(context, "waits", example->root.goroutines->count, UNIT_NONE),
            figure(context, "latency", row_latency(example->root.goroutines), UNIT_DURATION));
    else if (example->root.cause == DEADLOCK && !example->cycle.count)
        add_evidence(context, command_for(wording, pid, query),
                     "two or more wait for locks that were never released. These locks do not "
                     "say who holds them, so the cycle is inferred");
    else if (query && last && example->chain.count > 1)
        add_evidence(context, command_for(wording, pid, query),
                     "meanwhile %s %s, which is %s of all the delay that was found%s", last->comm,
                     activity_of(wording), figure(context, "share", last->share, UNIT_SHARE),
                     share_of_process(context, &example->chain));
}

// The calls inside the user's function are the library's, and would fill the few lines shown.
static void show_users_stack(RuleContext *context, const StepRow *stack) {
    StepRow shown = *stack;
    for (size_t i = 0; i + FRAMES_INSIDE_FUNCTION + 1 < stack->stack.count; i++)
        if (equal(stack->stack.items[i], stack->function))
            shown.stack.count = i + FRAMES_INSIDE_FUNCTION + 1;
    shown.inlined = (Indexes){0};
    vec_each (place, &stack->inlined)
        if ((size_t)*place < shown.stack.count)
            vec_push(context->arena, &shown.inlined, *place);
    show_stack(context, &shown);
}

static Wording wording_of(RuleContext *context, const Delay *delay) {
    const SpanIndex *index = context->delays->index;
    const Example *example = &delay->example;
    const Root *root = &example->root;
    const TracedSpan *span = example->span;
    // Where a thread went to sleep is not where it worked.
    bool has_code = span && !is_database_lock_wait(index, span) &&
                    (example->end == END_WAIT || is_blocking_spawn(index, span) ||
                     (example->end <= END_RUNNABLE && !*span->on));
    const char *comm = root->subject && root->subject->rival_pid == root->pid ? root->subject->rival
                       : root->subject && root->subject->peer_pid == root->pid ? root->subject->peer
                       : span && span->pid == root->pid                        ? span->comm
                                                                               : NULL;
    return (Wording){context,
                     index,
                     delay,
                     example,
                     name_of(context, root->pid, comm),
                     root->subject ? object_of(context, root->subject) : NULL,
                     root->goroutines                           ? root->goroutines->function
                     : has_code && root->cause != PROCESS_CHURN ? index_stack(index, span)->function
                                                                : NULL,
                     request_name(context->arena, root->request)};
}

static void add_details(const Wording *wording) {
    RuleContext *context = wording->context;
    const Example *example = wording->example;
    const TracedSpan *subject = example->root.subject, *request = example->root.request;
    const TracedSpan *asked =
        index_request_of(wording->index, *example->victim->role ? example->victim : NULL);
    if (subject)
        add_culprit(context,
                    subject->port || equal(subject->on, "unix") ? "peer"
                    : equal(subject->on, "futex")               ? "lock"
                                                                : "file",
                    wording->object);
    if (example->root.cause == DEPENDENCY_WAIT && subject && subject->pid != example->root.pid)
        add_culprit(context, "client", name_of(context, subject->pid, subject->comm));
    if (example->root.cause == HOT_THREAD && example->span)
        add_culprit(
            context, "thread",
            arena_printf(context->arena, "%s (TID %d)", example->span->comm, example->span->tid));
    if (asked && equal(asked->on, "http"))
        add_culprit(context, "route", request_name(context->arena, asked));
    if (request && equal(request->on, "sql"))
        add_culprit(context, "statement", request->object);
    add_culprit(context, "function", wording->function);
    if (wording->function)
        show_users_stack(context, example->root.goroutines
                                      ? example->root.goroutines
                                      : index_stack(wording->index, example->span));
}

const char *describe_delay(RuleContext *context, const Delay *delay) {
    Wording wording = wording_of(context, delay);
    return summary_of(&wording);
}

void add_delay_evidence(RuleContext *context, const Delay *delay) {
    Wording wording = wording_of(context, delay);
    context->finding.chain = delay->example.chain;
    add_victim_evidence(&wording);
    add_root_evidence(&wording);
}

void report_delay(RuleContext *context, const Delay *delay) {
    Wording wording = wording_of(context, delay);
    const TracedSpan *span = delay->example.span;
    report_cause(context, severity_of_delay(delay), delay->example.root.pid,
                 span && span->pid == delay->example.root.pid ? span->comm : NULL, "%s",
                 summary_of(&wording));
    add_details(&wording);
    add_delay_evidence(context, delay);
}

double severity_of_delay(const Delay *delay) {
    return delay->cause == DEADLOCK || (delay->cause == STOPPED && delay->threads >= 1.0 / 2)
               ? SEVERITY_OF_FAILURE
               : delay->threads;
}

void check_delays(RuleContext *context) {
    if (context->delays)
        rule_out(context,
                 command_on_target(context, "offcpu: sum(latency), max(latency) by comm, "
                                            "on, object where owed top 10"),
                 "no slow request or wait led to one");
}
