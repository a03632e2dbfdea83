#include <pthread.h>

#include "tools/lab/lesson.h"
#include "tools/lab/work.h"

enum { WORKERS = 16, SPARE_WORKERS = 24 };

// A global, since only those have names that `lock` can show. Only the storefront touches it.
static pthread_mutex_t inventory = PTHREAD_MUTEX_INITIALIZER;

static FRAME void ask_warehouse(void) {
    clock_nap(5 * MILLISECOND);
}

static FRAME void reserve_stock(const Workload *workload) {
    bool asks_under_lock = is_faulty(workload);
    if (!asks_under_lock)
        ask_warehouse();
    pthread_mutex_lock(&inventory);
    if (asks_under_lock)
        ask_warehouse();
    pthread_mutex_unlock(&inventory);
}

static FRAME void place_order(const Workload *workload, void *state) {
    (void)state;
    compute(workload, MILLISECOND / 10);
    reserve_stock(workload);
}

static FRAME void run_worker(const Workload *workload, void *state) {
    serve(workload, place_order, state, 20 * MILLISECOND);
}

// The idle pool that outweighs the real contention in a plain profile of futex waits.
static FRAME void await_job(const Workload *workload, void *state) {
    (void)state;
    (void)workload;
    pthread_mutex_t queue = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t has_job = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&queue);
    for (;;)
        pthread_cond_wait(&has_job, &queue);
}

static FRAME void run_storefront(const Workload *workload) {
    start_threads(workload, SPARE_WORKERS, await_job, NULL);
    start_threads(workload, WORKERS - 1, run_worker, NULL);
    run_worker(workload, NULL);
}

const Lesson lock_contention_lesson = {
    .name = "lock-contention",
    .summary = "a queue for a lock, behind a clean CPU profile",
    .symptom = "Orders are slow when many customers come at once. More workers made it worse, and "
               "a CPU profile shows nothing at all.",
    .goal = {50, 20 * MILLISECOND},
    .spec = {.roles = {[STOREFRONT] = run_storefront}},
    .steps =
        {
            {.subcommand = "use",
             .reading = "No resource of the machine is short. When every counter is clean, follow "
                        "the threads' own time."},
            {"wall: sum(time) by comm, state top 6",
             .reading = "The storefront is hardly ever running, so a CPU profile has nothing to "
                        "show. Its threads sleep: are they idle, or held up?"},
            {"lock: sum(latency), count() by comm, kind",
             .reading = "Waits on a condition are the largest, and harmless: that is a pool with "
                        "nothing to do. Waits on a mutex are work that cannot go on."},
            {"lock: sum(latency) by address, holder where kind == \"mutex\" top 1",
             .reading = "This names the lock, and the code that held it while the others waited."},
        },
    .hints = {"A CPU profile sees only threads that run. Where are these threads instead?",
              "Use the `lock` source, and keep its kinds apart.",
              "See what the storefront's reserve_stock does while it holds `inventory`."},
    .cause = "lock-contention",
    .culprit = STOREFRONT,
    .explanation = "The storefront's reserve_stock holds the inventory's mutex while it waits 5ms "
                   "for the warehouse. So sixteen workers pass one at a time, asleep, and no CPU "
                   "notices.",
    .fix = "The storefront now asks the warehouse before it takes the lock.",
};
