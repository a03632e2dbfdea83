#include <sched.h>

#include "tools/lab/lesson.h"
#include "tools/lab/work.h"

enum { THREADS_PER_CPU = 12 };

static FRAME void render_page(const Workload *workload, void *state) {
    (void)state;
    compute(workload, 10 * MILLISECOND);
}

static FRAME void run_storefront(const Workload *workload) {
    serve(workload, render_page, NULL, 20 * MILLISECOND);
}

static FRAME void tokenize_documents(const Workload *workload) {
    compute(workload, 2 * MILLISECOND);
}

static FRAME void rebuild_index(const Workload *workload, void *state) {
    (void)state;
    for (;;) {
        wait_for_work(workload);
        tokenize_documents(workload);
    }
}

static FRAME void run_indexer(const Workload *workload) {
    cpu_set_t allowed;
    require(sched_getaffinity(0, sizeof allowed, &allowed) == 0, "count the CPUs");
    start_threads(workload, THREADS_PER_CPU * (unsigned)CPU_COUNT(&allowed), rebuild_index, NULL);
    for (;;) {
        tokenize_documents(workload);
        clock_nap(20 * MILLISECOND);
    }
}

const Lesson cpu_saturation_lesson = {
    .name = "cpu-saturation",
    .summary = "more threads want to run than there are CPUs",
    .symptom = "Pages take many times longer than they did this morning. The storefront's code "
               "has not changed, and neither has its traffic.",
    .goal = {50, 40 * MILLISECOND},
    .spec = {.roles = {[STOREFRONT] = run_storefront, [INDEXER] = run_indexer}},
    .steps =
        {
            {.subcommand = "use",
             .reading = "The CPUs are fully used, which alone harms nobody. Saturation is what "
                        "hurts: it counts the threads that wait for each CPU."},
            {"cpu: count(), p50(latency), p99(latency) by comm",
             .reading = "This is the wait on the run queue. The storefront waits here several "
                        "times for each page. That makes it a victim: now ask who has the CPUs."},
            {"oncpu: sum(latency) by comm",
             .reading = "One service has nearly all of the CPU time."},
            {"profile: count() by comm, stack top 2",
             .reading = "And this is why: read each stack from the bottom up."},
        },
    .hints = {"Is the storefront running slowly, or waiting to run?",
              "The one who waits is seldom the one to blame. Add up the time on CPU by comm.",
              "The indexer has twelve busy threads for each CPU."},
    .cause = "cpu-saturation",
    .culprit = INDEXER,
    .explanation = "The indexer rebuilds its index with twelve threads for each CPU. The scheduler "
                   "is fair to threads, so a page that needs 10ms of CPU time gets it in slices, "
                   "with a long queue before each.",
    .fix = "The indexer now works with one thread, and pauses between documents.",
};
