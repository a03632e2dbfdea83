// The block layer: disks that fail, and disks that cannot keep up.
#include <fcntl.h>

#include "base/system/mounts.h"
#include "cli/why/rules.h"
#include "runtime/clock.h"
#include "runtime/counters/scan.h"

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

const Lines *consult_disks(Ruling *ruling) {
    static const Lines nothing = {0};
    const Census *census = &ruling->facts->census;
    // The kernel does not count a bio that dm refuses, but does count what its sender asked for.
    bool is_used = census->requests > 0;
    bool is_target_using = !has_target(ruling->facts);
    vec_each (each, &census->subjects) {
        bool asks = (*each)->done[WORK_DISK_READ] + (*each)->done[WORK_DISK_WRITTEN] > 0;
        is_used |= asks;
        is_target_using |= asks && (*each)->is_target;
    }
    vec_each (row, &ruling->facts->counters)
        is_used |= row->resource == RESOURCE_DISK && row->utilization.mean > 0;
    const Lines *waits = recall(ruling, STEP_WAITS);
    for (size_t i = 0; waits && i < waits->count; i++)
        is_target_using |= waits->items[i].is_uninterruptible;
    return is_used && is_target_using ? consult(ruling, STEP_DISKS, 0) : &nothing;
}

// ---- disk-errors

// A disk that cannot discard, or has no cache to flush, says so in this way.
static bool is_failure(const Line *line) {
    return *line->error && !equal(line->error, "EOPNOTSUPP") && !equal(line->error, "EAGAIN");
}

// By device, since the process may have the file system at another path.
static bool writes_to(const Ruling *ruling, int pid, const Mount *wanted) {
    CounterFiles files = {0};
    const char *text = counter_file(&files, "/proc/%d/mountinfo", pid);
    Mounts mounts = mounts_parse(ruling->arena, text ? text : "");
    bool writes = false;
    vec_each (descriptor, descriptors_held_by(ruling, pid)) {
        OpenFile file = open_file_of(pid, descriptor);
        vec_each (mount, &mounts)
            writes |= (double)mount->id == file.mount && mount->device == wanted->device &&
                      (file.flags & O_ACCMODE) != O_RDONLY;
    }
    counter_files_close(&files);
    return writes;
}

// One of the target's processes that has a file open for writing there, or 0.
static int writer_to(const Ruling *ruling, const char *path) {
    Mounts mounts = mounts_read(ruling->arena);
    const Mount *on_top = NULL;
    vec_each (mount, &mounts)
        on_top = equal(mount->path, path) ? mount : on_top;
    vec_each (subject, &ruling->facts->census.subjects)
        if (on_top && (*subject)->is_target && writes_to(ruling, (*subject)->pid, on_top))
            return (*subject)->pid;
    return 0;
}

static void accuse_of_errors(Ruling *ruling, const UseRow *row, int writer) {
    accuse(ruling, SEVERITY_OF_FAILURE, writer, NULL, "%s %s", row->instance,
           row->errors > 0 ? "reports errors" : "has stopped taking writes");
    add_culprit(ruling, row->resource == RESOURCE_DISK ? "device" : "mount", row->instance);
    figure(ruling, "errors", row->errors, UNIT_NONE);
    testify(ruling, command_of_counters(ruling, row->resource), "%s", row->evidence);
}

void judge_disk_errors(Ruling *ruling) {
    const Lines *disks = consult_disks(ruling);
    Lines failed = {0};
    for (size_t i = 0; disks && i < disks->count; i++) {
        Line line = disks->items[i];
        line.threads = 0;
        if (is_failure(&line) && line_is_in_question(ruling->facts, &line))
            vec_push(ruling->arena, &failed, line);
    }
    if (failed.count) {
        Lines by_process = lines_group(ruling->arena, &failed, BY_PID | BY_PLACE);
        const Line *worst = by_process.items;
        LINES_WHERE(all, ruling->arena, disks, equal(line->place, worst->place));
        LINES_WHERE(bad, ruling->arena, &all, is_failure(line));
        accuse(ruling, SEVERITY_OF_FAILURE, worst->pid, worst->comm,
               "%s fails requests of %s with %s", worst->place,
               name_of(ruling, worst->pid, worst->comm), worst->error);
        add_culprit(ruling, "device", worst->place);
        testify(ruling, command_of_step(ruling, STEP_DISKS, 0),
                "%s of its %s requests failed, such as a %s",
                figure(ruling, "failed", lines_total(ruling->arena, &bad).count, UNIT_NONE),
                figure(ruling, "requests", lines_total(ruling->arena, &all).count, UNIT_NONE),
                worst->op);
        return;
    }
    const char *aside = "";
    vec_each (row, &ruling->facts->counters) {
        bool is_fs = row->resource == RESOURCE_FS;
        // A file system that has stopped has no new errors.
        if (is_fs ? row->verdict != VERDICT_ERRORS
                  : row->resource != RESOURCE_DISK || !(row->errors > 0))
            continue;
        int writer = is_fs ? writer_to(ruling, row->instance) : 0;
        if (writer || !has_target(ruling->facts)) {
            accuse_of_errors(ruling, row, writer);
            return;
        }
        if (is_fs)
            aside = arena_printf(ruling->arena,
                                 "; %s has errors, but the target has no file open to write there",
                                 row->instance);
    }
    if (disks)
        acquit(ruling, command_on_target(ruling, "disk: count(), p99(latency) by dev, error"),
               "no request failed%s", aside);
}

