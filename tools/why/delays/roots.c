#include "tools/why/delays/roots.h"

#include "tools/why/delays/runtimes.h"

// Threads wait for each other for a moment all the time.
#define SHORTEST_DEADLOCK (900 * MILLISECOND)
// A server that does nothing about a request for so long, and then answers, meant to.
#define SHORTEST_LONG_POLL (1400 * MILLISECOND)
// The end of a step is known to about this.
#define END_SLACK (100 * MILLISECOND)
#define BRIEF_LIFE (150 * MILLISECOND)
#define SLOW_STATEMENT_TIME (15 * MILLISECOND)
// No pool is large enough for many of these.
#define VERY_SLOW_STATEMENT_TIME (250 * MILLISECOND)
// A worker this busy has a queue whatever its requests are.
#define SATURATED_WORKER 0.7
#define USUAL_SHARE 0.25

// All that the rules below ask about one piece.
typedef struct {
    const RuleContext *context;
    const SpanIndex *index;
    const TracedSpan *victim;
    const WalkedPiece *piece;
    const TracedSpan *serving; // what the last thread was working on, or null
} Clues;

static const Process *process_of(const Clues *clues, int pid) {
    return process_table_find(&clues->index->snapshot->processes, pid);
}

static bool ends_in_wait(const WalkedPiece *piece, const char *on) {
    return piece->end == END_WAIT && equal(piece->span->on, on);
}

static bool ends_in_sleep(const Clues *clues) {
    return clues->piece->end == END_WAIT && is_sleep(clues->index, clues->piece->span);
}

// The last wait, or hop through one, for which the condition holds.
#define find_wait(wait, piece, ...)                                                                \
    ({                                                                                             \
        const TracedSpan *wait = (piece)->end == END_WAIT ? (piece)->span : NULL;                  \
        for (const Hop *hop_ = (piece)->path; !(wait && (__VA_ARGS__)); hop_ = hop_->before) {     \
            wait = hop_ && hop_->kind == HOP_WAIT ? hop_->span : NULL;                             \
            if (!hop_)                                                                             \
                break;                                                                             \
        }                                                                                          \
        wait;                                                                                      \
    })

// Whoever ended the wait, or failing that, whoever waited.
static int ender_of(const WalkedPiece *piece, const TracedSpan *wait) {
    const Hop *hop = path_find(each, piece->path, each->span == wait && each->to_pid);
    return hop                                                    ? hop->to_pid
           : wait->peer_pid && !starts_with(wait->call, "epoll_") ? wait->peer_pid
                                                                  : wait->pid;
}

// ---- Failures

// In a short trace, it is enough that it lasts throughout.
static uint64_t shortest_deadlock(const SpanIndex *index) {
    return clock_earlier(SHORTEST_DEADLOCK, (index->until - index->began) / 4 * 3);
}

static bool is_stuck(const SpanIndex *index, const ThreadPeriod *period) {
    return period->ending->is_unfinished && is_lock_wait(index, period->span) &&
           period->whole_wait >=
               clock_later(shortest_deadlock(index), (index->until - index->began) / 2);
}

// Java's and Python's locks do not say who holds them. Two that are never released will have to do.
static bool has_two_stuck_locks(const Clues *clues) {
    const WalkedPiece *piece = clues->piece;
    if (!ends_in_wait(piece, "futex") || !piece->period || !is_stuck(clues->index, piece->period))
        return false;
    return vec_any(other, &piece->thread->process->threads,
                   (*other)->periods.count &&
                       is_stuck(clues->index, &vec_last(&(*other)->periods)) &&
                       vec_last(&(*other)->periods).span->id != piece->span->id);
}

