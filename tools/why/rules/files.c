// File I/O that wastes a healthy disk: syncing often, and moving a few bytes at a time.
#include <fcntl.h>

#include "tools/why/rules.h"

// A database's log writer syncs for less of its time until the syncs are what limits it.
#define BOUND_BY_SYNCS 0.25
// Below this a call's fixed cost outweighs its bytes. Standard I/O buffers hold several times more.
#define SMALL_CALL 1024
// On a disk, less than a page is small. So are two pages, if the next request is for what follows.
#define SMALL_REQUEST 4096
#define SMALL_SEQUENTIAL_REQUEST 8192
// A log line for each request is small too, but comes seldom or costs little.
#define FREQUENT_CALLS 200
#define FREQUENT_REQUESTS 20
#define BOUND_BY_CALLS 0.15
// Only at about one request at a time does each one's latency add up to the whole.
#define SERIAL_DEPTH 1.5

static const char *const write_calls[] = {"write",   "pwrite64", "writev",
                                          "pwritev", "pwritev2", NULL};

// ---- slow-sync

// A file that it opened so that every write is a sync, or null.
static const char *synchronous_file_of(const RuleContext *context, int pid) {
    const char *found = NULL;
    vec_each (file, &look_up(context, LOOKUP_FILES, pid)->files)
        if (file->flags & O_DSYNC)
            found = file->path;
    return found;
}

static bool is_sync(const RuleContext *context, const StepRow *row) {
    return is_sync_call(row->call) ||
           (row->is_uninterruptible && is_one_of(row->call, write_calls) &&
            synchronous_file_of(context, row->pid));
}

static void add_sync_evidence(RuleContext *context, const StepRow *waits) {
    const char *op = is_sync_call(waits->call) ? "sync" : "write";
    const StepRows *files = request_step(context, STEP_FILES, waits->pid);
    if (equal(op, "write"))
        add_culprit(context, "file", synchronous_file_of(context, waits->pid));
    if (!files)
        return;
    ROWS_WHERE(syncs, context->arena, files, row->pid == waits->pid && equal(row->op, op));
    StepRow all = rows_total(context->arena, &syncs);
    if (!all.count)
        return;
    add_culprit(context, "file", all.place);
    add_evidence(context, command_of_step(context, STEP_FILES, waits->pid),
                 "it syncs at %s, and each takes %s on average and up to %s",
                 figure(context, "syncs", all.rate, UNIT_RATE),
                 figure(context, "latency", row_latency(&all), UNIT_DURATION),
                 figure(context, "longest", all.longest, UNIT_DURATION));
    show_histogram(context, STEP_FILES, &all, "fs: hist(latency) where op == \"%s\" && pid == %d",
                   op, waits->pid);
}

static void add_disk_evidence(RuleContext *context, int pid) {
    const StepRows *disks = request_disks(context);
    if (!disks)
        return;
    ROWS_WHERE(own, context->arena, disks, row->pid == pid);
    StepRow used = own.count ? rows_group(context->arena, &own, BY_PLACE).items[0] : (StepRow){0};
    if (!used.count)
        return;
    add_culprit(context, "device", used.place);
    add_evidence(context, command_of_step(context, STEP_DISKS, 0),
                 "below that, %s takes %s for each of its requests, which have %s on average",
                 used.place, figure(context, "latency", row_latency(&used), UNIT_DURATION),
                 figure(context, "size", row_size(&used), UNIT_SIZE));
    show_histogram(context, STEP_DISKS, &used, "disk: hist(latency) where dev == %s && pid == %d",
                   program_quote(context->arena, used.place), pid);
}

// A loop of brief processes is as slow as one that stays.
static StepRow heaviest_process(const RuleContext *context, const StepRows *rows) {
    StepRow all = rows_total(context->arena, rows);
    StepRow worst = rows->count ? rows_group(context->arena, rows, BY_PID).items[0] : all;
    ROWS_WHERE(alike, context->arena, rows, equal(row->comm, worst.comm));
    worst.threads = fmax(worst.threads, rows_total(context->arena, &alike).threads);
    return worst;
}

void check_slow_sync(RuleContext *context) {
    const StepRows *waits = request_step(context, STEP_WAITS, 0);
    if (!waits)
        return;
    ROWS_WHERE(syncs, context->arena, waits, is_sync(context, row));
    StepRow worst = heaviest_process(context, &syncs);
    const char *command = command_of_step(context, STEP_WAITS, worst.pid);
    if (worst.threads < BOUND_BY_SYNCS || is_crowded_out(context, worst.pid)) {
        note_closeness(context, worst.threads, BOUND_BY_SYNCS);
        rule_out(context, command, "syncs took %s%s",
                 figure_of_time(context, "blocked", worst.threads),
                 worst.threads < BOUND_BY_SYNCS ? "" : ", but behind a neighbour's requests");
        return;
    }
    ROWS_WHERE(alike, context->arena, &syncs, equal(row->comm, worst.comm));
    report_cause(context, fmax(worst.threads, SEVERITY_THAT_SPREADS), worst.pid, worst.comm,
                 "%s spends %s waiting for its writes to be made durable",
                 name_of_sum(context, &worst, &alike),
                 figure_of_time(context, "blocked", worst.threads));
    add_evidence(context, command, "threads are blocked in %s%s for %s", worst.call,
                 is_sync_call(worst.call) ? "" : ", with O_SYNC or O_DSYNC,",
                 figure_of_time(context, "blocked", worst.threads));
    add_sync_evidence(context, &worst);
    add_disk_evidence(context, worst.pid);
    add_blocked_stack(context, worst.pid, worst.call);
}

