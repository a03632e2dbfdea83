// Queues, and the statements that they wait for.
#include "tools/why/delays/piece_rules.h"

// A worker this busy has a queue whatever its requests are.
#define SATURATED_WORKER 0.7
#define USUAL_SHARE 0.25

bool is_usual(const PieceFacts *facts) {
    enum { MAX_COMPARED = 200 };
    const ThreadLog *thread = facts->piece->thread;
    if (!thread || !facts->serving)
        return thread && !thread->has_event_loop && !thread->served.count;
    const ProcessLog *process = thread->process;
    double window = (double)(facts->index->until - facts->index->began), alike = 0;
    if (!thread->has_event_loop && (double)thread->serving >= SATURATED_WORKER * window)
        return true;
    size_t stride = process->served.count / MAX_COMPARED + 1;
    for (size_t i = 0; i < process->served.count; i += stride)
        alike += 2 * service_time(process->served.items[i]) >= service_time(facts->serving);
    return alike * (double)stride >= USUAL_SHARE * (double)process->served_count;
}

// A wait for a thread that is busy with another request, and has something that this one needs.
static bool is_wait_for_rival(const PieceFacts *facts, const Hop *hop) {
    const SpanIndex *index = facts->index;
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
           facts->piece->end > END_RUNNABLE && hop->span->stack &&
           (!hop->before || hop->before->kind != HOP_QUEUE);
}

static bool is_wait_in_pool(const SpanIndex *index, const TracedSpan *wait) {
    return equal(wait->on, "futex") &&
           STACK_HAS(index_stack(index, wait), "*Semaphore.*cquire*", "*Pool.getconn*",
                     "*Pool.get_connection*", "*Pool._do_get*", "*Pool.getConnection*",
                     "*Pool.borrowObject*");
}

Root queue_in(const PieceFacts *facts) {
    const WalkedPiece *piece = facts->piece;
    const TracedSpan *wait = find_wait(each, piece, is_interpreter_lock(each->symbol));
    if (wait)
        return (Root){.cause = INTERPRETER_LOCK, wait->pid, wait};
    wait = find_wait(each, piece, is_wait_in_pool(facts->index, each));
    if (wait)
        return (Root){.cause = POOL_EXHAUSTED, wait->pid, wait};
    wait = find_wait(each, piece, is_lock_wait(facts->index, each));
    if (wait)
        return (Root){.cause = LOCK_CONTENTION, ender_of(piece, wait), wait};
    wait = find_wait(each, piece, each->is_sending);
    if (wait)
        return (Root){.cause = BACK_PRESSURE, ender_of(piece, wait), wait};
    const Hop *hop =
        path_find(each, piece->path, each->kind == HOP_POOL || is_wait_for_rival(facts, each));
    if (hop)
        return (Root){.cause = POOL_EXHAUSTED, hop->span->pid, hop->span};
    // A server that is busy computing needs faster code, and not more workers.
    hop = path_find(each, piece->path, each->kind == HOP_QUEUE);
    const ThreadLog *worker = hop ? index_thread(facts->index, hop->to_tid) : NULL;
    bool is_computing = piece->end <= END_RUNNABLE && hop && piece->pid == hop->to_pid;
    if (worker && !worker->has_event_loop && !is_computing && worker->served.count)
        return (Root){.cause = POOL_EXHAUSTED, hop->to_pid, hop->span};
    return (Root){.cause = CAUSE_COUNT};
}

Root statement_in(const PieceFacts *facts) {
    const WalkedPiece *piece = facts->piece;
    const Hop *ask = path_find(hop, piece->path, hop->kind == HOP_ASK);
    const TracedSpan *exchange = piece->end == END_OUTSIDE && ask ? ask->span : facts->serving;
    const TracedSpan *request = index_request_of(facts->index, exchange);
    const Process *process = process_of(facts, piece->pid);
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