static Root failure_in(const Clues *clues) {
    const WalkedPiece *piece = clues->piece;
    const Process *outside = piece->end == END_OUTSIDE ? process_of(clues, piece->pid) : NULL;
    if (ends_in_wait(piece, "stopped") || (outside && outside->is_stopped))
        return (Root){.cause = STOPPED, piece->pid};
    if (piece->end == END_CYCLE) {
        // A child only does as its parent has arranged.
        const Process *own = process_of(clues, piece->pid);
        bool has_parent =
            own && path_find(hop, piece->path,
                             hop->span->pid == own->parent && equal(hop->span->on, "child"));
        bool is_lasting =
            piece->period && piece->period->whole_wait >= shortest_deadlock(clues->index);
        return (Root){.cause = is_lasting ? DEADLOCK : POOL_EXHAUSTED,
                      has_parent ? own->parent : piece->pid,
                      piece->path->span};
    }
    return (Root){
        .cause = has_two_stuck_locks(clues) ? DEADLOCK : CAUSE_COUNT, piece->pid, piece->span};
}

// ---- Faults that explain any queue behind them

// A lock that is held for the whole run is never handed over, so no trace shows its holder. That
// is named only if one session of the same database could be it.
static int only_transaction_beside(const Clues *clues, int waiter) {
    const Process *own = process_of(clues, waiter);
    int database =
        look_up(clues->context, LOOKUP_IDLE_TRANSACTION, waiter)->number / BACKEND_STATES;
    int found = 0, count = 0;
    vec_each (each, &clues->index->snapshot->processes.all) {
        const Process *other = *each;
        if (!own || other == own || !other->is_present || !processes_are_alike(other, own))
            continue;
        int number = look_up(clues->context, LOOKUP_IDLE_TRANSACTION, other->pid)->number;
        // One that has been at work all along is serving requests.
        bool is_still = number % BACKEND_STATES == BACKEND_IDLE_IN_TRANSACTION ||
                        !index_process(clues->index, other->pid) ||
                        !index_process(clues->index, other->pid)->served_count;
        if (number / BACKEND_STATES == database && number % BACKEND_STATES && is_still) {
            found = other->pid;
            count++;
        }
    }
    return count == 1 ? found : waiter;
}

static const TracedSpan *request_of_waiter(const Clues *clues, const TracedSpan *wait) {
    const ThreadLog *waiter = index_thread(clues->index, wait->tid);
    const TracedSpan *request =
        index_request_of(clues->index, thread_serving_at(waiter, clues->piece->from));
    const Hop *ask = path_find(hop, clues->piece->path, hop->kind == HOP_ASK);
    return request || !ask ? request : index_request_of(clues->index, ask->span);
}

static Root database_lock_in(const Clues *clues) {
    const TracedSpan *wait =
        find_wait(each, clues->piece, is_database_lock_wait(clues->index, each));
    if (!wait)
        return (Root){.cause = CAUSE_COUNT};
    int holder = ender_of(clues->piece, wait);
    return (Root){.cause = DATABASE_LOCK,
                  holder == wait->pid && wait->pid == wait->tid
                      ? only_transaction_beside(clues, holder)
                      : holder,
                  wait,
                  request_of_waiter(clues, wait)};
}

static bool is_lookup(const SpanIndex *index, const TracedSpan *span) {
    enum { DNS_PORT = 53 };
    const TracedSpan *request = *span->role ? index_request_of(index, span) : NULL;
    return span->port == DNS_PORT || (request && equal(request->on, "dns")) ||
           STACK_HAS(index_stack(index, span), "getaddrinfo", "gethostbyname*");
}

static Root slow_lookup_in(const Clues *clues) {
    const Hop *hop = path_find(each, clues->piece->path,
                               each->kind <= HOP_WAIT && is_lookup(clues->index, each->span));
    if (!hop)
        return (Root){.cause = CAUSE_COUNT};
    return (Root){.cause = SLOW_DNS,
                  hop->to_pid ? hop->to_pid : hop->span->pid,
                  hop->span,
                  hop->kind == HOP_ASK ? index_request_of(clues->index, hop->span) : NULL};
}

