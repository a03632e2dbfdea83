// Tells a request that a server holds on purpose from one that it is slow to answer.
#include "tools/why/delays/clues.h"

// A server that does nothing about a request for so long, and then answers, meant to.
#define SHORTEST_LONG_POLL (1400 * MILLISECOND)
// The end of a step is known to about this.
#define END_SLACK (100 * MILLISECOND)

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

// A proxy that gets prompt answers for a route is holding its requests back itself.
static bool is_passed_on_and_answered(const Clues *clues, const TracedSpan *request) {
    return vec_any(row, clues->index->snapshot->step_results[STEP_REQUESTS].rows,
                   row->pid == request->pid && equal(row->op, "client") &&
                       equal(row->place, request->object)) &&
           !vec_any(other, &index_process(clues->index, request->pid)->requests,
                    equal((*other)->role, "client") && equal((*other)->object, request->object) &&
                        span_length(*other) >= SHORTEST_LONG_POLL);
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

bool is_meant_to_wait(const Clues *clues) {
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
        (first && request && !ends_with(first->object, request->object)) ||
        (request && is_passed_on_and_answered(clues, request)))
        return false;
    if (wait->is_unfinished)
        return true;
    return request && equal(request->on, "http")
               ? is_route_held(clues, request)
               : wait->until - (*wait->role ? wait->began : wait->turned) >= SHORTEST_LONG_POLL ||
                     was_held_longer(clues);
}
