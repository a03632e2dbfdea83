// Who could end a wait that has not ended, by what /proc shows now.
#pragma once

#include "tools/why/rule_context.h"

typedef struct {
    Pids pids;      // empty if it is on another machine, or has gone
    int tid;        // where one thread is known
    bool is_unread; // of a server: what it was sent is still in its socket's queue
} Holders;

// Of a period's wait, or of a client's exchange.
Holders holders_of(const RuleContext *context, const TracedSpan *wait);
// What the target is connected to or waits for, and so on from those. It may never be woken again,
// and then no trace would lead there.
Pids standing_dependencies(const RuleContext *context);
