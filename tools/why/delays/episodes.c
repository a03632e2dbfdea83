#include "tools/why/delays/episodes.h"

#include "tools/why/delays/runtimes.h"

// Nobody complains of less.
#define SLOW_EXCHANGE (10 * MILLISECOND)
#define SLOW_DISK_WAIT (100 * MILLISECOND)
#define SHORTEST_STALL (100 * MILLISECOND)
// A thread that wakes this often, and is idle for this share of its time, is a loop with a pace.
#define LOOP_WAKEUPS 8
#define LOOP_IDLE 0.4
#define CONTESTED_SHARE 0.1
#define HOT_SHARE 0.75

static double seconds_of(const SpanIndex *index) {
    return (double)(index->until - index->began) / NANOSECONDS_PER_SECOND;
}

static bool is_asked_about(const SpanIndex *index, int pid) {
    const Process *process = process_table_find(&index->snapshot->processes, pid);
    return process ? is_in_scope(index->snapshot, process) : !has_target(index->snapshot);
}

// What a server does between requests keeps nobody waiting.
static bool is_server(const SpanIndex *index, const ProcessLog *process) {
    return (double)process->served_count >= seconds_of(index) / 2;
}

static bool is_victim(const SpanIndex *index, const TracedSpan *exchange) {
    if (span_length(exchange) < SLOW_EXCHANGE || !is_asked_about(index, exchange->pid))
        return false;
    if (equal(exchange->role, "client"))
        return !is_server(index, index_process(index, exchange->pid)) &&
               (has_target(index->snapshot) || !exchange->is_unfinished);
    // Otherwise it is reached from its client's side.
    const TracedSpan *client = index_other_end(index, exchange, "client");
    client = client ? client : index_other_end(index, exchange, "more");
    return !equal(exchange->role, "more") && !(client && is_asked_about(index, client->pid));
}

static bool is_in_slow_exchange(const SpanList *exchanges, uint64_t time) {
    size_t place = vec_bisect(each, exchanges, (*each)->until < time);
    return place < exchanges->count && exchanges->items[place]->began <= time &&
           span_length(exchanges->items[place]) >= SLOW_EXCHANGE;
}

// A lock of Python's looks like an idle worker's queue, which only the `locks` step tells
// apart.
static bool is_contested(const SpanIndex *index, const ThreadPeriod *period) {
    const TracedSpan *wait = period->ending;
    if (wait->is_owed)
        return true;
    if (wait->peer_tid)
        return vec_any(row, index->snapshot->step_results[STEP_LOCKS].rows,
                       row->pid == wait->pid && row->threads > CONTESTED_SHARE &&
                           equal(row->place, wait->symbol));
    const ProcessLog *process = index_process(index, wait->pid);
    return wait->is_unfinished && period->whole_wait * 2 > index->until - index->began &&
           vec_any(other, &process->threads,
                   (*other)->periods.count && vec_last(&(*other)->periods).span->id != wait->id &&
                       vec_last(&(*other)->periods).whole_wait * 2 > period->whole_wait &&
                       is_lock_wait(index, vec_last(&(*other)->periods).span));
}

static bool is_hot(const SpanIndex *index, const ThreadLog *thread) {
    return thread && thread_busy_time(thread, index->began, index->until) >=
                         HOT_SHARE * (double)(index->until - index->began);
}

// One thread that waits for a busy one may be its logger. Several are held up by it.
static bool queues_for_hot_thread(const SpanIndex *index, const TracedSpan *wait, Table *known) {
    enum { FEWEST_WAITERS = 2, FEWEST_WAITS = 5 };
    const bool *answer = table_find(known, &wait->peer_tid, sizeof wait->peer_tid);
    if (answer)
        return *answer;
    size_t waiters = 0;
    if (is_hot(index, index_thread(index, wait->peer_tid))) {
        vec_each (thread, &index_process(index, wait->pid)->threads) {
            size_t waits = 0;
            vec_each (period, &(*thread)->periods)
                waits += period->span->peer_tid == wait->peer_tid &&
                         !is_interpreter_lock(period->span->symbol) &&
                         !is_runtime_thread(index, period->span);
            waiters += waits >= FEWEST_WAITS;
        }
    }
    answer = arena_dup(index->arena, &(bool){waiters >= FEWEST_WAITERS});
    table_put(index->arena, known, &wait->peer_tid, sizeof wait->peer_tid, answer);
    return *answer;
}

typedef struct {
    const SpanIndex *index;
    Episodes episodes;
    bool has_server;
    Table hot_threads;
} EpisodeSearch;

