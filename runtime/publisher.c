#include "runtime/publisher.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "runtime/clock.h"

static void report_unwritable(Publisher *publisher, const char *path, int error) {
    report_error(publisher->diagnostics, NO_SPAN, "cannot write to %s: %s",
                 path ? path : "standard output", strerror(error));
}

static int create(Publisher *publisher, const char *path) {
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666);
    if (fd < 0)
        report_unwritable(publisher, path, errno);
    return fd;
}

static Page page_for(Publisher *publisher, Sink *sink, int fd) {
    return (Page){.text = &sink->text,
                  .scratch = &publisher->scratch,
                  .lasting = publisher->diagnostics->arena,
                  .terminal = terminal_detect(fd)};
}

bool publisher_open(Publisher *publisher, const OutputOptions *options, Diagnostics *diagnostics) {
    *publisher = (Publisher){*options, .diagnostics = diagnostics};
    int saved = options->save_path ? create(publisher, options->save_path) : -1;
    if (options->save_path && saved < 0)
        return false;
    int fd = options->path ? create(publisher, options->path) : STDOUT_FILENO;
    if (fd < 0) {
        if (saved >= 0)
            close(saved);
        return false;
    }
    sink_open(&publisher->sink, fd);
    sink_open(&publisher->saved, saved);
    publisher->page = page_for(publisher, &publisher->sink, fd);
    publisher->error_page = page_for(publisher, &publisher->sink, STDERR_FILENO);
    publisher->saved_page = page_for(publisher, &publisher->saved, saved);
    return true;
}

static void show(Publisher *publisher, const Entry *entry) {
    if (format_add(publisher->options.format, &publisher->page, entry)) {
        sink_commit(&publisher->sink, STREAM_OUTPUT, entry->is_droppable);
        return;
    }
    if (entry->kind == ENTRY_COMPLAINT)
        page_add_complaint(&publisher->error_page, entry->complaint);
    else
        format_add(&text_format, &publisher->error_page, entry);
    sink_commit(&publisher->sink, STREAM_ERRORS, entry->is_droppable);
}

void publish(Publisher *publisher, Entry entry) {
    const OutputOptions *options = &publisher->options;
    if (options->listener)
        options->listener(options->context, &entry);
    if (options->save_path) {
        format_add(&json_format, &publisher->saved_page, &entry);
        sink_commit(&publisher->saved, STREAM_OUTPUT, false);
        // A run that is killed must leave every finished window behind.
        if (!entry.is_droppable)
            sink_push(&publisher->saved);
    }
    if (options->format)
        show(publisher, &entry);
    arena_free(&publisher->scratch);
}

void publish_start(Publisher *publisher, const char *program) {
    struct utsname system = {0};
    uname(&system);
    RunStart start = {system.nodename, system.release, program, clock_read(CLOCK_REALTIME)};
    publish(publisher, (Entry){ENTRY_START, .start = &start});
}

void publisher_push(Publisher *publisher) {
    sink_push(&publisher->saved);
    sink_push(&publisher->sink);
}

static void flush(Sink *sink) {
    for (sink_push(sink); sink_backlog(sink); sink_push(sink))
        poll(&(struct pollfd){sink_fd(sink), POLLOUT, 0}, 1, -1);
}

void publisher_flush(Publisher *publisher) {
    flush(&publisher->saved);
    flush(&publisher->sink);
}

static void close_sink(Publisher *publisher, Sink *sink, const char *path) {
    int error = sink->error;
    if (path && close(sink->streams[STREAM_OUTPUT].fd) != 0 && !error)
        error = errno;
    if (error && error != EPIPE)
        report_unwritable(publisher, path, error);
    sink_close(sink);
}

void publisher_close(Publisher *publisher) {
    sink_push(&publisher->saved);
    close_sink(publisher, &publisher->saved, publisher->options.save_path);
    close_sink(publisher, &publisher->sink, publisher->options.path);
}
