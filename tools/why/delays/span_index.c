#include "tools/why/delays/span_index.h"

// A thread that does more than this between two waits has gone on to something else.
#define RETRY_TIME (2 * MILLISECOND)
// The two steps see a request's ends in different probes.
#define REQUEST_SLACK (5 * MILLISECOND)

enum { NEARBY_PERIODS = 4 };

const ThreadLog *index_thread(const SpanIndex *index, int tid) {
    return table_find(&index->threads_by_tid, &tid, sizeof tid);
}

const ProcessLog *index_process(const SpanIndex *index, int pid) {
    return table_find(&index->processes, &pid, sizeof pid);
}

static ProcessLog *process_of(SpanIndex *index, const TracedSpan *span) {
    void **slot = table_slot(index->arena, &index->processes, &span->pid, sizeof span->pid);
    *slot = *slot ? *slot : arena_make(index->arena, ProcessLog, .pid = span->pid);
    return *slot;
}

static ThreadLog *thread_of(SpanIndex *index, const TracedSpan *span) {
    Arena *arena = index->arena;
    ProcessLog *process = process_of(index, span);
    void **slot = table_slot(arena, &index->threads_by_tid, &span->tid, sizeof span->tid);
    if (!*slot) {
        *slot = arena_make(arena, ThreadLog, .tid = span->tid, span->comm, process);
        vec_push(arena, &process->threads, *slot);
        vec_push(arena, &index->threads, *slot);
    }
    return *slot;
}

static int ends_earlier(const void *left, const void *right) {
    return COMPARE((*(const TracedSpan *const *)left)->until,
                   (*(const TracedSpan *const *)right)->until);
}

// Each CPU's events come in order, but not all together. One whose times are out of order is from a
// thread that two CPUs handled at once.
static SpanList spans_of(const SpanIndex *index, StepKind step) {
    SpanList spans = {0};
    vec_each (span, &index->snapshot->step_results[step].spans) {
        const Process *process = process_table_find(&index->snapshot->processes, span->pid);
        bool is_in_order =
            span->began && span->began <= span->until &&
            (step != STEP_PERIODS || (span->began <= span->turned && span->turned <= span->until));
        if (is_in_order && !(process && (process->is_ours || process->is_kernel)))
            vec_push(index->arena, &spans, span);
    }
    vec_sort(&spans, ends_earlier);
    return spans;
}

const StepRow *index_stack(const SpanIndex *index, const TracedSpan *period) {
    static const StepRow none = {.function = ""};
    const StepRows *stacks = &index->snapshot->step_results[STEP_PERIODS].stacks;
    return period && period->stack > 0 && (size_t)period->stack <= stacks->count
               ? &stacks->items[period->stack - 1]
               : &none;
}

bool stack_has(const StepRow *stack, const char *const *patterns) {
    for (; *patterns; patterns++)
        if (vec_any(frame, &stack->stack, wildcard_match(*patterns, *frame)))
            return true;
    return false;
}

static void add_period(SpanIndex *index, const TracedSpan *span) {
    ThreadLog *thread = thread_of(index, span);
    const StepRow *stack = index_stack(index, span);
    vec_push(index->arena, &thread->periods,
             (ThreadPeriod){span, span, span->until - span->turned});
    thread->comm = span->comm;
    thread->wakeups += span->wakeups + (*span->on != '\0');
    thread->running += span->running;
    if (!span->is_owed)
        thread->idle += span->until - span->turned;
    thread->has_event_loop |= starts_with(span->call, "epoll_");
    ProcessLog *process = thread->process;
    process->is_go |= stack->stack.count && starts_with(vec_last(&stack->stack), "runtime.");
    process->moves_tasks |= process->is_go || starts_with(span->comm, "tokio-");
}

static bool goes_on_as(const TracedSpan *wait, const TracedSpan *next) {
    return *wait->on && !wait->peer_tid && !equal(wait->on, "timer") && equal(wait->on, next->on) &&
           wait->id == next->id && wait->stack == next->stack && next->running < RETRY_TIME;
}

static void join_retried_waits(ThreadLog *thread) {
    ThreadPeriod *periods = thread->periods.items;
    for (size_t first = 0, last = 0; first < thread->periods.count; first = ++last) {
        while (last + 1 < thread->periods.count &&
               goes_on_as(periods[last].span, periods[last + 1].span))
            last++;
        for (size_t i = first; i <= last; i++) {
            periods[i].ending = periods[last].span;
            periods[i].whole_wait = periods[last].span->until - periods[first].span->turned;
        }
    }
}

static void add_exchange(SpanIndex *index, const TracedSpan *span) {
    Arena *arena = index->arena;
    void **slot =
        table_slot(arena, &index->connections, &span->connection, sizeof span->connection);
    *slot = *slot ? *slot : arena_new(arena, SpanList);
    vec_push(arena, (SpanList *)*slot, span);
    ThreadLog *thread = thread_of(index, span);
    ProcessLog *process = thread->process;
    if (equal(span->role, "server")) {
        vec_push(arena, &thread->served, span);
        vec_push(arena, &process->served, span);
        thread->serving += span->until - span->turned;
        process->served_count = clock_later(process->served_count, span->number);
    } else if (!equal(span->role, "nagle")) {
        vec_push(arena, &thread->asked, span);
        vec_push(arena, &process->asked, span);
    }
}

