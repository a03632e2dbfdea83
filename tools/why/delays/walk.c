#include "tools/why/delays/walk.h"

#include "tools/why/delays/runtimes.h"
#include "tools/why/holders.h"

// Two events of one process that are this close are taken to follow from each other.
#define ADJACENT (2 * MILLISECOND)
// As in stdlib/periods.useq. A shorter wait is only a sample of many.
#define SHORTEST_WAIT (4 * MILLISECOND)
// Go's scheduler lets a goroutine keep its thread for about this long.
#define TASK_SLICE (20 * MILLISECOND)

// A queue for a lock adds a hop for each thread in it.
enum { MAX_HOPS = 64, MAX_CONCURRENT_ASKS = 64, NEARBY_PERIODS = 8 };

static void walk_thread(WaitWalk *walk, const Hop *path, const ThreadLog *thread, uint64_t from,
                        uint64_t until);

static Hop hop_after(const Hop *path, HopKind kind, const TracedSpan *span, int pid, int tid) {
    return (Hop){path, kind, span, pid, tid, .depth = path ? path->depth + 1 : 1};
}

static void take(const WaitWalk *walk, WalkedPiece piece) {
    piece.pid = piece.thread ? piece.thread->process->pid : piece.pid;
    if (piece.time > 0)
        walk->take(walk->taker, &piece);
}

static WalkedPiece whole_piece(const Hop *path, PieceEnd end, uint64_t from, uint64_t until) {
    return (WalkedPiece){path, end, .from = from, .until = until, .time = (double)(until - from)};
}

static void end_outside(const WaitWalk *walk, const Hop *path, int pid, uint64_t from,
                        uint64_t until) {
    WalkedPiece piece = whole_piece(path, END_OUTSIDE, from, until);
    piece.pid = pid;
    take(walk, piece);
}

// ---- A process whose thread is not known

// How likely it is that a thread which does this is what others wait for.
static double weight_of_wait(const SpanIndex *index, const ThreadLog *thread,
                             const TracedSpan *wait) {
    bool is_on_socket = equals_one_of(wait->on, "tcp", "unix", "udp");
    if (equal(wait->on, "stopped"))
        return 3;
    if (thread->process->moves_tasks)
        return wait->is_owed && !is_on_socket && !equal(wait->on, "futex");
    if (equal(wait->on, "child") || is_runtime_thread(index, wait))
        return wait->is_owed ? 0.3 : 0;
    return wait->is_owed || is_lock_wait(index, wait) ? 2
           : is_database_lock_wait(index, wait)       ? 2
           : equal(wait->on, "timer")                 ? 0.2
                                                      : 0.01;
}

static double weight_of_thread(const SpanIndex *index, const ThreadLog *thread, uint64_t from,
                               uint64_t until) {
    double weight = thread_busy_time(thread, from, until);
    for (size_t i = thread_period_after(thread, from); i < thread->periods.count; i++) {
        const TracedSpan *span = thread->periods.items[i].span;
        if (span->turned >= until)
            break;
        uint64_t common = time_in_common(span->turned, span->until, from, until);
        weight += common ? (double)common * weight_of_wait(index, thread, span) : 0;
    }
    return weight / (double)(until - from);
}

static const ThreadLog *likeliest_thread(const SpanIndex *index, const Pids *pids, uint64_t from,
                                         uint64_t until, double least) {
    const ThreadLog *best = NULL;
    vec_each (pid, pids) {
        const ProcessLog *process = index_process(index, *pid);
        for (size_t i = 0; process && i < process->threads.count; i++) {
            double weight = weight_of_thread(index, process->threads.items[i], from, until);
            best = weight > least ? process->threads.items[i] : best;
            least = fmax(least, weight);
        }
    }
    return best;
}

// A listener is held by a server's workers and by their parent, which never accepts. 0 if none.
static int likeliest_untraced(const SpanIndex *index, const Pids *pids) {
    vec_each (pid, pids) {
        const Process *process = process_table_find(&index->snapshot->processes, *pid);
        if (process && process->is_stopped)
            return *pid;
    }
    return pids->count ? pids->items[0] : 0;
}

