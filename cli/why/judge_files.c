// Habits with files that waste a healthy disk: syncing often, and moving a few bytes at a time.
#include <fcntl.h>

#include "cli/why/rules.h"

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

static const char *const sync_calls[] = {"fsync", "fdatasync", "sync_file_range", "msync", "syncfs",
                                         "sync",  NULL};
static const char *const write_calls[] = {"write",   "pwrite64", "writev",
                                          "pwritev", "pwritev2", NULL};

// ---- slow-sync

// A file that it opened so that every write is a sync, or null.
static const char *synchronous_file_of(const Ruling *ruling, int pid) {
    const char *found = NULL;
    vec_each (descriptor, descriptors_held_by(ruling, pid))
        if (open_file_of(pid, descriptor).flags & O_DSYNC)
            found = descriptor->path;
    return found;
}

static bool is_sync(const Ruling *ruling, const Line *line) {
    return is_one_of(line->call, sync_calls) ||
           (line->is_uninterruptible && is_one_of(line->call, write_calls) &&
            synchronous_file_of(ruling, line->pid));
}

static void testify_to_syncs(Ruling *ruling, const Line *waits) {
    const char *op = is_one_of(waits->call, sync_calls) ? "sync" : "write";
    const Lines *files = consult(ruling, STEP_FILES, waits->pid);
    if (equal(op, "write"))
        add_culprit(ruling, "file", synchronous_file_of(ruling, waits->pid));
    if (!files)
        return;
    LINES_WHERE(syncs, ruling->arena, files, line->pid == waits->pid && equal(line->op, op));
    Line all = lines_total(ruling->arena, &syncs);
    if (!all.count)
        return;
    add_culprit(ruling, "file", all.place);
    testify(ruling, command_of_step(ruling, STEP_FILES, waits->pid),
            "it syncs at %s, and each takes %s on average and up to %s",
            figure(ruling, "syncs", all.rate, UNIT_RATE),
            figure(ruling, "latency", line_latency(&all), UNIT_DURATION),
            figure(ruling, "longest", all.longest, UNIT_DURATION));
    show_histogram(ruling, STEP_FILES, &all, "fs: hist(latency) where op == \"%s\" && pid == %d",
                   op, waits->pid);
}

static void testify_to_disk(Ruling *ruling, int pid) {
    const Lines *disks = consult_disks(ruling);
    if (!disks)
        return;
    LINES_WHERE(own, ruling->arena, disks, line->pid == pid);
    Line used = own.count ? lines_group(ruling->arena, &own, BY_PLACE).items[0] : (Line){0};
    if (!used.count)
        return;
    add_culprit(ruling, "device", used.place);
    testify(ruling, command_of_step(ruling, STEP_DISKS, 0),
            "below that, %s takes %s for each of its requests, which have %s on average",
            used.place, figure(ruling, "latency", line_latency(&used), UNIT_DURATION),
            figure(ruling, "size", line_size(&used), UNIT_SIZE));
    show_histogram(ruling, STEP_DISKS, &used, "disk: hist(latency) where dev == %s && pid == %d",
                   program_quote(ruling->arena, used.place), pid);
}

// A loop of brief processes is as slow as one that stays.
static Line heaviest_process(const Ruling *ruling, const Lines *lines) {
    Line all = lines_total(ruling->arena, lines);
    Line worst = lines->count ? lines_group(ruling->arena, lines, BY_PID).items[0] : all;
    LINES_WHERE(alike, ruling->arena, lines, equal(line->comm, worst.comm));
    worst.threads = fmax(worst.threads, lines_total(ruling->arena, &alike).threads);
    return worst;
}

void judge_slow_sync(Ruling *ruling) {
    const Lines *waits = consult(ruling, STEP_WAITS, 0);
    if (!waits)
        return;
    LINES_WHERE(syncs, ruling->arena, waits, is_sync(ruling, line));
    Line worst = heaviest_process(ruling, &syncs);
    const char *command = command_of_step(ruling, STEP_WAITS, worst.pid);
    if (worst.threads < BOUND_BY_SYNCS || is_crowded_out(ruling, worst.pid)) {
        acquit(ruling, command, "syncs took %s%s", figure_of_time(ruling, "blocked", worst.threads),
               worst.threads < BOUND_BY_SYNCS ? "" : ", but behind a neighbour's requests");
        return;
    }
    LINES_WHERE(alike, ruling->arena, &syncs, equal(line->comm, worst.comm));
    accuse(ruling, fmax(worst.threads, SEVERITY_THAT_SPREADS), worst.pid, worst.comm,
           "%s spends %s waiting for its writes to be made durable",
           name_of_sum(ruling, &worst, &alike), figure_of_time(ruling, "blocked", worst.threads));
    testify(ruling, command, "threads are blocked in %s%s for %s", worst.call,
            is_one_of(worst.call, sync_calls) ? "" : ", with O_SYNC or O_DSYNC,",
            figure_of_time(ruling, "blocked", worst.threads));
    testify_to_syncs(ruling, &worst);
    testify_to_disk(ruling, worst.pid);
    add_blocked_stack(ruling, worst.pid, worst.call);
}

// ---- small-io

static bool has_sockets(const Ruling *ruling, const Subject *subject) {
    vec_each (descriptor, descriptors_held_by(ruling, subject->pid))
        if (descriptor->socket)
            return true;
    return false;
}

