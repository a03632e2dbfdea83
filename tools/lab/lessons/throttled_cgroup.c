#include "tools/lab/lesson.h"
#include "tools/lab/work.h"

static FRAME void rank_products(const Workload *workload, void *state) {
    (void)state;
    compute(workload, 7 * MILLISECOND);
}

static FRAME void run_catalog(const Workload *workload) {
    serve(workload, rank_products, NULL, 15 * MILLISECOND);
}

static bool set_quota(const Workload *workload, bool is_tight) {
    return groups_write(&workload->groups, service_names[CATALOG], "cpu.max",
                        is_tight ? "5000 100000" : "200000 100000");
}

const Lesson throttled_cgroup_lesson = {
    .name = "throttled-cgroup",
    .summary = "a CPU quota stalls a service on an idle machine",
    .symptom = "Searches became slow when the services were moved into containers. The machine is "
               "all but idle.",
    .goal = {50, 35 * MILLISECOND},
    .spec = {.roles = {[CATALOG] = run_catalog}, .controller = "cpu", .configure = set_quota},
    .steps =
        {
            {.subcommand = "use",
             .reading = "The CPUs have time to spare. A limit is a resource too: look at the rows "
                        "for cgroups."},
            {"cpu: hist(latency)",
             .reading = "Some waits for a CPU are close to 100ms, though CPUs are idle. That is "
                        "the length of a quota's period."},
            {"cpu: sum(latency), count() by cgroup, throttled top 5",
             .reading = "Nearly all of the waiting is in one cgroup, and it is marked as "
                        "throttled."},
        },
    .hints = {"Can a thread wait for a CPU while CPUs are idle?",
              "The `cpu` source has a field called `throttled`.",
              "Read cpu.max and cpu.stat in the catalog's cgroup."},
    .cause = "cpu-throttling",
    .culprit = CATALOG,
    .explanation = "The catalog's cgroup may use 5ms of CPU time in each 100ms. A search needs "
                   "7ms, so every one is stopped until the next period, however idle the machine.",
    .fix = "The catalog's quota is now two CPUs.",
};