static const Holders *holders_for(WaitWalk *walk, const TracedSpan *wait) {
    Arena *arena = walk->context->arena;
    const Holders *holders =
        table_find(&walk->holders, (const void *)&wait, sizeof(const TracedSpan *));
    if (!holders) {
        Holders found = holders_of(walk->context, wait);
        holders = arena_dup(arena, &found);
        table_put(arena, &walk->holders, (const void *)&wait, sizeof(const TracedSpan *), holders);
    }
    return holders;
}

// `hop` is completed with whoever is chosen.
static void walk_holders(WaitWalk *walk, Hop hop, const Holders *holders, uint64_t from,
                         uint64_t until) {
    const ThreadLog *thread = holders->tid
                                  ? index_thread(walk->index, holders->tid)
                                  : likeliest_thread(walk->index, &holders->pids, from, until, 0);
    hop.to_pid = thread ? thread->process->pid : likeliest_untraced(walk->index, &holders->pids);
    hop.to_tid = thread ? thread->tid : 0;
    Hop queue = hop_after(&hop, HOP_QUEUE, hop.span, hop.to_pid, hop.to_tid);
    const Hop *path = holders->is_unread && !hop.span->is_sending ? &queue : &hop;
    if (thread)
        walk_thread(walk, path, thread, from, until);
    else
        end_outside(walk, path, hop.to_pid, from, until);
}

// ---- Waits

static const TracedSpan *exchange_waited_for(const ThreadLog *thread, const TracedSpan *wait,
                                             uint64_t time) {
    const SpanList *asked = &thread->asked;
    size_t first = vec_bisect(each, asked, (*each)->until < time);
    for (size_t i = first; i < asked->count && i < first + MAX_CONCURRENT_ASKS; i++)
        if (asked->items[i]->id == wait->id && asked->items[i]->began <= time)
            return asked->items[i];
    return NULL;
}

// An event loop that awaits a reply is woken by its next client too.
static bool is_from_client(const WaitWalk *walk, const TracedSpan *wait) {
    return starts_with(wait->call, "epoll_") && wait->is_owed && !wait->is_sending &&
           !index_process(walk->index, wait->peer_pid);
}

// A thread that waits for work is woken by its next client, who is not what held this one up.
static bool leads_to_waker(const WaitWalk *walk, const TracedSpan *wait) {
    if (wait->is_owed || is_database_lock_wait(walk->index, wait))
        return !is_from_client(walk, wait);
    if (equal(wait->on, "poll"))
        return wait->peer_pid == wait->pid;
    return !equals_one_of(wait->on, "tcp", "unix", "udp");
}

// Its waits time out, so the holder is whoever ran.
static const ThreadLog *holder_of_interpreter(const ThreadLog *waiter, uint64_t from,
                                              uint64_t until) {
    const ThreadLog *holder = NULL;
    double most = 0;
    vec_each (thread, &waiter->process->threads) {
        double busy = *thread == waiter ? 0 : thread_busy_time(*thread, from, until);
        holder = busy > most ? *thread : holder;
        most = fmax(most, busy);
    }
    return holder;
}

static void walk_interpreter_lock(const WaitWalk *walk, WalkedPiece piece) {
    const ThreadLog *holder = holder_of_interpreter(piece.thread, piece.from, piece.until);
    Hop hop =
        hop_after(piece.path, HOP_WAIT, piece.span, piece.span->pid, holder ? holder->tid : 0);
    piece.path = &hop;
    if (holder) {
        size_t place = thread_period_after(holder, piece.from + (piece.until - piece.from) / 2);
        piece.end = END_RUNNING;
        piece.thread = holder;
        piece.span = thread_sample_near(holder, place - (place == holder->periods.count));
    }
    take(walk, piece);
}