// ---- disk-saturation

// With no completions there is no latency, and the disk is stuck.
static bool is_saturated(const UseRow *row) {
    return row->resource == RESOURCE_DISK && row->utilization.mean >= BUSY_DISK &&
           (!(row_reading(row, "latency") < SLOW_REQUEST) || row->saturation.mean >= DEEP_QUEUE ||
            row->verdict == VERDICT_SATURATED);
}

static const UseRow *row_of_disk(const Ruling *ruling, const char *device) {
    vec_each (row, &ruling->facts->counters)
        if (row->resource == RESOURCE_DISK && equal(row->instance, device))
            return row;
    return NULL;
}

static const UseRow *fullest_disk(const Ruling *ruling) {
    const UseRow *fullest = NULL;
    vec_each (row, &ruling->facts->counters)
        if (is_saturated(row) && (!fullest || row->saturation.mean > fullest->saturation.mean))
            fullest = row;
    return fullest;
}

static double time_on_disk(const Ruling *ruling, const Subject *subject, const void *context) {
    (void)ruling;
    double threads = 0;
    vec_each (line, (const Lines *)context)
        threads += line->pid == subject->pid ? line->threads : 0;
    return threads;
}

static double bytes_to_disks(const Ruling *ruling, const Subject *subject, const void *context) {
    (void)ruling, (void)context;
    return subject->done[WORK_DISK_READ] + subject->done[WORK_DISK_WRITTEN];
}

bool is_crowded_out(Ruling *ruling, int pid) {
    const Lines *disks = consult_disks(ruling);
    if (!disks)
        return false;
    LINES_WHERE(own, ruling->arena, disks, line->pid == pid);
    Line used = lines_total(ruling->arena, &own);
    LINES_WHERE(shared, ruling->arena, disks, equal(line->place, used.place));
    Crew crew = heaviest_crew(ruling, time_on_disk, &shared);
    const Subject *subject = census_find(&ruling->facts->census, pid);
    const UseRow *row = row_of_disk(ruling, used.place);
    return row && is_saturated(row) && crew.leader && !crew.leader->is_kernel &&
           !(subject && subjects_are_alike(subject, crew.leader)) &&
           crew.weight >= CROWDING * used.threads;
}

// The kernel writes dirty pages back in its own name, and a brief process is gone before a census:
// in both cases /proc knows whose bytes they were.
static Crew user_of(const Ruling *ruling, const Lines *lines) {
    Crew crew = heaviest_crew(ruling, time_on_disk, lines);
    if (crew.leader && !crew.leader->is_kernel &&
        crew.weight * CROWDING * CROWDING >= lines_total(ruling->arena, lines).threads)
        return crew;
    Crew by_bytes = heaviest_crew(ruling, bytes_to_disks, NULL);
    return by_bytes.leader ? by_bytes : crew;
}

static void testify_to_requests(Ruling *ruling, const Lines *lines, const Crew *crew) {
    const char *command = command_of_step(ruling, STEP_DISKS, 0);
    const Census *census = &ruling->facts->census;
    Line all = lines_total(ruling->arena, lines);
    LINES_WHERE(theirs, ruling->arena, lines,
                crew->leader && census_find(census, line->pid) &&
                    subjects_are_alike(census_find(census, line->pid), crew->leader));
    Line load = lines_total(ruling->arena, &theirs);
    if (load.count)
        testify(ruling, command, "%s has %s of the time spent on it: %s, mostly to %s, of %s each",
                name_of_crew(ruling, crew),
                figure(ruling, "share", load.threads / all.threads, UNIT_SHARE),
                figure(ruling, "requests", load.rate, UNIT_RATE), load.op,
                figure(ruling, "size", line_size(&load), UNIT_SIZE));
    LINES_WHERE(suffered, ruling->arena, lines, line_is_in_question(ruling->facts, line));
    Line waits = lines_total(ruling->arena, &suffered);
    Wide tail = 0;
    if (tally_quantile(&waits.latency, 0.99, &tail))
        testify(ruling, command, "%s take %s on average, and %s at the 99th percentile",
                has_target(ruling->facts) ? "the target's requests" : "requests",
                figure(ruling, "latency", line_latency(&waits), UNIT_DURATION),
                figure(ruling, "p99", (double)tail, UNIT_DURATION));
    show_histogram(ruling, STEP_DISKS, &all, "disk: hist(latency) where dev == %s",
                   program_quote(ruling->arena, all.place));
}