static Root shortage_of_cpu_in(const Clues *clues) {
    const WalkedPiece *piece = clues->piece;
    const Process *own = process_of(clues, piece->pid);
    const Process *rival = process_of(clues, piece->span->rival_pid);
    if (own && quota_of(clues->context, own))
        return (Root){.cause = CPU_THROTTLING, piece->pid};
    if ((snapshot_was_compiling(clues->index->snapshot, piece->from, piece->until) &&
         !(own && is_crowded_off_cpus(clues->context, own))) ||
        (rival && rival->is_ours))
        return (Root){.cause = NO_CAUSE};
    // A service that only competes with itself is slow for what it runs.
    bool is_own = piece->span->rival_pid == piece->pid || !*piece->span->rival ||
                  (own && rival && (processes_are_alike(own, rival) || rival->is_dependency));
    return (Root){
        .cause = is_own ? CAUSE_COUNT : CPU_SATURATION, piece->span->rival_pid, piece->span};
}

bool is_parked(const WalkedPiece *piece) {
    return piece->end == END_IDLE && piece->thread && piece->thread->process->is_go;
}

// These are traced after the rest, so all that connects them is that the waits are of a like
// length.
static bool is_like_parked(const Clues *clues, const StepRow *row) {
    return is_parked(clues->piece) && row->pid == clues->piece->pid &&
           row_latency(row) >=
               fmin((double)span_length(clues->victim) / 8, SHORTEST_DEADLOCK / 2.0);
}

// Where the goroutines that serve requests wait longest, or null.
static const StepRow *parked_handlers(const Clues *clues) {
    return vec_find(row, &clues->index->snapshot->step_results[STEP_GOROUTINES].rows[1],
                    is_like_parked(clues, row) &&
                        STACK_HAS(row, "*.ServeHTTP", "*.handleStream*") &&
                        !STACK_HAS(row, "runtime.netpollblock", "*.(*persistConn).roundTrip"));
}

static Root goroutine_wait_in(const Clues *clues) {
    const StepRows *locks = clues->index->snapshot->step_results[STEP_GOROUTINES].rows;
    const StepRow *lock = vec_find(row, locks, is_like_parked(clues, row)),
                  *parked = parked_handlers(clues);
    if (lock && (!parked || 2 * lock->threads >= parked->threads)) {
        bool was_released = vec_any(
            each, locks, equal(each->function, lock->function) && each->failures < each->count);
        return (Root){was_released ? LOCK_CONTENTION : DEADLOCK, lock->pid, .goroutines = lock};
    }
    bool is_pool = parked && STACK_HAS(parked, "runtime.chansend*", "database/sql.(*DB).conn",
                                       "*.(*Transport).getConn", "*Pool*).Get*", "*.Acquire");
    return (Root){is_pool ? POOL_EXHAUSTED : CAUSE_COUNT, clues->piece->pid, .goroutines = parked};
}

static bool is_brief(const Clues *clues, int pid) {
    const Process *process = process_of(clues, pid);
    const ProcessLog *log = index_process(clues->index, pid);
    uint64_t first = NEVER, last = 0;
    for (size_t i = 0; log && i < log->threads.count; i++) {
        const ThreadLog *thread = log->threads.items[i];
        first = thread->periods.count ? clock_earlier(first, thread->periods.items[0].span->began)
                                      : first;
        last = thread->periods.count ? clock_later(last, vec_last(&thread->periods).span->until)
                                     : last;
    }
    return pid && !(process && process->growth[HOLDING_THREADS].seconds > 1) &&
           last < clock_after(first, BRIEF_LIFE);
}

// Its work was done by a process that was started for it, and that did little else than start.
static Root churn_in(const Clues *clues) {
    const WalkedPiece *piece = clues->piece;
    const Hop *hop =
        path_find(each, piece->path, each->kind <= HOP_WAIT && !is_brief(clues, each->span->pid));
    bool is_waiting =
        piece->end == END_WAIT && !equals_one_of(piece->span->on, "child", "pipe", "other");
    if (!hop || is_waiting || !is_brief(clues, piece->pid) ||
        !(equals_one_of(hop->span->on, "child", "pipe") || piece->thread))
        return (Root){.cause = CAUSE_COUNT};
    return (Root){PROCESS_CHURN, hop->span->pid, .subject = NULL};
}

