// The threads in uninterruptible sleep, which the load average counts and no file does.
#pragma once

#include "host/proc/counter_files.h"

typedef struct {
    double count;
    bool is_partial; // there were more threads than could be looked at
} Sleepers;

Sleepers count_sleepers(CounterFiles *files, size_t max_threads);