static bool is_harmful_wait(EpisodeSearch *search, const ThreadLog *thread,
                            const ThreadPeriod *period) {
    const SpanIndex *index = search->index;
    const TracedSpan *wait = period->span;
    uint64_t middle = wait->turned + (wait->until - wait->turned) / 2;
    bool has_a_target = has_target(index->snapshot);
    if (!*wait->on || is_in_slow_exchange(&thread->served, middle) ||
        (!thread->has_event_loop && !wait->is_sending &&
         is_in_slow_exchange(&thread->asked, middle)))
        return false;
    if (equal(wait->on, "stopped"))
        return has_a_target && thread->tid == thread->process->threads.items[0]->tid;
    if (wait->is_sending)
        return wait->is_owed && (has_a_target || !period->ending->is_unfinished);
    // The trace of exchanges misses those that are older than it, or that come after its end.
    if (equals_one_of(wait->on, "tcp", "unix", "udp"))
        return wait->is_owed && has_a_target && period->whole_wait >= SLOW_EXCHANGE &&
               (!is_server(index, thread->process) ||
                middle > index->snapshot->step_results[STEP_EXCHANGES].until);
    if (equals_one_of(wait->on, "disk", "memory"))
        return has_a_target && !search->has_server && period->whole_wait >= SLOW_DISK_WAIT;
    if (!equals_one_of(wait->on, "futex", "file-lock") || is_runtime_thread(index, wait))
        return false;
    if (is_collecting(index, period->ending))
        return has_a_target && !search->has_server && thread->wakeups > LOOP_WAKEUPS;
    return (is_lock_wait(index, wait) && is_contested(index, period)) ||
           (wait->peer_tid && !is_interpreter_lock(wait->symbol) &&
            queues_for_hot_thread(index, wait, &search->hot_threads));
}

static bool is_paced_loop(const SpanIndex *index, const ThreadLog *thread) {
    return has_target(index->snapshot) && !thread->process->moves_tasks &&
           (double)thread->wakeups >= LOOP_WAKEUPS * seconds_of(index) &&
           (thread->has_event_loop ||
            (double)thread->idle >= LOOP_IDLE * (double)(index->until - index->began));
}

// Samples with no wakeup between them are one stretch of work.
static void add_stalls(EpisodeSearch *search, const ThreadLog *thread) {
    const SpanIndex *index = search->index;
    uint64_t watched = index->snapshot->step_results[STEP_EXCHANGES].until, total = 0;
    Episodes stalls = {0};
    const ThreadPeriod *periods = thread->periods.items;
    for (size_t first = 0, end = 0; first < thread->periods.count; first = ++end) {
        while (end < thread->periods.count && !*periods[end].span->on &&
               !periods[end].span->wakeups)
            end++;
        const TracedSpan *span = periods[first].span;
        Episode stall = {.span = span, span->began, end > first ? periods[end - 1].span->until : 0};
        if (stall.until < stall.from + SHORTEST_STALL || is_runtime_thread(index, span) ||
            (search->has_server && (stall.until < watched || !thread->has_event_loop)))
            continue;
        vec_push(index->arena, &stalls, stall);
        total += stall.until - stall.from;
    }
    // A thread that mostly works like this is busy, and not stalled.
    vec_each (stall, &stalls)
        if (2 * total < index->until - index->began)
            vec_push(index->arena, &search->episodes, *stall);
}

// An event loop whose clients are all stuck makes no event at all.
static void add_unanswered(EpisodeSearch *search, const RuleContext *context,
                           const Process *process) {
    enum { MAX_SOCKETS = 16 };
    const SpanIndex *index = search->index;
    const Network *network = network_of_process(context, process->pid);
    const ProcessLog *log = index_process(index, process->pid);
    if (!network || !log ||
        !(log->moves_tasks || vec_any(thread, &log->threads, (*thread)->has_event_loop)))
        return;
    size_t count = 0;
    vec_each (socket, tcp_sockets_in(context, network)) {
        if (!socket->is_client || !socket->is_unanswered ||
            socket->since_sending < (double)(index->until - index->began) ||
            !holds_socket(context, process, network, socket) || count++ >= MAX_SOCKETS)
            continue;
        TracedSpan *span = arena_make(index->arena, TracedSpan, EMPTY_SPAN);
        span->pid = process->pid;
        span->comm = process->comm;
        span->began = span->turned = index->began;
        span->until = index->until;
        span->is_unfinished = true;
        span->role = "client";
        span->on = "tcp";
        span->object = socket->raddr;
        span->port = socket->rport;
        span->id = socket->inode;
        vec_push(index->arena, &search->episodes, (Episode){span, span->began, span->until, true});
    }
}

Episodes find_episodes(const RuleContext *context, const SpanIndex *index) {
    EpisodeSearch search = {.index = index};
    vec_each (exchange, &index->snapshot->step_results[STEP_EXCHANGES].spans)
        if (index_process(index, exchange->pid) && exchange->began <= exchange->until &&
            is_victim(index, exchange))
            vec_push(index->arena, &search.episodes,
                     (Episode){.span = exchange, exchange->began, exchange->until});
    vec_each (thread, &index->threads)
        search.has_server |=
            is_asked_about(index, (*thread)->process->pid) && is_server(index, (*thread)->process);
    vec_each (thread, &index->threads) {
        if (!is_asked_about(index, (*thread)->process->pid))
            continue;
        vec_each (period, &(*thread)->periods)
            if (is_harmful_wait(&search, *thread, period))
                vec_push(
                    index->arena, &search.episodes,
                    (Episode){.span = period->span, period->span->turned, period->span->until});
        if (is_paced_loop(index, *thread))
            add_stalls(&search, *thread);
    }
    vec_each (process, &index->snapshot->processes.all)
        if (has_target(index->snapshot) && is_relevant(index->snapshot, *process))
            add_unanswered(&search, context, *process);
    return search.episodes;
}