static Root named_fault_in(const Clues *clues) {
    const WalkedPiece *piece = clues->piece;
    Root root = database_lock_in(clues);
    root = root.cause == CAUSE_COUNT ? slow_lookup_in(clues) : root;
    root = root.cause == CAUSE_COUNT ? goroutine_wait_in(clues) : root;
    if (root.cause != CAUSE_COUNT)
        return root;
    if (piece->end == END_NAGLE)
        return (Root){.cause = DELAYED_ACK, piece->pid, piece->span};
    if (piece->end == END_RUNNABLE)
        root = shortage_of_cpu_in(clues);
    if (root.cause != CAUSE_COUNT)
        return root;
    if (piece->end <= END_WAIT && is_collecting(clues->index, piece->span))
        return (Root){.cause = GC_PAUSE, piece->pid};
    if (ends_in_wait(piece, "memory"))
        return (Root){.cause = MEMORY_PRESSURE, piece->pid};
    if (ends_in_wait(piece, "disk"))
        return (Root){.cause = is_sync_call(piece->span->call) ? SLOW_SYNC : DISK_SATURATION,
                      piece->pid,
                      piece->span};
    return churn_in(clues);
}

// ---- Queues, and the ordinary work that they wait for

static uint64_t service_time(const TracedSpan *served) {
    return served->until - served->turned;
}

// Whether the last thread's work is what it always does, so that there is simply too much of it.
static bool is_usual(const Clues *clues) {
    enum { MOST_COMPARED = 200 };
    const ThreadLog *thread = clues->piece->thread;
    if (!thread || !clues->serving)
        return thread && !thread->has_event_loop && !thread->served.count;
    const ProcessLog *process = thread->process;
    double window = (double)(clues->index->until - clues->index->began), alike = 0;
    if (!thread->has_event_loop && (double)thread->serving >= SATURATED_WORKER * window)
        return true;
    size_t stride = process->served.count / MOST_COMPARED + 1;
    for (size_t i = 0; i < process->served.count; i += stride)
        alike += 2 * service_time(process->served.items[i]) >= service_time(clues->serving);
    return alike * (double)stride >= USUAL_SHARE * (double)process->served_count;
}

// A wait for a thread that is busy with another request, and has something that this one needs.
static bool is_wait_for_rival(const Clues *clues, const Hop *hop) {
    const SpanIndex *index = clues->index;
    const ThreadLog *waker = index_thread(index, hop->to_tid);
    if (hop->kind != HOP_WAIT || !equal(hop->span->on, "futex") || !waker)
        return false;
    if (thread_serving_at(waker, hop->span->until - MILLISECOND))
        return true;
    // An executor's thread, which finished the jobs of others first. One that computes is hot.
    size_t earlier =
        vec_bisect(each, &waker->released, (*each)->until + MILLISECOND < hop->span->until);
    const TracedSpan *other = earlier ? waker->released.items[earlier - 1] : NULL;
    return other && other->until > hop->span->turned && other->stack == hop->span->stack &&
           clues->piece->end > END_RUNNABLE && hop->span->stack &&
           (!hop->before || hop->before->kind != HOP_QUEUE);
}

static bool is_wait_in_pool(const SpanIndex *index, const TracedSpan *wait) {
    return equal(wait->on, "futex") &&
           STACK_HAS(index_stack(index, wait), "*Semaphore.*cquire*", "*Pool.getconn*",
                     "*Pool.get_connection*", "*Pool._do_get*", "*Pool.getConnection*",
                     "*Pool.borrowObject*");
}

