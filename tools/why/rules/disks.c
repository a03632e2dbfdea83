// The block layer: disks that fail, and disks that cannot keep up.
#include <fcntl.h>

#include "host/kernel/clock.h"
#include "tools/why/rules.h"

// A disk with requests outstanding for less of the time has room, however slow each one is.
#define BUSY_DISK 0.6
// Flash with room to spare answers sooner. A fast disk that is always busy works in parallel, and
// is not full, until its queue is deep.
#define SLOW_REQUEST (1.0 * MILLISECOND)
#define DEEP_QUEUE 8
// The share of a target's time at which a disk is its bottleneck, and at which a full one hurts it.
#define BOUND_BY_DISK 0.25
#define HURT_BY_DISK 0.05
// A neighbour has a disk to itself once it has this many times another's share of it.
#define CROWDING 2

const StepRows *request_disks(RuleContext *context) {
    static const StepRows nothing = {0};
    const ProcessTable *processes = &context->snapshot->processes;
    // The kernel does not count a bio that dm refuses, but does count what its sender asked for.
    bool is_used = processes->requests > 0;
    bool is_target_using = !has_target(context->snapshot);
    vec_each (each, &processes->all) {
        bool asks = (*each)->done[WORK_DISK_READ] + (*each)->done[WORK_DISK_WRITTEN] > 0;
        is_used |= asks;
        is_target_using |= asks && is_relevant(context->snapshot, *each);
    }
    vec_each (usage, &context->snapshot->counters)
        is_used |= usage->resource == RESOURCE_DISK && usage->utilization.mean > 0;
    const StepRows *waits = rows_if_run(context, STEP_WAITS);
    for (size_t i = 0; waits && i < waits->count; i++)
        is_target_using |= waits->items[i].is_uninterruptible;
    return is_used && is_target_using ? request_step(context, STEP_DISKS, 0) : &nothing;
}

// ---- disk-errors

// A disk that cannot discard, or has no cache to flush, says so in this way.
static bool is_failure(const StepRow *row) {
    return *row->error && !equal(row->error, "EOPNOTSUPP") && !equal(row->error, "EAGAIN");
}

// By device, since the process may have the file system at another path.
static bool writes_to(const RuleContext *context, int pid, const Mount *wanted) {
    vec_each (file, &look_up(context, LOOKUP_FILES, pid)->files)
        if (file->device == wanted->device && (file->flags & O_ACCMODE) != O_RDONLY)
            return true;
    return false;
}

// One of the target's processes that has a file open for writing there, or 0.
static int writer_to(const RuleContext *context, const char *path) {
    const Mount *on_top = NULL;
    vec_each (mount, &look_up(context, LOOKUP_MOUNTS, 0)->mounts)
        on_top = equal(mount->path, path) ? mount : on_top;
    vec_each (process, &context->snapshot->processes.all)
        if (on_top && (*process)->is_target && writes_to(context, (*process)->pid, on_top))
            return (*process)->pid;
    return 0;
}

static void report_errors(RuleContext *context, const UseRow *usage, int writer) {
    report_cause(context, SEVERITY_OF_FAILURE, writer, NULL, "%s %s", usage->instance,
                 usage->errors > 0 ? "reports errors" : "has stopped taking writes");
    add_culprit(context, usage->resource == RESOURCE_DISK ? "device" : "mount", usage->instance);
    figure(context, "errors", usage->errors, UNIT_NONE);
    add_evidence(context, command_of_counters(context, usage->resource), "%s", usage->evidence);
}

void check_disk_errors(RuleContext *context) {
    const StepRows *disks = request_disks(context);
    StepRows failed = {0};
    for (size_t i = 0; disks && i < disks->count; i++) {
        StepRow row = disks->items[i];
        row.threads = 0;
        if (is_failure(&row) && is_row_in_scope(context->snapshot, &row))
            vec_push(context->arena, &failed, row);
    }
    if (failed.count) {
        StepRows by_process = rows_group(context->arena, &failed, BY_PID | BY_PLACE);
        const StepRow *worst = by_process.items;
        ROWS_WHERE(all, context->arena, disks, equal(row->place, worst->place));
        ROWS_WHERE(bad, context->arena, &all, is_failure(row));
        report_cause(context, SEVERITY_OF_FAILURE, worst->pid, worst->comm,
                     "%s fails requests of %s with %s", worst->place,
                     name_of(context, worst->pid, worst->comm), worst->error);
        add_culprit(context, "device", worst->place);
        add_evidence(context, command_of_step(context, STEP_DISKS, 0),
                     "%s of its %s requests failed, such as %s%s",
                     figure(context, "failed", rows_total(context->arena, &bad).count, UNIT_NONE),
                     figure(context, "requests", rows_total(context->arena, &all).count, UNIT_NONE),
                     equal(worst->op, "other") ? "one of the kind " : "a ", worst->op);
        return;
    }
    const char *aside = "";
    vec_each (usage, &context->snapshot->counters) {
        bool is_fs = usage->resource == RESOURCE_FS;
        // A file system that has stopped has no new errors.
        if (is_fs ? usage->verdict != VERDICT_ERRORS
                  : usage->resource != RESOURCE_DISK || !(usage->errors > 0))
            continue;
        int writer = is_fs ? writer_to(context, usage->instance) : 0;
        if (writer || !has_target(context->snapshot)) {
            report_errors(context, usage, writer);
            return;
        }
        if (is_fs)
            aside = arena_printf(context->arena,
                                 "; %s has errors, but the target has no file open to write there",
                                 usage->instance);
    }
    if (disks)
        rule_out(context, command_on_target(context, "disk: count(), p99(latency) by dev, error"),
                 "no request failed%s", aside);
}

