// The text of a segment. It is a saved run, with three more types of line, which `useq report`
// passes over: `recording` after the `run` line, `window` before the lines of each window, and
// `losses`. A `window` line has a checksum, so all that precedes a cut or a fault can be trusted.
#pragma once

#include "results/model/entry.h"
#include "results/saved/line.h"
#include "tools/watch/folder.h"

#define LINE_OF_TYPE(type) "{\"type\":\"" type "\""

typedef struct {
    unsigned number;
    RunStart run;
    const char *boot;   // the kernel's id for it
    int64_t clock_step; // that began this session, or 0
    Strings missing;    // what is not being recorded, and why
} RecordingSession;

typedef struct {
    uint64_t start, end; // whole milliseconds
    bool is_late;        // the recorder was held up, so the window is longer than it should be
    Bytes lines;
} StoredWindow;

typedef struct {
    Text text;
    Arena arena;
    Bytes header;
    VEC(StoredWindow) windows;
    int error; // as folder_read() gives; the windows are still good
} Segment;

void segment_add_header(Text *text, const RecordingSession *session);
void segment_add_window(Text *text, const StoredWindow *window);
// Closes the saved run.
void segment_add_end(Text *text, uint64_t duration);
// As a saved run has it, but that an event or an end can be read without the lines before it.
void segment_add_entry(Text *lines, const Entry *entry);

void segment_read(Segment *segment, int folder, const WatchFile *file);
void segment_free(Segment *segment);

// Takes the first line off `rest`, with its line break. Empty if there is no whole one.
Bytes take_whole_line(Bytes *rest);
bool line_starts_with(Bytes line, const char *prefix);
// Calls `read` with the line's object. False if it is not what that expects.
bool line_parse(Bytes line, void (*read)(SavedLine *line, const Json *object, void *context),
                void *context);
// False if it is damaged.
bool header_parse(Arena *arena, Bytes header, RecordingSession *session);
// Gives the reader's listener the entries of some lines, with an end for each line of losses and
// no start. `is_wanted` may be null.
bool lines_parse(SavedReader *reader, Bytes lines, bool (*is_wanted)(Bytes line));
