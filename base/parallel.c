#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>

// The other CPUs of a large machine are left to what is being traced.
enum { MAX_BUSY_THREADS = 4, MAX_THREADS = 32 };
// As much as a main thread usually has, since LLVM recurses.
enum { STACK_SIZE = 8 << 20 };

typedef struct {
    ParallelWork *work;
    void *context;
    size_t count, next;
} SharedWork;

size_t parallel_cpu_count(void) {
    cpu_set_t allowed;
    // It fails where there are more CPUs than a set can hold.
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return MAX_BUSY_THREADS;
    return CPU_COUNT(&allowed) < MAX_BUSY_THREADS ? (size_t)CPU_COUNT(&allowed) : MAX_BUSY_THREADS;
}

static void *take_work(void *argument) {
    SharedWork *shared = argument;
    for (size_t i; (i = __atomic_fetch_add(&shared->next, 1, __ATOMIC_RELAXED)) < shared->count;)
        shared->work(shared->context, i);
    return NULL;
}

void parallel_each(size_t count, size_t thread_count, ParallelWork *work, void *context) {
    SharedWork shared = {work, context, count, .next = 0};
    pthread_t others[MAX_THREADS];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    size_t started = 0;
    while (started < MAX_THREADS && started + 1 < thread_count && started + 1 < count &&
           pthread_create(&others[started], &attributes, take_work, &shared) == 0)
        started++;
    pthread_attr_destroy(&attributes);
    take_work(&shared);
    while (started)
        pthread_join(others[--started], NULL);
}
