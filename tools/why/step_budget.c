#include "tools/why/step_budget.h"

#include <sys/sysinfo.h>

#define BUSY_IN_KERNEL 0.25
#define IDLE_OVERHEAD 0.15
#define IDLE_OVERHEAD_FOR_EACH_CPU 0.02
// An event loop that is runnable this much of the time already has a queue.
#define RUNNABLE_AT_LIMIT 0.7
// For reads and writes, and for TCP's segments. At this rate a microsecond for each is 1% of a CPU.
#define RATE_AT_LIMIT 10000
#define OVERHEAD_AT_LIMIT 0.005
#define SPARE_CPUS 0.6

static bool is_at_its_limit(const RuleContext *context, const Process *process) {
    const ProcessTable *processes = &context->snapshot->processes;
    const Network *network = network_of_process(context, process->pid);
    const Thread *thread = process->hottest;
    double calls = process_rate(processes, process, WORK_READS) +
                   process_rate(processes, process, WORK_WRITES);
    return thread && thread->running + thread->waiting >= RUNNABLE_AT_LIMIT * thread->seconds &&
           calls >= RATE_AT_LIMIT && network &&
           network_rate(network, TRAFFIC_SENT) >= RATE_AT_LIMIT && holds_listener(context, process);
}

bool is_target_at_limit(const RuleContext *context) {
    return vec_any(process, &context->snapshot->processes.all,
                   (*process)->is_target && is_at_its_limit(context, *process));
}

bool has_cpu_to_spare(const Snapshot *snapshot) {
    return snapshot->processes.idle >= SPARE_CPUS * snapshot->processes.seconds;
}

static bool is_any_busy_in_kernel(const Snapshot *snapshot) {
    return vec_any(process, &snapshot->processes.all,
                   is_relevant(snapshot, *process) && !(*process)->is_kernel &&
                       process_rate(&snapshot->processes, *process, WORK_SYSTEM) >= BUSY_IN_KERNEL);
}

StepBudget budget_of_step(const Snapshot *snapshot, StepKind step, bool is_at_limit) {
    if (is_at_limit)
        return (StepBudget){OVERHEAD_AT_LIMIT, .stops_sooner = true, .yields = true};
    StepBudget budget = steps[step].budget;
    // A process that is nearly idle loses nothing to probes. The cost is then the little that they
    // add to every system call of the machine, of which a larger machine makes more.
    if (steps[step].lasts && !is_any_busy_in_kernel(snapshot))
        budget.max_overhead = fmax(IDLE_OVERHEAD, IDLE_OVERHEAD_FOR_EACH_CPU * get_nprocs());
    return budget;
}