static void accuse_disk(Ruling *ruling, double severity, const char *device, const Lines *disks) {
    const UseRow *row = row_of_disk(ruling, device);
    LINES_WHERE(lines, ruling->arena, disks, equal(line->place, device));
    Crew crew = user_of(ruling, &lines);
    const char *user = crew.leader ? name_of_crew(ruling, &crew) : "something";
    if (row && is_saturated(row))
        accuse(ruling, severity, crew.leader ? crew.leader->pid : 0, NULL,
               "%s keeps %s busy for %s of the time, with %.1f requests outstanding", user, device,
               amount(ruling, row->utilization.mean, UNIT_SHARE), row->saturation.mean);
    else
        accuse(ruling, severity, crew.leader ? crew.leader->pid : 0, NULL,
               "the target waits for %s, which %s uses most", device, user);
    add_culprit(ruling, "device", device);
    if (row)
        testify(ruling, command_of_counters(ruling, RESOURCE_DISK),
                "%s is %s busy, with %s requests outstanding, which take %s each", device,
                figure(ruling, "utilization", row->utilization.mean, UNIT_SHARE),
                figure(ruling, "outstanding", row->saturation.mean, UNIT_NONE),
                figure(ruling, "latency", row_reading(row, "latency"), UNIT_DURATION));
    testify_to_requests(ruling, &lines, &crew);
    LINES_WHERE(stuck, ruling->arena, ruling->facts->answers[STEP_WAITS].lines,
                line->pid == ruling->finding.pid && line->is_uninterruptible);
    if (stuck.count)
        add_blocked_stack(ruling, stuck.items[0].pid, stuck.items[0].call);
}

// Without a trace, all that is known is whether it has any I/O at all.
static double target_time_on_disks(const Ruling *ruling, const Lines *disks) {
    LINES_WHERE(stuck, ruling->arena, ruling->facts->answers[STEP_WAITS].lines,
                line->is_uninterruptible);
    vec_each (subject, &ruling->facts->census.subjects)
        if (!disks && (*subject)->is_target && bytes_to_disks(ruling, *subject, NULL) > 0)
            return SEVERITY_THAT_SPREADS;
    return lines_total(ruling->arena, &stuck).threads;
}

void judge_disk_saturation(Ruling *ruling) {
    static const Lines nothing = {0};
    const Lines *disks = consult_disks(ruling), *known = disks ? disks : &nothing;
    const UseRow *fullest = fullest_disk(ruling);
    if (!has_target(ruling->facts) && fullest) {
        accuse_disk(ruling, fullest->utilization.mean, fullest->instance, known);
        return;
    }
    LINES_WHERE(own, ruling->arena, known,
                has_target(ruling->facts) && line_is_in_question(ruling->facts, line));
    Line used = own.count ? lines_group(ruling->arena, &own, BY_PLACE).items[0] : (Line){0};
    const UseRow *row = own.count ? row_of_disk(ruling, used.place) : NULL;
    // A thread also waits for requests that are not in its name: the journal's, and writeback's.
    double stuck = target_time_on_disks(ruling, disks);
    if (used.threads >= (row && is_saturated(row) ? HURT_BY_DISK : BOUND_BY_DISK))
        accuse_disk(ruling, fmax(used.threads, stuck), used.place, known);
    else if (fullest && stuck >= BOUND_BY_DISK)
        accuse_disk(ruling, stuck, fullest->instance, known);
    else if (has_target(ruling->facts) && disks)
        acquit(ruling, command_on_target(ruling, "disk: count(), p99(latency) by dev, error"),
               "the target's requests took %s", figure_of_time(ruling, "waiting", used.threads));
    else if (!has_target(ruling->facts))
        acquit(ruling, command_of_counters(ruling, ALL_COUNTERS), "no disk is both busy and slow");
}
