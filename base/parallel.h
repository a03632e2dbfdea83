// Work that is shared among threads, which have all ended when the call returns.
#pragma once

#include <stddef.h>

typedef void ParallelWork(void *context, size_t index);

// How many threads are worth starting for work that keeps a CPU busy.
size_t parallel_cpu_count(void);
// Calls `work` once for each index below `count`, starting them in order. The caller is one of the
// `thread_count` threads, and does it all if no other can be started.
void parallel_each(size_t count, size_t thread_count, ParallelWork *work, void *context);