SpanIndex *index_build(const Snapshot *snapshot, Arena *arena) {
    const StepResult *periods = &snapshot->step_results[STEP_PERIODS];
    if (!(periods->seconds > 0))
        return NULL;
    SpanIndex *index = arena_make(arena, SpanIndex, .snapshot = snapshot, arena,
                                  step_began(periods), periods->until);
    SpanList spans = spans_of(index, STEP_PERIODS);
    vec_each (span, &spans)
        add_period(index, *span);
    vec_each (span, &spans) {
        ThreadLog *waker = table_find(&index->threads_by_tid, &(*span)->peer_tid, sizeof(int));
        if (waker && equal((*span)->on, "futex") && (*span)->pid == (*span)->peer_pid)
            vec_push(arena, &waker->released, *span);
    }
    vec_each (thread, &index->threads) {
        join_retried_waits(*thread);
        (*thread)->has_event_loop &= !(*thread)->process->moves_tasks;
    }
    spans = spans_of(index, STEP_EXCHANGES);
    vec_each (span, &spans)
        add_exchange(index, *span);
    spans = spans_of(index, STEP_REQUESTS);
    vec_each (span, &spans)
        vec_push(arena, &process_of(index, *span)->requests, *span);
    return index;
}

const TracedSpan *index_other_end(const SpanIndex *index, const TracedSpan *exchange,
                                  const char *role) {
    const SpanList *spans =
        table_find(&index->connections, &exchange->connection, sizeof exchange->connection);
    const TracedSpan *best = NULL;
    uint64_t most = 0;
    for (size_t i = spans ? vec_bisect(each, spans, (*each)->until <= exchange->began) : 0;
         spans && i < spans->count; i++) {
        const TracedSpan *span = spans->items[i];
        if (!equal(span->role, role))
            continue;
        if (span->began >= exchange->until)
            break;
        uint64_t common =
            time_in_common(span->began, span->until, exchange->began, exchange->until);
        best = common > most ? span : best;
        most = clock_later(most, common);
    }
    return best;
}

static uint64_t distance(uint64_t left, uint64_t right) {
    return clock_later(left, right) - clock_earlier(left, right);
}

// Names are traced for less of the run. Before and after, a request is taken to be like the others
// of its length, if they all have one name.
static const TracedSpan *request_like(const ProcessLog *process, const TracedSpan *exchange,
                                      const char *role) {
    enum { MAX_COMPARED = 200 };
    const TracedSpan *like = NULL;
    for (size_t i = 0; i < process->requests.count && i < MAX_COMPARED; i++) {
        const TracedSpan *request = process->requests.items[i];
        if (!equal(request->role, role) || request->port != exchange->port ||
            span_length(request) < span_length(exchange) / 4)
            continue;
        if (like && !equal(like->object, request->object))
            return NULL;
        like = request;
    }
    return like;
}

const TracedSpan *index_request_of(const SpanIndex *index, const TracedSpan *exchange) {
    const ProcessLog *process = exchange ? index_process(index, exchange->pid) : NULL;
    if (!process)
        return NULL;
    const SpanList *requests = &process->requests;
    const char *role = equal(exchange->role, "server") ? "server" : "client";
    const TracedSpan *best = NULL;
    for (size_t i = vec_bisect(each, requests, (*each)->until + REQUEST_SLACK < exchange->until);
         i < requests->count; i++) {
        const TracedSpan *request = requests->items[i];
        if (request->until > exchange->until + span_length(exchange) + REQUEST_SLACK)
            break;
        if (equal(request->role, role) && request->port == exchange->port &&
            distance(request->began, exchange->began) < REQUEST_SLACK &&
            (!best ||
             distance(request->began, exchange->began) < distance(best->began, exchange->began)))
            best = request;
    }
    const StepResult *step = &index->snapshot->step_results[STEP_REQUESTS];
    bool was_traced = exchange->began > step_began(step) && exchange->until < step->until;
    return best || was_traced ? best : request_like(process, exchange, role);
}

const TracedSpan *thread_serving_at(const ThreadLog *thread, uint64_t time) {
    size_t place = vec_bisect(each, &thread->served, (*each)->until < time);
    const TracedSpan *served = place < thread->served.count ? thread->served.items[place] : NULL;
    return served && served->turned <= time ? served : NULL;
}

size_t thread_period_after(const ThreadLog *thread, uint64_t time) {
    return vec_bisect(period, &thread->periods, period->span->until <= time);
}

double thread_busy_time(const ThreadLog *thread, uint64_t from, uint64_t until) {
    double busy = 0;
    for (size_t i = thread_period_after(thread, from); i < thread->periods.count; i++) {
        const TracedSpan *span = thread->periods.items[i].span;
        if (span->began >= until)
            break;
        double common = (double)time_in_common(span->began, span->turned, from, until);
        if (common > 0)
            busy += common * fmin(1, (double)(span->running + span->runnable) /
                                         (double)(span->turned - span->began));
    }
    return busy;
}

const TracedSpan *thread_sample_near(const ThreadLog *thread, size_t place) {
    const ThreadPeriod *periods = thread->periods.items;
    for (size_t step = 0; step <= NEARBY_PERIODS; step++) {
        if (step <= place && !*periods[place - step].span->on)
            return periods[place - step].span;
        if (place + step < thread->periods.count && !*periods[place + step].span->on)
            return periods[place + step].span;
    }
    return periods[place].span;
}
