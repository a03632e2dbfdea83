#include "tools/watch/job_queue.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

#include "host/kernel/clock.h"

#define RETRY_PAUSE (2 * SECOND)
// At exit, for any one job.
#define JOB_TIMEOUT (20 * SECOND)
// A thread that takes longer is in a system call, and holds no lock there.
#define IDLE_TIMEOUT (500 * MILLISECOND)

typedef struct QueuedJob {
    WriteJob job;
    uint64_t queued_at;
    struct QueuedJob *next;
} QueuedJob;

struct JobQueue {
    JobHandler *handle;
    void *context;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t has_work, closes;
    QueuedJob *first, **last;
    size_t bytes;
    bool is_closing;
};

// Of all queues: the jobs that are not done, and the threads that are still starting.
static atomic_int unfinished;

static size_t size_of(const WriteJob *job) {
    return job->text.capacity + job->header.capacity;
}

static void free_texts(WriteJob *job) {
    text_free(&job->text);
    text_free(&job->header);
}

static void drop_first(JobQueue *queue) {
    QueuedJob *first = queue->first;
    queue->first = first->next;
    if (!queue->first)
        queue->last = &queue->first;
    queue->bytes -= size_of(&first->job);
    free_texts(&first->job);
    free(first);
    unfinished--;
}

static struct timespec time_from_now(clockid_t clock, uint64_t duration) {
    struct timespec time;
    clock_gettime(clock, &time);
    time.tv_sec += (time_t)(duration / SECOND);
    return time;
}

static void *work(void *context) {
    JobQueue *queue = context;
    pthread_mutex_lock(&queue->lock);
    unfinished--;
    while (queue->first || !queue->is_closing) {
        if (!queue->first) {
            pthread_cond_wait(&queue->has_work, &queue->lock);
            continue;
        }
        const WriteJob *job = &queue->first->job;
        bool is_last_try = queue->is_closing;
        pthread_mutex_unlock(&queue->lock);
        bool is_done = queue->handle(queue->context, job);
        pthread_mutex_lock(&queue->lock);
        if (is_done || is_last_try)
            drop_first(queue);
        else if (!queue->is_closing)
            pthread_cond_clockwait(
                &queue->closes, &queue->lock, CLOCK_MONOTONIC,
                (struct timespec[]){time_from_now(CLOCK_MONOTONIC, RETRY_PAUSE)});
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

JobQueue *job_queue_open(JobHandler *handle, void *context) {
    JobQueue *queue = must_realloc(NULL, sizeof *queue);
    *queue = (JobQueue){handle,
                        context,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .has_work = PTHREAD_COND_INITIALIZER,
                        .closes = PTHREAD_COND_INITIALIZER,
                        .last = &queue->first};
    int error = pthread_create(&queue->thread, NULL, work, queue);
    unfinished += !error;
    if (!error)
        return queue;
    free(queue);
    errno = error;
    return NULL;
}

bool job_queue_push(JobQueue *queue, WriteJob job, size_t limit) {
    pthread_mutex_lock(&queue->lock);
    bool has_room = queue->bytes < limit;
    if (has_room) {
        QueuedJob *queued = *queue->last = must_realloc(NULL, sizeof *queued);
        *queued = (QueuedJob){job, clock_now(), NULL};
        queue->last = &queued->next;
        queue->bytes += size_of(&job);
        unfinished++;
    } else {
        free_texts(&job);
    }
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->has_work);
    return has_room;
}

// 0 if there is none.
static uint64_t first_queued_at(JobQueue *queue) {
    pthread_mutex_lock(&queue->lock);
    uint64_t time = queue->first ? queue->first->queued_at : 0;
    pthread_mutex_unlock(&queue->lock);
    return time;
}

uint64_t job_queue_delay(JobQueue *queue) {
    uint64_t time = first_queued_at(queue);
    return time ? clock_now() - time : 0;
}

bool job_queue_close(JobQueue *queue) {
    pthread_mutex_lock(&queue->lock);
    queue->is_closing = true;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->has_work);
    pthread_cond_signal(&queue->closes);
    for (uint64_t before = NEVER, first; (first = first_queued_at(queue)) != before;
         before = first) {
        struct timespec deadline = time_from_now(CLOCK_MONOTONIC, JOB_TIMEOUT);
        if (pthread_clockjoin_np(queue->thread, NULL, CLOCK_MONOTONIC, &deadline) == 0) {
            free(queue);
            return true;
        }
    }
    return false;
}

void job_queues_await_idle(void) {
    for (uint64_t deadline = clock_now() + IDLE_TIMEOUT; unfinished > 0 && clock_now() < deadline;)
        clock_nap(MILLISECOND);
}
