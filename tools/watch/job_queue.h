// Writing that is done by a thread of its own, so that a disk or a reader that stalls holds up
// nothing else.
#pragma once

#include "tools/watch/folder.h"

typedef struct {
    Text text;
    Text header;    // of a window's segment
    WatchFile file; // with exact times
    bool is_late;
    bool is_metrics;
    uint64_t now; // the time of day by which data expires
} WriteJob;

// False to be called again with the same job, a little later.
typedef bool JobHandler(void *context, const WriteJob *job);

typedef struct JobQueue JobQueue;

// The thread has the caller's signal mask. Null, with errno set, if it cannot be started.
JobQueue *job_queue_open(JobHandler *handle, void *context);
// Takes the job's texts. False, having dropped it, if `limit` bytes are waiting already.
bool job_queue_push(JobQueue *queue, WriteJob job, size_t limit);
// How long the first job has waited.
uint64_t job_queue_delay(JobQueue *queue);
// Gives each job one more try. False if the thread is stuck: its context must then be left alone.
bool job_queue_close(JobQueue *queue);
// Call it before a fork, since the child inherits any lock that a thread holds in the C library.
void job_queues_await_idle(void);