static Root queue_in(const Clues *clues) {
    const WalkedPiece *piece = clues->piece;
    const TracedSpan *wait = find_wait(each, piece, is_interpreter_lock(each->symbol));
    if (wait)
        return (Root){.cause = INTERPRETER_LOCK, wait->pid, wait};
    wait = find_wait(each, piece, is_wait_in_pool(clues->index, each));
    if (wait)
        return (Root){.cause = POOL_EXHAUSTED, wait->pid, wait};
    wait = find_wait(each, piece, is_lock_wait(clues->index, each));
    if (wait)
        return (Root){.cause = LOCK_CONTENTION, ender_of(piece, wait), wait};
    wait = find_wait(each, piece, each->is_sending);
    if (wait)
        return (Root){.cause = BACK_PRESSURE, ender_of(piece, wait), wait};
    const Hop *hop =
        path_find(each, piece->path, each->kind == HOP_POOL || is_wait_for_rival(clues, each));
    if (hop)
        return (Root){.cause = POOL_EXHAUSTED, hop->span->pid, hop->span};
    // A server that is busy computing needs faster code, and not more workers.
    hop = path_find(each, piece->path, each->kind == HOP_QUEUE);
    const ThreadLog *worker = hop ? index_thread(clues->index, hop->to_tid) : NULL;
    bool is_computing = piece->end <= END_RUNNABLE && hop && piece->pid == hop->to_pid;
    if (worker && !worker->has_event_loop && !is_computing && worker->served.count)
        return (Root){.cause = POOL_EXHAUSTED, hop->to_pid, hop->span};
    return (Root){.cause = CAUSE_COUNT};
}

static Root statement_in(const Clues *clues) {
    const WalkedPiece *piece = clues->piece;
    const Hop *ask = path_find(hop, piece->path, hop->kind == HOP_ASK);
    const TracedSpan *exchange = piece->end == END_OUTSIDE && ask ? ask->span : clues->serving;
    const TracedSpan *request = index_request_of(clues->index, exchange);
    const Process *process = process_of(clues, piece->pid);
    bool is_statement = request ? equals_one_of(request->on, "sql", "redis")
                                : exchange && process && is_database(process->comm);
    if (!is_statement || service_time(exchange) < SLOW_STATEMENT_TIME)
        return (Root){.cause = CAUSE_COUNT};
    // Redis is idle while a command blocks, and whether that was seen or not, only some commands
    // do.
    bool is_blocking = request ? is_long_poll(request)
                               : piece->end == END_IDLE && !equal(process->comm, "postgres");
    return (Root){.cause = is_blocking ? NO_CAUSE : SLOW_STATEMENT,
                  piece->pid ? piece->pid : exchange->pid,
                  exchange,
                  request};
}

static double count_of_route(const Clues *clues, const TracedSpan *request) {
    double count = 0;
    vec_each (row, clues->index->snapshot->step_results[STEP_REQUESTS].rows)
        if (row->pid == request->pid && equal(row->op, "server") &&
            equal(row->place, request->object))
            count += row->count;
    return count;
}

// A poll ends when there is news, so some are short. A route that is mostly quick is no poll.
static bool is_route_held(const Clues *clues, const TracedSpan *request) {
    enum { MOST_COMPARED = 500 };
    const SpanList *requests = &index_process(clues->index, request->pid)->requests;
    double slow = 0;
    bool has_long = false;
    for (size_t i = 0; i < requests->count && i < MOST_COMPARED; i++) {
        const TracedSpan *other = requests->items[i];
        if (!equal(other->object, request->object) || !equal(other->role, "server"))
            continue;
        slow += span_length(other) >= SLOW_STATEMENT_TIME;
        has_long |= span_length(other) >= SHORTEST_LONG_POLL;
    }
    return has_long && 2 * slow >= count_of_route(clues, request);
}

// Where the route is not known.
static bool was_held_longer(const Clues *clues) {
    enum { MOST_COMPARED = 500 };
    const SpanList *served = clues->piece->thread ? &clues->piece->thread->process->served : NULL;
    for (size_t i = 0; served && i < served->count && i < MOST_COMPARED; i++)
        if (!served->items[i]->is_unfinished &&
            service_time(served->items[i]) >= SHORTEST_LONG_POLL)
            return true;
    return false;
}

