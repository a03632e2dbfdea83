// Roots that are faults in themselves, whatever waits behind them.
#include "tools/why/delays/piece_rules.h"

// Threads wait for each other for a moment all the time.
#define SHORTEST_DEADLOCK (900 * MILLISECOND)
#define BRIEF_LIFE (150 * MILLISECOND)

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
static bool has_two_stuck_locks(const PieceFacts *facts) {
    const WalkedPiece *piece = facts->piece;
    if (!ends_in_wait(piece, "futex") || !piece->period || !is_stuck(facts->index, piece->period))
        return false;
    return vec_any(other, &piece->thread->process->threads,
                   (*other)->periods.count &&
                       is_stuck(facts->index, &vec_last(&(*other)->periods)) &&
                       vec_last(&(*other)->periods).span->id != piece->span->id);
}

Root failure_in(const PieceFacts *facts) {
    const WalkedPiece *piece = facts->piece;
    const Process *outside = piece->end == END_OUTSIDE ? process_of(facts, piece->pid) : NULL;
    if (ends_in_wait(piece, "stopped") || (outside && outside->is_stopped))
        return (Root){.cause = STOPPED, piece->pid};
    if (piece->end == END_CYCLE) {
        // A child only does as its parent has arranged.
        const Process *own = process_of(facts, piece->pid);
        bool has_parent =
            own && path_find(hop, piece->path,
                             hop->span->pid == own->parent && equal(hop->span->on, "child"));
        bool is_lasting =
            piece->period && piece->period->whole_wait >= shortest_deadlock(facts->index);
        return (Root){.cause = is_lasting ? DEADLOCK : POOL_EXHAUSTED,
                      has_parent ? own->parent : piece->pid,
                      piece->path->span};
    }
    return (Root){
        .cause = has_two_stuck_locks(facts) ? DEADLOCK : CAUSE_COUNT, piece->pid, piece->span};
}

// ---- Faults that explain any queue behind them

// A lock that is held for the whole run is never handed over, so no trace shows its holder. That
// is named only if one session of the same database could be it.
static int only_transaction_beside(const PieceFacts *facts, int waiter) {
    const Process *own = process_of(facts, waiter);
    int database =
        look_up(facts->context, LOOKUP_IDLE_TRANSACTION, waiter)->number / BACKEND_STATES;
    int found = 0, count = 0;
    vec_each (each, &facts->index->snapshot->processes.all) {
        const Process *other = *each;
        if (!own || other == own || !other->is_present || !processes_are_alike(other, own))
            continue;
        int number = look_up(facts->context, LOOKUP_IDLE_TRANSACTION, other->pid)->number;
        // One that has been at work all along is serving requests.
        bool is_still = number % BACKEND_STATES == BACKEND_IDLE_IN_TRANSACTION ||
                        !index_process(facts->index, other->pid) ||
                        !index_process(facts->index, other->pid)->served_count;
        if (number / BACKEND_STATES == database && number % BACKEND_STATES && is_still) {
            found = other->pid;
            count++;
        }
    }
    return count == 1 ? found : waiter;
}

static const TracedSpan *request_of_waiter(const PieceFacts *facts, const TracedSpan *wait) {
    const ThreadLog *waiter = index_thread(facts->index, wait->tid);
    const TracedSpan *request =
        index_request_of(facts->index, thread_serving_at(waiter, facts->piece->from));
    const Hop *ask = path_find(hop, facts->piece->path, hop->kind == HOP_ASK);
    return request || !ask ? request : index_request_of(facts->index, ask->span);
}

static Root database_lock_in(const PieceFacts *facts) {
    const TracedSpan *wait =
        find_wait(each, facts->piece, is_database_lock_wait(facts->index, each));
    if (!wait)
        return (Root){.cause = CAUSE_COUNT};
    int holder = ender_of(facts->piece, wait);
    return (Root){.cause = DATABASE_LOCK,
                  holder == wait->pid && wait->pid == wait->tid
                      ? only_transaction_beside(facts, holder)
                      : holder,
                  wait,
                  request_of_waiter(facts, wait)};
}

static bool is_lookup(const SpanIndex *index, const TracedSpan *span) {
    enum { DNS_PORT = 53 };
    const TracedSpan *request = *span->role ? index_request_of(index, span) : NULL;
    return span->port == DNS_PORT || (request && equal(request->on, "dns")) ||
           STACK_HAS(index_stack(index, span), "getaddrinfo", "gethostbyname*");
}

static Root slow_lookup_in(const PieceFacts *facts) {
    const Hop *hop = path_find(each, facts->piece->path,
                               each->kind <= HOP_WAIT && is_lookup(facts->index, each->span));
    if (!hop)
        return (Root){.cause = CAUSE_COUNT};
    return (Root){.cause = SLOW_DNS,
                  hop->to_pid ? hop->to_pid : hop->span->pid,
                  hop->span,
                  hop->kind == HOP_ASK ? index_request_of(facts->index, hop->span) : NULL};
}

