// Output on its way to a reader who may be slow. Nothing here waits for that reader.
//
// Text is added to `text` and then committed as a piece. Pieces for the output and for standard
// error share one queue, so they keep their order. A write holds whole pieces where it can, so a
// piece that is dropped leaves no half line behind.
#pragma once

#include "base/text.h"

typedef enum { STREAM_OUTPUT, STREAM_ERRORS } StreamKind;

typedef struct {
    size_t length;
    StreamKind stream;
    bool is_droppable;
} OutputPiece;

typedef struct {
    int fd;
    int own_fd; // the same pipe or terminal, opened so that it never blocks; or -1
    bool may_block;
} Stream;

typedef struct {
    Stream streams[2];
    Text text;
    size_t written, committed; // places in `text`
    OutputPiece *pieces;
    size_t first_piece, piece_count, piece_capacity;
    int error; // the errno that ended the output; from then on it is thrown away
} Sink;

void sink_open(Sink *sink, int output_fd);
void sink_close(Sink *sink);
// From now on, writes go to whatever the stream's own number leads to.
void sink_release(Sink *sink, StreamKind kind);

void sink_commit(Sink *sink, StreamKind stream, bool is_droppable);
// The bytes that wait to be written.
size_t sink_backlog(const Sink *sink);
// Writes what can be written at once.
void sink_push(Sink *sink);
// The descriptor that the backlog waits for, or else the output's.
int sink_fd(const Sink *sink);
// Returns how many pieces were dropped.
size_t sink_drop_backlog(Sink *sink);
