// Tells a request that a server holds on purpose from one that it is slow to answer.
#include "tools/why/delays/piece_rules.h"

// A server that does nothing about a request for so long, and then answers, meant to.
#define SHORTEST_LONG_POLL (1400 * MILLISECOND)
// The end of a step is known to about this.
#define END_SLACK (100 * MILLISECOND)

static double count_of_route(const PieceFacts *facts, const TracedSpan *request) {
    double count = 0;
    vec_each (row, facts->index->snapshot->step_results[STEP_REQUESTS].rows)
        if (row->pid == request->pid && equal(row->op, "server") &&
            equal(row->place, request->object))
            count += row->count;
    return count;
}

// A poll ends when there is news, so some are short. A route that is mostly quick is no poll.
static bool is_route_held(const PieceFacts *facts, const TracedSpan *request) {
    enum { MAX_COMPARED = 500 };
    const SpanList *requests = &index_process(facts->index, request->pid)->requests;
    double slow = 0;
    bool has_long = false;
    for (size_t i = 0; i < requests->count && i < MAX_COMPARED; i++) {
        const TracedSpan *other = requests->items[i];
        if (!equal(other->object, request->object) || !equal(other->role, "server"))
            continue;
        slow += span_length(other) >= SLOW_STATEMENT_TIME;
        has_long |= span_length(other) >= SHORTEST_LONG_POLL;
    }
    return has_long && 2 * slow >= count_of_route(facts, request);
}

// A proxy that gets prompt answers for a route is holding its requests back itself.
static bool is_passed_on_and_answered(const PieceFacts *facts, const TracedSpan *request) {
    return vec_any(row, facts->index->snapshot->step_results[STEP_REQUESTS].rows,
                   row->pid == request->pid && equal(row->op, "client") &&
                       equal(row->place, request->object)) &&
           !vec_any(other, &index_process(facts->index, request->pid)->requests,
                    equal((*other)->role, "client") && equal((*other)->object, request->object) &&
                        span_length(*other) >= SHORTEST_LONG_POLL);
}

// Where the route is not known.
static bool was_held_longer(const PieceFacts *facts) {
    enum { MAX_COMPARED = 500 };
    const SpanList *served = facts->piece->thread ? &facts->piece->thread->process->served : NULL;
    for (size_t i = 0; served && i < served->count && i < MAX_COMPARED; i++)
        if (!served->items[i]->is_unfinished &&
            service_time(served->items[i]) >= SHORTEST_LONG_POLL)
            return true;
    return false;
}

bool is_meant_to_wait(const PieceFacts *facts) {
    const WalkedPiece *piece = facts->piece;
    const Hop *last = path_find(hop, piece->path, hop->kind == HOP_ASK || hop->span->is_owed);
    const TracedSpan *wait = last ? last->span : facts->victim;
    const Hop *queue = path_find(hop, piece->path, hop->kind == HOP_QUEUE);
    if (piece->end <= END_RUNNABLE || (piece->end == END_WAIT && piece->span->is_owed) ||
        (queue && piece->end != END_OUTSIDE && !facts->serving))
        return false;
    const TracedSpan *request = index_request_of(facts->index, facts->serving);
    if (is_long_poll(request) ||
        is_long_poll(index_request_of(facts->index, *wait->role ? wait : NULL)))
        return true;
    // A proxy passes a poll on. A request that waits for a different one is being kept waiting.
    const TracedSpan *first =
        equal(facts->victim->role, "server") ? index_request_of(facts->index, facts->victim) : NULL;
    // Nor did a client that gives up expect to wait.
    bool was_given_up =
        *wait->role && wait->is_unfinished &&
        wait->until + END_SLACK < facts->index->snapshot->step_results[STEP_EXCHANGES].until;
    if (was_given_up || piece->end == END_OUTSIDE || ends_in_sleep(facts) ||
        (first && request && !ends_with(first->object, request->object)) ||
        (request && is_passed_on_and_answered(facts, request)))
        return false;
    if (wait->is_unfinished)
        return true;
    return request && equal(request->on, "http")
               ? is_route_held(facts, request)
               : wait->until - (*wait->role ? wait->began : wait->turned) >= SHORTEST_LONG_POLL ||
                     was_held_longer(facts);
}
