// Limits that make calls fail: descriptors, tasks, ports and space.
#include <string.h>

#include "runtime/use/thresholds.h"
#include "tools/why/rules.h"

// Nobody was seen to be refused, so whatever is hurting someone now comes first.
#define SEVERITY_OF_FULLNESS 0.2

static const char GROUP_TASKS[] = "tasks in ";

typedef struct {
    const char *error, *lacking;
    const char *limit; // its rows of `limits` start so, or it is a setting; null for `fs`
    const char *call;  // null for any
} RefusedCall;

// The first that fits. Some calls use the errors of files for a table of the kernel's that is full.
static const RefusedCall refusals[] = {
    {"ENOSPC", "inotify watches", "fs.inotify.max_user_watches", "inotify_add_watch"},
    {"ENOSPC", "fanotify marks", "fs.fanotify.max_user_marks", "fanotify_mark"},
    {"ENOSPC", "epoll watches", "fs.epoll.max_user_watches", "epoll_ctl"},
    {"ENOSPC", "namespaces", "user.max_*_namespaces", "clone"},
    {"ENOSPC", "namespaces", "user.max_*_namespaces", "unshare"},
    {"ENOSPC", "mounts", "fs.mount-max", "mount"},
    {"ENOSPC", "shared memory", "kernel.shmmni or kernel.shmall", "shmget"},
    {"ENOSPC", "semaphores", "kernel.sem", "semget"},
    {"ENOSPC", "message queues", "kernel.msgmni", "msgget"},
    {"EMFILE", "inotify instances or file descriptors",
     "fs.inotify.max_user_instances or descriptors", "inotify_init"},
    {"EMFILE", "file descriptors", "descriptors", NULL},
    {"ENFILE", "the machine's open files", "files", NULL},
    {"EAGAIN", "tasks", "tasks", NULL},
    {"EADDRNOTAVAIL", "local ports", "ports", NULL},
    {"ENOSPC", "space", NULL, NULL},
    {"EDQUOT", "its disk quota", NULL, NULL},
};

static bool describes(const RefusedCall *refusal, const StepRow *row) {
    return equal(refusal->error, row->error) &&
           (!refusal->call || starts_with(row->call, refusal->call));
}

static bool is_limit(const UseRow *usage) {
    return usage->resource == RESOURCE_LIMITS || usage->resource == RESOURCE_FS;
}

static bool is_reached(const UseRow *usage) {
    return is_limit(usage) && usage->verdict >= VERDICT_SATURATED &&
           (usage->saturation.peak > 0 ||
            (usage->resource == RESOURCE_LIMITS && usage->errors > 0));
}

static const char *cgroup_of(const UseRow *usage) {
    return starts_with(usage->instance, GROUP_TASKS) ? usage->instance + strlen(GROUP_TASKS) : NULL;
}

static double tasks_in(const RuleContext *context, const Process *process, const void *path) {
    (void)context;
    return process->is_present && !process->is_kernel && process_is_in_cgroup(process, path)
               ? process->thread_count
               : 0;
}

// Whoever has taken most of it, or null. Many children are their parent's doing.
static const Process *holder_of(const RuleContext *context, const UseRow *usage) {
    const ProcessTable *processes = &context->snapshot->processes;
    if (usage->resource == RESOURCE_FS || !starts_with(usage->instance, "tasks"))
        return process_table_find(processes, (int)or_zero(usage_reading(usage, "pid")));
    ProcessGroup group =
        heaviest_group(context, tasks_in, cgroup_of(usage) ? cgroup_of(usage) : "/");
    return group.count > 1 ? process_table_find(processes, group.leader->parent) : group.leader;
}

static bool limits_scope(const RuleContext *context, const UseRow *usage) {
    if (!has_target(context->snapshot))
        return true;
    if (cgroup_of(usage))
        return usage->errors > 0 && is_cgroup_in_scope(context, cgroup_of(usage));
    return equal(usage->instance, "conntrack") ||
           (equal(usage->instance, "descriptors") &&
            is_relevant(context->snapshot, holder_of(context, usage)));
}

