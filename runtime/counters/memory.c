#include "runtime/counters/memory.h"

static double bytes_of(const char *text, const char *label) {
    return labelled_number(text, label) * 1024;
}

MemInfo parse_meminfo(const char *text) {
    return (MemInfo){.total = bytes_of(text, "MemTotal"),
                     .free = bytes_of(text, "MemFree"),
                     .available = bytes_of(text, "MemAvailable"),
                     .buffers = bytes_of(text, "Buffers"),
                     .cached = bytes_of(text, "Cached"),
                     .reclaimable_slab = bytes_of(text, "SReclaimable"),
                     .shared = bytes_of(text, "Shmem"),
                     .dirty = bytes_of(text, "Dirty"),
                     .writeback = bytes_of(text, "Writeback"),
                     .swap_total = bytes_of(text, "SwapTotal"),
                     .swap_free = bytes_of(text, "SwapFree")};
}

VmStat parse_vmstat(const char *text) {
    return (VmStat){.kib_read = labelled_number(text, "pgpgin"),
                    .kib_written = labelled_number(text, "pgpgout"),
                    .pages_swapped_in = labelled_number(text, "pswpin"),
                    .pages_swapped_out = labelled_number(text, "pswpout"),
                    .faults = labelled_number(text, "pgfault"),
                    .major_faults = labelled_number(text, "pgmajfault"),
                    .pages_scanned_directly = labelled_number(text, "pgscan_direct"),
                    .pages_scanned_by_kswapd = labelled_number(text, "pgscan_kswapd"),
                    .oom_kills = labelled_number(text, "oom_kill")};
}
