#include "host/proc/disks.h"

#include <ctype.h>
#include <string.h>

// The kernel lists a disk's partitions right after it, as sda1 or, after a digit, nvme0n1p1.
static bool is_partition_of(const char *name, const char *disk) {
    if (!disk || !starts_with(name, disk))
        return false;
    const char *number = name + strlen(disk);
    if (isdigit((unsigned char)number[-1]) && *number++ != 'p')
        return false;
    return *number && !number[strspn(number, "0123456789")];
}

DiskStats parse_diskstats(Arena *arena, const char *text) {
    DiskStats stats = {0};
    const char *whole = NULL;
    for (const char *line = text; line; line = next_line(line)) {
        const char *at = line;
        double major = scan_number(&at), minor = scan_number(&at);
        DiskCounters disk = {.name = scan_word(arena, &at)};
        for (size_t i = 0; i < DISK_FIELD_COUNT; i++)
            disk.fields[i] = scan_count(&at);
        if (isnan(major + minor + disk.fields[DISK_WEIGHTED_MS]))
            continue;
        // Older kernels end the line here, having counted these among the writes.
        for (size_t i = DISK_DISCARDS; i < DISK_FIELD_COUNT; i++)
            disk.fields[i] = or_zero(disk.fields[i]);
        disk.is_partition = is_partition_of(disk.name, whole);
        whole = disk.is_partition ? whole : disk.name;
        vec_push(arena, &stats, disk);
    }
    return stats;
}

DiskCounters disk_increase(const DiskCounters *before, const DiskCounters *after) {
    DiskCounters increase = *after;
    if (after->fields[DISK_READS] < before->fields[DISK_READS] ||
        after->fields[DISK_WRITES] < before->fields[DISK_WRITES])
        return increase;
    for (size_t i = 0; i < DISK_FIELD_COUNT; i++)
        if (i != DISK_IN_FLIGHT)
            increase.fields[i] = counter_increase_32(before->fields[i], after->fields[i]);
    return increase;
}

double disk_requests(const DiskCounters *increase) {
    const double *of = increase->fields;
    return of[DISK_READS] + of[DISK_WRITES] + of[DISK_DISCARDS];
}

double disk_mean_latency(const DiskCounters *increase) {
    const double *of = increase->fields;
    return (of[DISK_READ_MS] + of[DISK_WRITE_MS] + of[DISK_DISCARD_MS]) * 1e6 /
           disk_requests(increase);
}

double disk_request_seconds(const DiskCounters *increase) {
    const double *of = increase->fields;
    return estimate_increase(of[DISK_FLUSH_MS], of[DISK_WEIGHTED_MS]) / 1000;
}
