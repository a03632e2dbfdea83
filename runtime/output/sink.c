#include "runtime/output/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

// Room for one byte makes a terminal ready, and another writer may take a pipe's room first. But
// O_NONBLOCK would reach whoever shares the descriptor, so it is set on a second one.
static int open_without_blocking(int fd) {
    unsigned number = 0;
    bool is_pty_master = ioctl(fd, TIOCGPTN, &number) == 0; // opening one makes a new terminal
    char path[sizeof "/proc/self/fd/2147483647"];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (is_pty_master || (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
        return -1;
    return open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

static Stream stream_for(int fd) {
    struct stat status;
    bool may_block = fstat(fd, &status) != 0 || S_ISFIFO(status.st_mode) ||
                     S_ISSOCK(status.st_mode) || isatty(fd);
    return (Stream){fd, may_block ? open_without_blocking(fd) : -1, may_block};
}

void sink_open(Sink *sink, int output_fd) {
    *sink = (Sink){
        .streams = {
            [STREAM_OUTPUT] = stream_for(output_fd), [STREAM_ERRORS] = stream_for(STDERR_FILENO)}};
}

void sink_release(Sink *sink, StreamKind kind) {
    Stream *stream = &sink->streams[kind];
    if (stream->may_block && stream->own_fd >= 0)
        close(stream->own_fd);
    stream->own_fd = -1;
}

void sink_close(Sink *sink) {
    sink_release(sink, STREAM_OUTPUT);
    sink_release(sink, STREAM_ERRORS);
    text_free(&sink->text);
    free(sink->pieces);
    *sink = (Sink){0};
}

void sink_commit(Sink *sink, StreamKind stream, bool is_droppable) {
    if (sink->text.length == sink->committed)
        return;
    if (sink->piece_count == sink->piece_capacity) {
        sink->piece_capacity = sink->piece_capacity * 2 + 64;
        sink->pieces = must_realloc(sink->pieces, sink->piece_capacity * sizeof(OutputPiece));
    }
    sink->pieces[sink->piece_count++] =
        (OutputPiece){sink->text.length - sink->committed, stream, is_droppable};
    sink->committed = sink->text.length;
}

size_t sink_backlog(const Sink *sink) {
    return sink->committed - sink->written;
}

static StreamKind next_stream(const Sink *sink) {
    return sink_backlog(sink) ? sink->pieces[sink->first_piece].stream : STREAM_OUTPUT;
}

int sink_fd(const Sink *sink) {
    return sink->streams[next_stream(sink)].fd;
}

static size_t next_length(const Sink *sink, size_t limit) {
    size_t length = 0;
    for (size_t i = sink->first_piece; i < sink->piece_count; i++) {
        const OutputPiece *piece = &sink->pieces[i];
        if (piece->stream != next_stream(sink) || piece->length > limit - length)
            break;
        length += piece->length;
    }
    return length ? length : limit;
}

static void advance(Sink *sink, size_t length) {
    sink->written += length;
    while (length) {
        OutputPiece *piece = &sink->pieces[sink->first_piece];
        size_t part = length < piece->length ? length : piece->length;
        piece->length -= part;
        piece->is_droppable = false;
        sink->first_piece += piece->length == 0;
        length -= part;
    }
}

// Moves the backlog to the front, without its droppable pieces if `drops`.
static size_t compact(Sink *sink, bool drops) {
    size_t from = sink->written, to = 0, kept = 0, waiting = sink->piece_count - sink->first_piece;
    for (size_t i = sink->first_piece; i < sink->piece_count; i++) {
        OutputPiece piece = sink->pieces[i];
        if (!drops || !piece.is_droppable) {
            memmove(sink->text.bytes + to, sink->text.bytes + from, piece.length);
            to += piece.length;
            sink->pieces[kept++] = piece;
        }
        from += piece.length;
    }
    sink->text.length = sink->committed = to;
    sink->written = sink->first_piece = 0;
    sink->piece_count = kept;
    return waiting - kept;
}

// False when the reader is not ready.
static bool write_some(Sink *sink) {
    StreamKind stream = next_stream(sink);
    struct pollfd reader = {sink->streams[stream].fd, POLLOUT, 0};
    bool is_careful = sink->streams[stream].may_block;
    size_t length = next_length(sink, is_careful ? PIPE_BUF : SSIZE_MAX);
    if (stream == STREAM_OUTPUT && sink->error) {
        advance(sink, length);
        return true;
    }
    if (is_careful && poll(&reader, 1, 0) <= 0)
        return false;
    int own_fd = is_careful ? sink->streams[stream].own_fd : -1;
    ssize_t done =
        write(own_fd >= 0 ? own_fd : reader.fd, sink->text.bytes + sink->written, length);
    if (done < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    if (done <= 0 && stream == STREAM_OUTPUT)
        sink->error = done < 0 ? errno : EIO;
    advance(sink, done > 0 ? (size_t)done : length);
    return true;
}

void sink_push(Sink *sink) {
    while (sink_backlog(sink) && write_some(sink))
        continue;
    if (sink->written > sink_backlog(sink))
        compact(sink, false);
}

size_t sink_drop_backlog(Sink *sink) {
    return compact(sink, true);
}
