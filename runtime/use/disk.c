#include <string.h>

#include "host/proc/disks.h"
#include "results/model/table.h"
#include "runtime/use/resource.h"
#include "runtime/use/scsi.h"

enum {
    FAILURES = DISK_FIELD_COUNT,
    OCCUPIED,
    COMMANDS,
    UNSUCCESSFUL,
    MEANWHILE, // requests that completed while those two were read
    FIGURE_COUNT
};

static const FigureKind kinds[FIGURE_COUNT] = {
    [DISK_IN_FLIGHT] = FIGURE_GAUGE,    [FAILURES] = FIGURE_INCREASE,
    [OCCUPIED] = FIGURE_GAUGE,          [COMMANDS] = FIGURE_COUNTER_32,
    [UNSUCCESSFUL] = FIGURE_COUNTER_32, [MEANWHILE] = FIGURE_GAUGE};

// The kernel makes these by the dozen, ready for use.
static bool is_spare(const DiskCounters *disk) {
    const double *fields = disk->fields;
    return fields[DISK_READS] + fields[DISK_WRITES] + fields[DISK_IN_FLIGHT] == 0 &&
           (starts_with(disk->name, "loop") || starts_with(disk->name, "ram") ||
            starts_with(disk->name, "nbd"));
}

static DiskCounters increase_between(const double *before, const double *after) {
    DiskCounters first = {0}, second = {0};
    memcpy(first.fields, before, sizeof first.fields);
    memcpy(second.fields, after, sizeof second.fields);
    return disk_increase(&first, &second);
}

static double read_scsi_count(CounterFiles *files, const char *disk, const char *name) {
    const char *text =
        starts_with(disk, "sd") ? counter_file(files, "/sys/block/%s/device/%s", disk, name) : NULL;
    return scan_hex(&text);
}

static double count_failures(const Watch *watch, const char *name, const double *figures) {
    const Instance *known = watch_find(watch, name);
    if (!known)
        return NAN;
    Sampler *sampler = watch->sampler;
    const double *before = known->latest;
    ScsiActivity activity = {name,
                             (double)(sampler->now - known->seen_at) / NANOSECONDS_PER_SECOND,
                             increase_between(before, figures),
                             or_zero(before[MEANWHILE]),
                             counter_increase_32(before[COMMANDS], figures[COMMANDS]),
                             counter_increase_32(before[UNSUCCESSFUL], figures[UNSUCCESSFUL])};
    return scsi_failed_requests(&sampler->scratch, &sampler->files, &activity);
}

static void read_scsi(const Watch *watch, const DiskCounters *disk, double *figures) {
    CounterFiles *files = &watch->sampler->files;
    figures[UNSUCCESSFUL] = read_scsi_count(files, disk->name, "ioerr_cnt");
    figures[COMMANDS] = read_scsi_count(files, disk->name, "iodone_cnt");
    figures[MEANWHILE] = 0;
    if (!isnan(figures[COMMANDS])) {
        const char *at = counter_file(files, "/sys/block/%s/stat", disk->name);
        double later[DISK_FIELD_COUNT];
        for (size_t i = 0; i < DISK_FIELD_COUNT; i++)
            later[i] = scan_count(&at);
        DiskCounters meanwhile = increase_between(disk->fields, later);
        figures[MEANWHILE] = disk_requests(&meanwhile);
    }
    figures[FAILURES] = count_failures(watch, disk->name, figures);
}

static void read_disks(Watch *watch) {
    Sampler *sampler = watch->sampler;
    DiskStats stats =
        parse_diskstats(&sampler->scratch, counter_file(&sampler->files, "/proc/diskstats"));
    vec_each (disk, &stats) {
        if (disk->is_partition)
            continue;
        double figures[FIGURE_COUNT] = {[OCCUPIED] = disk->fields[DISK_IN_FLIGHT] > 0};
        memcpy(figures, disk->fields, sizeof disk->fields);
        read_scsi(watch, disk, figures);
        watch_observe(watch, disk->name, figures)->is_part = is_spare(disk);
    }
}

static void increase(const double *before, const double *after, double *increases) {
    DiskCounters difference = increase_between(before, after);
    for (size_t i = 0; i < DISK_FIELD_COUNT; i++)
        if (i != DISK_IN_FLIGHT)
            increases[i] = difference.fields[i];
}

double disks_share_to_read(const Sampler *sampler, double rate) {
    double slowest = 0;
    vec_each (disk, &sampler->watches[RESOURCE_DISK].instances) {
        const Stretch *window = &(*disk)->window;
        double read = mean_of(window, DISK_SECTORS_READ) * SECTOR_BYTES;
        if (read > rate / 2)
            slowest =
                fmax(slowest, mean_of(window, DISK_READ_MS) / 1000 * at_most_all(rate / read));
    }
    return at_most_all(slowest);
}

static DiskCounters increase_over(const Stretch *stretch) {
    DiskCounters increase = {0};
    for (size_t i = 0; i < DISK_FIELD_COUNT; i++)
        increase.fields[i] = count_of(stretch, i);
    return increase;
}

