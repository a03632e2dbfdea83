#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tools/lab/lesson.h"
#include "tools/lab/sockets.h"
#include "tools/lab/work.h"

#define REBUILD_PERIOD (900 * MILLISECOND)

enum { WORKERS = 4 };

static FRAME void fetch_product(const Workload *workload, void *catalog) {
    require(socket_send(*(int *)catalog) && socket_receive(*(int *)catalog), "reach the catalog");
    compute(workload, MILLISECOND / 10);
}

static FRAME void run_worker(const Workload *workload, void *state) {
    (void)state;
    int catalog = socket_connect(workload, CATALOG, 0);
    serve(workload, fetch_product, &catalog, 25 * MILLISECOND);
}

static FRAME void run_storefront(const Workload *workload) {
    start_threads(workload, WORKERS - 1, run_worker, NULL);
    run_worker(workload, NULL);
}

static FRAME void rebuild_search_index(const Workload *workload) {
    compute(workload, 150 * MILLISECOND);
}

static void watch(int poller, int fd) {
    require(fd >= 0 && epoll_ctl(poller, EPOLL_CTL_ADD, fd,
                                 &(struct epoll_event){EPOLLIN, .data.fd = fd}) == 0,
            "watch a socket");
}

static FRAME void run_catalog(const Workload *workload) {
    int listener = workload->services[CATALOG].listener, poller = epoll_create1(EPOLL_CLOEXEC);
    watch(poller, listener);
    for (uint64_t due = clock_now();;) {
        struct epoll_event event;
        if (epoll_wait(poller, &event, 1, -1) != 1)
            continue;
        if (event.data.fd == listener)
            watch(poller, accept(listener, NULL, NULL));
        else if (!socket_receive(event.data.fd) || !socket_send(event.data.fd))
            close(event.data.fd);
        if (is_faulty(workload) && clock_now() >= due) {
            rebuild_search_index(workload);
            due = clock_now() + REBUILD_PERIOD;
        }
    }
}

const Lesson rare_stall_lesson = {
    .name = "rare-stall",
    .summary = "a few requests are slow, and averages are fine",
    .symptom = "Now and then a product page takes far too long. The median is as good as ever, and "
               "no dashboard shows anything.",
    .goal = {99, 50 * MILLISECOND},
    .spec = {.roles = {[STOREFRONT] = run_storefront, [CATALOG] = run_catalog}},
    .steps =
        {
            {.subcommand = "use",
             .reading = "Nothing is short on average. A stall that is over in a moment hides in "
                        "any average, so look at the whole distribution."},
            {"tcp.reply: hist(latency) where comm == \"storefront\"",
             .reading = "There are two humps. The second is small, and is the complaint."},
            {"oncpu.burst: max(latency), p50(latency) by comm",
             .reading = "A burst lasts from a thread's wakeup to its next sleep. An event loop "
                        "serves nobody else during one, so compare the longest with the median."},
            {"oncpu.burst: count(), max(latency) by comm, stack where latency > 50ms top 2",
             .reading = "This is what ran in the long ones, and how often they come."},
        },
    .hints = {"Look at the slowest requests, and not at the average.",
              "The slow requests come together. What does their server do at that moment?",
              "The catalog has one thread, which also keeps the search index."},
    .cause = "stall",
    .culprit = CATALOG,
    .explanation = "Once a second the catalog rebuilds its search index, on the thread that "
                   "answers requests. Only those that arrive meanwhile wait, so the median never "
                   "moves, and the 99th percentile is the length of the rebuild.",
    .fix = "The catalog now updates its index as products change.",
};
