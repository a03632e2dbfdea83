// iostat and free.
#include <stdlib.h>

#include "base/table.h"
#include "host/kernel/clock.h"
#include "tools/sixty/limits.h"
#include "tools/sixty/parts.h"

enum { MAX_DISKS = 8 };

typedef struct {
    DiskCounters increase;
    double busy, queue, await;
    bool is_hung;
} DiskRates;

typedef VEC(DiskRates) Disks;

static Disks find_active_disks(Checklist *list) {
    Table by_name = {0};
    vec_each (disk, &list->sample->before.disks)
        table_set(list->arena, &by_name, disk->name, disk);
    Disks disks = {0};
    vec_each (now, &list->sample->after.disks) {
        const DiskCounters *old = table_get(&by_name, now->name);
        DiskRates disk = {.increase = disk_increase(old ? old : &(DiskCounters){0}, now)};
        const double *of = disk.increase.fields;
        bool has_completed = disk_requests(&disk.increase) + of[DISK_FLUSHES] > 0;
        disk.busy = at_most_all(per_second(list, of[DISK_BUSY_MS] / 1000));
        disk.is_hung = !has_completed && old && old->fields[DISK_IN_FLIGHT] > 0 &&
                       of[DISK_IN_FLIGHT] > 0 &&
                       reaches(list->sample->seconds * NANOSECONDS_PER_SECOND, THRESHOLD_SILENCE);
        // The time of a request is added only when it completes.
        disk.queue = disk.is_hung ? of[DISK_IN_FLIGHT]
                                  : per_second(list, disk_request_seconds(&disk.increase));
        disk.await = disk_mean_latency(&disk.increase);
        if (!now->is_partition && (has_completed || of[DISK_IN_FLIGHT] > 0))
            vec_push(list->arena, &disks, disk);
    }
    return disks;
}

static bool is_queueing(const DiskRates *disk) {
    return is_slow_queue(disk->queue, disk->await);
}

static int most_loaded_first(const void *left, const void *right) {
    const DiskRates *first = left, *second = right;
    int order = second->is_hung - first->is_hung;
    order = order ? order : is_queueing(second) - is_queueing(first);
    order = order ? order : descending(first->busy, second->busy);
    return order ? order : descending(first->queue, second->queue);
}

static void remark_on_disks(Checklist *list, const Disks *disks) {
    const DiskRates *queued = NULL, *busy = NULL;
    size_t hung_count = 0, queued_count = 0;
    vec_each (disk, disks) {
        hung_count += disk->is_hung;
        if (!busy && !disk->is_hung && reaches(disk->busy, THRESHOLD_BUSY))
            busy = disk;
        queued_count += is_queueing(disk);
        if (is_queueing(disk) && (!queued || disk->await > queued->await))
            queued = disk;
    }
    if (hung_count)
        raise_concern(list, CONCERN_HUNG_DISK, "%s has %s in flight, and completed nothing.%s",
                      disks->items[0].increase.name, number_text(list, disks->items[0].queue),
                      and_others(list, hung_count));
    if (queued)
        raise_concern(
            list, CONCERN_DISK, "%s is %s busy with %s requests outstanding, which take %s each.%s",
            queued->increase.name, percent_text(list, queued->busy),
            number_text(list, queued->queue),
            figure_text(list->arena, queued->await, UNIT_DURATION), and_others(list, queued_count));
    else if (busy)
        remark(list, "%s is %s busy, but no slow queue has built up.", busy->increase.name,
               percent_text(list, busy->busy));
}

void part_iostat(Checklist *list) {
    if (!list->sample->before.has_disks || !list->sample->after.has_disks) {
        report_unread(list, "/proc/diskstats cannot be read");
        return;
    }
    Disks disks = find_active_disks(list);
    if (!disks.count) {
        remark(list, "No disk did any I/O.");
        return;
    }
    qsort(disks.items, disks.count, sizeof *disks.items, most_loaded_first);
    set_columns(list, {.name = "disk"}, {"reads", .unit = UNIT_RATE}, {"writes", .unit = UNIT_RATE},
                {"read", .unit = UNIT_THROUGHPUT}, {"written", .unit = UNIT_THROUGHPUT},
                {"await", .unit = UNIT_DURATION}, {.name = "queue"}, {"busy", .unit = UNIT_SHARE});
    size_t shown = rows_to_show(list, disks.count, MAX_DISKS);
    for (const DiskRates *disk = disks.items; disk < disks.items + shown; disk++) {
        const double *of = disk->increase.fields;
        add_row(list, string_value(disk->increase.name), rate_value(list, of[DISK_READS]),
                rate_value(list, of[DISK_WRITES]),
                rate_value(list, of[DISK_SECTORS_READ] * SECTOR_BYTES),
                rate_value(list, of[DISK_SECTORS_WRITTEN] * SECTOR_BYTES), whole_value(disk->await),
                figure_value(round(disk->queue * 100) / 100), share_value(disk->busy));
    }
    remark_on_disks(list, &disks);
    if (shown < disks.count)
        remark(list, "%zu more did I/O; -v lists them.", disks.count - shown);
}

void part_free(Checklist *list) {
    const Sample *sample = list->sample;
    MemInfo memory = sample->memory;
    if (isnan(memory.total)) {
        report_unread(list, "/proc/meminfo cannot be read");
        return;
    }
    set_columns(list, {.name = "kind"}, {"total", .unit = UNIT_SIZE}, {"used", .unit = UNIT_SIZE},
                {"free", .unit = UNIT_SIZE}, {"shared", .unit = UNIT_SIZE},
                {"cache", .unit = UNIT_SIZE}, {"available", .unit = UNIT_SIZE});
    add_row(list, string_value("memory"), whole_value(memory.total),
            whole_value(memory.total - memory.available), whole_value(memory.free),
            whole_value(memory.shared), whole_value(memory_cache(&memory)),
            whole_value(memory.available));
    add_row(list, string_value("swap"), whole_value(memory.swap_total),
            whole_value(memory.swap_total - memory.swap_free), whole_value(memory.swap_free),
            NULL_VALUE, NULL_VALUE, NULL_VALUE);

    const VmStat *before = &sample->readings.items[0].vm, *after = &vec_last(&sample->readings).vm;
    double kills = counter_increase(before->oom_kills, after->oom_kills);
    double stalled = per_second(
        list, counter_increase(sample->before.memory_stalled, sample->after.memory_stalled));
    const char *available = percent_text(list, memory.available / memory.total);
    if (kills > 0)
        raise_concern(list, CONCERN_OOM, "OOM kills during this sample: %s.",
                      number_text(list, kills));
    if (reaches(stalled, THRESHOLD_STALLED))
        raise_concern(list, CONCERN_MEMORY,
                      "Tasks were stalled on memory, the machine's or a cgroup's, %s of the time.",
                      percent_text(list, stalled));
    if (reaches(1 - memory.available / memory.total, THRESHOLD_BUSY))
        raise_concern(list, CONCERN_MEMORY, "Only %s is available.", available);
    else if (reaches(1 - memory.free / memory.total, THRESHOLD_BUSY) && !isnan(memory.available))
        remark(list, "Little is free, but that is only the cache: %s is available.", available);
}