// What /proc tells of its reads or its writes, whichever are the more frequent of the small.
static Line small_calls_of(const Ruling *ruling, const Subject *subject) {
    static const struct {
        const char *op;
        Work calls, bytes;
    } kinds[] = {{"write", WORK_WRITES, WORK_BYTES_WRITTEN}, {"read", WORK_READS, WORK_BYTES_READ}};
    const Census *census = &ruling->facts->census;
    Line calls = {0};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        Line line = {subject->pid,
                     .comm = subject->comm,
                     .op = kinds[i].op,
                     .place = "",
                     .rate = subject_rate(census, subject, kinds[i].calls),
                     .throughput = subject_rate(census, subject, kinds[i].bytes),
                     .threads = subject_rate(census, subject, WORK_SYSTEM)};
        // Reads that feed as many writes are the same habit.
        if (line.rate >= FREQUENT_CALLS && line_size(&line) < SMALL_CALL &&
            line.rate > 2 * calls.rate)
            calls = line;
    }
    // A server's requests and replies are small by nature, and each is a packet.
    const Network *network = network_of_subject(ruling, subject);
    if (calls.rate > 0 && network && has_sockets(ruling, subject) &&
        calls.rate < network_rate(network, TRAFFIC_SENT) + network_rate(network, TRAFFIC_RECEIVED))
        return (Line){0};
    return calls;
}

static bool is_small_request(const Line *line) {
    bool is_sequential = line->span <= line_size(line) * line->count * SERIAL_DEPTH;
    return (equal(line->op, "read") || equal(line->op, "write")) &&
           line->rate >= FREQUENT_REQUESTS && line->threads < SERIAL_DEPTH &&
           (line_size(line) < SMALL_REQUEST ||
            (is_sequential && line_size(line) <= SMALL_SEQUENTIAL_REQUEST));
}

typedef struct {
    Line line;
    StepKind step; // STEP_COUNT for /proc
} Habit;

static void consider(Habit *worst, Line line, StepKind step) {
    if (line.threads >= BOUND_BY_CALLS && !(worst->line.threads >= line.threads))
        *worst = (Habit){line, step};
}

static void accuse_of_habit(Ruling *ruling, const Habit *habit) {
    const Line *line = &habit->line;
    accuse(ruling, fmax(line->threads, SEVERITY_THAT_SPREADS), line->pid, line->comm,
           "%s %ss only %s at a time, at %s", name_of(ruling, line->pid, line->comm), line->op,
           amount(ruling, line_size(line), UNIT_SIZE), amount(ruling, line->rate, UNIT_RATE));
    add_culprit(ruling, habit->step == STEP_DISKS ? "device" : "file", line->place);
    testify(ruling,
            habit->step == STEP_COUNT
                ? command_on_target(ruling, "syscall: rate(), avg(ret) by pid, comm, name top 10")
                : command_of_step(ruling, habit->step, line->pid),
            "%s of %s each move only %s, and %s %s",
            habit->step == STEP_DISKS ? "requests" : "calls",
            figure(ruling, "size", line_size(line), UNIT_SIZE),
            figure(ruling, "throughput", line->throughput, UNIT_THROUGHPUT),
            habit->step == STEP_COUNT ? "it is in the kernel for" : "take",
            figure_of_time(ruling, "time", line->threads));
    if (habit->step == STEP_FILES)
        show_histogram(ruling, STEP_FILES, line,
                       "fs: hist(latency) where op == \"%s\" && pid == %d && file == %s", line->op,
                       line->pid, program_quote(ruling->arena, line->place));
    testify_to_disk(ruling, line->pid);
    add_running_stack(ruling, line->pid, 0);
}

void judge_small_io(Ruling *ruling) {
    const Lines *disks = consult_disks(ruling), *files = recall(ruling, STEP_FILES);
    Habit traced = {0}, counted = {0};
    bool awaits_files = false;
    vec_each (subject, &ruling->facts->census.subjects) {
        Line calls =
            is_in_question(ruling->facts, *subject) ? small_calls_of(ruling, *subject) : (Line){0};
        if (!(calls.rate > 0))
            continue;
        awaits_files |= !consult(ruling, STEP_FILES, calls.pid);
        // A shell has the calls of the children that it has reaped, and none of their time.
        if (!has_sockets(ruling, *subject))
            consider(&counted, calls, STEP_COUNT);
    }
    for (size_t i = 0; files && i < files->count; i++) {
        const Line *line = &files->items[i];
        if (!equal(line->op, "sync") && line->rate >= FREQUENT_CALLS &&
            line_size(line) < SMALL_CALL)
            consider(&traced, *line, STEP_FILES);
    }
    for (size_t i = 0; disks && i < disks->count && traced.step != STEP_FILES; i++) {
        const Line *line = &disks->items[i];
        const Subject *subject = census_find(&ruling->facts->census, line->pid);
        if (is_in_question(ruling->facts, subject) && !subject->is_kernel &&
            is_small_request(line) && !is_crowded_out(ruling, line->pid))
            consider(&traced, *line, STEP_DISKS);
    }
    if (traced.line.pid || counted.line.pid)
        accuse_of_habit(ruling, traced.line.pid ? &traced : &counted);
    else if (!awaits_files)
        acquit(ruling, command_on_target(ruling, "fs: rate(), avg(bytes) by pid, comm, op top 10"),
               "little time goes to small reads and writes");
}
