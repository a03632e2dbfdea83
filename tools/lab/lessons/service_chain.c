#include "tools/lab/lesson.h"
#include "tools/lab/sockets.h"
#include "tools/lab/work.h"

static FRAME void fetch_offer(const Workload *workload, void *catalog) {
    require(socket_send(*(int *)catalog) && socket_receive(*(int *)catalog), "reach the catalog");
    compute(workload, MILLISECOND / 5);
}

static FRAME void run_storefront(const Workload *workload) {
    int catalog = socket_connect(workload, CATALOG, 0);
    serve(workload, fetch_offer, &catalog, 60 * MILLISECOND);
}

static FRAME void fetch_discount(const Workload *workload, void *ledger) {
    require(socket_send(*(int *)ledger) && socket_receive(*(int *)ledger), "reach the ledger");
    compute(workload, MILLISECOND / 5);
}

static FRAME void run_catalog(const Workload *workload) {
    int ledger = socket_connect(workload, LEDGER, 0);
    socket_serve(workload, CATALOG, fetch_discount, &ledger);
}

static FRAME void add_up_past_orders(const Workload *workload) {
    compute(workload, 90 * MILLISECOND);
}

static FRAME void find_discount(const Workload *workload, void *state) {
    (void)state;
    if (is_faulty(workload))
        add_up_past_orders(workload);
    compute(workload, MILLISECOND / 2);
}

static FRAME void run_ledger(const Workload *workload) {
    socket_serve(workload, LEDGER, find_discount, NULL);
}

const Lesson service_chain_lesson = {
    .name = "service-chain",
    .summary = "the slow service is two hops away",
    .symptom = "Offers are slow to show. The storefront's team blames the catalog, and the "
               "catalog's team has a profile to show that it is nearly idle.",
    .goal = {50, 30 * MILLISECOND},
    .spec =
        {.roles = {[STOREFRONT] = run_storefront, [CATALOG] = run_catalog, [LEDGER] = run_ledger}},
    .steps =
        {
            {.subcommand = "use",
             .reading = "Nothing is short. So follow the waits, starting from the complaint."},
            {"offcpu: sum(latency) by comm, pid, on, waker_pid where owed",
             .reading = "`owed` leaves out the waits for work. Each row says who waits, and who "
                        "ends the wait. Go from the storefront to its waker, and on from there."},
            {"profile: count() by comm, stack top 2",
             .reading = "The last service in the chain waits for nobody. This is what it runs."},
            {.subcommand = "why", .reading = "`why` follows the same chain by itself."},
        },
    .hints = {"A service that is idle may be waiting for another.",
              "Who wakes the storefront, and who wakes that service?",
              "The catalog asks the ledger for each customer's discount."},
    .cause = "hot-thread",
    .culprit = LEDGER,
    .explanation = "The storefront waits for the catalog, which waits for the ledger, which adds "
                   "up all of a customer's past orders each time. Both teams were right about "
                   "their own service: the root cause is where the chain of waits ends.",
    .fix = "The ledger now keeps each customer's total.",
};