// ---- disk-saturation

// Wider than the counters' verdict of saturation, which takes a queue: a disk that is busy with one
// slow request at a time also holds its users up. With no completions there is no latency, and the
// disk is stuck.
static bool is_bottleneck(const UseRow *usage) {
    return usage->resource == RESOURCE_DISK && usage->utilization.mean >= BUSY_DISK &&
           (!(usage_reading(usage, "latency") < SLOW_REQUEST) ||
            usage->saturation.mean >= DEEP_QUEUE || usage->verdict == VERDICT_SATURATED);
}

static const UseRow *usage_of_disk(const RuleContext *context, const char *device) {
    vec_each (usage, &context->snapshot->counters)
        if (usage->resource == RESOURCE_DISK && equal(usage->instance, device))
            return usage;
    return NULL;
}

static const UseRow *fullest_disk(const RuleContext *context) {
    const UseRow *fullest = NULL;
    vec_each (usage, &context->snapshot->counters)
        if (is_bottleneck(usage) && (!fullest || usage->saturation.mean > fullest->saturation.mean))
            fullest = usage;
    return fullest;
}

static double time_on_disk(const RuleContext *context, const Process *process,
                           const void *argument) {
    (void)context;
    double threads = 0;
    vec_each (row, (const StepRows *)argument)
        threads += row->pid == process->pid ? row->threads : 0;
    return threads;
}

static double bytes_to_disks(const RuleContext *context, const Process *process,
                             const void *argument) {
    (void)context, (void)argument;
    return process->done[WORK_DISK_READ] + process->done[WORK_DISK_WRITTEN];
}

bool is_crowded_out(RuleContext *context, int pid) {
    const StepRows *disks = request_disks(context);
    if (!disks)
        return false;
    ROWS_WHERE(own, context->arena, disks, row->pid == pid);
    StepRow used = rows_total(context->arena, &own);
    ROWS_WHERE(shared, context->arena, disks, equal(row->place, used.place));
    ProcessGroup group = heaviest_group(context, time_on_disk, &shared);
    const Process *process = process_table_find(&context->snapshot->processes, pid);
    const UseRow *usage = usage_of_disk(context, used.place);
    return usage && is_bottleneck(usage) && group.leader && !group.leader->is_kernel &&
           !(process && processes_are_alike(process, group.leader)) &&
           group.weight >= CROWDING * used.threads;
}

// The kernel writes dirty pages back in its own name, and a brief process is gone before a scan:
// in both cases /proc knows whose bytes they were.
static ProcessGroup user_of(const RuleContext *context, const StepRows *rows) {
    ProcessGroup group = heaviest_group(context, time_on_disk, rows);
    if (group.leader && !group.leader->is_kernel &&
        group.weight * CROWDING * CROWDING >= rows_total(context->arena, rows).threads)
        return group;
    ProcessGroup by_bytes = heaviest_group(context, bytes_to_disks, NULL);
    return by_bytes.leader ? by_bytes : group;
}

static void add_request_evidence(RuleContext *context, const StepRows *rows,
                                 const ProcessGroup *group) {
    const char *command = command_of_step(context, STEP_DISKS, 0);
    const ProcessTable *processes = &context->snapshot->processes;
    StepRow all = rows_total(context->arena, rows);
    ROWS_WHERE(theirs, context->arena, rows,
               group->leader && process_table_find(processes, row->pid) &&
                   processes_are_alike(process_table_find(processes, row->pid), group->leader));
    StepRow load = rows_total(context->arena, &theirs);
    if (load.count)
        add_evidence(context, command,
                     "%s has %s of the time spent on it: %s, mostly to %s, of %s each",
                     name_of_group(context, group),
                     figure(context, "share", load.threads / all.threads, UNIT_SHARE),
                     figure(context, "requests", load.rate, UNIT_RATE), load.op,
                     figure(context, "size", row_size(&load), UNIT_SIZE));
    ROWS_WHERE(suffered, context->arena, rows, is_row_in_scope(context->snapshot, row));
    StepRow waits = rows_total(context->arena, &suffered);
    Wide tail = 0;
    if (tally_quantile(&waits.latency, 0.99, &tail))
        add_evidence(context, command, "%s take %s on average, and %s at the 99th percentile",
                     has_target(context->snapshot) ? "the target's requests" : "requests",
                     figure(context, "latency", row_latency(&waits), UNIT_DURATION),
                     figure(context, "p99", (double)tail, UNIT_DURATION));
    show_histogram(context, STEP_DISKS, &all, "disk: hist(latency) where dev == %s",
                   program_quote(context->arena, all.place));
}

