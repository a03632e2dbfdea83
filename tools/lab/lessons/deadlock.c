#include <pthread.h>

#include "tools/lab/lesson.h"
#include "tools/lab/work.h"

// A real deadlock lasts until a restart. These waits time out and begin again, so the fix ends it.
#define LOCK_TIMEOUT (300 * MILLISECOND)

enum { WORKERS = 4 };

// Globals, since only those have names that `lock` can show. Only the storefront touches them.
static pthread_mutex_t baskets = PTHREAD_MUTEX_INITIALIZER, stock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;

static bool try_to_lock(pthread_mutex_t *mutex) {
    struct timespec deadline = clock_timespec(clock_read(CLOCK_MONOTONIC) + LOCK_TIMEOUT);
    return pthread_mutex_clocklock(mutex, CLOCK_MONOTONIC, &deadline) == 0;
}

static inline __attribute__((always_inline)) void
lock_both(const Workload *workload, pthread_mutex_t *first, pthread_mutex_t *second) {
    wait_for_work(workload);
    pthread_mutex_lock(first);
    pthread_barrier_wait(&both_hold_one);
    bool has_second = false;
    while (is_faulty(workload) && !has_second)
        has_second = try_to_lock(second);
    if (has_second)
        pthread_mutex_unlock(second);
    pthread_mutex_unlock(first);
    pthread_barrier_wait(&both_hold_one);
}

static FRAME void expire_baskets(const Workload *workload, void *state) {
    for ((void)state;;)
        lock_both(workload, &baskets, &stock);
}

static FRAME void recount_stock(const Workload *workload, void *state) {
    for ((void)state;;)
        lock_both(workload, &stock, &baskets);
}

static FRAME void add_to_basket(const Workload *workload, void *state) {
    (void)state;
    compute(workload, MILLISECOND / 2);
    if (try_to_lock(&baskets))
        pthread_mutex_unlock(&baskets);
}

static FRAME void run_worker(const Workload *workload, void *state) {
    serve(workload, add_to_basket, state, 20 * MILLISECOND);
}

static FRAME void run_storefront(const Workload *workload) {
    pthread_barrier_init(&both_hold_one, NULL, 2);
    start_threads(workload, 1, expire_baskets, NULL);
    start_threads(workload, 1, recount_stock, NULL);
    start_threads(workload, WORKERS - 1, run_worker, NULL);
    run_worker(workload, NULL);
}

const Lesson deadlock_lesson = {
    .name = "deadlock",
    .summary = "two threads wait for each other for ever",
    .symptom = "Adding to a basket times out, every time. It began all at once, the machine is "
               "idle, and a restart cures it for a while.",
    .goal = {50, 50 * MILLISECOND},
    .spec = {.roles = {[STOREFRONT] = run_storefront}},
    .steps =
        {
            {.subcommand = "use",
             .reading = "The machine does nothing at all, so every request is waiting."},
            {"lock: sum(latency), count(holder != null) as released by address where kind == "
             "\"mutex\"",
             .reading = "Threads wait for two mutexes. A busy lock is released all the time, and "
                        "these never are."},
            {"lock: sum(latency) by address, stack where kind == \"mutex\" top 3",
             .reading = "The workers are only victims. Look at the other two threads: each waits "
                        "for one mutex, so which does each hold?"},
            {.subcommand = "why",
             .reading = "`why` reads each mutex's owner, and gives the cycle."},
        },
    .hints = {"Is the lock slow to be released, or is it never released?",
              "Two threads that serve no requests are waiting too.",
              "expire_baskets and recount_stock both need `baskets` and `stock`."},
    .cause = "deadlock",
    .culprit = STOREFRONT,
    .explanation = "The storefront's expire_baskets takes `baskets` and then `stock`, and its "
                   "recount_stock takes them the other way round. Each has its first and waits for "
                   "its second, and every request that needs `baskets` waits behind them.",
    .fix = "Both jobs now take the locks in the same order.",
};
