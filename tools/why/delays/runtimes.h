// What a wait or a sample means in a language's runtime or a database, by its stack and its names.
#pragma once

#include "tools/why/delays/span_index.h"

// Python's, whose futex is in a global variable.
bool is_interpreter_lock(const char *symbol);
// A mutex, a monitor or a lock of Python's, as against a condition, a queue or a semaphore.
bool is_lock_wait(const SpanIndex *index, const TracedSpan *wait);
// For a row, a table or a transaction.
bool is_database_lock_wait(const SpanIndex *index, const TracedSpan *wait);
// The period is a garbage collector's work, or a wait for that to end.
bool is_collecting(const SpanIndex *index, const TracedSpan *period);
// It compiles, collects or schedules, and runs none of the user's code.
bool is_runtime_thread(const SpanIndex *index, const TracedSpan *period);
bool is_database(const char *comm);
// By its name: a request that is meant to wait until something happens.
bool is_long_poll(const TracedSpan *request);
// It was for a time, and for nothing else. Java sleeps on a futex.
bool is_sleep(const SpanIndex *index, const TracedSpan *wait);
// Node's execSync and its kin, which run an event loop of their own. Accepts null.
bool is_blocking_spawn(const SpanIndex *index, const TracedSpan *wait);
