#include "tools/why/delays/links.h"

#include <inttypes.h>

#include "tools/why/delays/runtimes.h"

const char *object_of(const RuleContext *context, const TracedSpan *span) {
    if (span->port)
        return name_of_peer(context, span->object, span->port);
    if (*span->object)
        return span->object;
    if (is_interpreter_lock(span->symbol))
        return "GIL";
    if (equal(span->on, "futex"))
        return *span->symbol ? span->symbol : NULL;
    return equal(span->on, "pipe") ? arena_printf(context->arena, "pipe:[%" PRIu64 "]", span->id)
                                   : NULL;
}

static void add_hops(const SpanIndex *index, DraftLinks *links, const Hop *hop, Cause cause) {
    if (!hop)
        return;
    add_hops(index, links, hop->before, cause);
    DraftLink link = {hop->span->pid, hop->span->on, .object = hop->span};
    const TracedSpan *request = hop->kind == HOP_ASK ? index_request_of(index, hop->span) : NULL;
    if (hop->kind >= HOP_QUEUE)
        link = (DraftLink){hop->to_pid, .on = hop->kind == HOP_QUEUE ? "queue" : "pool"};
    else if (request && !equal(request->on, "http") && *request->object)
        link = (DraftLink){link.pid, request->on, .name = request->object};
    else if (is_database_lock_wait(index, hop->span))
        link = (DraftLink){link.pid, .on = "lock"};
    // The threads of one queue are one link.
    const DraftLink *last = links->count ? &links->items[links->count - 1] : NULL;
    bool is_repeat = last && equal(last->on, link.on) && cause != DEADLOCK &&
                     equals_one_of(link.on, "futex", "lock", "file-lock", "queue");
    if (is_repeat && equal(link.on, "futex"))
        links->count--;
    if ((!is_repeat || equal(link.on, "futex")) && links->count < MAX_LINKS &&
        (hop->kind < HOP_QUEUE || cause == POOL_EXHAUSTED))
        links->items[links->count++] = link;
}

DraftLinks links_of(const SpanIndex *index, const WalkedPiece *piece, const Root *root) {
    Cause cause = root->cause;
    static const char *const ends[] = {
        [END_RUNNING] = "running", [END_RUNNABLE] = "runnable", [END_IDLE] = "idle",
        [END_NAGLE] = "nagle",     [END_OUTSIDE] = "untraced",  [END_CYCLE] = "deadlock"};
    DraftLinks links = {0};
    add_hops(index, &links, piece->path, cause);
    DraftLink last = {piece->pid, .on = ends[piece->end]};
    const char *function = index_stack(index, piece->span)->function;
    if (piece->end == END_WAIT)
        last = (DraftLink){piece->pid,
                           is_sync_call(piece->span->call)             ? piece->span->call
                           : is_database_lock_wait(index, piece->span) ? "lock"
                                                                       : piece->span->on,
                           .object = piece->span};
    if (piece->end == END_WAIT && is_sleep(index, piece->span))
        last = (DraftLink){piece->pid, .on = "timer"};
    if (root->goroutines)
        last = (DraftLink){piece->pid, goroutines_wait_on(root),
                           .name = *root->goroutines->function ? root->goroutines->function : NULL};
    else if (cause == STOPPED || cause == GC_PAUSE)
        last = (DraftLink){piece->pid, .on = cause == STOPPED ? "stopped" : "gc"};
    else if (*function &&
             (equal(last.on, "timer") || (piece->end == END_RUNNING && !*piece->span->on)))
        last.name = function;
    if (cause == PROCESS_CHURN) {
        while (links.count && links.items[links.count - 1].pid != root->pid)
            links.count--;
        links.count -= links.count > 0;
        last = (DraftLink){root->pid, "child", .name = "short-lived processes"};
    }
    if (last.pid)
        links.items[links.count++] = last;
    return links;
}

Strings cycle_of(const WaitWalk *walk, const WalkedPiece *piece) {
    const RuleContext *context = walk->context;
    Strings cycle = {0};
    for (const Hop *hop = piece->path; hop; hop = hop->before) {
        if (hop->kind > HOP_WAIT)
            continue;
        const TracedSpan *span = hop->span;
        const char *object = object_of(context, span);
        const char *function = index_stack(walk->index, span)->function;
        vec_push(context->arena, &cycle,
                 arena_printf(context->arena, "%s (TID %d) waits%s%s on %s%s%s for TID %d",
                              span->comm, span->tid, *function ? " in " : "", function, span->on,
                              object ? " " : "", object ? object : "", hop->to_tid));
        if (span->tid == piece->thread->tid)
            break;
    }
    for (size_t i = 0; i < cycle.count / 2; i++) {
        const char *first = cycle.items[i];
        cycle.items[i] = cycle.items[cycle.count - 1 - i];
        cycle.items[cycle.count - 1 - i] = first;
    }
    return cycle;
}
