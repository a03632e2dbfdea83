// The kernel's running account of forks, execs, exits and executable mappings, from perf's
// side-band records, merged from every CPU into the order in which they happened.
#pragma once

#include "host/proc/processes.h"

typedef enum {
    CHANGE_FORK, // of a process, not a thread
    CHANGE_EXEC,
    CHANGE_EXIT, // of the leader; other threads may go on
    CHANGE_MAP,
    CHANGE_GAP, // nothing is known from `time` to `resumed`
} ChangeKind;

typedef struct {
    ChangeKind kind;
    uint64_t time, resumed;
    int pid, thread, parent;
    Region region;
} ProcessChange;

typedef struct SideBand SideBand;

// For the threads and descendants of `pid`, or with 0 for everything. Null, with errno set, when
// the kernel refuses.
SideBand *side_band_open(int pid);
void side_band_close(SideBand *band);
// Also true for a `pid` with too many threads to follow one by one.
bool side_band_sees_all(const SideBand *band);
// Readable when there are changes.
int side_band_fd(const SideBand *band);

// Hands over all that happened before the call. A change lasts only while it is being handled, and
// the handler must not read again.
void side_band_read(SideBand *band, void (*handle)(void *context, const ProcessChange *),
                    void *context);