// A request's time is counted all at once when it completes. That says little about a stretch
// which is shorter than the requests, so there the requests seen in flight stand in.
static Measures measure(const Instance *instance, const Stretch *stretch) {
    (void)instance;
    DiskCounters done = increase_over(stretch);
    bool is_long_enough = disk_mean_latency(&done) < stretch->length * NANOSECONDS_PER_SECOND;
    double busy = at_most_all(mean_of(stretch, DISK_BUSY_MS) / 1000);
    if (disk_requests(&done) == 0 && mean_of(stretch, OCCUPIED) > 0.999)
        busy = 1;
    return (Measures){busy,
                      is_long_enough ? disk_request_seconds(&done) / stretch->length
                                     : mean_of(stretch, DISK_IN_FLIGHT),
                      count_of(stretch, FAILURES)};
}

// How many requests the device takes at once from one CPU. NAN for one that is stacked on others.
static double count_slots(CounterFiles *files, const char *name) {
    double tags = nth_number(counter_file(files, "/sys/block/%s/mq/0/nr_tags", name), 0);
    return fmin(tags, nth_number(counter_file(files, "/sys/block/%s/device/queue_depth", name), 0));
}

static void judge_queue(Judgement *judgement, double latency) {
    double queue = judgement->row.saturation.mean;
    double slots = count_slots(&judgement->watch->sampler->files, judgement->instance->name);
    const char *shown = figure_text(judgement->arena, queue, UNIT_NONE);
    judgement_note(judgement, "slots", UNIT_NONE, slots);
    Lead lead = isnan(slots) ? LEAD_STACKED_DISK : LEAD_DISK;
    if (reaches(queue / slots, THRESHOLD_DISK_SLOTS)) {
        judgement_find(judgement, VERDICT_SATURATED, lead);
        judgement_say(judgement, "%s outstanding, and it takes only %.0f at once", shown, slots);
    } else if (is_slow_queue(queue, latency)) {
        judgement_find(judgement, VERDICT_SATURATED, lead);
        judgement_say(judgement, "%s outstanding, and slow enough to be queueing", shown);
    } else if (!reaches(queue, THRESHOLD_DISK_QUEUE)) {
        judgement_say(judgement,
                      "busy but not saturated: requests come one at a time, and none waits");
    } else if (slots > 0) {
        judgement_say(judgement,
                      "busy but not saturated: it works in parallel, with %s of %.0f slots used",
                      shown, slots);
    } else {
        judgement_say(judgement, "busy but not saturated: it serves %s in parallel, and quickly",
                      shown);
    }
}

// A disk that rests between bursts still holds up whatever arrives during one.
static void judge_bursts(Judgement *judgement, double latency) {
    const UseRow *row = &judgement->row;
    bool is_habit = is_slow_queue(row->saturation.mean, latency);
    if (!is_habit && !(reaches(row->utilization.peak, THRESHOLD_BUSY) &&
                       is_slow_queue(row->saturation.peak, latency)))
        return;
    judgement_find(judgement, is_habit ? VERDICT_SATURATED : VERDICT_BUSY, LEAD_DISK_BURSTS);
    judgement_say(judgement, "it is idle at times, but requests queue in bursts, %s deep",
                  figure_text(judgement->arena, row->saturation.peak, UNIT_NONE));
}

static void judge(Judgement *judgement) {
    const Stretch *window = judgement->window;
    DiskCounters done = increase_over(window);
    double latency = disk_mean_latency(&done);
    double read = mean_of(window, DISK_SECTORS_READ) * SECTOR_BYTES;
    double written = mean_of(window, DISK_SECTORS_WRITTEN) * SECTOR_BYTES;
    double in_flight = judgement->instance->latest[DISK_IN_FLIGHT];
    const char *reads = judgement_note(judgement, "reads", UNIT_RATE, mean_of(window, DISK_READS));
    const char *writes =
        judgement_note(judgement, "writes", UNIT_RATE, mean_of(window, DISK_WRITES));
    const char *each = judgement_note(judgement, "latency", UNIT_DURATION, latency);
    judgement_note(judgement, "read_bytes", UNIT_THROUGHPUT, read);
    judgement_note(judgement, "write_bytes", UNIT_THROUGHPUT, written);
    judgement_note(judgement, "in_flight", UNIT_NONE, in_flight);
    if (disk_requests(&done) > 0) {
        judgement_say(judgement, "reads %s, writes %s, %s, %s each", reads, writes,
                      figure_text(judgement->arena, read + written, UNIT_THROUGHPUT), each);
        if (judgement->row.verdict == VERDICT_BUSY)
            judge_queue(judgement, latency);
        else
            judge_bursts(judgement, latency);
    } else if (in_flight > 0) {
        judgement_say(judgement, "%.0f in flight, and none completed", in_flight);
        if (reaches(count_of(window, OCCUPIED) * NANOSECONDS_PER_SECOND, THRESHOLD_SILENCE) &&
            judgement->row.verdict == VERDICT_BUSY)
            judgement_find(judgement, VERDICT_SATURATED, LEAD_DISK_STUCK);
    } else if (window->length > 0) {
        judgement_say(judgement, "no requests");
    }
    if (judgement->row.errors > 0) {
        judgement_find(judgement, VERDICT_ERRORS, LEAD_DISK_ERRORS);
        judgement_say(judgement, "failed requests: %.0f", judgement->row.errors);
    } else if (count_of(window, UNSUCCESSFUL) > 0) {
        judgement_say(judgement,
                      "commands refused or retried: %.0f, but no request is known to have failed",
                      count_of(window, UNSUCCESSFUL));
    }
}

const ResourceRecord disk_record = {
    kinds,      FIGURE_COUNT, QUARTER_SECOND, THRESHOLD_BUSY, THRESHOLD_DISK_QUEUE,
    read_disks, increase,     measure,        judge};
