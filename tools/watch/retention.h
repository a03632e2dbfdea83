// What is deleted, and when.
#pragma once

#include "tools/watch/folder.h"

typedef struct {
    uint64_t keep;     // nanoseconds
    uint64_t max_size; // bytes
} StorageLimits;

enum { SMALLEST_MAX_SIZE = 1 << 20 };
#define SHORTEST_KEEP (10 * SECOND)

// A segment ends at a multiple of this time, or at this size. Both are a small part of the limit,
// since files are deleted whole.
uint64_t retention_segment_length(const StorageLimits *retention);
uint64_t retention_segment_size(const StorageLimits *retention);
bool retention_has_hours(const StorageLimits *retention);

// The part of `files` that has the segments of the same session and hour as one of them.
WatchFiles files_of_hour(const WatchFiles *files, const WatchFile *file);
// Whether a file of that coarser kind has been made from this one.
bool is_rolled_up(const WatchFiles *files, const WatchFile *file, WatchFileKind into);
// The segment that may still be growing, or null.
const WatchFile *newest_segment(const WatchFiles *files);

// Deletes what is too old at `now`, and then enough to leave room for `needed` bytes and for a
// segment that someone else is writing. False if there cannot be that much room.
bool retention_apply(const StorageLimits *retention, int folder, uint64_t now, uint64_t needed);
