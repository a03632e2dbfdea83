// Reads a recording, which may still be growing. It needs only the right to read the folder.
#pragma once

#include "tools/watch/incident.h"

typedef struct {
    uint64_t from, until;
} TimeSpan;

#define ALL_TIME ((TimeSpan){0, UINT64_MAX})

typedef struct {
    const char *path;
    int fd;
    Diagnostics *diagnostics; // damage is a warning
    Arena *arena;
    WatchFiles files;
    VEC(RecordingSession *) sessions; // that have been met
    struct {
        const WatchFile *file;
        Segment segment;
    } latest[SEGMENT_KINDS];
    Diagnostics of_lines;
    SavedReader reader;
} History;

// It must then not move. False after an error.
bool history_open(History *history, const char *path, Diagnostics *diagnostics);
void history_open_folder(History *history, int folder, const char *path, Diagnostics *diagnostics);
void history_close(History *history);

typedef struct {
    StoredWindow stored;
    WatchFileKind kind;
    const RecordingSession *session;
} HistoryWindow;

typedef void WindowVisitor(void *context, const HistoryWindow *window);
typedef VEC(uint64_t) CutTimes;

typedef struct {
    TimeSpan span;
    WatchFileKind coarsest; // that is wanted; coarser windows come only where no others are left
    unsigned session;       // 0 for all
    CutTimes cuts;          // a window that has one of these inside it gives way to finer ones
} WindowRequest;

// Each moment of a session comes at most once, and in order. At the span's ends, a window may reach
// past them. A visitor must not start another walk.
void history_walk(History *history, const WindowRequest *request, WindowVisitor *visit,
                  void *context);
// Every window of one of `files`. Returns its session, or null if its header cannot be read.
const RecordingSession *history_walk_file(History *history, const WatchFile *file,
                                          WindowVisitor *visit, void *context);
// The coarsest kind of which about `count` windows fit in the span.
WatchFileKind kind_for(TimeSpan span, uint64_t count);
// As lines_parse(). What a query owns lasts as long as the history's arena.
void history_parse(History *history, const HistoryWindow *window, bool (*is_wanted)(Bytes line),
                   Listener *listener, void *context);
// From its first window to its last. It is empty if there are none.
TimeSpan history_extent(History *history);
// Those that overlap the span, in order. `session` is 0 for all.
Incidents history_incidents(History *history, TimeSpan span, unsigned session);
