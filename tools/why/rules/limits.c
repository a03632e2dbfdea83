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

static bool describes(const RefusedCall *refusal, const StepRow *line) {
    return equal(refusal->error, line->error) &&
           (!refusal->call || starts_with(line->call, refusal->call));
}

static bool is_limit(const UseRow *row) {
    return row->resource == RESOURCE_LIMITS || row->resource == RESOURCE_FS;
}

static bool is_reached(const UseRow *row) {
    return is_limit(row) && row->verdict >= VERDICT_SATURATED &&
           (row->saturation.peak > 0 || (row->resource == RESOURCE_LIMITS && row->errors > 0));
}

static const char *cgroup_of(const UseRow *row) {
    return starts_with(row->instance, GROUP_TASKS) ? row->instance + strlen(GROUP_TASKS) : NULL;
}

static double tasks_in(const RuleContext *context, const Process *process, const void *path) {
    (void)context;
    return process->is_present && !process->is_kernel && process_is_in_cgroup(process, path)
               ? process->thread_count
               : 0;
}

// Whoever has taken most of it, or null. Many children are their parent's doing.
static const Process *holder_of(const RuleContext *context, const UseRow *row) {
    const ProcessTable *processes = &context->facts->processes;
    if (row->resource == RESOURCE_FS || !starts_with(row->instance, "tasks"))
        return process_table_find(processes, (int)or_zero(row_reading(row, "pid")));
    ProcessGroup group = heaviest_group(context, tasks_in, cgroup_of(row) ? cgroup_of(row) : "/");
    return group.count > 1 ? process_table_find(processes, group.leader->parent) : group.leader;
}

static bool limits_the_question(const RuleContext *context, const UseRow *row) {
    if (!has_target(context->facts))
        return true;
    if (cgroup_of(row))
        return row->errors > 0 && cgroup_is_in_question(context, cgroup_of(row));
    return equal(row->instance, "conntrack") ||
           (equal(row->instance, "descriptors") &&
            is_in_question(context->facts, holder_of(context, row)));
}

static void add_evidence_to_row(RuleContext *context, const UseRow *row) {
    figure(context, "utilization", row->utilization.peak, UNIT_SHARE);
    add_evidence(context, command_of_counters(context, row->resource), "%s: %s", row->instance,
                 row->evidence);
    add_culprit(context, "cgroup", cgroup_of(row));
    add_culprit(context, row->resource == RESOURCE_FS ? "mount" : "limit",
                cgroup_of(row) ? "pids.max" : row->instance);
}

static void report_of_refusals(RuleContext *context, const StepRow *line) {
    size_t kind = 0;
    while (kind + 1 < COUNT_OF(refusals) && !describes(&refusals[kind], line))
        kind++;
    report_cause(context, SEVERITY_OF_FAILURE, line->pid, line->comm,
                 "%s has run out of %s: %s fails with %s", name_of(context, line->pid, line->comm),
                 refusals[kind].lacking, line->call, line->error);
    const Process *process = process_table_find(&context->facts->processes, line->pid);
    const char *instances = refusals[kind].limit;
    add_culprit(context, "limit", instances);
    vec_each (row, &context->facts->counters) {
        bool fits =
            instances ? starts_with(row->instance, instances) : row->resource == RESOURCE_FS;
        // The row of descriptors is about one process, which may be another.
        if (is_reached(row) && fits && !(fabs(row_reading(row, "pid") - line->pid) > 0) &&
            (!cgroup_of(row) || !process || process_is_in_cgroup(process, cgroup_of(row))))
            add_evidence_to_row(context, row);
    }
    add_evidence(context, command_of_step(context, STEP_FAILURES, line->pid),
                 "%s calls to %s failed, at %s", figure(context, "failed", line->count, UNIT_NONE),
                 line->call, figure(context, "rate", line->rate, UNIT_RATE));
}

static void report_of_fullness(RuleContext *context, const UseRow *row) {
    const Process *holder = holder_of(context, row);
    double severity = row->errors > 0 ? SEVERITY_OF_FAILURE : SEVERITY_OF_FULLNESS;
    if (row->resource == RESOURCE_FS)
        report_cause(context, SEVERITY_OF_FULLNESS, 0, NULL, "%s is full", row->instance);
    else
        report_cause(context, severity, holder ? holder->pid : 0, NULL,
                     "%s has reached the limit on %s",
                     holder ? name_of(context, holder->pid, NULL) : "the machine", row->instance);
    add_evidence_to_row(context, row);
}

void judge_limit_reached(RuleContext *context) {
    const UseRow *reached = NULL;
    double fullest = 0;
    bool is_near = false;
    vec_each (row, &context->facts->counters) {
        if (!is_limit(row) || (row->resource == RESOURCE_FS && row->verdict == VERDICT_OK))
            continue;
        fullest = row->resource == RESOURCE_LIMITS ? fmax(fullest, row->utilization.peak) : fullest;
        is_near |= is_reached(row) || (row->resource == RESOURCE_LIMITS &&
                                       reaches(row->utilization.peak, THRESHOLD_BUSY));
        if (is_reached(row) && limits_the_question(context, row) &&
            (!reached || row->errors > or_zero(reached->errors)))
            reached = row;
    }
    // A target may reach its limit and back off between two samples, so it is traced regardless.
    const Lines *failures =
        is_near || has_target(context->facts) ? consult(context, STEP_FAILURES, 0) : NULL;
    Lines refused = {0};
    // Programs probe for IPv6 with a bind or a connect that fails in this way, but not often.
    for (size_t i = 0; failures && i < failures->count; i++)
        if (!equal(failures->items[i].error, "EADDRNOTAVAIL") || failures->items[i].rate >= 10)
            vec_push(context->arena, &refused, failures->items[i]);
    if (refused.count)
        report_of_refusals(context, refused.items);
    else if (reached)
        report_of_fullness(context, reached);
    else if (failures)
        rule_out(
            context,
            command_on_target(context, "syscall: count() by name, error where error != 0 top 10"),
            "no call was refused for want of descriptors, tasks or space");
    else
        rule_out(context, command_of_counters(context, ALL_COUNTERS),
                 "the nearest limit is %s used",
                 figure(context, "utilization", fullest, UNIT_SHARE));
}
