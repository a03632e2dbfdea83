// Writes windows and incidents to the folder. No call but the last waits for the disk: what cannot
// be written yet waits in memory, up to a limit.
#pragma once

#include "tools/watch/retention.h"
#include "tools/watch/segment.h"

// Windows that end at a multiple of this are forced to the disk.
#define SYNC_PERIOD (5 * SECOND)

typedef struct WatchStore WatchStore;

// Null, with errno set, if it cannot be started.
WatchStore *watch_store_open(WatchFolder folder, StorageLimits retention);
// `now` is the time of day by which data expires.
void watch_store_window(WatchStore *store, const RecordingSession *session,
                        const StoredWindow *window, uint64_t now);
// Takes the text, which replaces what the incident with that start had before.
void watch_store_incident(WatchStore *store, WatchFile incident, Text text, uint64_t now);

typedef struct {
    int error;      // of the last write, or 0
    uint64_t delay; // how long the next thing to be written has waited
    uint64_t dropped_count, closed_segments;
} StoreHealth;

StoreHealth watch_store_health(WatchStore *store);
// Returns 0 if all that was waiting has been written, or else an errno.
int watch_store_close(WatchStore *store);
