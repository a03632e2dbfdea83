// The stretches of time in which the target, or whoever it serves, was kept waiting.
#pragma once

#include "tools/why/delays/span_index.h"

typedef struct {
    // A slow exchange, as a server or as a client; a period whose wait was owed; or the first
    // period of a long stretch of work in a loop that is otherwise idle.
    const TracedSpan *span;
    uint64_t from, until;
    // `span` is made from a socket that has had no answer since before the trace. It may expect
    // none.
    bool is_older;
} Episode;

typedef VEC(Episode) Episodes;

Episodes find_episodes(const RuleContext *context, const SpanIndex *index);