// ---- small-io

static bool has_sockets(const RuleContext *context, const Process *process) {
    vec_each (descriptor, descriptors_held_by(context, process->pid))
        if (descriptor->socket)
            return true;
    return false;
}

// What /proc tells of its reads or its writes, whichever are the more frequent of the small.
static StepRow small_calls_of(const RuleContext *context, const Process *process) {
    static const struct {
        const char *op;
        Work calls, bytes;
    } kinds[] = {{"write", WORK_WRITES, WORK_BYTES_WRITTEN}, {"read", WORK_READS, WORK_BYTES_READ}};
    const ProcessTable *processes = &context->snapshot->processes;
    StepRow calls = {0};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        StepRow row = {process->pid,
                       .comm = process->comm,
                       .op = kinds[i].op,
                       .place = "",
                       .rate = process_rate(processes, process, kinds[i].calls),
                       .throughput = process_rate(processes, process, kinds[i].bytes),
                       .threads = process_rate(processes, process, WORK_SYSTEM)};
        // Reads that feed as many writes are the same pattern.
        if (row.rate >= FREQUENT_CALLS && row_size(&row) < SMALL_CALL && row.rate > 2 * calls.rate)
            calls = row;
    }
    // A server's requests and replies are small by nature, and each is a packet.
    const Network *network = network_of_process(context, process->pid);
    if (calls.rate > 0 && network && has_sockets(context, process) &&
        calls.rate < network_rate(network, TRAFFIC_SENT) + network_rate(network, TRAFFIC_RECEIVED))
        return (StepRow){0};
    return calls;
}

static bool is_small_request(const StepRow *row) {
    bool is_sequential = row->span <= row_size(row) * row->count * SERIAL_DEPTH;
    return (equal(row->op, "read") || equal(row->op, "write")) && row->rate >= FREQUENT_REQUESTS &&
           row->threads < SERIAL_DEPTH &&
           (row_size(row) < SMALL_REQUEST ||
            (is_sequential && row_size(row) <= SMALL_SEQUENTIAL_REQUEST));
}

typedef struct {
    StepRow row;
    StepKind step; // STEP_COUNT for /proc
} SmallIo;

static void consider(SmallIo *worst, StepRow row, StepKind step) {
    if (row.threads >= BOUND_BY_CALLS && !(worst->row.threads >= row.threads))
        *worst = (SmallIo){row, step};
}

static void report_small_io(RuleContext *context, const SmallIo *io) {
    const StepRow *row = &io->row;
    report_cause(context, fmax(row->threads, SEVERITY_THAT_SPREADS), row->pid, row->comm,
                 "%s %ss only %s at a time, at %s", name_of(context, row->pid, row->comm), row->op,
                 amount(context, row_size(row), UNIT_SIZE), amount(context, row->rate, UNIT_RATE));
    add_culprit(context, io->step == STEP_DISKS ? "device" : "file", row->place);
    add_evidence(
        context,
        io->step == STEP_COUNT
            ? command_on_target(context, "syscall: rate(), avg(ret) by pid, comm, name top 10")
            : command_of_step(context, io->step, row->pid),
        "%s of %s each move only %s, and %s %s", io->step == STEP_DISKS ? "requests" : "calls",
        figure(context, "size", row_size(row), UNIT_SIZE),
        figure(context, "throughput", row->throughput, UNIT_THROUGHPUT),
        io->step == STEP_COUNT ? "it is in the kernel for" : "take",
        figure_of_time(context, "time", row->threads));
    if (io->step == STEP_FILES)
        show_histogram(context, STEP_FILES, row,
                       "fs: hist(latency) where op == \"%s\" && pid == %d && file == %s", row->op,
                       row->pid, program_quote(context->arena, row->place));
    add_disk_evidence(context, row->pid);
    add_running_stack(context, row->pid, 0);
}

void check_small_io(RuleContext *context) {
    const StepRows *disks = request_disks(context), *files = rows_if_run(context, STEP_FILES);
    SmallIo traced = {0}, counted = {0};
    bool awaits_files = false;
    vec_each (process, &context->snapshot->processes.all) {
        StepRow calls = is_in_scope(context->snapshot, *process) ? small_calls_of(context, *process)
                                                                 : (StepRow){0};
        if (!(calls.rate > 0))
            continue;
        awaits_files |= !request_step(context, STEP_FILES, calls.pid);
        // A shell has the calls of the children that it has reaped, and none of their time.
        if (!has_sockets(context, *process))
            consider(&counted, calls, STEP_COUNT);
    }
    for (size_t i = 0; files && i < files->count; i++) {
        const StepRow *row = &files->items[i];
        if (!equal(row->op, "sync") && row->rate >= FREQUENT_CALLS && row_size(row) < SMALL_CALL)
            consider(&traced, *row, STEP_FILES);
    }
    for (size_t i = 0; disks && i < disks->count && traced.step != STEP_FILES; i++) {
        const StepRow *row = &disks->items[i];
        const Process *process = process_table_find(&context->snapshot->processes, row->pid);
        if (is_in_scope(context->snapshot, process) && !process->is_kernel &&
            is_small_request(row) && !is_crowded_out(context, row->pid))
            consider(&traced, *row, STEP_DISKS);
    }
    if (traced.row.pid || counted.row.pid)
        report_small_io(context, traced.row.pid ? &traced : &counted);
    else if (!awaits_files)
        rule_out(context,
                 command_on_target(context, "fs: rate(), avg(bytes) by pid, comm, op top 10"),
                 "little time goes to small reads and writes");
}
