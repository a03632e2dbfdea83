#include "tools/why/delays/roots.h"

#include "tools/why/delays/piece_rules.h"

// No pool is large enough for many of these.
#define VERY_SLOW_STATEMENT_TIME (250 * MILLISECOND)

static bool makes_tiny_calls(const PieceFacts *facts, int pid) {
    enum { FREQUENT_CALLS = 5000, TINY_CALL = 64 };
    const Process *process = process_of(facts, pid);
    if (!process)
        return false;
    const double *done = process->done;
    double calls = done[WORK_READS] + done[WORK_WRITES];
    return calls > FREQUENT_CALLS * facts->index->snapshot->processes.seconds &&
           done[WORK_BYTES_READ] + done[WORK_BYTES_WRITTEN] < TINY_CALL * calls &&
           2 * done[WORK_SYSTEM] > done[WORK_USER];
}

// An event loop in a call that blocks, with requests queued behind it.
static const Hop *blocked_loop_in(const PieceFacts *facts) {
    const WalkedPiece *piece = facts->piece;
    for (const Hop *hop = piece->path; hop && hop->before; hop = hop->before) {
        const ThreadLog *thread = index_thread(facts->index, hop->span->tid);
        if (hop->kind > HOP_WAIT || hop->before->kind != HOP_QUEUE || !thread ||
            !thread->has_event_loop)
            continue;
        size_t place = thread_period_after(thread, piece->from + (piece->until - piece->from) / 2);
        const TracedSpan *wait =
            place < thread->periods.count ? thread->periods.items[place].span : NULL;
        if (wait && *wait->on &&
            (!starts_with(wait->call, "epoll_") || is_blocking_spawn(facts->index, wait)))
            return hop;
    }
    return NULL;
}

static Root work_in(const PieceFacts *facts) {
    const WalkedPiece *piece = facts->piece;
    const TracedSpan *request = index_request_of(facts->index, facts->serving);
    bool is_working = piece->end <= END_RUNNABLE;
    bool is_loop = piece->thread && piece->thread->has_event_loop;
    if (!*facts->victim->role && !*facts->victim->on)
        return (Root){.cause = STALL, piece->pid};
    const Hop *blocked = blocked_loop_in(facts);
    if (blocked)
        return (Root){STALL, blocked->span->pid, .subject = blocked->span};
    if (is_loop && (ends_in_sleep(facts) || is_blocking_spawn(facts->index, piece->span) ||
                    (is_working && !is_usual(facts))))
        return (Root){.cause = STALL, piece->pid, .request = request};
    if (is_working && makes_tiny_calls(facts, piece->pid))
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
                  parked_handlers(facts)};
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
    PieceFacts facts = {walk->context, walk->index, victim, piece, serving_in(victim, piece)};
    Root root = failure_in(&facts);
    root = root.cause == CAUSE_COUNT ? named_fault_in(&facts) : root;
    if (root.cause != CAUSE_COUNT)
        return root;
    Root queue = queue_in(&facts), statement = statement_in(&facts);
    if (statement.cause == SLOW_STATEMENT &&
        (queue.cause == CAUSE_COUNT ||
         service_time(statement.subject) >= VERY_SLOW_STATEMENT_TIME ||
         (queue.cause == POOL_EXHAUSTED && !is_usual(&facts))))
        return statement;
    // A stage of the target's own pipeline that works flat out is busy, and not faulty.
    const Process *reader = process_of(&facts, queue.pid);
    if (queue.cause == BACK_PRESSURE && piece->end <= END_RUNNABLE && !*victim->role &&
        is_in_scope(walk->index->snapshot, reader))
        return (Root){.cause = NO_CAUSE};
    if (queue.cause != CAUSE_COUNT &&
        (queue.cause != POOL_EXHAUSTED || equal(queue.subject->on, "futex") || is_usual(&facts))) {
        queue.request = statement.request;
        return queue;
    }
    return statement.cause == NO_CAUSE || is_meant_to_wait(&facts) ? (Root){.cause = NO_CAUSE}
                                                                   : work_in(&facts);
}

// A process that has gone cannot be mended, but the one that keeps starting its like can.
Root root_of(const WaitWalk *walk, const TracedSpan *victim, const WalkedPiece *piece) {
    enum { MAX_GENERATIONS = 8 };
    const ProcessTable *processes = &walk->index->snapshot->processes;
    Root root = cause_of(walk, victim, piece);
    const Process *culprit = process_table_find(processes, root.pid);
    for (int i = 0; culprit && !culprit->is_present && i < MAX_GENERATIONS; i++)
        culprit = culprit->growth[HOLDING_THREADS].seconds > 1
                      ? NULL
                      : process_table_find(processes, culprit->parent);
    root.pid = culprit && culprit->is_present && !culprit->is_ours && culprit->pid != 1
                   ? culprit->pid
                   : root.pid;
    return root;
}
