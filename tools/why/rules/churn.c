// Processes that are started faster than they do anything.
#include "tools/why/rules.h"

// Cron and health checks start fewer.
#define MIN_FORKS 1
// Starting a program takes milliseconds of CPU, so one that uses far more is doing real work. On a
// slow or emulated machine it takes longer, and the sign is that the time goes to the kernel.
#define MAX_IDLE_CHILD_TIME 0.2
#define MAX_CHILD_KERNEL_SHARE 1.0
#define MAX_FORK_TIME 0.02
#define CHURN_COST 0.2
// So many are churn even if nobody reaps them, which hides their cost.
#define FORK_STORM_RATE 500
// A server that starts this many does so for its requests, which wait for each.
#define FORK_FOR_EACH_REQUEST 20

static double forks_of(const RuleContext *context, const Process *process, const void *argument) {
    (void)context;
    double rate = 0;
    vec_each (row, (const StepRows *)argument)
        rate += row->pid == process->pid ? row->rate : 0;
    return rate;
}

static double children_of(const RuleContext *context, const Process *process,
                          const void *argument) {
    (void)argument;
    return process_rate(&context->snapshot->processes, process, WORK_OF_CHILDREN);
}

static double cpu_of_bystander(const RuleContext *context, const Process *process,
                               const void *parent) {
    bool is_involved = is_relevant(context->snapshot, process) ||
                       processes_are_alike(process, parent) ||
                       process->parent == ((const Process *)parent)->pid;
    return is_involved ? 0 : process_cpu(&context->snapshot->processes, process);
}

// The CPUs that a group's children use, and that it uses itself in starting them.
static double cost_of_churn(const RuleContext *context, const Process *leader, double forks) {
    const ProcessTable *processes = &context->snapshot->processes;
    double children = 0, system = 0;
    vec_each (process, &processes->all) {
        if (!processes_are_alike(*process, leader))
            continue;
        children += process_rate(processes, *process, WORK_OF_CHILDREN);
        system += process_rate(processes, *process, WORK_SYSTEM);
    }
    return children + fmin(system, forks * MAX_FORK_TIME);
}

static bool are_children_idle(const Process *parent, double cost_of_each) {
    bool is_in_kernel = parent->done[WORK_OF_CHILDREN_SYSTEM] > parent->done[WORK_OF_CHILDREN] / 2;
    return cost_of_each <= (is_in_kernel ? MAX_CHILD_KERNEL_SHARE : MAX_IDLE_CHILD_TIME);
}

// Threads cost far less to start, and are not reaped.
static bool is_server_forking(const RuleContext *context, const Process *parent, double forks,
                              double cost) {
    return has_target(context->snapshot) && forks >= FORK_FOR_EACH_REQUEST &&
           cost >= CHURN_COST / 4 && parent->done[WORK_OF_CHILDREN] > 0 &&
           are_children_idle(parent, cost / forks) && holds_listener(context, parent);
}

static void add_lifetime_evidence(RuleContext *context) {
    const StepResult *step_result = &context->snapshot->step_results[STEP_FORKS];
    if (!step_result->rows[1].count)
        return;
    const StepRow *commonest = step_result->rows[1].items;
    vec_each (row, &step_result->rows[1])
        commonest = row->count > commonest->count ? row : commonest;
    add_evidence(context, command_on_machine(context, step_result->queries[1]),
                 "most of those that ended were called %s, and lived for %s on average",
                 commonest->comm, figure(context, "life", row_latency(commonest), UNIT_DURATION));
}

void check_process_churn(RuleContext *context) {
    const ProcessTable *processes = &context->snapshot->processes;
    const char *command = command_on_machine(
        context, "tracepoint:sched:sched_process_fork: rate() by pid, comm top 10");
    double all = processes->seconds > 0 ? processes->forks / processes->seconds : 0;
    ProcessGroup group = heaviest_group(context, children_of, NULL);
    bool is_suspected = all >= FORK_FOR_EACH_REQUEST || all * MAX_FORK_TIME >= CHURN_COST ||
                        (all >= MIN_FORKS && group.weight >= CHURN_COST / 2);
    const StepRows *rows = is_suspected ? request_step(context, STEP_FORKS, 0) : NULL;
    if (rows)
        group = heaviest_group(context, forks_of, rows);
    // The trace also covers moments that the scans leave out, so it gives only the share.
    double forks =
        rows && group.leader ? all * group.weight / rows_total(context->arena, rows).rate : all;
    double cost = group.leader ? cost_of_churn(context, group.leader, forks) : 0;
    if (!group.leader ||
        !(forks >= FORK_STORM_RATE || is_server_forking(context, group.leader, forks, cost) ||
          (forks >= MIN_FORKS && cost >= CHURN_COST &&
           are_children_idle(group.leader, cost / forks)))) {
        rule_out(context, command,
                 "processes and threads start at %s, useq's included, and cost little to start",
                 figure(context, "forks", all, UNIT_RATE));
        return;
    }
    bool is_neighbour = !is_relevant(context->snapshot, group.leader);
    if (is_neighbour && !is_short_of_cpu(context)) {
        rule_out(context, command, "a neighbour starts %s, but leaves the target its CPU",
                 figure(context, "forks", forks, UNIT_RATE));
        return;
    }
    ProcessGroup bystanders = heaviest_group(context, cpu_of_bystander, group.leader);
    if (is_neighbour && forks < FORK_STORM_RATE && bystanders.weight > cost) {
        rule_out(context, command, "a neighbour starts %s, but %s takes more of the CPUs",
                 figure(context, "forks", forks, UNIT_RATE), name_of_group(context, &bystanders));
        return;
    }
    // What it burns shows as nobody's, since its children come and go between two looks.
    report_cause(context, fmax(cost, SEVERITY_THAT_SPREADS), group.leader->pid, NULL,
                 "%s starts short-lived processes or threads, at %s",
                 name_of_group(context, &group), amount(context, forks, UNIT_RATE));
    add_evidence(context, rows ? command_of_step(context, STEP_FORKS, 0) : command,
                 "%s starts %s, and they cost %s of a CPU", rows ? "it" : "the machine",
                 figure(context, "forks", forks, UNIT_RATE),
                 figure(context, "cpu", cost, UNIT_SHARE));
    add_lifetime_evidence(context);
}
