#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tools/lab/lesson.h"
#include "tools/lab/sockets.h"
#include "tools/lab/work.h"

// Those that are turned away all fit when they come again, so none waits a second time.
enum { PICTURES = 20, TIGHT_BACKLOG = 10 };

// Each picture is a request of its own, on a connection of its own.
static FRAME void fetch_pictures(const Workload *workload) {
    struct pollfd calls[PICTURES];
    uint64_t start = clock_now();
    for (int i = 0; i < PICTURES; i++)
        calls[i] = (struct pollfd){socket_connect(workload, CATALOG, SOCK_NONBLOCK), POLLIN, 0};
    for (int left = PICTURES; left;) {
        if (poll(calls, PICTURES, -1) <= 0)
            continue;
        for (struct pollfd *call = calls; call < calls + PICTURES; call++) {
            if (!call->revents)
                continue;
            require(socket_receive(call->fd), "reach the catalog");
            record_request(workload, start);
            close(call->fd);
            call->fd = -1;
            left--;
        }
    }
}

static FRAME void run_storefront(const Workload *workload) {
    for (;; clock_nap(100 * MILLISECOND))
        fetch_pictures(workload);
}

static FRAME void send_pictures(int listener) {
    for (int fd = accept(listener, NULL, NULL); fd >= 0; fd = accept(listener, NULL, NULL)) {
        socket_send(fd);
        close(fd);
    }
}

static FRAME void run_catalog(const Workload *workload) {
    int listener = workload->services[CATALOG].listener;
    fcntl(listener, F_SETFL, O_NONBLOCK);
    for (;;) {
        poll(&(struct pollfd){listener, POLLIN, 0}, 1, -1);
        clock_nap(60 * MILLISECOND); // gathers a batch
        send_pictures(listener);
    }
}

static bool set_backlog(const Workload *workload, bool is_tight) {
    return listen(workload->services[CATALOG].listener, is_tight ? TIGHT_BACKLOG : ROOMY_BACKLOG) ==
           0;
}

const Lesson listen_overflow_lesson = {
    .name = "listen-overflow",
    .summary = "a full accept queue turns connections away",
    .symptom = "Some pictures on a page come at once, and the rest a whole second later. The "
               "server's own log says that it answered every one quickly.",
    .goal = {90, 400 * MILLISECOND},
    .spec = {.roles = {[STOREFRONT] = run_storefront, [CATALOG] = run_catalog},
             .configure = set_backlog},
    .steps =
        {
            {.subcommand = "use",
             .reading = "TCP is saturated: a listener drops connections, on a machine that is "
                        "otherwise idle."},
            {"tcp.connect: hist(latency)",
             .reading = "A connect takes microseconds or one second, and nothing between. So round "
                        "a number is a timer: the wait before a SYN is sent again."},
            {"tcp.retransmit: sum(segments) by comm, rport",
             .reading = "The client sends again, but it is the listener that dropped. Type `shop` "
                        "to see whose port this is."},
        },
    .hints = {"What in TCP takes exactly one second?",
              "A server cannot log the time before it accepts. Time the client's connects.",
              "In `ss -ltn`, Send-Q is a listener's backlog. Look at the catalog's."},
    .cause = "listen-overflow",
    .culprit = CATALOG,
    .explanation = "The storefront opens twenty connections at once, and the catalog listens with "
                   "a backlog of ten. The kernel drops the SYNs that do not fit, and the client "
                   "tries again after a second. The catalog never hears of it.",
    .fix = "The catalog now listens with a backlog of 128.",
};
