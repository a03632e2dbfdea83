// The spans of the steps that last, arranged by thread, process and connection.
#pragma once

#include "tools/why/rule_context.h"

typedef VEC(const TracedSpan *) SpanList; // in the order of their ends

// A thread's stretch of activity, and the wait after it.
typedef struct {
    const TracedSpan *span;
    // A wait that times out and begins again is one wait. This is its last part, and its length.
    const TracedSpan *ending;
    uint64_t whole_wait;
} ThreadPeriod;

typedef struct ProcessLog ProcessLog;

typedef struct {
    int tid;
    const char *comm;
    ProcessLog *process;
    VEC(ThreadPeriod) periods;
    SpanList asked, served; // the exchanges that it ended, as a client and as a server
    SpanList released;      // the waits on a futex that it ended
    uint64_t wakeups, running, idle, serving;
    bool has_event_loop;
} ThreadLog;

struct ProcessLog {
    int pid;
    VEC(ThreadLog *) threads;
    SpanList asked, served, requests;
    uint64_t served_count; // the quick ones too
    bool is_go;
    bool moves_tasks; // among its threads, as Go does, so a thread's waits are not a request's
};

typedef struct {
    const Snapshot *snapshot;
    Arena *arena;
    uint64_t began, until;
    VEC(ThreadLog *) threads;
    Table threads_by_tid, processes, connections;
} SpanIndex;

// Null unless the `periods` step has run.
SpanIndex *index_build(const Snapshot *snapshot, Arena *arena);
// These give null for one that was not traced.
const ThreadLog *index_thread(const SpanIndex *index, int tid);
const ProcessLog *index_process(const SpanIndex *index, int pid);
// The one of this role, on the same connection, that has most time in common with `exchange`.
const TracedSpan *index_other_end(const SpanIndex *index, const TracedSpan *exchange,
                                  const char *role);
// The protocol, and the route or statement, of an exchange. Null if they are not known.
const TracedSpan *index_request_of(const SpanIndex *index, const TracedSpan *exchange);
// The exchange that a thread was working on, or null.
const TracedSpan *thread_serving_at(const ThreadLog *thread, uint64_t time);
// The place of the first period that ends after `time`.
size_t thread_period_after(const ThreadLog *thread, uint64_t time);
// How long it ran, or was ready to, between the two times.
double thread_busy_time(const ThreadLog *thread, uint64_t from, uint64_t until);
// The sample of running code that is nearest to a period, or else the period itself.
const TracedSpan *thread_sample_near(const ThreadLog *thread, size_t place);

// A period's. It has no frames if none were taken.
const StepRow *index_stack(const SpanIndex *index, const TracedSpan *period);
// Whether a frame matches one of the patterns, which end with a null.
bool stack_has(const StepRow *stack, const char *const *patterns);
#define STACK_HAS(stack, ...) stack_has(stack, (const char *const[]){__VA_ARGS__, NULL})

static inline uint64_t span_length(const TracedSpan *span) {
    return span->until - span->began;
}

static inline uint64_t time_in_common(uint64_t from, uint64_t until, uint64_t other_from,
                                      uint64_t other_until) {
    uint64_t start = clock_later(from, other_from), end = clock_earlier(until, other_until);
    return end > start ? end - start : 0;
}