static void report_disk(RuleContext *context, double severity, const char *device,
                        const StepRows *disks) {
    const UseRow *usage = usage_of_disk(context, device);
    ROWS_WHERE(rows, context->arena, disks, equal(row->place, device));
    ProcessGroup group = user_of(context, &rows);
    const char *user = group.leader ? name_of_group(context, &group) : "something";
    if (usage && is_bottleneck(usage))
        report_cause(context, severity, group.leader ? group.leader->pid : 0, NULL,
                     "%s keeps %s busy for %s of the time, with %.1f requests outstanding", user,
                     device, amount(context, usage->utilization.mean, UNIT_SHARE),
                     usage->saturation.mean);
    else
        report_cause(context, severity, group.leader ? group.leader->pid : 0, NULL,
                     "the target waits for %s, which %s uses most", device, user);
    add_culprit(context, "device", device);
    if (usage)
        add_evidence(context, command_of_counters(context, RESOURCE_DISK),
                     "%s is %s busy, with %s requests outstanding, which take %s each", device,
                     figure(context, "utilization", usage->utilization.mean, UNIT_SHARE),
                     figure(context, "outstanding", usage->saturation.mean, UNIT_NONE),
                     figure(context, "latency", usage_reading(usage, "latency"), UNIT_DURATION));
    add_request_evidence(context, &rows, &group);
    ROWS_WHERE(stuck, context->arena, context->snapshot->step_results[STEP_WAITS].rows,
               row->pid == context->finding.pid && row->is_uninterruptible);
    if (stuck.count)
        add_blocked_stack(context, stuck.items[0].pid, stuck.items[0].call);
}

// Without a trace, all that is known is whether it has any I/O at all.
static double target_time_on_disks(const RuleContext *context, const StepRows *disks) {
    ROWS_WHERE(stuck, context->arena, context->snapshot->step_results[STEP_WAITS].rows,
               row->is_uninterruptible);
    vec_each (process, &context->snapshot->processes.all)
        if (!disks && (*process)->is_target && bytes_to_disks(context, *process, NULL) > 0)
            return SEVERITY_THAT_SPREADS;
    return rows_total(context->arena, &stuck).threads;
}

void check_disk_saturation(RuleContext *context) {
    static const StepRows nothing = {0};
    const StepRows *disks = request_disks(context), *known = disks ? disks : &nothing;
    const UseRow *fullest = fullest_disk(context);
    if (!has_target(context->snapshot) && fullest) {
        report_disk(context, fullest->utilization.mean, fullest->instance, known);
        return;
    }
    // The target may reach the disk only through another process.
    if (fullest && context->delays &&
        vec_any(delay, &context->delays->all,
                delay->cause == DISK_SATURATION && delay->is_certain)) {
        report_disk(context, fullest->utilization.mean, fullest->instance, known);
        return;
    }
    ROWS_WHERE(own, context->arena, known,
               has_target(context->snapshot) && is_row_in_scope(context->snapshot, row));
    StepRow used = own.count ? rows_group(context->arena, &own, BY_PLACE).items[0] : (StepRow){0};
    const UseRow *usage = own.count ? usage_of_disk(context, used.place) : NULL;
    // A thread also waits for requests that are not in its name: the journal's, and writeback's.
    double stuck = target_time_on_disks(context, disks);
    note_closeness(context, used.threads, BOUND_BY_DISK);
    if (used.threads >= (usage && is_bottleneck(usage) ? HURT_BY_DISK : BOUND_BY_DISK))
        report_disk(context, fmax(used.threads, stuck), used.place, known);
    else if (fullest && stuck >= BOUND_BY_DISK)
        report_disk(context, stuck, fullest->instance, known);
    else if (has_target(context->snapshot) && disks)
        rule_out(context, command_on_target(context, "disk: count(), p99(latency) by dev, error"),
                 "the target's requests took %s", figure_of_time(context, "waiting", used.threads));
    else if (!has_target(context->snapshot))
        rule_out(context, command_of_counters(context, ALL_COUNTERS),
                 "no disk is both busy and slow");
}
