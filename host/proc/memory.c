#include "host/proc/memory.h"

#include <string.h>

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
                     .swap_total = bytes_of(text, "SwapTotal"),
                     .swap_free = bytes_of(text, "SwapFree")};
}

double memory_cache(const MemInfo *memory) {
    return memory->buffers + memory->cached + memory->reclaimable_slab;
}

VmStat parse_vmstat(const char *text) {
    return (VmStat){.pages_swapped_in = labelled_number(text, "pswpin"),
                    .pages_swapped_out = labelled_number(text, "pswpout"),
                    .major_faults = labelled_number(text, "pgmajfault"),
                    .pages_scanned_directly = labelled_number(text, "pgscan_direct"),
                    .pages_scanned_by_kswapd = labelled_number(text, "pgscan_kswapd"),
                    .pages_reread = labelled_number(text, "workingset_refault_file"),
                    .oom_kills = labelled_number(text, "oom_kill")};
}

double parse_stalled_seconds(const char *text) {
    static const char name[] = "total=";
    const char *line = after_label(text, "some");
    const char *total = line ? memmem(line, strcspn(line, "\n"), name, strlen(name)) : NULL;
    return total ? nth_number(total + strlen(name), 0) / 1e6 : NAN;
}