static Root shortage_of_cpu_in(const PieceFacts *facts) {
    const WalkedPiece *piece = facts->piece;
    const Process *own = process_of(facts, piece->pid);
    const Process *rival = process_of(facts, piece->span->rival_pid);
    if (own && quota_of(facts->context, own))
        return (Root){.cause = CPU_THROTTLING, piece->pid};
    if ((snapshot_was_compiling(facts->index->snapshot, piece->from, piece->until) &&
         !(own && is_crowded_off_cpus(facts->context, own))) ||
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
static bool is_like_parked(const PieceFacts *facts, const StepRow *row) {
    return is_parked(facts->piece) && row->pid == facts->piece->pid &&
           row_latency(row) >=
               fmin((double)span_length(facts->victim) / 8, SHORTEST_DEADLOCK / 2.0);
}

const StepRow *parked_handlers(const PieceFacts *facts) {
    return vec_find(row, &facts->index->snapshot->step_results[STEP_GOROUTINES].rows[1],
                    is_like_parked(facts, row) &&
                        STACK_HAS(row, "*.ServeHTTP", "*.handleStream*") &&
                        !STACK_HAS(row, "runtime.netpollblock", "*.(*persistConn).roundTrip"));
}

static Root goroutine_wait_in(const PieceFacts *facts) {
    const StepRows *locks = facts->index->snapshot->step_results[STEP_GOROUTINES].rows;
    const StepRow *lock = vec_find(row, locks, is_like_parked(facts, row)),
                  *parked = parked_handlers(facts);
    if (lock && (!parked || 2 * lock->threads >= parked->threads)) {
        bool was_released = vec_any(
            each, locks, equal(each->function, lock->function) && each->failures < each->count);
        return (Root){was_released ? LOCK_CONTENTION : DEADLOCK, lock->pid, .goroutines = lock};
    }
    bool is_pool = parked && STACK_HAS(parked, "runtime.chansend*", "database/sql.(*DB).conn",
                                       "*.(*Transport).getConn", "*Pool*).Get*", "*.Acquire");
    return (Root){is_pool ? POOL_EXHAUSTED : CAUSE_COUNT, facts->piece->pid, .goroutines = parked};
}

static bool is_brief(const PieceFacts *facts, int pid) {
    const Process *process = process_of(facts, pid);
    const ProcessLog *log = index_process(facts->index, pid);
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
static Root churn_in(const PieceFacts *facts) {
    const WalkedPiece *piece = facts->piece;
    const Hop *hop =
        path_find(each, piece->path, each->kind <= HOP_WAIT && !is_brief(facts, each->span->pid));
    bool is_waiting =
        piece->end == END_WAIT && !equals_one_of(piece->span->on, "child", "pipe", "other");
    if (!hop || is_waiting || !is_brief(facts, piece->pid) ||
        !(equals_one_of(hop->span->on, "child", "pipe") || piece->thread))
        return (Root){.cause = CAUSE_COUNT};
    return (Root){PROCESS_CHURN, hop->span->pid, .subject = NULL};
}

Root named_fault_in(const PieceFacts *facts) {
    const WalkedPiece *piece = facts->piece;
    Root root = database_lock_in(facts);
    root = root.cause == CAUSE_COUNT ? slow_lookup_in(facts) : root;
    root = root.cause == CAUSE_COUNT ? goroutine_wait_in(facts) : root;
    if (root.cause != CAUSE_COUNT)
        return root;
    if (piece->end == END_NAGLE)
        return (Root){.cause = DELAYED_ACK, piece->pid, piece->span};
    if (piece->end == END_RUNNABLE)
        root = shortage_of_cpu_in(facts);
    if (root.cause != CAUSE_COUNT)
        return root;
    if (piece->end <= END_WAIT && is_collecting(facts->index, piece->span))
        return (Root){.cause = GC_PAUSE, piece->pid};
    if (ends_in_wait(piece, "memory"))
        return (Root){.cause = MEMORY_PRESSURE, piece->pid};
    if (ends_in_wait(piece, "disk"))
        return (Root){.cause = is_sync_call(piece->span->call) ? SLOW_SYNC : DISK_SATURATION,
                      piece->pid,
                      piece->span};
    return churn_in(facts);
}

const char *goroutines_wait_on(const Root *root) {
    return root->cause == POOL_EXHAUSTED               ? "pool"
           : root->cause != DEPENDENCY_WAIT            ? "mutex"
           : STACK_HAS(root->goroutines, "time.Sleep") ? "timer"
                                                       : "channel";
}
