// Makes minutes from each finished segment of seconds, and an hour from each hour's minutes. The
// names of the files say what has been done, so it can be stopped at any moment.
#pragma once

#include "tools/watch/retention.h"

typedef struct {
    WatchFolder folder;
    StorageLimits retention;
    unsigned first_session; // of this recorder; the segments of earlier ones are finished
    uint64_t now;
} RollUpOrder;

// The work of a child process, whose context is an order.
int roll_up(const void *context);
