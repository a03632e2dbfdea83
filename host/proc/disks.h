// /proc/diskstats.
#pragma once

#include "host/proc/scan.h"

enum { SECTOR_BYTES = 512 };

// In the file's order.
typedef enum {
    DISK_READS,
    DISK_READS_MERGED,
    DISK_SECTORS_READ,
    DISK_READ_MS,
    DISK_WRITES,
    DISK_WRITES_MERGED,
    DISK_SECTORS_WRITTEN,
    DISK_WRITE_MS,
    DISK_IN_FLIGHT, // the one gauge
    DISK_BUSY_MS,
    DISK_WEIGHTED_MS, // grows only as requests complete
    DISK_DISCARDS,
    DISK_DISCARDS_MERGED,
    DISK_SECTORS_DISCARDED,
    DISK_DISCARD_MS,
    DISK_FLUSHES,
    DISK_FLUSH_MS,
    DISK_FIELD_COUNT,
} DiskField;

typedef struct {
    const char *name;
    bool is_partition;
    double fields[DISK_FIELD_COUNT];
} DiskCounters;

typedef VEC(DiskCounters) DiskStats;

DiskStats parse_diskstats(Arena *arena, const char *text);
// Across a wrap of the milliseconds, or a new device of the same name. DISK_IN_FLIGHT is `after`'s.
DiskCounters disk_increase(const DiskCounters *before, const DiskCounters *after);

// These three take an increase. A flush is counted as a write, and again by itself: they count it
// once.
double disk_requests(const DiskCounters *increase);
// In nanoseconds.
double disk_mean_latency(const DiskCounters *increase);
// The seconds that the requests took, added up. Over the time that passed, it is the mean queue.
double disk_request_seconds(const DiskCounters *increase);
