// Memory's gauges and counters.
#pragma once

#include "host/proc/scan.h"

// In bytes.
typedef struct {
    double total, free, available;
    double buffers, cached, reclaimable_slab, shared;
    double swap_total, swap_free;
} MemInfo;

MemInfo parse_meminfo(const char *text);
// As `free` counts it.
double memory_cache(const MemInfo *memory);

// Since boot.
typedef struct {
    double pages_swapped_in, pages_swapped_out;
    double major_faults;
    double pages_scanned_directly, pages_scanned_by_kswapd; // a cgroup's own reclaim is in neither
    double pages_reread; // of cache that had been dropped, whoever dropped it
    double oom_kills;
} VmStat;

VmStat parse_vmstat(const char *text);

// Seconds since boot in which some task was stalled, from /proc/pressure/memory or a cgroup's
// memory.pressure.
double parse_stalled_seconds(const char *text);