static bool is_meant_to_wait(const Clues *clues) {
    const WalkedPiece *piece = clues->piece;
    const Hop *last = path_find(hop, piece->path, hop->kind == HOP_ASK || hop->span->is_owed);
    const TracedSpan *wait = last ? last->span : clues->victim;
    const Hop *queue = path_find(hop, piece->path, hop->kind == HOP_QUEUE);
    if (piece->end <= END_RUNNABLE || (piece->end == END_WAIT && piece->span->is_owed) ||
        (queue && piece->end != END_OUTSIDE && !clues->serving))
        return false;
    const TracedSpan *request = index_request_of(clues->index, clues->serving);
    if (is_long_poll(request) ||
        is_long_poll(index_request_of(clues->index, *wait->role ? wait : NULL)))
        return true;
    // A proxy passes a poll on. A request that waits for a different one is being kept waiting.
    const TracedSpan *first =
        equal(clues->victim->role, "server") ? index_request_of(clues->index, clues->victim) : NULL;
    // Nor did a client that gives up expect to wait.
    bool was_given_up =
        *wait->role && wait->is_unfinished &&
        wait->until + END_SLACK < clues->index->snapshot->step_results[STEP_EXCHANGES].until;
    if (was_given_up || piece->end == END_OUTSIDE || ends_in_sleep(clues) ||
        (first && request && !ends_with(first->object, request->object)))
        return false;
    if (wait->is_unfinished)
        return true;
    return request && equal(request->on, "http")
               ? is_route_held(clues, request)
               : wait->until - (*wait->role ? wait->began : wait->turned) >= SHORTEST_LONG_POLL ||
                     was_held_longer(clues);
}

static bool makes_tiny_calls(const Clues *clues, int pid) {
    enum { FREQUENT_CALLS = 5000, TINY_CALL = 64 };
    const Process *process = process_of(clues, pid);
    if (!process)
        return false;
    const double *done = process->done;
    double calls = done[WORK_READS] + done[WORK_WRITES];
    return calls > FREQUENT_CALLS * clues->index->snapshot->processes.seconds &&
           done[WORK_BYTES_READ] + done[WORK_BYTES_WRITTEN] < TINY_CALL * calls &&
           2 * done[WORK_SYSTEM] > done[WORK_USER];
}

// An event loop in a call that blocks, with requests queued behind it.
static const Hop *blocked_loop_in(const Clues *clues) {
    const WalkedPiece *piece = clues->piece;
    for (const Hop *hop = piece->path; hop && hop->before; hop = hop->before) {
        const ThreadLog *thread = index_thread(clues->index, hop->span->tid);
        if (hop->kind > HOP_WAIT || hop->before->kind != HOP_QUEUE || !thread ||
            !thread->has_event_loop)
            continue;
        size_t place = thread_period_after(thread, piece->from + (piece->until - piece->from) / 2);
        const TracedSpan *wait =
            place < thread->periods.count ? thread->periods.items[place].span : NULL;
        if (wait && *wait->on &&
            (!starts_with(wait->call, "epoll_") || is_blocking_spawn(clues->index, wait)))
            return hop;
    }
    return NULL;
}