static void add_usage_evidence(RuleContext *context, const UseRow *usage) {
    figure(context, "utilization", usage->utilization.peak, UNIT_SHARE);
    add_evidence(context, command_of_counters(context, usage->resource), "%s: %s", usage->instance,
                 usage->evidence);
    add_culprit(context, "cgroup", cgroup_of(usage));
    add_culprit(context, usage->resource == RESOURCE_FS ? "mount" : "limit",
                cgroup_of(usage) ? "pids.max" : usage->instance);
}

static void report_refusals(RuleContext *context, const StepRow *row) {
    size_t kind = 0;
    while (kind + 1 < COUNT_OF(refusals) && !describes(&refusals[kind], row))
        kind++;
    report_cause(context, SEVERITY_OF_FAILURE, row->pid, row->comm,
                 "%s has run out of %s: %s fails with %s", name_of(context, row->pid, row->comm),
                 refusals[kind].lacking, row->call, row->error);
    const Process *process = process_table_find(&context->snapshot->processes, row->pid);
    const char *instances = refusals[kind].limit;
    add_culprit(context, "limit", instances);
    vec_each (usage, &context->snapshot->counters) {
        bool fits =
            instances ? starts_with(usage->instance, instances) : usage->resource == RESOURCE_FS;
        // The row of descriptors is about one process, which may be another.
        if (is_reached(usage) && fits && !(fabs(usage_reading(usage, "pid") - row->pid) > 0) &&
            (!cgroup_of(usage) || !process || process_is_in_cgroup(process, cgroup_of(usage))))
            add_usage_evidence(context, usage);
    }
    add_evidence(context, command_of_step(context, STEP_FAILURES, row->pid),
                 "%s calls to %s failed, at %s", figure(context, "failed", row->count, UNIT_NONE),
                 row->call, figure(context, "rate", row->rate, UNIT_RATE));
}

static void report_fullness(RuleContext *context, const UseRow *usage) {
    const Process *holder = holder_of(context, usage);
    double severity = usage->errors > 0 ? SEVERITY_OF_FAILURE : SEVERITY_OF_FULLNESS;
    if (usage->resource == RESOURCE_FS)
        report_cause(context, SEVERITY_OF_FULLNESS, 0, NULL, "%s is full", usage->instance);
    else
        report_cause(context, severity, holder ? holder->pid : 0, NULL,
                     "%s has reached the limit on %s",
                     holder ? name_of(context, holder->pid, NULL) : "the machine", usage->instance);
    add_usage_evidence(context, usage);
}

void check_limit_reached(RuleContext *context) {
    const UseRow *reached = NULL;
    double fullest = 0;
    bool is_near = false;
    vec_each (usage, &context->snapshot->counters) {
        if (!is_limit(usage) || (usage->resource == RESOURCE_FS && usage->verdict == VERDICT_OK))
            continue;
        fullest =
            usage->resource == RESOURCE_LIMITS ? fmax(fullest, usage->utilization.peak) : fullest;
        is_near |= is_reached(usage) || (usage->resource == RESOURCE_LIMITS &&
                                         reaches(usage->utilization.peak, THRESHOLD_BUSY));
        if (is_reached(usage) && limits_scope(context, usage) &&
            (!reached || usage->errors > or_zero(reached->errors)))
            reached = usage;
    }
    // A target may reach its limit and back off between two samples, so it is traced regardless.
    const StepRows *failures =
        is_near || has_target(context->snapshot) ? request_step(context, STEP_FAILURES, 0) : NULL;
    StepRows refused = {0};
    // Programs probe for IPv6 with a bind or a connect that fails in this way, but not often.
    for (size_t i = 0; failures && i < failures->count; i++)
        if (!equal(failures->items[i].error, "EADDRNOTAVAIL") || failures->items[i].rate >= 10)
            vec_push(context->arena, &refused, failures->items[i]);
    context->is_near_miss = is_near && !has_target(context->snapshot);
    if (refused.count)
        report_refusals(context, refused.items);
    else if (reached)
        report_fullness(context, reached);
    else if (failures)
        rule_out(
            context,
            command_on_target(context, "syscall: count() by name, error where error != 0 top 10"),
            "no call was refused for lack of descriptors, tasks or space");
    else
        rule_out(context, command_of_counters(context, ALL_COUNTERS),
                 "the nearest limit is %s used",
                 figure(context, "utilization", fullest, UNIT_SHARE));
}