// `piece` is the wait, as it stands if it leads nowhere.
static void walk_wait(WaitWalk *walk, WalkedPiece piece) {
    const TracedSpan *wait = piece.span, *ending = piece.period->ending;
    uint64_t from = piece.from, until = piece.until;
    if (is_interpreter_lock(wait->symbol)) {
        walk_interpreter_lock(walk, piece);
        return;
    }
    bool is_for_work = !wait->is_owed && !equals_one_of(wait->on, "timer", "futex") &&
                       !is_database_lock_wait(walk->index, wait);
    piece.end = is_for_work ? END_IDLE : END_WAIT;
    if (piece.period->whole_wait < SHORTEST_WAIT || (piece.path && piece.path->depth > MAX_HOPS) ||
        equals_one_of(wait->on, "stopped", "disk", "memory", "timer") ||
        is_collecting(walk->index, ending)) {
        piece.span = is_collecting(walk->index, ending) ? ending : wait;
        take(walk, piece);
        return;
    }
    const TracedSpan *asked =
        wait->is_owed && !wait->is_sending
            ? exchange_waited_for(piece.thread, wait, from + (until - from) / 2)
            : NULL;
    const ThreadLog *waker = index_thread(walk->index, ending->peer_tid);
    Hop hop = hop_after(piece.path, HOP_WAIT, ending, ending->peer_pid, ending->peer_tid);
    const Hop *known = path_find(each, piece.path, each->span == asked);
    if (asked && !known) {
        walk_asked(walk, piece.path, asked, from, until);
    } else if (ending->peer_tid && leads_to_waker(walk, ending)) {
        if (waker)
            walk_thread(walk, &hop, waker, from, until);
        else
            end_outside(walk, &hop, ending->peer_pid, from, until);
    } else if (wait->is_owed && (!ending->peer_tid || is_from_client(walk, ending)) &&
               (holders_for(walk, ending)->pids.count || !is_lock_wait(walk->index, wait))) {
        walk_holders(walk, hop, holders_for(walk, ending), from, until);
    } else {
        take(walk, piece);
    }
}

// ---- Threads

static const TracedSpan *short_owed_wait_near(const ThreadLog *thread, size_t place) {
    for (size_t i = place > NEARBY_PERIODS ? place - NEARBY_PERIODS : 0;
         i < thread->periods.count && i <= place + NEARBY_PERIODS; i++) {
        const TracedSpan *span = thread->periods.items[i].span;
        if (span->is_owed && span->until - span->turned < SHORTEST_WAIT)
            return span;
    }
    return NULL;
}

// Only the totals of a stretch are known, so a part of it has the same shares.
static void walk_activity(const WaitWalk *walk, WalkedPiece piece, size_t place,
                          bool is_for_others) {
    const TracedSpan *span = piece.span;
    double length = (double)(span->turned - span->began), whole = piece.time;
    double known = (double)(span->running + span->runnable + span->owing);
    double scale = whole / fmax(length, known);
    const struct {
        PieceEnd end;
        double time;
        const TracedSpan *span;
    } parts[] = {{END_RUNNING, (double)span->running, thread_sample_near(piece.thread, place)},
                 {END_RUNNABLE, (double)span->runnable, span},
                 {END_WAIT, (double)span->owing, short_owed_wait_near(piece.thread, place)},
                 {END_IDLE, span->wakeups ? length - known : 0, span}};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        piece.end = is_for_others && parts[i].end <= END_RUNNABLE ? END_IDLE : parts[i].end;
        piece.time = parts[i].time * scale;
        piece.span = parts[i].span;
        if (piece.span)
            take(walk, piece);
    }
}

void walk_periods(WaitWalk *walk, const Hop *path, const ThreadLog *thread, uint64_t from,
                  uint64_t until) {
    // An event loop that is mostly idle while it holds a request is working on other requests.
    bool is_for_others = thread->has_event_loop &&
                         4 * thread_busy_time(thread, from, until) < (double)(until - from);
    for (size_t i = thread_period_after(thread, from); i < thread->periods.count; i++) {
        const ThreadPeriod *period = &thread->periods.items[i];
        const TracedSpan *span = period->span;
        if (span->began >= until || !walk->periods_left)
            break;
        walk->periods_left--;
        const uint64_t edges[] = {span->began, span->turned, span->until};
        for (size_t part = 0; part < 2; part++) {
            uint64_t start = clock_later(from, edges[part]);
            uint64_t end = clock_earlier(until, edges[part + 1]);
            WalkedPiece piece = {path, .thread = thread,     .span = span, .period = period, start,
                                 end,  (double)(end - start)};
            if (end > start)
                part ? walk_wait(walk, piece) : walk_activity(walk, piece, i, is_for_others);
        }
    }
}

