// How many requests a SCSI disk has failed. Its `ioerr_cnt` does not say: that counts every command
// that did not succeed at once, such as one that was retried, or a monitoring tool's inquiry for a
// page that the disk lacks.
#pragma once

#include "host/proc/counter_files.h"
#include "host/proc/disks.h"

// What a disk did between two samples.
typedef struct {
    const char *name;
    double seconds;
    DiskCounters requests;
    double uncertain; // of those requests: they may have completed just before
    double commands, unsuccessful;
} ScsiActivity;

double scsi_failed_requests(Arena *scratch, CounterFiles *files, const ScsiActivity *activity);
