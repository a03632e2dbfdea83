#include <semaphore.h>
#include <unistd.h>

#include "tools/lab/lesson.h"
#include "tools/lab/work.h"

enum { WORKERS = 8 };

// What a worker sends to the pricing thread.
typedef struct {
    sem_t *done;
} Job;

static FRAME void sort_price_list(const Workload *workload) {
    compute(workload, 8 * MILLISECOND);
}

static FRAME void price_basket(const Workload *workload) {
    if (is_faulty(workload))
        sort_price_list(workload);
    compute(workload, MILLISECOND / 5);
}

static FRAME void check_out(const Workload *workload, void *state) {
    sem_t done;
    sem_init(&done, 0, 0);
    require(write(*(const int *)state, &(Job){&done}, sizeof(Job)) == sizeof(Job), "queue a job");
    while (sem_wait(&done) != 0) {
    }
    sem_destroy(&done);
    compute(workload, MILLISECOND / 10);
}

static FRAME void run_worker(const Workload *workload, void *queue) {
    serve(workload, check_out, queue, 20 * MILLISECOND);
}

static FRAME void run_storefront(const Workload *workload) {
    int queue[2];
    require(pipe(queue) == 0, "make a queue");
    start_threads(workload, WORKERS, run_worker, &queue[1]);
    for (Job job; read(queue[0], &job, sizeof job) == sizeof job; sem_post(job.done))
        price_basket(workload);
}

const Lesson hot_thread_lesson = {
    .name = "hot-thread",
    .summary = "one thread is flat out while other CPUs idle",
    .symptom = "Checking out is slow. The machine was given more CPUs, and it made no difference: "
               "the dashboard shows CPU time to spare.",
    .goal = {50, 15 * MILLISECOND},
    .spec = {.roles = {[STOREFRONT] = run_storefront}},
    .steps =
        {
            {.subcommand = "use",
             .reading = "The mean over all CPUs leaves room, and little waits to run. A mean can "
                        "hide one thread that never rests."},
            {"oncpu: sum(latency) by comm, tid top 5",
             .reading = "Compare each sum with the length of the trace. One thread ran for nearly "
                        "all of it, and a thread cannot use more than one CPU."},
            {"profile: count() by comm, stack top 2",
             .reading = "One function has nearly all of that thread's samples."},
        },
    .hints = {"What is the most CPU time that one thread can use in a second?",
              "Add up the time on CPU by tid, and not by process.",
              "Eight workers of the storefront all wait for a ninth thread."},
    .cause = "hot-thread",
    .culprit = STOREFRONT,
    .explanation = "Every basket is priced by one thread of the storefront, which sorts the whole "
                   "price list each time. That thread is a resource of its own: it is 100% "
                   "utilized, and the workers are its queue.",
    .fix = "The storefront now keeps the price list sorted.",
};
