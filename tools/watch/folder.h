// The files of a recording. A name says what a file holds, so a reader opens only those it needs.
#pragma once

#include <sys/types.h>

#include "base/diagnostic.h"
#include "base/numbers.h"

#define SECOND NANOSECONDS_PER_SECOND
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

// The first three are segments, with windows of about that length.
typedef enum { WATCH_SECONDS, WATCH_MINUTES, WATCH_HOURS, WATCH_INCIDENT } WatchFileKind;

enum { SEGMENT_KINDS = WATCH_INCIDENT };

static const uint64_t window_lengths[SEGMENT_KINDS] = {SECOND, MINUTE, HOUR};

typedef struct {
    WatchFileKind kind;
    // A session is one stretch of recording in which the clock was never set. They are numbered in
    // order, so the order of data does not depend on the clock.
    unsigned session;
    uint64_t start, end; // whole seconds since the epoch, in nanoseconds; all of it lies between
} WatchFile;

typedef VEC(WatchFile) WatchFiles;

typedef struct {
    char text[96];
} WatchFileName;

WatchFileName watch_file_name(const WatchFile *file);

typedef struct {
    int fd;
    mode_t file_mode;
} WatchFolder;

// Whether `path` is a folder that `useq watch` has written to.
bool folder_is_recording(const char *path);
// Makes it if need be. `*lock` keeps other recorders out until it is closed. False after an error.
bool folder_open_to_record(WatchFolder *folder, int *lock, const char *path,
                           Diagnostics *diagnostics);
// By session, then by start, then by kind.
WatchFiles folder_list(Arena *arena, int folder);
// What it takes up on disk; 0 if it has gone, or is not a plain file.
uint64_t folder_file_size(int folder, const WatchFile *file);
uint64_t size_on_disk(uint64_t bytes);
void folder_remove(int folder, const WatchFile *file);

Text compressed(const Text *contents);
// A reader sees the whole file or none of it, even after a power cut. Returns 0 or an errno.
int folder_write(const WatchFolder *folder, const WatchFile *file, const Text *bytes);
// Appends as much as can be decompressed. Returns 0, EILSEQ for damage, or another errno. A file
// that only stops early is not damaged: it may still be growing.
int folder_read(int folder, const WatchFile *file, Text *contents);
