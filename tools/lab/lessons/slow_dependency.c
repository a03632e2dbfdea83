#include "tools/lab/lesson.h"
#include "tools/lab/sockets.h"
#include "tools/lab/work.h"

typedef struct {
    int catalog, totals_so_far;
} Peers;

static FRAME void fetch_product(int fd) {
    require(socket_send(fd) && socket_receive(fd), "reach the catalog");
}

static FRAME void fetch_balance(int fd) {
    require(socket_send(fd) && socket_receive(fd), "reach the ledger");
}

static FRAME void show_basket(const Workload *workload, void *state) {
    const Peers *peers = state;
    fetch_product(peers->catalog);
    fetch_balance(peers->totals_so_far);
    compute(workload, MILLISECOND / 5);
}

static FRAME void run_storefront(const Workload *workload) {
    Peers peers = {socket_connect(workload, CATALOG, 0), socket_connect(workload, LEDGER, 0)};
    serve(workload, show_basket, &peers, 10 * MILLISECOND);
}

static FRAME void look_up(const Workload *workload, void *faulty_delay) {
    clock_nap(is_faulty(workload) ? *(const uint64_t *)faulty_delay : MILLISECOND);
}

static FRAME void run_catalog(const Workload *workload) {
    socket_serve(workload, CATALOG, look_up, &(uint64_t){MILLISECOND});
}

static FRAME void run_totals(const Workload *workload) {
    socket_serve(workload, LEDGER, look_up, &(uint64_t){150 * MILLISECOND});
}

const Lesson slow_dependency_lesson = {
    .name = "slow-dependency",
    .summary = "a peer answers slowly over a perfect network",
    .symptom = "The basket page is slow. The storefront's team blames the network, and the "
               "network's team has round-trip times to show that it is fine.",
    .goal = {50, 50 * MILLISECOND},
    .spec =
        {.roles = {[STOREFRONT] = run_storefront, [CATALOG] = run_catalog, [LEDGER] = run_totals}},
    .steps =
        {
            {.subcommand = "use",
             .reading = "Nothing is short, dropped or sent again. So ask what the storefront is "
                        "waiting for."},
            {"offcpu: sum(latency) by stack where comm == \"storefront\" top 1",
             .reading = "It is blocked on a socket, in the middle of a request. That is waiting, "
                        "and not idleness."},
            {"tcp.rtt: p50(rtt), p99(rtt) by comm, rport",
             .reading = "Every round trip is quick. But it is the peer's kernel that acknowledges "
                        "a packet, long before the peer's program answers it."},
            {"tcp.reply: p50(latency), count() by rport where comm == \"storefront\"",
             .reading = "This is the time from a question to its answer. Type `shop` to see whose "
                        "port the slow one is."},
        },
    .hints = {"Where is the storefront blocked, and who wakes it?",
              "Round-trip time measures the network. `tcp.reply` measures the peer.",
              "Compare the replies from the catalog's port with those from the ledger's."},
    .cause = "dependency-wait",
    .culprit = LEDGER,
    .explanation =
        "The ledger takes 150ms to give a balance, and the storefront can only wait. The "
        "round-trip time stays tiny, since the ledger's kernel acknowledges at once. In "
        "real life, the method now starts again on the ledger's machine.",
    .fix = "The ledger now keeps balances ready, and answers in 1ms.",
};