static Root work_in(const Clues *clues) {
    const WalkedPiece *piece = clues->piece;
    const TracedSpan *request = index_request_of(clues->index, clues->serving);
    bool is_working = piece->end <= END_RUNNABLE;
    bool is_loop = piece->thread && piece->thread->has_event_loop;
    if (!*clues->victim->role && !*clues->victim->on)
        return (Root){.cause = STALL, piece->pid};
    const Hop *blocked = blocked_loop_in(clues);
    if (blocked)
        return (Root){STALL, blocked->span->pid, .subject = blocked->span};
    if (is_loop && (ends_in_sleep(clues) || is_blocking_spawn(clues->index, piece->span) ||
                    (is_working && !is_usual(clues))))
        return (Root){.cause = STALL, piece->pid, .request = request};
    if (is_working && makes_tiny_calls(clues, piece->pid))
        return (Root){SMALL_IO, piece->pid, .request = request};
    if (is_working)
        return (Root){.cause = HOT_THREAD, piece->pid, .request = request};
    if (piece->end == END_WAIT && piece->span->is_owed &&
        equals_one_of(piece->span->on, "tcp", "unix", "udp"))
        return (Root){SMALL_IO, piece->pid, piece->span, .request = request};
    const Hop *last = path_find(hop, piece->path, hop->kind <= HOP_WAIT);
    return (Root){.cause = DEPENDENCY_WAIT,
                  piece->pid || !last ? piece->pid : last->span->pid,
                  last ? last->span : NULL,
                  request,
                  parked_handlers(clues)};
}

static const TracedSpan *serving_in(const TracedSpan *victim, const WalkedPiece *piece) {
    const Hop *last = piece->path;
    const TracedSpan *own = !last ? victim : last->kind == HOP_ASK ? last->served : NULL;
    if (own && equal(own->role, "server") && own->pid == piece->pid &&
        (piece->end > END_RUNNABLE || !piece->thread->has_event_loop))
        return own;
    return piece->thread
               ? thread_serving_at(piece->thread, piece->from + (piece->until - piece->from) / 2)
               : NULL;
}

static Root cause_of(const WaitWalk *walk, const TracedSpan *victim, const WalkedPiece *piece) {
    Clues clues = {walk->context, walk->index, victim, piece, serving_in(victim, piece)};
    Root root = failure_in(&clues);
    root = root.cause == CAUSE_COUNT ? named_fault_in(&clues) : root;
    if (root.cause != CAUSE_COUNT)
        return root;
    Root queue = queue_in(&clues), statement = statement_in(&clues);
    if (statement.cause == SLOW_STATEMENT &&
        (queue.cause == CAUSE_COUNT ||
         service_time(statement.subject) >= VERY_SLOW_STATEMENT_TIME ||
         (queue.cause == POOL_EXHAUSTED && !is_usual(&clues))))
        return statement;
    // A stage of the target's own pipeline that works flat out is busy, and not faulty.
    const Process *reader = process_of(&clues, queue.pid);
    if (queue.cause == BACK_PRESSURE && piece->end <= END_RUNNABLE && !*victim->role &&
        is_in_scope(walk->index->snapshot, reader))
        return (Root){.cause = NO_CAUSE};
    if (queue.cause != CAUSE_COUNT &&
        (queue.cause != POOL_EXHAUSTED || equal(queue.subject->on, "futex") || is_usual(&clues))) {
        queue.request = statement.request;
        return queue;
    }
    return statement.cause == NO_CAUSE || is_meant_to_wait(&clues) ? (Root){.cause = NO_CAUSE}
                                                                   : work_in(&clues);
}

// A process that has gone cannot be mended, but the one that keeps starting its like can.
Root root_of(const WaitWalk *walk, const TracedSpan *victim, const WalkedPiece *piece) {
    enum { MOST_GENERATIONS = 8 };
    const ProcessTable *processes = &walk->index->snapshot->processes;
    Root root = cause_of(walk, victim, piece);
    const Process *culprit = process_table_find(processes, root.pid);
    for (int i = 0; culprit && !culprit->is_present && i < MOST_GENERATIONS; i++)
        culprit = culprit->growth[HOLDING_THREADS].seconds > 1
                      ? NULL
                      : process_table_find(processes, culprit->parent);
    root.pid = culprit && culprit->is_present && !culprit->is_ours && culprit->pid != 1
                   ? culprit->pid
                   : root.pid;
    return root;
}

const char *goroutines_wait_on(const Root *root) {
    return root->cause == POOL_EXHAUSTED               ? "pool"
           : root->cause != DEPENDENCY_WAIT            ? "mutex"
           : STACK_HAS(root->goroutines, "time.Sleep") ? "timer"
                                                       : "channel";
}