// Any thread may have had the task, and if none was busy, it was parked.
static void walk_moving_task(WaitWalk *walk, const Hop *path, const ThreadLog *thread,
                             uint64_t from, uint64_t until) {
    enum { MAX_SLICES = 50 };
    Pids own = {&thread->process->pid, 1, 1};
    uint64_t slice = clock_later(TASK_SLICE, (until - from) / MAX_SLICES);
    for (uint64_t end; from < until; from = end) {
        end = clock_earlier(from + slice, until);
        const ThreadLog *busy = likeliest_thread(walk->index, &own, from, end, 0.4);
        WalkedPiece parked = whole_piece(path, END_IDLE, from, end);
        parked.thread = thread;
        if (busy)
            walk_periods(walk, path, busy, from, end);
        else
            take(walk, parked);
    }
}

// Of those that end together, the longest was the one waited for.
static const TracedSpan *last_asked_within(const SpanList *asked, uint64_t from, uint64_t until) {
    const TracedSpan *best = NULL;
    size_t end = vec_bisect(each, asked, (*each)->until <= until);
    for (size_t i = end; i-- > 0 && end - i <= MAX_CONCURRENT_ASKS;) {
        const TracedSpan *span = asked->items[i];
        if (span->until <= from || (best && span->until + ADJACENT < best->until))
            break;
        if (span->began + ADJACENT / 2 >= from && span->began < until &&
            (!best || span->began < best->began))
            best = span;
    }
    return best;
}

// Whether a request ended on its answer, and before `time`.
static bool is_for_other_request(const ProcessLog *process, const TracedSpan *asked,
                                 uint64_t time) {
    size_t ended = vec_bisect(each, &process->served, (*each)->until < asked->until);
    return ended < process->served.count &&
           process->served.items[ended]->until < asked->until + ADJACENT &&
           process->served.items[ended]->until + ADJACENT < time;
}

// The exchange that freed the connection of `next`, if that was for another request.
static const TracedSpan *rival_for_connection(const ProcessLog *process, const TracedSpan *next) {
    size_t end = vec_bisect(each, &process->asked, (*each)->until <= next->began);
    while (end-- > 0 && process->asked.items[end]->until + ADJACENT >= next->began) {
        const TracedSpan *rival = process->asked.items[end];
        if (rival->connection == next->connection && rival->began < next->began &&
            is_for_other_request(process, rival, next->until))
            return rival;
    }
    return NULL;
}

// An event loop waits for many replies at once, so its exchanges say more than its waits do.
static void walk_thread(WaitWalk *walk, const Hop *path, const ThreadLog *thread, uint64_t from,
                        uint64_t until) {
    const ProcessLog *process = thread->process;
    bool is_shared = process->moves_tasks || thread->has_event_loop;
    const Hop *own_wait =
        path_find(hop, path, hop->kind <= HOP_WAIT && hop->span->tid == thread->tid);
    if (!is_shared && own_wait) {
        WalkedPiece piece = whole_piece(path, END_CYCLE, from, until);
        size_t place = thread_period_after(thread, from + (until - from) / 2);
        piece.thread = thread;
        piece.period = place < thread->periods.count ? &thread->periods.items[place] : NULL;
        take(walk, piece);
        return;
    }
    uint64_t last_moment = until;
    Hop pool;
    const TracedSpan *rival = NULL;
    while (until > from && walk->periods_left && (!path || path->depth <= MAX_HOPS)) {
        const SpanList *own = process->moves_tasks ? &process->asked : &thread->asked;
        const TracedSpan *asked = rival       ? rival
                                  : is_shared ? last_asked_within(own, from, until)
                                              : NULL;
        asked = asked && path_find(hop, path, hop->kind == HOP_ASK && hop->span == asked) ? NULL
                                                                                          : asked;
        if (asked && !rival && is_for_other_request(process, asked, last_moment))
            asked = NULL;
        uint64_t answered = asked ? clock_later(from, asked->until) : from;
        if (process->moves_tasks)
            walk_moving_task(walk, path, thread, answered, until);
        else
            walk_periods(walk, path, thread, answered, until);
        until = asked ? clock_later(asked->began, from) : from;
        if (until < answered)
            walk_asked(walk, path, asked, until, answered);
        rival = asked && until > from + ADJACENT ? rival_for_connection(process, asked) : NULL;
        if (rival && path != &pool) {
            pool = hop_after(path, HOP_POOL, asked, process->pid, thread->tid);
            path = &pool;
        }
    }
}

