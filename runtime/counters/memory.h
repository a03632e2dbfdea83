// Memory's gauges and counters.
#pragma once

#include "runtime/counters/scan.h"

// In bytes.
typedef struct {
    double total, free, available;
    double buffers, cached, reclaimable_slab, shared;
    double dirty, writeback;
    double swap_total, swap_free;
} MemInfo;

MemInfo parse_meminfo(const char *text);

// Since boot.
typedef struct {
    double kib_read, kib_written;
    double pages_swapped_in, pages_swapped_out;
    double faults, major_faults;
    double pages_scanned_directly, pages_scanned_by_kswapd; // a cgroup's own reclaim is in neither
    double oom_kills;
} VmStat;

VmStat parse_vmstat(const char *text);