// ---- Exchanges

static void walk_if_traced(WaitWalk *walk, const Hop *path, int tid, uint64_t from,
                           uint64_t until) {
    const ThreadLog *thread = index_thread(walk->index, tid);
    if (thread && until > from)
        walk_thread(walk, path, thread, from, until);
}

void walk_served(WaitWalk *walk, const Hop *path, const TracedSpan *served, uint64_t from,
                 uint64_t until) {
    Hop queue = hop_after(path, HOP_QUEUE, served, served->pid, served->first_tid);
    walk_if_traced(walk, &queue, served->first_tid, clock_later(from, served->began),
                   clock_earlier(until, served->turned));
    walk_if_traced(walk, path, served->tid, clock_later(from, served->turned),
                   clock_earlier(until, served->until));
}

// The thread that sent the answer, by the client's last wait for it.
static const TracedSpan *wait_ended_by_server(const ThreadLog *client, const TracedSpan *asked) {
    size_t place = thread_period_after(client, asked->until);
    const TracedSpan *wait = place ? client->periods.items[place - 1].span : NULL;
    return wait && wait->id == asked->id && wait->peer_tid && wait->until > asked->began ? wait
                                                                                         : NULL;
}

// A sender that never gets an answer may expect none. If it is held up, that shows in its waits.
static bool is_stream(WaitWalk *walk, const ThreadLog *client, const TracedSpan *asked) {
    enum { MAX_PARTS = 3 };
    return asked->is_unfinished && asked->sends > MAX_PARTS &&
           (!holders_for(walk, asked)->is_unread ||
            vec_any(period, &client->periods,
                    period->span->is_sending && period->span->id == asked->id));
}

void walk_asked(WaitWalk *walk, const Hop *path, const TracedSpan *asked, uint64_t from,
                uint64_t until) {
    const SpanIndex *index = walk->index;
    const ThreadLog *client = index_thread(index, asked->tid);
    const TracedSpan *held = index_other_end(index, asked, "nagle");
    const TracedSpan *served = index_other_end(index, asked, "server");
    const TracedSpan *wait = wait_ended_by_server(client, asked);
    wait = wait && is_from_client(walk, wait) ? NULL : wait;
    if (is_stream(walk, client, asked))
        return;
    Hop hop = hop_after(path, HOP_ASK, asked, asked->peer_pid, 0);
    Hop unread = hop_after(path, HOP_QUEUE, asked, asked->pid, asked->tid);
    if (held && 2 * span_length(held) > span_length(asked)) {
        WalkedPiece piece = whole_piece(&hop, END_NAGLE, from, until);
        piece.pid = held->peer_pid ? held->peer_pid : held->pid;
        piece.span = held;
        take(walk, piece);
    } else if (served) {
        hop = (Hop){path, HOP_ASK, asked, served->pid, served->tid, served, hop.depth};
        walk_served(walk, &hop, served, from, until);
        // The answer was there, and the client did not read it.
        if (until > served->until + ADJACENT && !asked->is_unfinished)
            walk_periods(walk, &unread, client, clock_later(from, served->until + ADJACENT), until);
    } else if (2 * thread_busy_time(client, asked->began, asked->until) >
                   (double)span_length(asked) ||
               (!wait && !asked->is_unfinished && !client->process->moves_tasks &&
                index_process(index, asked->peer_pid) && !equal(asked->on, "udp"))) {
        // Its server is traced, and answered at once.
        walk_periods(walk, &unread, client, from, until);
    } else if (wait) {
        walk_holders(walk, hop, &(Holders){.pids = {(int *)&wait->peer_pid, 1, 1}, wait->peer_tid},
                     from, until);
    } else {
        walk_holders(walk, hop, holders_for(walk, asked), from, until);
    }
}

void walk_unanswered(WaitWalk *walk, const TracedSpan *asked) {
    walk_holders(walk, hop_after(NULL, HOP_ASK, asked, 0, 0), holders_for(walk, asked),
                 asked->began, asked->until);
}
